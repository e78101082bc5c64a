"""Weighted least squares with the speed of a Cholesky factor and the accuracy of R's QR.

A Gram matrix squares the condition number, so it cannot tell a column that is nearly a combination
of earlier ones (a value near 1e9, a cubic in years) from one that is exactly so. Such a column is
therefore replaced by its residual on the earlier ones, computed from the data. That residual is
either negligible, and the column is aliased, or it makes a well-conditioned column in its place.

Coefficients here have one entry for each column that `matrix` stores, residuals included.
"""

import math

import numpy as np
from attrs import define, evolve, field

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import FitError
from pyrtemis.linear.matrix import BlockMatrix

R_TOLERANCE = 1e-11
"""`glm` calls a column aliased when earlier ones leave less than this share of its norm."""
_SOUND_PIVOT = 1e-6
"""The share of its squared norm that a column must keep for the Gram matrix to be trusted."""
_ROUGH_PIVOT, _LEAST_SINGLE = 2e-3, 1e-25


@define(eq=False, on_setattr=[])
class LeastSquares:
    """The normal equations of one design, under weights that change from step to step."""

    matrix: BlockMatrix
    original: Ints
    """Where each design column is stored in `matrix`."""
    stored: Ints = field(init=False)
    """Where each working column is stored: the design's own, or a residual in its place."""
    kept: Ints = field(init=False)
    """The design column behind each working column."""
    recipes: Floats = field(init=False)
    """For each stored residual, the combination of design columns that it equals."""
    lower: Floats = field(init=False)
    """The Cholesky factor of the working columns' Gram matrix."""
    right_side: Floats = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.stored, self.kept = self.original.copy(), np.arange(len(self.original))
        self.recipes = np.empty((0, len(self.original)))

    def _gram(self, weights: Floats, scores: Floats | None, rough: bool) -> tuple[Floats, Floats]:
        """Of all that is stored, and of the working columns."""
        everything = self.matrix.gram(weights, scores, rough=rough)
        rows = everything.take(self.stored, axis=0)
        self.right_side = rows[:, -1]
        return everything, rows.take(self.stored, axis=1)

    def factorize_roughly(self, weights: Floats, scores: Floats) -> bool:
        """In single precision, if that leaves a step four digits. The first column is constant."""
        from scipy.linalg.lapack import dpotrf

        with np.errstate(all="ignore"):
            _, gram = self._gram(weights, scores, rough=True)
        self.lower, failed_at = dpotrf(gram, lower=1)
        if failed_at or not (np.isfinite(gram).all() and np.isfinite(self.right_side).all()):
            return False
        squares, left = gram.diagonal(), np.square(self.lower.diagonal())
        floors = _ROUGH_PIVOT * (squares - np.square(self.lower[:, 0])) + _SOUND_PIVOT * squares
        return bool((left > floors + _LEAST_SINGLE * len(weights)).all())

    def factorize(self, weights: Floats, tolerance: float, scores: Floats | None = None) -> None:
        """Prepare to solve under `weights`, for a response z whose `scores` are Wz.

        Columns aliased within `tolerance` are dropped.
        """
        while True:
            everything, gram = self._gram(weights, scores, rough=False)
            if not math.isfinite(sum(gram.diagonal().tolist())):
                raise FitError(
                    "The features or weights are too large to square. Divide them by a constant."
                )
            self.lower, sound = ordered_cholesky(gram)
            if len(self.lower) == len(gram):
                return
            doubtful = np.flatnonzero(~sound)
            combinations = self._spread(_residual_combinations(gram, self.lower, sound))
            residuals, recipes = self.matrix.combine(combinations), self.in_design(combinations)
            squares = np.einsum("ij,ij,j->i", residuals, residuals, weights)
            before = everything.diagonal()[self.original[self.kept[doubtful]]]
            real = squares > tolerance**2 * before
            self.right_side = self.right_side[sound]
            self._replace(doubtful[real], residuals[real], recipes[real])
            self._drop(doubtful[~real], recipes[~real])
            if not real.any():
                return

    def _replace(self, columns: Ints, residuals: Floats, recipes: Floats) -> None:
        self.stored[columns] = self.matrix.n_stored + np.arange(len(columns))
        self.recipes = np.concatenate([self.recipes, recipes])
        self.matrix = evolve(self.matrix, parts=(*self.matrix.parts, residuals))

    def _drop(self, columns: Ints, aliases: Floats) -> None:
        """Drop aliased columns, and take them out of the recipes by combinations that equal 0."""
        for column, alias in zip(self.kept[columns][::-1], aliases[::-1], strict=True):
            self.recipes -= self.recipes[:, column, None] * alias
        self.stored, self.kept = np.delete(self.stored, columns), np.delete(self.kept, columns)

    def solve(self) -> Floats:
        from scipy.linalg.lapack import dpotrs

        return self._spread(dpotrs(self.lower, self.right_side, lower=1)[0])

    def _spread(self, working: Floats) -> Floats:
        coefficients = np.zeros((*working.shape[:-1], self.matrix.n_stored))
        coefficients.T[self.stored] = working.T
        return coefficients

    def in_design(self, coefficients: Floats) -> Floats:
        """The same combination (or one per row) in terms of the design's columns."""
        result = coefficients.take(self.original, axis=-1)
        if len(self.recipes):
            result += coefficients[..., -len(self.recipes) :] @ self.recipes
        return result

    def whitening(self) -> Floats:
        """Orthonormal combinations of the stored columns. `in_design`, R'R inverts X'WX."""
        from scipy.linalg.lapack import dtrtri

        return self._spread(dtrtri(self.lower, lower=1)[0])

    def spreads(self) -> Floats:
        """Each design column's weighted standard deviation, given that the first is constant."""
        lower, spreads = self.lower, np.zeros(len(self.original))
        if len(self.recipes):
            working = self.in_design(self._spread(np.eye(len(lower))))
            lower = np.asarray(np.linalg.solve(working[:, self.kept], lower), np.float64)
        spreads[self.kept] = np.sqrt(np.vecdot(lower[:, 1:], lower[:, 1:])) / lower[0, 0]
        return spreads


def ordered_cholesky(gram: Floats) -> tuple[Floats, Bools]:
    """Factorize in column order, passing over unsound pivots. Returns the factor of the rest."""
    from scipy.linalg.lapack import dpotrf, dtrtrs

    sound = np.zeros(len(gram), dtype=bool)
    left, schur, floors = np.arange(len(gram)), gram, _SOUND_PIVOT * gram.diagonal()
    while len(left):
        lower, failed_at = dpotrf(schur, lower=1)
        strong = np.square(lower.diagonal()) > floors
        if schur is gram and not failed_at and np.count_nonzero(strong) == len(gram):
            return lower, strong
        n = min([*np.flatnonzero(~strong)[:1].tolist(), failed_at - 1 if failed_at else len(left)])
        sound[left[:n]] = True
        rest = schur[n + 1 :, n + 1 :]
        if n and len(rest):
            explained = dtrtrs(lower[:n, :n], schur[:n, n + 1 :], lower=1)[0]
            rest = rest - explained.T @ explained
        hopeful = np.flatnonzero(rest.diagonal() > floors[n + 1 :])
        left, floors = left[n + 1 + hopeful], floors[n + 1 + hopeful]
        schur = rest[np.ix_(hopeful, hopeful)]
    return dpotrf(gram[np.ix_(sound, sound)], lower=1)[0], sound


def _residual_combinations(gram: Floats, lower: Floats, sound: Bools) -> Floats:
    """For each unsound column, the combination that takes from it the sound ones before it."""
    from scipy.linalg.lapack import dtrtrs

    good, doubtful = np.flatnonzero(sound), np.flatnonzero(~sound)
    halfway = dtrtrs(lower, gram[np.ix_(good, doubtful)], lower=1)[0]
    halfway[good[:, None] > doubtful] = 0
    combinations = np.zeros((len(doubtful), len(gram)))
    combinations[:, good] = -dtrtrs(lower, halfway, lower=1, trans=1)[0].T
    combinations[np.arange(len(doubtful)), doubtful] = 1
    return combinations
