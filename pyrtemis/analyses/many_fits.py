"""One design fitted to thousands of outcomes, each on the rows where it has a value.

The design becomes an orthonormal basis, once. In that basis an outcome's normal equations are well
conditioned, so they are built by matrix products over blocks of outcomes, and solved for a whole
batch at once. Where gaps take a direction away whole, as with a level, the solver passes over it,
and the coefficients that needed it are missing. Where they leave a trace of it, which rounding
would swamp, those outcomes get a basis of their own rows.

Designs, bases and outcomes have a column for each case. Every other array ends in the outcomes.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from attrs import define, frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints, spans
from pyrtemis.linear.family import FAMILIES
from pyrtemis.linear.least_squares import R_TOLERANCE, LeastSquares
from pyrtemis.linear.logistic import MAX_ITERATIONS, has_converged
from pyrtemis.linear.matrix import BlockMatrix

_CELLS_IN_CACHE = 32_000
_SMALLEST_BLOCK = 16
_CELLS_AT_ONCE = 1_000_000
_LARGEST_BATCH = 4096
_SOUND_PIVOT = 1e-6
"""The share of a basis vector's squared norm that an outcome's rows must keep."""
_EPSILON = 2.0**-52
_FIRST_RESPONSE = math.log(3) + 4 / 3
"""R starts a logistic fit at risks of 1/4 and 3/4. This is then the working response's size."""
_FIRST_WEIGHT = 3 / 16


@frozen(eq=False, slots=False)
class Orthobasis:
    """Orthonormal vectors that span a design in some rows, and are 0 in the others."""

    vectors: Floats
    root: Floats
    """Each vector as a combination of the design's columns."""
    kept: Ints
    """The columns that are no combination of earlier ones."""

    @classmethod
    def of(cls, design: Floats, rows: Bools) -> "Orthobasis":
        solver = LeastSquares(BlockMatrix((design,)), np.arange(len(design)))
        solver.factorize(rows.astype(np.float64), R_TOLERANCE)
        whitening = solver.whitening()
        vectors = solver.matrix.combine(whitening) * rows
        return cls(vectors, solver.in_design(whitening), solver.kept)

    def involves(self, combinations: Floats) -> Bools:
        """Which of the design's columns take part in each combination of the first vectors."""
        sizes = np.outer(np.linalg.norm(self.root, axis=0), np.linalg.norm(combinations, axis=0))
        involved: Bools = np.abs(self.root[: len(combinations)].T @ combinations) > 1e-7 * sizes
        return involved

    def estimable(self, design: Floats) -> Ints:
        """The kept columns that take no part in a dropped one, and so keep their meaning."""
        dropped = self.vectors @ np.delete(design, self.kept, axis=0).T
        return self.kept[~self.involves(dropped)[self.kept].any(axis=1)]

    @cached_property
    def pairs(self) -> tuple[Ints, ...]:
        return np.tril_indices(len(self.vectors))

    @cached_property
    def whole_gram(self) -> Floats:
        return (self.vectors @ self.vectors.T)[self.pairs][:, None]

    def grams(self, weights: Floats) -> Floats:
        """For each row of `weights`, the lower triangle of the Gram matrix, row after row."""
        first, second = self.pairs
        grams = np.zeros((len(first), len(weights)))
        for cases in spans(weights.shape[1], _CELLS_AT_ONCE // len(first)):
            grams += (self.vectors[first, cases] * self.vectors[second, cases]) @ weights.T[cases]
        return grams

    def blocks(self, n_outcomes: int) -> list[slice]:
        """Enough outcomes to be worth the products in `grams`, and else as fit in the cache."""
        rank, n_cases = self.vectors.shape
        return spans(n_outcomes, max(_CELLS_IN_CACHE // n_cases, _SMALLEST_BLOCK, 2 * rank))


def _inverse_roots(grams: Floats, floors: Floats) -> tuple[Floats, Bools]:
    """The inverse of each Cholesky factor, and the pivots under `floors`, which it passes over."""
    rank = math.isqrt(2 * len(grams))
    roots, weak = np.zeros((rank, rank, grams.shape[1])), np.empty((rank, grams.shape[1]), bool)
    for j in range(rank):
        row, earlier = grams[j * (j + 1) // 2 :], roots[:j, :j]
        lower = np.einsum("abk,bk->ak", earlier, row[:j])
        pivot = row[j] - np.einsum("ak,ak->k", lower, lower)
        weak[j] = pivot <= floors[j]
        roots[j, j] = 1 / np.sqrt(np.where(weak[j], np.inf, pivot))
        roots[j, :j] = np.einsum("ak,abk->bk", lower * -roots[j, j], earlier)
    return roots, weak


def _solved(roots: Floats, right: Floats) -> Floats:
    solution: Floats = np.einsum("abk,ak->bk", roots, np.einsum("abk,bk->ak", roots, right))
    return solution


@define(eq=False, slots=False)
class ManyFits(ABC):
    """The fits of `design`, whose first row is constant, to each row of `y`. `run` fills them in.

    A coefficient that an outcome's rows cannot give stays NaN, as do all those of a constant.
    """

    family: ClassVar[str]

    design: Floats
    y: Array

    def __attrs_post_init__(self) -> None:
        self.coefficients = np.full((len(self.design), len(self.y)), np.nan)
        self.errors = self.coefficients.copy()
        self.df = np.full(len(self.y), np.inf)
        self._lost = np.zeros(self.coefficients.shape, bool)
        self.separated, self.unfinished = np.zeros((2, len(self.y)), bool)

    @staticmethod
    @abstractmethod
    def is_present(y: Array) -> Bools: ...

    @abstractmethod
    def _fit(self, basis: Orthobasis, ids: Ints) -> tuple[Floats, Floats, Floats | float, Bools]:
        """The coefficients of the basis, inverse roots, residual spreads, and doubtful pivots.

        An outcome that has a doubtful pivot or is constant gets NaN coefficients.
        """

    def _factorize(
        self, basis: Orthobasis, ids: Ints, grams: Floats
    ) -> tuple[Floats, Bools, Bools]:
        """Inverse roots; weak pivots; and the doubtful among those, which are not quite 0."""
        roots, weak = _inverse_roots(grams, np.full(len(basis.vectors), _SOUND_PIVOT))
        doubtful, self._lost[:, ids] = np.zeros((len(weak), len(ids)), bool), False
        for j in np.flatnonzero(weak.any(axis=1)):
            at = np.flatnonzero(weak[j])
            earlier = _solved(roots[:j, :j, at], grams[j * (j + 1) // 2 :][:j, at])
            nulls = np.concatenate([-earlier, np.ones((1, len(at)))])
            left = (nulls.T @ basis.vectors[: j + 1]) * self.is_present(self.y[ids[at]])
            doubtful[j, at] = np.linalg.norm(left, axis=1) > R_TOLERANCE
            self._lost[:, ids[at]] |= basis.involves(nulls)
        return roots, weak, doubtful

    def run(self) -> None:
        pending: list[tuple[Ints, Any]] = [
            (np.arange(len(self.y)), np.ones(self.design.shape[1], bool))
        ]
        while pending:
            ids, rows = pending.pop()
            doubtful = self._fit_in(Orthobasis.of(self.design, rows), ids)
            for group in _groups(ids, doubtful):
                pending.append((group, self.is_present(self.y[group]).any(axis=0)))
        self.coefficients[self._lost] = np.nan
        self.errors[np.isnan(self.coefficients)] = np.nan

    def _fit_in(self, basis: Orthobasis, ids: Ints) -> Bools:
        rank, columns = len(basis.vectors), basis.estimable(self.design)
        root, doubtful = basis.root[:, columns].T, np.empty((rank, len(ids)), bool)
        for batch in spans(len(ids), min(4 * _CELLS_AT_ONCE // rank**2, _LARGEST_BATCH)):
            coefficients, roots, spreads, doubtful[:, batch] = self._fit(basis, ids[batch])
            cells, parts = np.ix_(columns, ids[batch]), root @ roots
            self.coefficients[cells] = root @ coefficients
            self.errors[cells] = np.sqrt(np.einsum("ajk,ajk->jk", parts, parts)) * spreads
        return doubtful


def _groups(ids: Ints, doubtful: Bools) -> list[Ints]:
    """The outcomes that have doubtful pivots, by which those are. No group is as large as `ids`."""
    groups: dict[bytes, list[int]] = {}
    for at in np.flatnonzero(doubtful.any(axis=0)).tolist():
        groups.setdefault(doubtful[:, at].tobytes(), []).append(at)
    if [len(group) for group in groups.values()] == [len(ids)]:
        return np.array_split(ids, 2) if len(ids) > 1 else []
    return [ids[group] for group in groups.values()]


class LinearFits(ManyFits):
    """`y` holds numbers, and NaN for missing. Each one's count, mean and SD are found too."""

    family = "gaussian"

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.counts, self.means, self.sds = np.empty((3, len(self.y)))

    @staticmethod
    def is_present(y: Array) -> Bools:
        return ~np.isnan(y)

    def _fit(self, basis: Orthobasis, ids: Ints) -> tuple[Floats, Floats, Floats | float, Bools]:
        vectors = np.concatenate([basis.vectors, self.design[:1]])
        sums, (tops, squares) = np.empty((len(vectors), len(ids))), np.empty((2, len(ids)))
        counts, grams = np.full(len(ids), self.design.shape[1]), basis.whole_gram
        for block in basis.blocks(len(ids)):
            # Measured from its greatest value, an outcome loses no digits, and a constant is 0.
            y = self.y[ids[block]]
            tops[block] = np.fmax.reduce(y, axis=1)
            y -= tops[block, None]
            squares[block] = np.vecdot(y, y)
            if np.isnan(squares[block]).any():
                present = (y <= 0).astype(np.float64)
                grams = grams.repeat(len(ids), axis=1) if grams is basis.whole_gram else grams
                grams[:, block], counts[block] = basis.grams(present), present @ self.design[0]
                np.fmin(y, 0, out=y)
                squares[block] = np.vecdot(y, y)
            sums[:, block] = vectors @ y.T
        roots, weak, doubtful = self._factorize(basis, ids, grams)
        coefficients = _solved(roots, sums[:-1])
        left = np.maximum(squares - np.vecdot(coefficients.T, sums[:-1].T), _EPSILON * squares)
        coefficients[:, doubtful.any(axis=0) | (squares == 0)] = np.nan
        ranks = (~weak).sum(axis=0)
        self.df[ids] = df = np.where(counts > ranks, counts - ranks, np.nan)
        self.counts[ids], self.means[ids] = counts, tops + sums[-1] / np.maximum(counts, 1)
        self.sds[ids] = np.sqrt((squares - sums[-1] ** 2 / counts) / (counts - 1))
        return coefficients, roots, np.sqrt(left / df), doubtful


class LogisticFits(ManyFits):
    """`y` holds 1 for the positive class, -1 for the other, and 0 for missing.

    The steps, and so the last digits, are those of `linear.glm.fit_glm` and of R.
    """

    family = "binomial"

    @staticmethod
    def is_present(y: Array) -> Bools:
        present: Bools = y != 0
        return present

    def _fit(self, basis: Orthobasis, ids: Ints) -> tuple[Floats, Floats, Floats | float, Bools]:
        signs = self.y[ids]
        varies = (signs.min(axis=1) < 0) & (signs.max(axis=1) > 0)
        counts = np.count_nonzero(signs, axis=1)
        coefficients = np.zeros((len(basis.vectors), len(ids)))
        # With no coefficients every risk is 1/2, so these are the sums of plain least squares.
        _, scores, grams = _logistic_sums(basis, signs, coefficients)
        roots, weak, doubtful = self._factorize(basis, ids, 4 * grams)
        floors = np.where(weak, np.inf, _EPSILON**2)
        coefficients = _solved(roots, 2 * _FIRST_RESPONSE * scores)
        roots /= math.sqrt(_FIRST_WEIGHT)
        is_fitted = varies & ~doubtful.any(axis=0)
        coefficients[:, ~is_fitted] = np.nan
        active, steps = np.flatnonzero(is_fitted), coefficients.copy()
        previous, n_steps = 2 * math.log(4 / 3) * counts, np.ones(len(ids), int)
        while len(active):
            deviances, scores, grams = _logistic_sums(basis, signs[active], coefficients[:, active])
            deviances -= 2 * math.log(2) * (signs.shape[1] - counts[active])
            moves = ~has_converged(deviances, previous[active])
            worse = moves & (deviances > previous[active]) & (n_steps[active] > 1)
            spent = moves & ~worse & (n_steps[active] == MAX_ITERATIONS)
            self.unfinished[ids[active[spent]]] = True
            onward = moves & ~worse & ~spent
            back, on = active[worse], active[onward]
            # R takes every step whole. Near separation that can overshoot, and never recover.
            steps[:, back] /= 2
            coefficients[:, back] -= steps[:, back]
            roots[..., on] = new_roots = _inverse_roots(grams[:, onward], floors[:, on])[0]
            steps[:, on] = _solved(new_roots, scores[:, onward])
            coefficients[:, on] += steps[:, on]
            previous[on] = deviances[onward]
            n_steps[on] += 1
            active = active[worse | onward]
        # No row's log odds can have moved further than the length of the step.
        for at in np.flatnonzero(np.linalg.norm(steps, axis=0) >= 0.5):
            rows = signs[at] != 0
            change, y = (steps[:, at] @ basis.vectors)[rows], signs[at, rows] > 0
            self.separated[ids[at]] = FAMILIES[self.family].diverges(y, change, np.ones(len(y)))
        # A direction whose rows all have risks of 0 or 1 has gone as far as it can.
        self.separated[ids] |= is_fitted & (np.abs(roots).max(axis=(0, 1)) > 1e6)
        return coefficients, roots, 1.0, doubtful


def _logistic_sums(
    basis: Orthobasis, y: Array, coefficients: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each outcome's deviance, in which a gap counts as a risk of 1/2; score; and information."""
    deviances, scores = np.empty(len(y)), np.empty(coefficients.shape)
    grams, limit = np.empty((len(basis.whole_gram), len(y))), -math.log(_EPSILON)
    for block in basis.blocks(len(y)):
        signs = y[block].astype(np.float64)
        odds = -coefficients[:, block].T @ basis.vectors
        odds *= signs
        np.exp(odds.clip(-limit, limit, out=odds), out=odds)
        totals = odds + 1
        residuals = np.divide(odds, totals, out=odds)
        residuals *= signs
        deviances[block] = 2 * np.log(totals, out=totals).sum(axis=1)
        scores[:, block] = basis.vectors @ residuals.T
        signs -= residuals
        grams[:, block] = basis.grams(np.multiply(signs, residuals, out=signs))
    return deviances, scores, grams
