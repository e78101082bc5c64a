"""The early steps of a large fit, to about six digits. Later steps mend what these lose.

They work on a centered copy in single precision, which is twice as quick. Even so a Gram matrix
costs several passes over the rows, and in a wide design dozens. So one factor serves for as long as
the weights stay near its own, as the preconditioner of conjugate gradients (Nocedal and Wright
2006, algorithm 5.3).
"""

import math

import numpy as np
from attrs import define, field, setters

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.linear.least_squares import SOUND_PIVOT, cholesky, lapack, spreads_of
from pyrtemis.linear.matrix import BlockMatrix

_FEWEST_COLUMNS, _FEWEST_PRODUCTS = 16, 3_000_000
_ROUGH_PIVOT, _LEAST_SINGLE = 2e-3, 1e-25
_MOST_CANCELLING = 1e4
"""A residual's terms, over the residual, in squares. Past this it may be rounding error alone."""
_SHARE_OF_STEP, _SHARE_OF_STANDARD_ERROR = 1e-6, 5e-7
"""A step is found once its error is below either."""
_LEAST_PASSES, _COLUMNS_PER_PASS = 4, 15
"""What a Gram matrix costs, in passes over the rows. One that must widen booleans counts twice."""
_NEAR_THE_END = 1e6
"""After a gain of so many times the least, a fit has about two steps left."""
_N_SAMPLED, _N_COMPARED = 32, 400
_MOST_CELLS_WIDENED = 500_000


@define(eq=False, on_setattr=setters.NO_OP)
class RoughSolver:
    """Steps have one entry for each stored column, as those of `LeastSquares` have."""

    exact: BlockMatrix
    matrix: BlockMatrix
    centers: Floats
    columns: Ints
    """Where each design column is stored. The first is 1, and is the first of the dense ones."""
    spreads: Floats = field(init=False)
    _whitening: Floats = field(init=False)
    """R, where R'R inverts the Gram matrix that was last factorized."""
    _weights: Array | None = None
    """Those of that Gram matrix."""
    _gain: float = math.inf
    """In deviance, by the last step."""

    def solve(
        self, weights: Floats, scores: Floats, least_gain: float, *, final: bool
    ) -> Floats | None:
        """None if the design is ill conditioned.

        Unless it may be the `final` step, it is None too if it would gain under `least_gain`.
        """
        with np.errstate(all="ignore"):
            step = self._step(weights.astype(np.float32), scores, least_gain, final)
        if step is None or not np.isfinite(step).all():
            return None
        step[self.columns[0]] -= self.centers @ step
        return step

    def _step(
        self, weights: Array, scores: Floats, least_gain: float, final: bool
    ) -> Floats | None:
        n_passes = self._passes_worth_trying(weights)
        if n_passes or self._gain < _NEAR_THE_END * least_gain:
            # The covariance is taken where the last of these steps ends, so their aim is exact.
            right_side = self.exact.project(scores)
            right_side -= right_side[self.columns[0]] * self.centers
            # The factor's weights may be several times today's.
            if not final and 4 * right_side @ self._divided(right_side) < least_gain:
                return None
            dispersion = scores @ scores / weights.sum()
            step = self._by_gradients(weights, right_side, dispersion, n_passes)
            gram = None if step is not None else self.matrix.gram(weights)
        else:
            gram = self.matrix.gram(weights, scores.astype(np.float32))
            step, right_side = None, gram[-1]
        if gram is not None and self._factorize(gram, weights):
            step = self._divided(right_side)
        if step is not None:
            self._gain = float(right_side @ step)
        return step

    def _passes_worth_trying(self, weights: Array) -> int:
        """0 if a new factor is likely to be quicker than conjugate gradients."""
        if self._weights is None or self.matrix.n_sparse:
            return 0
        n = (_LEAST_PASSES + len(self.columns) // _COLUMNS_PER_PASS) // len(self.matrix.parts)
        # Each pass cuts the error by about half the spread of the weights' ratios.
        every = len(weights) // _N_COMPARED | 1
        ratios = weights[::every] / self._weights[::every]
        ratios -= ratios.sum() / len(ratios)
        return 2 * n if (ratios @ ratios / len(ratios) / 4) ** (n / 2) < _SHARE_OF_STEP else 0

    def _factorize(self, stored: Floats, weights: Array) -> bool:
        gram = stored.take(self.columns, axis=0).take(self.columns, axis=1)
        squares, centers = gram.diagonal(), self.centers[self.columns]
        floors = _ROUGH_PIVOT * (squares - gram[0] ** 2 / gram[0, 0]) + _LEAST_SINGLE * len(weights)
        # Where the exact solver would doubt a column that lies far from 0, this one must too.
        floors += SOUND_PIVOT * (squares + gram[0, 0] * centers**2)
        lower, failed_at, strong = cholesky(gram, floors)
        if failed_at or not strong.all():
            return False
        recipes = lapack().dtrtri(lower, lower=1)[0]
        self.spreads, self._weights = spreads_of(lower), weights
        self._whitening = recipes[:, self.columns.argsort()]
        # An aliased column passes its floor if it is a small difference of large ones, as the
        # indicator of a rare reference level is.
        return bool((np.square(recipes) @ squares).max() < _MOST_CANCELLING)

    def _divided(self, vector: Floats) -> Floats:
        divided: Floats = self._whitening @ vector @ self._whitening
        return divided

    def _by_gradients(
        self, weights: Array, residual: Floats, dispersion: float, n_passes: int
    ) -> Floats | None:
        step, direction = np.zeros(len(residual)), self._divided(residual)
        left = float(residual @ direction)
        goal = max(_SHARE_OF_STEP**2 * left, _SHARE_OF_STANDARD_ERROR**2 * dispersion)
        for _ in range(n_passes):
            curved = self.matrix.gram_times(weights, direction)
            length = left / (direction @ curved)
            step, residual = step + length * direction, residual - length * curved
            before, left = left, float(residual @ (divided := self._divided(residual)))
            if left <= goal:
                return step
            direction = divided + left / before * direction
        return None


def is_worth_roughness(matrix: BlockMatrix) -> bool:
    n_dense, n_cases = matrix.n_stored - matrix.n_sparse, matrix.parts[0].shape[1]
    return n_dense >= _FEWEST_COLUMNS and n_cases * n_dense**2 > _FEWEST_PRODUCTS


def rough_solver(matrix: BlockMatrix, columns: Ints) -> RoughSolver:
    """Numbers far from 0 are centered before they lose digits. Many indicators stay booleans."""
    first, n_cases = matrix.parts[0], matrix.parts[0].shape[1]
    are_many = 4 * len(first) > matrix.n_stored and first.size > _MOST_CELLS_WIDENED
    kept = (first,) if first.dtype == bool and are_many else ()
    centers = np.zeros(matrix.n_stored)
    start = offset = matrix.n_sparse + sum(map(len, kept))
    single = np.empty((matrix.n_stored - offset, n_cases), np.float32)
    for part in matrix.parts[len(kept) :]:
        own = single[start - offset :][: len(part)]
        center = centers[start : (start := start + len(part))]
        some = part[:, :: max(n_cases // _N_SAMPLED, 1)].astype(np.float64)
        means = some.mean(axis=1)
        center[:] = means * (np.abs(means) > some.std(axis=1))
        centers[columns[0]] = 0
        if center.any():
            np.subtract(part, center[:, None], out=own, casting="same_kind")
        else:
            own[:] = part
    rough = BlockMatrix((*kept, single), matrix.sparse, matrix.n_threads, np.float32)
    return RoughSolver(matrix, rough, centers, columns)
