"""What the learners that wrap a library share: the outcome's coding, weights and threads."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import in_threads
from pyrtemis.data.columns import Column
from pyrtemis.data.limits import MAX_MAGNITUDE
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Shares
from pyrtemis.learners.base import Model
from pyrtemis.linear.design import Design
from pyrtemis.linear.scales import weight_unit
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryPrediction, MulticlassPrediction
from pyrtemis.outcomes.numbers import NumericPrediction


def with_usual_weights(cases: Cases) -> Cases:
    """The same cases, with their weights at an ordinary scale."""
    if (weights := cases.weights) is None:
        return cases
    return evolve(cases, weights=weights / weight_unit(weights))


def in_blocks(score: Callable[[Array], Floats], rows: Array, n_rows: int) -> Floats:
    """Score `n_rows` at a time, so that a long prediction can be cancelled."""
    step = max(n_rows, 1)
    return np.concatenate(in_threads(score, np.split(rows, range(step, len(rows), step)), 1))


@stored("Target")
@frozen(eq=False)
class Target:
    """The outcome as a backend sees it: the classes that have rows, or shifted, scaled numbers."""

    n_classes: int
    present: Ints
    center: float = 0.0
    spread: float = 1.0

    @classmethod
    def learn(cls, y: Column, *, standardize: bool = False) -> "Target":
        if y.levels:
            return cls(len(y.levels), np.flatnonzero(y.level_counts()))
        none = np.empty(0, dtype=np.intp)
        if not standardize:
            return cls(0, none)
        return cls(0, none, float(y.values.mean()), float(spread_of(y.values)))

    @property
    def width(self) -> int:
        """The scores that a backend gives each row."""
        return max(len(self.present), 1)

    def encode(self, y: Column) -> Array:
        if self.n_classes:
            return np.searchsorted(self.present, y.values)
        return (y.values - self.center) / self.spread

    def decode(self, scores: Floats) -> Prediction:
        """`Model.predict`'s result, from `width` scores per row."""
        if not self.n_classes:
            return NumericPrediction(scores[:, 0] * self.spread + self.center)
        probabilities = np.zeros((len(scores), self.n_classes))
        probabilities[:, self.present] = scores
        probabilities[np.isnan(scores[:, 0])] = np.nan
        if self.n_classes == 2:
            return BinaryPrediction(probabilities[:, 1].copy())
        return MulticlassPrediction(probabilities)

    def decode_shares(self, values: Floats, baseline: Floats) -> Shares:
        """`decode`, for the `width` contributions of each row and column, and their baseline."""
        changes = evolve(self, center=0.0).decode(values.reshape(-1, self.width)).values
        start = self.decode(baseline[None]).values.ravel()
        return changes.reshape(*values.shape[:2], len(start)), start


def spread_of(values: Floats) -> Floats:
    """R's `sd` along the last axis, but 1 for constant values, so that it can be divided by."""
    extent = np.ptp(values, axis=-1)
    # Squares of the values themselves could overflow.
    shrunk = values / np.where(extent > 0, extent, np.inf)[..., None]
    return np.where(extent > 0, extent * shrunk.std(axis=-1, ddof=int(values.shape[-1] > 1)), 1.0)


def weighted_spreads(columns: Floats, weights: Floats | None) -> Floats:
    """The standard deviation of each row of `columns`."""
    shares = np.ones(columns.shape[1]) if weights is None else weights / weights.max()
    shares /= shares.sum()
    return np.sqrt([np.square(each - each @ shares) @ shares for each in columns])


@stored("OneHotCoding")
@frozen(eq=False)
class OneHotCoding:
    """Features as numbers, with one column for each level of a factor."""

    design: Design
    center: Floats
    spread: Floats

    @classmethod
    def learn(cls, cases: Cases, *, center: bool, scale: bool) -> tuple["OneHotCoding", Floats]:
        """The coding, and the training rows in it."""
        design = Design.learn(cases.x, cases.weights, one_hot=True)
        matrix = design.matrix(cases.x)
        coding = cls(
            design,
            matrix.mean(axis=1) if center else np.zeros(len(matrix)),
            spread_of(matrix) if scale else np.ones(len(matrix)),
        )
        return coding, coding._rows(matrix)

    def rows(self, x: Table) -> Floats:
        return self._rows(self.design.matrix(x))

    def _rows(self, matrix: Floats) -> Floats:
        rows: Floats = np.subtract(matrix.T, self.center, order="C")
        rows /= self.spread
        return rows

    def by_feature(self, values: Floats, measure: str) -> "pd.Series[float]":
        """One value per column, labelled with the feature that the column came from."""
        return pd.Series(values, list(self.design.sources), name=measure)

    def largest_coefficients(self, coefficients: Floats) -> "pd.Series[float]":
        """Each feature's coefficient; for a factor, the one that is furthest from zero."""
        grouped = self.by_feature(coefficients, "Coefficient").groupby(level=0, sort=False)
        return grouped.agg(lambda values: max(values, key=abs))


@frozen(eq=False)
class OneHotModel(Model):
    """A model that is fitted on one-hot features, and scores only complete rows."""

    coding: OneHotCoding
    target: Target

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """`target.width` scores for each of one or more coded rows."""

    def predict(self, x: Table) -> Prediction:
        rows = self.coding.rows(x)
        scores = np.full((len(rows), self.target.width), np.nan)
        if (complete := (np.abs(rows) <= MAX_MAGNITUDE).all(axis=1)).any():
            scores[complete] = self.score(rows[complete])
        return self.target.decode(scores)


def openmp_threads(n_threads: int) -> Any:
    """A block in which the OpenMP loops that this thread starts use at most `n_threads`."""
    return _openmp_libraries().limit(limits=n_threads)


@cache
def _openmp_libraries() -> Any:
    """Searching the loaded libraries takes milliseconds, so it is done once."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
