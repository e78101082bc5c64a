"""`setup_KNN`: neighbours found by scikit-learn, and weighed by kknn's kernels."""

from collections.abc import Callable
from functools import cached_property
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints, spans
from pyrtemis.core.errors import ConfigError, counted, needs_extra
from pyrtemis.core.kish import effective_weight
from pyrtemis.core.options import choice, flag, integer, number, option
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import check_cancelled
from pyrtemis.learners.backend import (
    OneHotCoding,
    OneHotModel,
    Target,
    openmp_threads,
)
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

_KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "rectangular": np.ones_like,
    "triangular": lambda u: 1 - u,
    "epanechnikov": lambda u: 1 - u**2,
    "biweight": lambda u: (1 - u**2) ** 2,
    "triweight": lambda u: (1 - u**2) ** 3,
    "cos": lambda u: np.cos(u * np.pi / 2),
    "inv": lambda u: 1 / u,
    "gaussian": lambda u: np.exp(-((u * NormalDist().inv_cdf(0.5 / (u.shape[1] + 1))) ** 2) / 2),
}
"""Weights, up to a factor, from each neighbour's distance as a share of the next one out."""
_MARGIN = 1e-6
"""kknn keeps those shares this far from 0 and 1."""
_SEARCH_ERROR = 1e-13
"""A bound on the error in scikit-learn's squared distances, as a share of a row's squared norm."""
_TIE = 1e-12
"""Distances that differ by less than this share are equal, but for rounding."""
_CELLS_PER_BATCH, _CELLS_IN_CACHE = 2_000_000, 30_000
_COMPARISONS_PER_BATCH = 500_000_000
_SHORTEST_SEARCH = 256


@stored("KNNModel")
@frozen(eq=False)
class KNNModel(OneHotModel):
    """The coded training rows, of which `k` vote. Of equally near rows, the first is taken."""

    holds_rows = True

    rows: Floats
    y: Array
    weights: Floats
    k: int
    kernel: str
    distance: float
    n_threads: int

    @cached_property
    def _index(self) -> Any:
        with needs_extra("sklearn", "setup_KNN()"):
            from sklearn.neighbors import NearestNeighbors
        return NearestNeighbors(p=self.distance).fit(self.rows)

    def score(self, rows: Floats) -> Floats:
        first, copies = _distinct(rows)
        return self._scores(rows[first])[copies]

    def _scores(self, rows: Floats) -> Floats:
        distances, neighbours = self._nearest(rows, self.k, self.k + 1)
        neighbours = neighbours[:, :-1]
        return self._voted(self._kernel_weights(distances) * self.weights[neighbours], neighbours)

    def _voted(self, votes: Floats, neighbours: Ints) -> Floats:
        y = self.y[neighbours]
        if self.target.n_classes:
            totals = [(votes * (y == label)).sum(axis=1) for label in range(self.target.width)]
        else:
            totals = [(votes * y).sum(axis=1)]
        scores: Floats = np.transpose(totals / votes.sum(axis=1))
        return scores

    def _nearest(self, rows: Floats, k: int, n_candidates: int) -> tuple[Floats, Ints]:
        """The distances and positions of each row's `k + 1` nearest, the same in any batch.

        scikit-learn's rounding, and so its choice among ties, depends on the batch and on the
        threads. So its candidates are measured again, and a tie is searched to its end.
        """
        index = self._index
        check_cancelled()
        step = min(
            max(_CELLS_PER_BATCH // (n_candidates * rows.shape[1]), 1),
            max(_COMPARISONS_PER_BATCH // self.rows.size, _SHORTEST_SEARCH),
        )
        if len(rows) > step:
            batches = (rows[some] for some in spans(len(rows), step))
            parts = zip(*(self._nearest(batch, k, n_candidates) for batch in batches), strict=True)
            distances, found = map(np.concatenate, parts)
            return distances, found
        with openmp_threads(self.n_threads):
            found = np.sort(index.kneighbors(rows, n_candidates, return_distance=False))
        distances = np.empty(found.shape)
        for some in spans(len(rows), 1 + _CELLS_IN_CACHE // (n_candidates * rows.shape[1])):
            gaps = self.rows.take(found[some], axis=0) - rows[some, None]
            distances[some] = np.linalg.norm(gaps, self.distance, axis=2)
        order = distances.argsort(kind="stable")
        distances, found = (
            np.take_along_axis(distances, order, 1),
            np.take_along_axis(found, order, 1),
        )
        last, furthest = distances[:, k - 1] ** 2, distances[:, -1] ** 2
        tied = furthest - last <= _SEARCH_ERROR * (np.square(rows).sum(axis=1) + furthest)
        distances, found = distances[:, : k + 1], found[:, : k + 1]
        if n_candidates < len(self.rows) and tied.any():
            wider = min(4 * n_candidates, len(self.rows))
            distances[tied], found[tied] = self._nearest(rows[tied], k, wider)
        return distances, found

    def _kernel_weights(self, distances: Floats) -> Floats:
        k, near = self.k, distances[:, :-1]
        if self.kernel == "optimal":
            # Samworth (2012), which goes by rank and by the number of columns.
            d = self.rows.shape[1]
            steps = np.diff(np.arange(k + 1.0) ** (1 + 2 / d)) / k ** (2 / d)
            by_rank: Floats = 1 + d / 2 * (1 - steps)
            return by_rank
        if self.kernel == "rank":
            from scipy.stats import rankdata

            return k + 1 - rankdata(near, axis=1)
        shares = near / np.maximum(distances[:, -1:], _MARGIN)
        return _KERNELS[self.kernel](shares.clip(_MARGIN, 1 - _MARGIN))


@stored("WeightedKNNModel")
@frozen(eq=False)
class WeightedKNNModel(KNNModel):
    """A row of weight w fills w of the `k` places, as its copies would. Equally near rows share.

    Weighing the votes of `k` rows would not do: light rows that fill every place outvote no one.
    """

    def _scores(self, rows: Floats) -> Floats:
        scores, waiting = np.empty((len(rows), self.target.width)), np.arange(len(rows))
        depth = self.k if self.weights.min() >= 1 else 2 * self.k + 1
        while len(waiting):
            depth, is_done = min(depth, len(self.rows) - 1), np.empty(len(waiting), bool)
            for some in spans(len(waiting), 1 + _CELLS_PER_BATCH // (depth + 1)):
                distances, neighbours = self._nearest(rows[waiting[some]], depth, depth + 1)
                filled = (weights := self.weights[neighbours]).cumsum(axis=1)
                is_further = np.diff(distances, prepend=-1) > _TIE * distances
                is_further[:, 0] = True
                ties = is_further.cumsum() - 1
                shared = np.bincount(ties, self._votes(distances, filled).ravel())
                each = shared / np.bincount(ties, weights.ravel())
                votes = each[ties].reshape(weights.shape) * weights
                scores[waiting[some]] = self._voted(votes, neighbours)
                # Other rows may be as near as the last, so those before its tie must be enough.
                nearer = np.where(is_further[:, 1:], filled[:, :-1], 0).max(axis=1, initial=0)
                is_done[some] = (nearer >= self.k) & (filled[:, -1] >= self.k + 0.5)
            waiting, depth = waiting[~is_done & (depth + 1 < len(self.rows))], 2 * depth + 1
        return scores

    def _votes(self, distances: Floats, filled: Floats) -> Floats:
        """The kernel's weight for each place, shared among the rows that fill it."""
        middles = [(filled[:, :-1] < place + 0.5).sum(axis=1) for place in range(self.k + 1)]
        kernel = self._kernel_weights(np.take_along_axis(distances, np.transpose(middles), 1))
        kernel = np.broadcast_to(kernel, (len(filled), self.k))
        places = filled.astype(np.intp).clip(max=self.k - 1)
        unfilled = np.take_along_axis(kernel, places, 1) * (places + 1 - filled).clip(0)
        reached = np.take_along_axis(kernel.cumsum(axis=1), places, 1) - unfilled
        return np.asarray(np.diff(reached, prepend=0), dtype=np.float64)


def _distinct(rows: Floats) -> tuple[Ints, Ints]:
    """The position of each distinct row, and for every row, which of those it equals."""
    whole = np.ascontiguousarray(rows).view((np.void, rows.shape[1] * rows.itemsize)).ravel()
    return np.unique(whole, return_index=True, return_inverse=True)[1:]


@stored("KNNHyperparameters")
@frozen(kw_only=True)
class KNNHyperparameters(Hyperparameters):
    """Weighted nearest neighbours, with kknn's options. Needs the `sklearn` extra."""

    description: ClassVar[str] = "k-Nearest Neighbors"

    k: int = option(7, "The number of neighbours.", integer(1), tunable=True)
    kernel: str = option(
        "optimal",
        "How a neighbour's weight falls with its distance; `rectangular` weighs all alike.",
        choice(*_KERNELS, "rank", "optimal"),
        tunable=True,
    )
    distance: float = option(
        2.0, "The Minkowski power: 1 is Manhattan, 2 Euclidean.", number(1), tunable=True
    )
    scale: bool = option(True, "Divide each column by its standard deviation.", flag)
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> KNNModel:
        weights = np.ones(cases.n_rows) if cases.weights is None else cases.weights
        # In units of Kish's effective row, so that `k` places are worth `k` equal cases.
        weights = weights / effective_weight(weights)
        if self.k >= cases.n_rows:
            raise ConfigError(
                f"k is {self.k}, but must be below the {counted(cases.n_rows, 'training case')}. "
                "Lower it."
            )
        target = Target.learn(cases.outcome)
        coding, rows = OneHotCoding.learn(cases, center=True, scale=self.scale)
        # Copies always tie, so one row stands for them: for those of a class, or with their mean.
        y = target.encode(cases.outcome)
        first, copies = _distinct(np.column_stack([rows, y]) if target.n_classes else rows)
        totals = np.asarray(np.bincount(copies, weights), dtype=np.float64)
        y = y[first] if target.n_classes else np.bincount(copies, weights / totals[copies] * y)
        return WeightedKNNModel(
            coding,
            target,
            rows[first],
            y,
            totals,
            self.k,
            self.kernel,
            self.distance,
            context.n_threads,
        )


setup_KNN = KNNHyperparameters
