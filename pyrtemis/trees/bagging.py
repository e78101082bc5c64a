"""A random forest: each tree's sample, the work of the threads, and the trees' stored form."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, isqrt

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.threads import in_threads
from pyrtemis.trees.criteria import ClassCounts
from pyrtemis.trees.curves import LeafExits
from pyrtemis.trees.forest import Grove, Trees
from pyrtemis.trees.growing import MAX_GROUPED_LEVELS, Growth, Limits, Training, Workspace, grow
from pyrtemis.trees.indicators import NodeWords, Packed
from pyrtemis.trees.leaves import LeafMeans, LeafScores, LeafShares, Members, narrowed
from pyrtemis.trees.paths import BY_LEVEL
from pyrtemis.trees.ranks import Thresholds, halfway, rank
from pyrtemis.trees.tally import KeyTally, new_tally

_ROWS_PER_GROVE = 90_000
"""Over all its trees. A grove then takes some 20 ms, and mostly numbers its splits in 16 bits."""


@frozen(eq=False)
class Bagged:
    """A forest, with what is known of it only while its training rows are at hand."""

    trees: Trees
    bags: list[Array]
    """The rows that each grove's trees drew, as `Trees.mean` takes them."""
    impurity: Floats
    """The fall in squared error or Gini impurity that each feature gives a tree, on average."""


@frozen(eq=False, kw_only=True)
class Bagging:
    """How a forest is grown. Features are named by their rows in the matrix."""

    n_trees: int
    node_size: int
    """Only a node with more draws is split."""
    mtry: int | None = None
    leaf_size: int = 1
    depth: int | None = None
    replace: bool = True
    fraction: float = 1.0
    n_random_cuts: int = 0
    always: Sequence[int] = ()
    grouped: Sequence[int] = ()
    feature_chances: Floats | None = None
    case_chances: Floats | None = None
    class_weights: Floats | None = None
    hazards: Floats | None = None
    """For survival. `y` then holds exits; `curves.py` has the meaning of both."""

    def fit(self, matrix: Floats, y: Array, n_classes: int, seed: int, n_threads: int) -> Bagged:
        """`y` is numbers of an ordinary size, if `n_classes` is 0, or classes counted from 0."""
        n_features, n_rows = matrix.shape
        needs_order = n_classes > 2 or self.hazards is not None
        order = y.argsort(kind="stable") if needs_order else slice(None)
        is_grouped = np.isin(np.arange(n_features), self.grouped)
        data = as_training(matrix[:, order], y[order], n_classes, is_grouped, n_threads)
        n_tried = len(self.always) + (self.mtry or isqrt(n_features))
        # No grove depends on the number of threads.
        n_groves = ceil(self.n_trees / max(_ROWS_PER_GROVE // (n_rows * max(n_tried / 8, 1)), 1))
        sizes = np.diff(np.linspace(0, self.n_trees, n_groves + 1).astype(int)).tolist()
        seeds = np.random.SeedSequence(seed).spawn(n_groves)
        grow_grove = partial(self._grove, data, n_classes, n_tried, order)
        grown = in_threads(lambda job: grow_grove(*job), zip(sizes, seeds, strict=True), n_threads)
        groves, bags, gains = map(list, zip(*grown, strict=True))
        del grown
        # For two classes, Gini impurity is twice the squared error.
        impurity = np.sum(gains, axis=0) / self.n_trees * (2 if n_classes == 2 else 1)
        return Bagged(with_thresholds(groves, data, n_threads), bags, impurity)

    def corrected_impurity(
        self, matrix: Floats, y: Array, n_classes: int, seed: int, n_threads: int
    ) -> Floats:
        """Each feature's impurity importance less that of a shuffled copy, which competes with it
        (Nembrini, König and Wright, 2018). The copies spoil this forest for predicting."""
        n_features, chances = len(matrix), self.feature_chances
        shuffled = matrix[:, np.random.default_rng(seed).permutation(len(y))]
        doubled = evolve(
            self,
            mtry=self.mtry or isqrt(n_features),
            always=[*self.always, *(each + n_features for each in self.always)],
            grouped=[*self.grouped, *(each + n_features for each in self.grouped)],
            feature_chances=None if chances is None else np.tile(chances, 2),
        )
        gains = doubled.fit(np.vstack([matrix, shuffled]), y, n_classes, seed, n_threads).impurity
        return gains[:n_features] - gains[n_features:]

    def _bags(self, n_trees: int, n_rows: int, rng: np.random.Generator) -> Array:
        """How often each tree draws each row."""
        n_draws, chances = max(int(self.fraction * n_rows), 1), self.case_chances
        if not self.replace:
            times = rng.standard_exponential((n_trees, n_rows))
            drawn = times.argpartition(n_draws - 1, axis=1)[:, :n_draws]
        elif chances is None:
            drawn = rng.integers(n_rows, size=(n_trees, n_draws))
        else:
            return rng.multinomial(n_draws, chances / chances.sum(), n_trees).astype(np.uint32)
        drawn += n_rows * np.arange(n_trees)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=n_trees * n_rows)
        bags = counts.astype(np.uint32).reshape(n_trees, n_rows)
        # A row that can be drawn only once cannot have a chance in proportion to its weight.
        return bags if chances is None else as_draws(bags * chances, n_draws, rng)

    def _grove(
        self,
        data: Training,
        n_classes: int,
        n_tried: int,
        order: Ints | slice,
        n_trees: int,
        seed: np.random.SeedSequence,
    ) -> tuple[Grove, Array, Floats]:
        """Some trees whose cuts are still keys, their bags, and each feature's total gain."""
        rng = np.random.default_rng(seed)
        bags = self._bags(n_trees, len(data.y), rng)
        is_drawn = bags > 0
        nursery = self.nursery(data, n_classes, n_tried, n_trees, int(np.count_nonzero(is_drawn)))
        grown = nursery.grow(np.ascontiguousarray(bags[:, order]), rng)
        scores = self._scores(grown.members, data.y, n_classes)
        grove = Grove.of(
            grown.roots, grown.rules.T.copy(), scores, narrowed(grown.weights), grown.sides
        )
        return grove, np.packbits(is_drawn, axis=0), grown.importance

    def nursery(
        self, data: Training, n_classes: int, n_tried: int, n_trees: int, n_members: int
    ) -> "Nursery":
        """Room for `n_trees`, whose bags hold at most `n_members` rows between them."""
        (n_features, n_rows), words = data.keys.shape, data.indicators.words
        chances = np.empty(0) if self.feature_chances is None else self.feature_chances
        is_optional = chances > 0 if len(chances) else np.ones(n_features, bool)
        is_optional[list(self.always)] = False
        candidates = np.concatenate([np.array(self.always, np.int64), np.flatnonzero(is_optional)])
        limits = Limits(
            len(self.always),
            min(n_tried, len(candidates)),
            self.n_random_cuts,
            max(self.node_size, 2 * self.leaf_size - 1),
            self.leaf_size,
            self.depth or n_rows,
        )
        classes = ClassCounts(*np.zeros((3, n_classes if n_classes > 2 else 0)))
        if n_classes > 2:
            classes.weights[:] = 1 if self.class_weights is None else self.class_weights
        room = Workspace(
            np.empty(1, np.uint64),
            candidates.copy(),
            chances,
            np.empty(n_rows, np.int64),
            np.empty(0 if self.hazards is None else n_rows),
            np.empty(n_rows),
            np.empty(n_rows, np.uint32),
            NodeWords(np.empty_like(words), np.empty(len(words), bool)),
            np.empty(n_features, np.int64),
            np.empty((n_rows + 1, 5), np.int64),
        )
        rows, draws, ends, weights = np.empty((4, n_members + 1), np.uint32)
        out = Growth(
            np.empty(n_trees, np.int32),
            np.empty((n_members, 5), np.int32),
            np.empty(n_members * (MAX_GROUPED_LEVELS + 1) if self.grouped else 0, np.int8),
            Members(rows, draws, ends),
            weights,
            np.empty(n_features),
        )
        return Nursery(data, limits, candidates, classes, new_tally(n_rows + 2), room, out)

    def _scores(self, members: Members, y: Floats, n_classes: int) -> LeafScores:
        if self.hazards is not None:
            return LeafExits.under(self.hazards, members, y)
        return LeafShares.of(members, y, n_classes) if n_classes > 2 else LeafMeans.of(members, y)


@frozen(eq=False)
class Nursery:
    """All that `grow` needs but the bags, so that boosting can use it round after round."""

    data: Training
    limits: Limits
    candidates: Ints
    classes: ClassCounts
    tally: KeyTally
    room: Workspace
    out: Growth

    def grow(self, bags: Array, rng: np.random.Generator) -> Growth:
        """A tree for each row of `bags`, in arrays that the next call overwrites."""
        room, out = self.room, self.out
        room.state[:], room.candidates[:] = rng.integers(2**63, dtype=np.uint64), self.candidates
        room.constant_until[:] = out.importance[:] = 0
        n_splits, n_sides = grow(self.data, self.limits, bags, self.classes, self.tally, room, out)
        rows, draws, ends = out.members
        ends = ends[: n_splits + len(bags)]
        return out._replace(
            rules=out.rules[:n_splits],
            sides=out.sides[:n_sides],
            members=Members(rows[: ends[-1]], draws[: ends[-1]], ends),
            weights=out.weights[: len(ends)],
        )


def as_draws(weights: Floats, n_draws: int, rng: np.random.Generator) -> Array:
    """Whole numbers, which on average are in proportion to `weights` and add up to `n_draws`."""
    expected: Floats = weights * (n_draws / weights.sum(axis=-1, keepdims=True))
    return (expected + rng.random(weights.shape)).astype(np.uint32)


def as_training(
    matrix: Floats, y: Array, n_classes: int, is_grouped: Bools, n_threads: int
) -> Training:
    """From the arguments of `Bagging.fit`."""
    keys, firsts, values = rank(matrix, n_threads)
    labels = np.zeros(len(values), np.uint32)
    if n_classes > 2:
        keys, pair_firsts, pairs = rank(keys * float(n_classes) + y, n_threads)
        own, labels = np.divmod(pairs.clip(0).astype(np.int64), n_classes)
        firsts, values = pair_firsts, values[own + firsts[:-1].repeat(np.diff(pair_firsts))]
    rest = labels.astype(np.uint32), is_grouped, y.astype(float), Packed.of(keys, firsts)
    return Training(keys, firsts, values, *rest)


def with_thresholds(groves: list[Grove], data: Training, n_threads: int) -> Trees:
    """Keep a threshold after each key at which some tree cuts, and between all grouped levels."""
    firsts, values = data.firsts, data.values
    is_cut = data.is_grouped.repeat(np.diff(firsts))
    is_cut[:-1] &= (values[:-1] > -np.inf) & (values[:-1] < values[1:])
    is_cut[-1] = False

    def on_each(work: Callable[[Grove, Bools, Ints], Grove]) -> None:
        def replace(position: int) -> None:
            grove = groves[position]
            is_plain = grove.way & BY_LEVEL == 0
            groves[position] = work(grove, is_plain, firsts.take(grove.feature) + grove.cut)

        in_threads(replace, range(len(groves)), n_threads)

    def mark(grove: Grove, is_plain: Bools, keys: Ints) -> Grove:
        is_cut[keys[is_plain]] = True
        return grove

    def renumber(grove: Grove, is_plain: Bools, keys: Ints) -> Grove:
        return evolve(
            grove, cut=narrowed(np.where(is_plain, cuts.take(keys, mode="clip"), grove.cut))
        )

    on_each(mark)
    kept = np.flatnonzero(is_cut)
    thresholds = Thresholds(kept.searchsorted(firsts), halfway(values[kept], values[kept + 1]))
    cuts = is_cut.cumsum() - thresholds.firsts[:-1].repeat(np.diff(firsts))
    on_each(renumber)
    return Trees(thresholds, tuple(groves))
