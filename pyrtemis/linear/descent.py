"""Coordinate descent on a quadratic with an elastic net penalty.

It follows Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear
models via coordinate descent", Journal of Statistical Software 33(1), sections 2.1 to 2.6.
"""

import numpy as np
from attrs import define, field

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.core.threads import check_cancelled

_MOST_SWEEPS = 100_000
_WORK_PER_CALL = 500_000_000
_WIDEST_GRAM = 1000
_ALL, _ACTIVE, _DONE = range(3)


@define(eq=False, on_setattr=[])
class Quadratic:
    """X'WX for the weights `curvature`, over the first rows of a matrix that has one per column.

    For few columns, `moves` is that Gram matrix, and a step updates every gradient ("covariance
    updates"). For many, it is WX, and a step updates the cases' residuals ("naive updates").
    """

    curvature: Floats
    moves: Floats = field(factory=lambda: np.empty((0, 0)))
    diagonal: Floats = field(factory=lambda: np.empty(0))
    is_gram: bool = True

    def serves(self, curvature: Floats, slack: float) -> bool:
        """Whether its weights differ from these by under the share `slack` of their sum."""
        return curvature is self.curvature or _are_near(self.curvature, curvature, slack)

    def _cover(self, x: Floats) -> None:
        """Take in the columns that `x` has gained."""
        known, (n_columns, n_cases) = len(self.diagonal), x.shape
        if known == n_columns:
            return
        self.is_gram = n_columns <= min(2 * n_cases, _WIDEST_GRAM)
        if not self.is_gram:
            self.moves = x * self.curvature
            self.diagonal = np.vecdot(self.moves, x)
            return
        if known:
            gram = np.empty((n_columns, n_columns))
            gram[:known, :known] = self.moves
            gram[known:] = (x[known:] * self.curvature) @ x.T
            gram[:known, known:] = gram[known:, :known].T
        else:
            scaled = x * np.sqrt(self.curvature)
            gram = scaled @ scaled.T
        self.moves, self.diagonal = gram, gram.diagonal().copy()

    def descend(
        self,
        x: Floats,
        score: Floats,
        coefficients: Floats,
        penalties: Floats,
        order: Ints,
        joined: Ints,
        tolerance: float,
    ) -> float:
        """Move `coefficients` to the minimum, from where the cases have `score`, which is spent.

        `penalties` has a row for the lasso's and one for the ridge's. Returns the size of the
        largest change, or NaN if the minimum was not reached.
        """
        self._cover(x)
        state, before = x @ score if self.is_gram else score, coefficients[: len(x)].copy()
        problem = x, self.moves, self.diagonal, self.is_gram, penalties
        n_sweeps, phase = 1 + _WORK_PER_CALL // self.moves.size, _ALL
        for _ in range(0, _MOST_SWEEPS, n_sweeps):
            check_cancelled()
            phase, size = _sweep(
                *problem, state, coefficients, before, order, joined, tolerance, phase,
                min(n_sweeps, _MOST_SWEEPS),
            )  # fmt: skip
            if phase == _DONE:
                return size
        return np.nan


@kernel
def _are_near(old: Floats, new: Floats, slack: float) -> bool:
    shift = total = 0.0
    for case in range(len(new)):
        shift, total = shift + abs(new[case] - old[case]), total + new[case]
    return shift < slack * total


@kernel
def _sweep(
    x: Floats,
    moves: Floats,
    diagonal: Floats,
    is_gram: bool,
    penalties: Floats,
    state: Floats,
    coefficients: Floats,
    before: Floats,
    order: Ints,
    joined: Ints,
    tolerance: float,
    phase: int,
    n_sweeps: int,
) -> tuple[int, float]:
    """Sweep all columns in `order`, then the active ones until they rest, and so on.

    `joined` ranks the columns by when they first left 0, and is -1 for the rest. Column 0 is the
    intercept, which ends each sweep. glmnet stops well short of the minimum, so its coefficients
    come out only with its order of visits, and its measure of a change: curvature times square.
    """
    active, n_active = np.zeros(len(x), np.intp), 0
    for j in range(1, len(x)):
        if joined[j] >= 0:
            active[joined[j]] = j
            n_active += 1
    for _ in range(n_sweeps):
        largest = 0.0
        for turn in range(len(x) if phase == _ALL else n_active + 1):
            j = order[turn] if phase == _ALL else active[turn]
            if not diagonal[j] > 0:
                continue
            pull = (state[j] if is_gram else np.dot(x[j], state)) + diagonal[j] * coefficients[j]
            new = np.copysign(max(abs(pull) - penalties[0, j], 0), pull)
            new = new / (diagonal[j] + penalties[1, j]) + 0.0  # Never -0.
            change = new - coefficients[j]
            if change == 0:
                continue
            coefficients[j] = new
            largest = max(largest, diagonal[j] * change**2)
            for i in range(len(state)):
                state[i] -= change * moves[j, i]
            if j and joined[j] < 0:
                active[n_active], joined[j] = j, n_active
                n_active += 1
        phase = _ACTIVE if largest >= tolerance else _DONE if phase == _ALL else _ALL
        if phase == _DONE:
            break
    size = 0.0
    for j in range(len(x)):
        if diagonal[j] > 0:
            size = np.maximum(size, diagonal[j] * (coefficients[j] - before[j]) ** 2)
    return phase, size
