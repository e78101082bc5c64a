"""What chance can do to a test of association, where the textbook's assumptions fail.

Selection and pruning go by p-value, so a kind of noise whose p-values are too small stays in.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.base_r.association import Association, f_test_by_class
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.outcomes.cases import Cases

_RARE_SHARE = 0.25
_LEAST_EXPECTED = 5
"""Cochran's rule for the cells of Pearson's test."""
_SKEWED = 2
"""The skewness of an exponential outcome, or of a class with 15% of the rows."""
_N_PERIODS = 5, 20


@frozen(eq=False)
class Chance:
    """Raises the p-values of a block of features to what these cases can support."""

    cases: Cases
    weights: Floats

    def allowed_for(self, test: str, block: Any, result: Association) -> tuple[Association, Floats]:
        """The `result` of `test` that measures each feature's strength, and the raised p-values."""
        from scipy.special import chdtrc

        is_factor, n_classes = block.dtype.kind == "i", len(self._responses)
        p_value, evidence = result.p_value, result.evidence + (-1 if test == "t_test" else 0)
        degrees = np.full(len(block), max(n_classes - 1, 1))
        if is_factor:
            degrees *= [max(np.count_nonzero(np.bincount(row + 1)[1:]) - 1, 1) for row in block]
        # From here on, evidence + degrees is a chi-squared.
        if test == "t_test" and self._shares.min() < _RARE_SHARE:
            # A few cases often miss a skewed feature's tail, and Welch's test trusts their spread.
            pooled = f_test_by_class(block, self.cases.outcome.values, self.weights)
            p_value = np.maximum(p_value, pooled.p_value)
            evidence = np.minimum(evidence, pooled.evidence)
        if test == "chi_squared":
            deviances = np.array([self._deviance_if_sparse(row) for row in block])
            p_value = np.maximum(p_value, chdtrc(degrees, deviances))
            evidence = np.minimum(evidence, deviances - degrees)
        effects = np.ones(len(block))
        if test in ("f_test", "correlation") and np.abs(self._skews).max() > _SKEWED:
            effects *= self._tail_effects(block, is_factor)
        if self.cases.weights is not None or self._clusterings:
            effects *= self._design_effects(block, is_factor)
        raised = chdtrc(degrees, (evidence + degrees).clip(0) / effects) * (effects > 1)
        return Association(result.statistic, p_value, evidence), np.maximum(p_value, raised)

    @property
    def is_clustered(self) -> bool:
        return bool(self._clusterings)

    @np.errstate(all="ignore")
    def cluster_effects(self, block: Any) -> Floats:
        """The part of each feature's design effect that groups or periods add to the weights'."""
        alone, clustered = self._loads(block, block.dtype.kind == "i")
        return np.where(alone > 0, np.fmax(clustered / alone, 1), 1)

    @cached_property
    def _shares(self) -> Floats:
        """Of the rows, for each class that has any."""
        counts = np.bincount(self.cases.outcome.values)
        return np.asarray(counts[counts > 0] / counts.sum())

    @cached_property
    def _responses(self) -> Floats:
        """The centred outcome, or a centred row for each class, scaled as in Pearson's test."""
        y = self.cases.outcome
        rows = y.values == np.unique(y.values)[:, None] if y.levels else y.values[None]
        means = np.average(rows, axis=1, weights=self.weights, keepdims=True)
        return np.asarray((rows - means) / (np.sqrt(means) if y.levels else 1))

    @cached_property
    @np.errstate(all="ignore")
    def _skews(self) -> Floats:
        y, shares = self._responses, self.weights / self.weights.sum()
        scores = y / np.sqrt(y * y @ shares)[:, None]
        return np.asarray(scores * scores * scores @ shares)

    @np.errstate(all="ignore")
    def _tail_effects(self, block: Any, is_factor: bool) -> Floats:
        """How much too large a chi-squared is where a rare outcome meets a rare value."""
        y, w, n = self._responses, self.weights / self.weights.sum(), len(self.weights)
        y = y / np.sqrt(y * y @ w)[:, None]
        if not is_factor:
            x = _centred(block, w)
            x /= np.sqrt(x * x @ w)[:, None]
            skews = np.outer(x * x * x @ w, self._skews)
            return _tail_effect(x @ (y * w).T * n**0.5, skews / n**0.5)
        effects = []
        for codes in block:
            totals = np.array([np.bincount(codes + 1, each)[1:] for each in (w, w * y[0])])
            shares, sums = totals[:, totals[0] > 0]
            sums -= shares * sums.sum() / shares.sum()
            spreads = np.sqrt(n * shares * (1 - shares))
            effects.append(
                _tail_effect(n * sums / spreads, self._skews * (1 - 2 * shares) / spreads)
            )
        return np.array(effects)

    def _deviance_if_sparse(self, codes: Ints) -> float:
        """The G statistic, or infinity if Pearson's can be trusted.

        One rare case at a rare level adds 1 / expected to Pearson's, but only its logarithm to G.
        """
        from scipy.special import rel_entr

        y, known = self.cases.outcome.values, codes >= 0
        shape = int(codes.max()) + 2, int(y.max()) + 1
        cells = (codes + 1).astype(np.intp) * shape[1] + y
        table = np.bincount(cells, self.weights, shape[0] * shape[1]).reshape(shape)[1:]
        if not known.any():
            return np.inf
        table = table * (known.sum() / table.sum())
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / known.sum()
        is_sparse = expected[expected > 0].min() < _LEAST_EXPECTED
        return max(2 * float(rel_entr(table, expected).sum()), 0) if is_sparse else np.inf

    @cached_property
    def _clusterings(self) -> list[Ints]:
        """The groups or copies, and consecutive periods. Each is numbered from 0 with no gaps."""
        ids: list[Any] = [] if self.cases.groups is None else [self.cases.groups]
        if self.cases.times is not None:
            times = self.cases.times.values
            ids += [np.quantile(times, np.arange(1, n) / n).searchsorted(times) for n in _N_PERIODS]
        numbered = (np.unique(each, return_inverse=True)[1] for each in ids)
        return [each for each in numbered if 0 < each.max() < len(each) - 1]

    @cached_property
    def _variances(self) -> list[tuple[float, float]]:
        """The outcome's variance within and between clusters, over that of all its rows."""
        return [_components(self._responses, self.weights, each) for each in self._clusterings]

    @np.errstate(all="ignore")
    def _design_effects(self, block: Any, is_factor: bool) -> Floats:
        """The variance of each feature's score over what independent, equal rows would give it."""
        w, squares = self.weights, np.square(self._responses).sum(axis=0)
        known = block >= 0 if is_factor else ~np.isnan(block)
        # Heavy rows may vary less, as rates over a long exposure do.
        of_heavy_rows = np.average(squares, weights=w**2) / np.average(squares, weights=w)
        effects = self._loads(block, is_factor)[1] * of_heavy_rows * known.sum(axis=1) / (known @ w)
        return np.asarray(np.fmax(effects, 1))

    def _loads(self, block: Any, is_factor: bool) -> tuple[Floats, Floats]:
        """Each score's variance if rows were independent, and under the clusters that add most.

        Their ratio is Moulton's factor; for a factor, Rao and Scott's mean of its levels'.
        A sandwich estimate would need many clusters, even for a feature that varies within them.
        """
        loads = _loads_of_levels if is_factor else _loads_of_numbers
        alone, *clustered = loads(block, self.weights, self._clusterings)
        pairs = zip(self._variances, clustered, strict=True)
        mixed = [within * alone + between * load for (within, between), load in pairs]
        return alone, np.max([alone, *mixed], axis=0)


def _tail_effect(z: Floats, skews: Floats) -> Floats:
    """Pearson's statistic over the deviance, for Poisson counts with these scores and skewness."""
    excess = (z * skews).clip(1e-4)
    ratios = 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2
    return np.asarray(np.fmax((z**2).sum(axis=-1) / (z**2 * ratios).sum(axis=-1), 1))


def _centred(block: Floats, w: Floats) -> Floats:
    """Each feature less its mean, and 0 where it is missing."""
    known = ~np.isnan(block)
    x = np.where(known, block, 0)
    return np.asarray((x - (x @ w / (known @ w))[:, None]) * known)


def _components(y: Floats, w: Floats, clusters: Ints) -> tuple[float, float]:
    """The moment estimates of a one-way analysis of variance of centred rows `y`."""
    sizes, mass, total = np.bincount(clusters, w), w.sum(), np.square(y).sum(axis=0) @ w
    explained = sum(np.bincount(clusters, w * row) ** 2 @ (1 / sizes) for row in y)
    absorbed = w**2 @ (1 / sizes[clusters])
    within = (total - explained) / (mass - absorbed)
    between = (explained - within * (absorbed - w @ w / mass)) / (mass - sizes @ sizes / mass)
    return within * mass / total, max(between, 0) * mass / total


def _loads_of_numbers(block: Floats, w: Floats, clusterings: list[Ints]) -> Iterator[Floats]:
    """For single rows, then each clustering: the squared sums of w x, over the sum of w x^2."""
    from scipy.sparse import csr_array

    x = _centred(block, w)
    squares = np.square(x)
    total = squares @ w
    yield squares @ w**2 / total
    for clusters in clusterings:
        sums = csr_array((w, (clusters, np.arange(len(w))))) @ x.T
        yield np.square(np.asarray(sums)).sum(axis=0) / total


def _loads_of_levels(block: Ints, w: Floats, clusterings: list[Ints]) -> Iterator[Floats]:
    """The same, as the mean over each factor's orthogonal contrasts."""
    from scipy.sparse import csr_array

    def load(codes: Ints, clusters: Ints) -> float:
        known, shape = codes >= 0, (clusters.max() + 1, max(codes.max(), 0) + 1)
        table = csr_array((w[known], (clusters[known], codes[known])), shape)
        levels, sizes = (np.bincount(ids[known], w[known], shape[1]) for ids in (codes, clusters))
        seen = levels > 0
        trace = table.power(2).sum(axis=0)[seen] @ (1 / levels[seen]) - sizes @ sizes / sizes.sum()
        return float(trace / max(seen.sum() - 1, 1))

    for clusters in np.arange(len(w)), *clusterings:
        yield np.array([load(codes, clusters) for codes in block])
