"""Isotonic regression: the rising step function of one feature that fits best."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.errors import DataError, DataTypeError, quoted
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Column, Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import AdditiveExplainer, Explainer
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.trees import Positions
from pyrtemis.linear.design import Levels
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.context import Context


@frozen(eq=False)
class Staircase:
    """The distinct values `x` in order, pooled into steps over which the mean outcome rises."""

    x: Floats
    weight: Floats
    total: Floats
    """The weighted sum of the outcome at each of `x`."""

    @classmethod
    def of(cls, x: Floats, y: Array, weights: Floats | None = None) -> "Staircase":
        distinct, place = np.unique(x, return_inverse=True)
        weights = np.ones(len(x)) if weights is None else weights
        weight, total = (np.bincount(place, each).astype(float) for each in (weights, weights * y))
        return cls(distinct, weight, total)

    def starts(self) -> Ints:
        """The position in `x` at which each step begins."""
        from scipy.optimize import isotonic_regression

        starts: Ints = isotonic_regression(self.total / self.weight, weights=self.weight).blocks
        return starts[:-1]

    def means(self, totals: Floats, starts: Ints) -> Floats:
        """Over each step. As one sum over another, a share of a half is exactly 0.5."""
        return np.add.reduceat(totals, starts) / np.add.reduceat(self.weight, starts)


@stored("IsotonicHyperparameters")
@frozen(kw_only=True)
class IsotonicHyperparameters(Hyperparameters):
    """A rising step function of one numeric feature, as R's `isoreg` fits it."""

    description = "Isotonic Regression"
    outcomes = NumericOutcome, BinaryOutcome

    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> "IsotonicModel":
        name, *others = cases.x.names
        if others:
            raise DataError(
                f"Isotonic takes one feature, but got {quoted(cases.x.names)}. Keep one, with "
                "inc() or setup_FeatureSelection(k=1), or use another learner."
            )
        if (feature := cases.x[name]).kind in LABELLED - {Kind.ORDERED}:
            raise DataTypeError(
                f"Isotonic needs a feature with an order, but {name!r} is of type {feature.kind}. "
                "Give numbers, or an ordered Categorical."
            )
        stairs = Staircase.of(
            _positions(feature, feature.field), cases.outcome.values, cases.weights
        )
        starts = stairs.starts()
        heights = stairs.means(stairs.total, starts)
        if cases.outcome.levels:
            heights = heights.clip(edge := 1 / (2 * cases.n_rows), 1 - edge)
        knots = stairs.x[np.append(starts[1:], 0) - 1]
        return IsotonicModel(feature.field, cases.outcome.without_rows(), knots, heights)


setup_Isotonic = IsotonicHyperparameters


def _positions(column: Column, trained: Field) -> Floats:
    if trained.kind is not Kind.ORDERED:
        return column.values
    places = np.arange(float(len(trained.levels)))
    return Positions(Levels(trained, np.ones(len(places))), places).of(column)


@stored("IsotonicModel")
@frozen(eq=False)
class IsotonicModel(Model):
    """Each of `heights` holds up to and at its knot, and the last one beyond it too."""

    feature: Field
    outcome: Outcome
    knots: Floats
    heights: Floats

    def predict(self, x: Table) -> Prediction:
        at = _positions(x[self.feature.name], self.feature)
        heights = self.heights.take(self.knots[:-1].searchsorted(at))
        return self.outcome.prediction(np.where(np.isfinite(at), heights, np.nan))

    def explainer(self) -> Explainer:
        return AdditiveExplainer(
            estimator="Isotonic",
            link="identity",
            columns=(self.feature.name,),
            sources=(self.feature.name,),
            matrix=lambda x: self.predict(x).values[None],
            coefficients=np.array([[0.0, 1.0]]),
        )
