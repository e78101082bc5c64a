"""Robust covariance, for rows that are independent only between groups, or that form a series.

Few groups get the bias reduction (CR2) and degrees of freedom of Bell and McCaffrey (2002), Survey
Methodology 28(2). Those cost an eigendecomposition per group, and matter less as groups are added,
so many groups get the plain correction (CR1).
"""

from functools import partial
from typing import TypeAlias

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.linear.slow_waves import FITTED_EXACTLY, tilt

_FEW_GROUPS, FEW_COEFFICIENTS = 100, 200
_LEAST_WEIGHT = 1e-300
_MOST_CELLS = 4_000_000
"""Past this many times by columns, neighbouring times are taken as one."""
_FIRST_BAND = 10
"""The degrees of freedom from which the variance of the slowest waves is estimated."""


@frozen(eq=False)
class Succession:
    """Rows whose neighbours in time may share their errors. `steps` number the times from 0."""

    steps: Ints
    is_binary: bool = False
    """Such a row's variance follows from its risk, and one surprise would swamp an estimate."""
    is_sample: bool = False
    """Whether the weights say nothing of a row's variance."""
    groups: Ints | None = None
    """Rows of one group may share their errors too."""


def steps_of(times: Floats) -> Ints | None:
    """None for times too few to tell, so that errors speak of those times alone."""
    distinct, steps = np.unique(times, return_inverse=True)
    return None if len(distinct) < _FIRST_BAND else steps


Dependence: TypeAlias = Ints | Succession
"""Each row's group, or its place in time."""


@stored("Sandwich")
@frozen(eq=False)
class Sandwich:
    """The coefficients' covariance is R' `meat` R, where R'R is the inverse of X'WX."""

    meat: Floats
    df: Floats
    """Each coefficient's degrees of freedom."""

    @classmethod
    def of(
        cls,
        matrix: BlockMatrix,
        whitening: Floats,
        root: Floats,
        weights: Floats,
        scores: Floats,
        groups: Dependence,
        *,
        jackknife: bool = False,
    ) -> "Sandwich":
        """`root` is R, and `whitening` is R in terms of the columns that `matrix` stores.

        `weights` is W, and `scores` is each row's weighted residual. With `jackknife`, few groups
        get the larger errors of leaving each one out (CR3).
        """
        n_rows, rank = np.count_nonzero(weights), len(root)
        unknown = cls(np.full((rank, rank), np.nan), np.full(root.shape[1], np.nan))
        if n_rows <= rank:
            return unknown
        if isinstance(series := groups, Succession):
            by = partial(cls.of, matrix, whitening, root, weights, scores)
            if series.is_sample:
                growth, df = growth_in_time(matrix, whitening, root, scores, series.steps)
                alone = by(np.arange(len(scores)))
                own = cls(growth @ alone.meat @ growth.T, np.minimum(df, alone.df))
            else:
                own = _of_series(matrix, whitening, root, weights, scores, series)
            if series.groups is None:
                return own
            return by(series.groups, jackknife=jackknife).at_least(own)
        assert not isinstance(groups, Succession)
        counts = np.bincount(groups, weights) > 0
        # A group of no weight adds nothing to the one that it joins.
        groups = (counts.cumsum() - 1).clip(0).take(groups)
        if (n_groups := int(counts.sum())) < 2:
            return unknown
        if n_groups <= _FEW_GROUPS and rank <= FEW_COEFFICIENTS:
            z = matrix.combine(whitening)
            return _bias_reduced(z, root, weights, scores, groups, jackknife)
        squares = matrix.totals(scores, groups).gram(np.ones(n_groups))
        correction = n_groups / (n_groups - 1) * (n_rows - 1) / (n_rows - rank)
        meat = correction * whitening @ squares @ whitening.T
        return cls(meat, np.full(root.shape[1], n_groups - 1.0))

    def at_least(self, other: "Sandwich") -> "Sandwich":
        """With what `other` has more, in any direction: the larger of two ways to cluster."""
        if not np.isfinite(excess := other.meat - self.meat).all():
            return self
        return Sandwich(self.meat + _power(excess, 1), np.minimum(self.df, other.df))

    def variances(self, spread: Floats) -> Floats:
        """The variance of each combination c of the coefficients, given Rc as a column."""
        variances: Floats = (self.meat @ spread * spread).sum(axis=0).clip(0)
        return variances


def _of_series(
    matrix: BlockMatrix,
    whitening: Floats,
    root: Floats,
    weights: Floats,
    scores: Floats,
    series: Succession,
) -> Sandwich:
    """The cosine waves of a series' errors are nearly independent, each with its own variance.

    That is estimated in bands of frequencies, each twice as wide as the last, and in one more for
    the differences within a time. Within the slow bands it follows `tilt`. Periods taken as groups
    would leave a feature that changes in one or two of them, such as a new law, with no degrees of
    freedom.
    """
    from scipy.fft import dct

    n_steps = series.steps.max() + 1
    steps = series.steps * min(n_steps, _MOST_CELLS // matrix.n_stored) // n_steps
    sizes = np.sqrt(np.bincount(steps, weights).clip(_LEAST_WEIGHT))
    z = dct(matrix.totals(weights, steps).combine(whitening) / sizes, norm="ortho")
    waves = dct(np.bincount(steps, scores) / sizes, norm="ortho")
    relative, left = tilt(z, waves)
    free = (1 - np.square(z).sum(axis=0)).clip(0)
    bands = np.ceil(np.log2(1 + free.cumsum() / _FIRST_BAND)).clip(1)
    starts = np.unique(bands, return_index=True)[1]
    grams = [part @ part.T for part in np.split(z * np.sqrt(relative), starts[1:], axis=1)]
    grams.append(within := whitening @ matrix.gram(weights) @ whitening.T - z @ z.T)
    n_within = np.count_nonzero(weights) - len(sizes) - within.trace()
    pearson = scores @ (scores / weights.clip(_LEAST_WEIGHT))
    df, expected = (np.append(np.add.reduceat(each, starts), n_within) for each in (free, left))
    total, is_unseen = df.sum(), df < FITTED_EXACTLY
    df[is_unseen] = expected[is_unseen] = np.inf
    squares = np.add.reduceat(np.square(waves) / relative, starts)
    variances = np.append(squares, max(pearson - waves @ waves, 0)) / expected
    with np.errstate(invalid="ignore", divide="ignore"):
        variances *= total / pearson if series.is_binary else 1
        unit = root / np.abs(root).max(axis=0)
        shares = variances[:, None] * [(gram @ unit * unit).sum(axis=0) for gram in grams]
        shares /= shares.sum(axis=0)
        return Sandwich(np.tensordot(variances, grams, 1), 1 / ((1 / df) @ np.square(shares)))


def growth_in_time(
    matrix: BlockMatrix, whitening: Floats, root: Floats, scores: Floats, steps: Ints
) -> tuple[Floats, Floats]:
    """G, such that a meat M of independent rows becomes G M G', and the degrees of freedom.

    Only the correlation of the scores is used. Their rows count alike, as weights that follow the
    outcome would make a false slow wave.
    """
    alike = np.ones(len(scores))
    gram = whitening @ matrix.gram(alike) @ whitening.T
    outward, inward = _power(gram, 0.5), _power(gram, -0.5)
    relative = Succession(steps, is_binary=True)
    own = _of_series(matrix, inward @ whitening, outward @ root, alike, scores, relative)
    return outward @ _power(np.nan_to_num(own.meat), 0.5) @ inward, own.df


def _power(covariance: Floats, exponent: float) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    least = abs(variances[-1]) * np.finfo(float).eps
    return np.asarray(axes * variances.clip(least) ** exponent @ axes.T)


def _bias_reduced(
    z: Floats, root: Floats, weights: Floats, scores: Floats, groups: Ints, jackknife: bool
) -> Sandwich:
    """`z` has a column per case. Under `weights`, its rows are orthonormal."""
    sizes, order = np.bincount(groups), groups.astype(np.int16).argsort(kind="stable")
    z = z.take(order, axis=1)
    totals = np.add.reduceat(z * scores[order], sizes.cumsum() - sizes, axis=1).T
    z *= np.sqrt(weights)[order]
    leverages, axes = _principal_axes(z.T, sizes)
    free = leverages < 1 - FITTED_EXACTLY
    kept = np.sqrt(np.where(free, 1 - leverages, 1))
    # Along each axis, a group's residuals are divided by the share of them that the fit left.
    gains = np.where(free, 1 / (kept * (kept if jackknife else 1 + kept)), -1)
    totals += (axes.mT @ (gains[..., None] * (axes @ totals[..., None])))[..., 0]
    return Sandwich(totals.T @ totals, _satterthwaite(axes * free[..., None], kept, root))


def _principal_axes(z: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """For each group's run of rows Z: the eigenvalues of Z'Z, and orthogonal rows A'A = Z'Z."""
    if sizes.max() > z.shape[1]:
        values, vectors = np.linalg.eigh([own.T @ own for own in np.split(z, sizes.cumsum()[:-1])])
        return values, np.sqrt(values.clip(0))[..., None] * vectors.mT
    padded = np.zeros((len(sizes), sizes.max(), z.shape[1]))
    padded[np.arange(sizes.max()) < sizes[:, None]] = z
    values, vectors = np.linalg.eigh(padded @ padded.mT)
    return values, vectors.mT @ padded


def _satterthwaite(axes: Floats, kept: Floats, root: Floats) -> Floats:
    """Each variance is a quadratic form in the errors: its trace squared, over its squared norm."""
    with np.errstate(invalid="ignore", divide="ignore"):
        loads = axes @ (root / np.abs(root).max(axis=0))
        diagonal = np.square(loads).sum(axis=1)
        links = np.ascontiguousarray((axes.mT @ (loads / kept[..., None])).transpose(2, 0, 1))
        between = np.square(links.mT @ links).sum(axis=(1, 2))
        between -= np.square(np.vecdot(links, links)).sum(axis=1)
        df: Floats = diagonal.sum(axis=0) ** 2 / (np.square(diagonal).sum(axis=0) + between)
    return df
