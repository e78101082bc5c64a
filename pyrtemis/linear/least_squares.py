"""Weighted least squares with the speed of a Cholesky factor and the accuracy of R's QR.

A Gram matrix squares the condition number, so it cannot tell a column that is nearly a combination
of earlier ones (a value near 1e9, a cubic in years) from one that is exactly so. Such a column is
therefore replaced by its residual on the earlier ones, computed from the data. That residual is
either negligible, and the column is aliased, or it makes a well-conditioned column in its place.
"""

import numpy as np
from attrs import define, evolve, field

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import FitError
from pyrtemis.linear.matrix import Matrix

R_TOLERANCE = 1e-11
"""`glm` calls a column aliased when earlier ones leave less than this share of its norm."""
_SOUND_PIVOT = 1e-6
"""The share of its squared norm that a column must keep for the Gram matrix to be trusted."""


@define(eq=False)
class LeastSquares:
    """The normal equations of one design, under weights that change from step to step."""

    matrix: Matrix
    original: Ints
    """Where each design column is stored in `matrix`."""
    stored: Ints = field(init=False)
    """Where each working column is stored: the design's own, or a residual in its place."""
    kept: Ints = field(init=False)
    """The design column behind each working column."""
    recipes: dict[int, Floats] = field(init=False, factory=dict)
    """For each stored residual, the combination of design columns that it equals."""
    lower: Floats = field(init=False)
    """The Cholesky factor of the working columns' Gram matrix."""

    def __attrs_post_init__(self) -> None:
        self.stored, self.kept = self.original.copy(), np.arange(len(self.original))

    def factorize(self, weights: Floats, tolerance: float) -> None:
        """Prepare to solve under `weights`. Columns aliased within `tolerance` are dropped."""
        while True:
            everything = self.matrix.gram(weights)
            if not np.isfinite(everything.trace()):
                raise FitError("The features are too large to square. Divide them by a constant.")
            gram = everything.take(self.stored, axis=0).take(self.stored, axis=1)
            self.lower, sound = _ordered_cholesky(gram)
            if sound.all():
                return
            doubtful = np.flatnonzero(~sound)
            combinations = _residual_combinations(gram, self.lower, sound)
            residuals = self.fitted(combinations)
            squares = np.einsum("ij,ij,j->i", residuals, residuals, weights)
            before = everything.diagonal()[self.original[self.kept[doubtful]]]
            real = squares > tolerance**2 * before
            aliases = self.in_design(combinations[~real])
            self._replace(doubtful[real], residuals[real], combinations[real])
            self._forget(self.kept[doubtful[~real]], aliases)
            self.stored = np.delete(self.stored, doubtful[~real])
            self.kept = np.delete(self.kept, doubtful[~real])
            if not real.any():
                return

    def _replace(self, columns: Ints, residuals: Floats, combinations: Floats) -> None:
        places = self.matrix.n_stored + np.arange(len(columns))
        self.recipes.update(zip(places.tolist(), self.in_design(combinations), strict=True))
        self.stored[columns] = places
        self.matrix = evolve(self.matrix, parts=(*self.matrix.parts, residuals))

    def _forget(self, columns: Ints, aliases: Floats) -> None:
        """Take aliased design columns out of the recipes, by the combinations that equal 0."""
        for recipe in self.recipes.values():
            for column, alias in zip(columns[::-1], aliases[::-1], strict=True):
                recipe -= recipe[column] * alias

    def solve(self, weighted_response: Floats) -> Floats:
        """The working columns' coefficients for a response z, given Wz."""
        from scipy.linalg.lapack import dpotrs

        right_side = self.matrix.project(weighted_response)[self.stored]
        coefficients: Floats = dpotrs(self.lower, right_side, lower=1)[0]
        return coefficients

    def fitted(self, coefficients: Floats) -> Floats:
        """Each case's value of a combination (or of several, one per row) of working columns."""
        spread = np.zeros((*coefficients.shape[:-1], self.matrix.n_stored))
        spread[..., self.stored] = coefficients
        return self.matrix.combine(spread)

    def in_design(self, coefficients: Floats) -> Floats:
        """The same combinations, in terms of the design's columns; 0 for those aliased."""
        result = np.zeros((*coefficients.shape[:-1], len(self.original)))
        replaced = self.stored != self.original[self.kept]
        result[..., self.kept] = np.where(replaced, 0, coefficients)
        if replaced.any():
            recipes = np.array([self.recipes[place] for place in self.stored[replaced].tolist()])
            result += coefficients[..., replaced] @ recipes
        return result

    def covariance_root(self) -> Floats:
        """R such that R'R is the inverse of the design's X'WX, with zeros for aliased columns."""
        from scipy.linalg.lapack import dtrtri

        return self.in_design(dtrtri(self.lower, lower=1)[0])


def _ordered_cholesky(gram: Floats) -> tuple[Floats, Bools]:
    """Factorize in column order, passing over unsound pivots. Returns the factor of the rest."""
    from scipy.linalg.lapack import dpotrf, dtrtrs

    floors = _SOUND_PIVOT * gram.diagonal()
    sound = np.zeros(len(gram), dtype=bool)
    left, schur = np.arange(len(gram)), gram
    while len(left):
        lower, failed_at = dpotrf(schur, lower=1)
        weak = lower.diagonal() ** 2 <= floors[left]
        if failed_at:
            weak[failed_at - 1] = True
        n = int(weak.argmax()) if weak.any() else len(left)
        sound[left[:n]] = True
        if n == len(gram):
            return lower, sound
        rest = schur[n + 1 :, n + 1 :]
        if n and len(rest):
            explained = dtrtrs(lower[:n, :n], schur[:n, n + 1 :], lower=1)[0]
            rest = rest - explained.T @ explained
        hopeful = rest.diagonal() > floors[left[n + 1 :]]
        left, schur = left[n + 1 :][hopeful], rest[np.ix_(hopeful, hopeful)]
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
