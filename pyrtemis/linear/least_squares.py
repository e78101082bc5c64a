"""Weighted least squares with the speed of a Cholesky factor and the accuracy of R's QR.

A Gram matrix squares the condition number, so it cannot tell a column that is nearly a combination
of earlier ones (a value near 1e9, a cubic in years) from one that is exactly so. Such a column is
therefore replaced by its residual on the earlier ones, computed from the data. That residual is
either negligible, and the column is aliased, or it makes a well-conditioned column in its place.

Coefficients here have one entry for each column that `matrix` stores, residuals included.
"""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from attrs import define, evolve, field, setters

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import FitError
from pyrtemis.linear.matrix import BlockMatrix

R_TOLERANCE = 1e-11
"""`glm` calls a column aliased when earlier ones leave less than this share of its norm."""
SOUND_PIVOT = 1e-6
"""The share of its squared norm that a column must keep for the Gram matrix to be trusted."""


@cache
def lapack() -> Any:
    """Imported at the first fit. An import in each function would be a tenth of a small step."""
    return import_module("scipy.linalg.lapack")


@define(eq=False, on_setattr=setters.NO_OP)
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
    _weights: Floats | None = field(default=None, init=False)

    def __attrs_post_init__(self) -> None:
        self.stored, self.kept = self.original.copy(), np.arange(len(self.original))
        self.recipes = np.empty((0, len(self.original)))

    def factorize(self, weights: Floats, tolerance: float, scores: Floats | None = None) -> None:
        """Prepare to solve under `weights`, for a response z whose `scores` are Wz.

        Columns aliased within `tolerance` are dropped. Under the same weights as before, as in
        every step of a linear or gamma fit, the factor is kept.
        """
        if weights is self._weights and scores is not None:
            self.right_side = self.matrix.project(scores).take(self.stored)
            return
        self._weights = weights
        while True:
            everything = self.matrix.gram(weights, scores)
            columns = everything.take(self.stored, axis=1)
            gram, self.right_side = columns.take(self.stored, axis=0), columns[-1]
            # A residual can be sound beside itself, and yet hold only the error of computing it.
            least = tolerance**2 / 2 * self._squares(everything) if len(self.recipes) else None
            self.lower, sound = ordered_cholesky(gram, least)
            if len(self.lower) == len(gram):
                return
            doubtful = np.flatnonzero(~sound)
            combinations = self._spread(_residual_combinations(gram, self.lower, sound))
            residuals, recipes = self.matrix.combine(combinations), self.in_design(combinations)
            squares = np.einsum("ij,ij,j->i", residuals, residuals, weights)
            real = squares > tolerance**2 * self._squares(everything)[doubtful]
            self.right_side = self.right_side[sound]
            self._replace(doubtful[real], residuals[real], recipes[real])
            self._drop(doubtful[~real], recipes[~real])
            if not real.any():
                return

    def _squares(self, gram: Floats) -> Floats:
        """The squared norm of the design column behind each working one."""
        return gram.diagonal().take(self.original.take(self.kept))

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
        step = np.zeros(self.matrix.n_stored)
        step[self.stored] = lapack().dpotrs(self.lower, self.right_side, lower=1)[0]
        return step

    def _spread(self, working: Floats) -> Floats:
        """Combinations of the working columns, one per row, as ones of the stored columns."""
        coefficients = np.zeros((len(working), self.matrix.n_stored))
        coefficients[:, self.stored] = working
        return coefficients

    def in_design(self, coefficients: Floats) -> Floats:
        """The same combination (or one per row) in terms of the design's columns."""
        result = coefficients.take(self.original, axis=-1)
        if len(self.recipes):
            result += coefficients[..., -len(self.recipes) :] @ self.recipes
        return result

    def whitening(self) -> Floats:
        """Orthonormal combinations of the stored columns. `in_design`, R'R inverts X'WX."""
        return self._spread(lapack().dtrtri(self.lower, lower=1)[0])

    def spreads(self) -> Floats:
        """Each design column's weighted standard deviation, given that the first is constant."""
        lower, spreads = self.lower, np.zeros(len(self.original))
        if len(self.recipes):
            working = self.in_design(self._spread(np.eye(len(lower))))
            lower = np.asarray(np.linalg.solve(working[:, self.kept], lower), np.float64)
        spreads[self.kept] = spreads_of(lower)
        return spreads


def spreads_of(lower: Floats) -> Floats:
    """From the Cholesky factor of columns whose first is 1."""
    spreads: Floats = np.sqrt(np.vecdot(lower[:, 1:], lower[:, 1:])) / lower[0, 0]
    return spreads


def ordered_cholesky(gram: Floats, least: Floats | None = None) -> tuple[Floats, Bools]:
    """Factorize in column order, passing over unsound pivots. Returns the factor of the rest."""
    schur, floors = gram, SOUND_PIVOT * gram.diagonal()
    if least is not None:
        floors += least
    lower, failed_at, strong = cholesky(gram, floors)
    if not failed_at and all(strong.tolist()):
        return lower, strong
    if not np.isfinite(floors).all():
        raise FitError(
            "The features or weights are too large to square. Divide them by a constant."
        )
    left, sound = np.arange(len(gram)), np.zeros(len(gram), dtype=bool)
    while len(left):
        n = min([*np.flatnonzero(~strong)[:1].tolist(), failed_at - 1 if failed_at else len(left)])
        sound[left[:n]] = True
        rest = schur[n + 1 :, n + 1 :]
        if n and len(rest):
            explained = lapack().dtrtrs(lower[:n, :n], schur[:n, n + 1 :], lower=1)[0]
            rest = rest - explained.T @ explained
        hopeful = np.flatnonzero(rest.diagonal() > floors[n + 1 :])
        left, floors = left[n + 1 + hopeful], floors[n + 1 + hopeful]
        schur = rest[np.ix_(hopeful, hopeful)]
        lower, failed_at, strong = cholesky(schur, floors)
    return lapack().dpotrf(gram[np.ix_(sound, sound)], lower=1)[0], sound


def cholesky(gram: Floats, floors: Floats) -> tuple[Floats, int, Bools]:
    """The factor, the pivot at which it failed if any did, and which pivots pass their floors."""
    lower, failed_at = lapack().dpotrf(gram, lower=1)
    return lower, failed_at, np.square(lower.diagonal()) > floors


def _residual_combinations(gram: Floats, lower: Floats, sound: Bools) -> Floats:
    """For each unsound column, the combination that takes from it the sound ones before it."""
    good, doubtful = np.flatnonzero(sound), np.flatnonzero(~sound)
    halfway = lapack().dtrtrs(lower, gram[np.ix_(good, doubtful)], lower=1)[0]
    halfway[good[:, None] > doubtful] = 0
    combinations = np.zeros((len(doubtful), len(gram)))
    combinations[:, good] = -lapack().dtrtrs(lower, halfway, lower=1, trans=1)[0].T
    combinations[np.arange(len(doubtful)), doubtful] = 1
    return combinations
