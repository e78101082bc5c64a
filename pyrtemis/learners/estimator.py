"""`setup_Sklearn`: any scikit-learn estimator as the learner."""

from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import NOTHING, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, FitError, needs_extra
from pyrtemis.core.options import Rule, option
from pyrtemis.core.storage import stored
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.data.table import Table
from pyrtemis.learners.backend import (
    OneHotCoding,
    Target,
    in_blocks,
    openmp_threads,
    weighted_spreads,
    with_usual_weights,
)
from pyrtemis.learners.base import STANDARDIZED, Model
from pyrtemis.learners.estimator_parts import (
    has_own_rule,
    keeps_rows,
    name_of,
    prepare,
    weight_argument,
)
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import ClassPrediction
from pyrtemis.resampling.context import Context

_ROWS_PER_BLOCK = 10_000


@stored("SklearnModel")
@frozen(eq=False)
class SklearnModel(Model):
    """A fitted `estimator`. Its columns are `coding.design.names`."""

    coding: OneHotCoding
    target: Target
    estimator: Any
    n_threads: int
    spreads: Floats | None = None
    """Each column's standard deviation, if the estimator has coefficients."""
    has_own_rule: bool = False

    @property
    def holds_rows(self) -> bool:
        return keeps_rows(self.estimator)

    def predict(self, x: Table) -> Prediction:
        rows, method = self.coding.rows(x), "predict_proba" if self.target.n_classes else "predict"
        prediction = self.target.decode(self._scores(method, rows, self.target.width))
        if not isinstance(prediction, ClassPrediction) or not self.has_own_rule:
            return prediction
        labels = np.nan_to_num(self._scores("predict", rows, 1)[:, 0]).astype(np.intp)
        return prediction.labelled(self.target.present[labels])

    def _scores(self, method: str, rows: Floats, width: int) -> Floats:
        scores = np.full((len(rows), width), np.nan)

        def score(chosen: Any) -> None:
            if chosen.any():
                with openmp_threads(self.n_threads):
                    own = in_blocks(getattr(self.estimator, method), rows[chosen], _ROWS_PER_BLOCK)
                scores[chosen] = own.reshape(-1, width)

        score(complete := np.isfinite(rows).all(axis=1))
        # A pipeline's tags do not tell whether it takes missing values, so it is asked.
        with suppress(ValueError):
            score(~complete & ~np.isinf(rows).any(axis=1))
        return scores

    def varimp(self) -> "pd.Series[float] | None":
        if hasattr(self.estimator, "feature_importances_"):
            by_column = self.coding.by_feature(self.estimator.feature_importances_, "importance")
            return by_column.groupby(level=0, sort=False).sum()
        return self._coefficients(1.0)

    def comparable_varimp(self) -> "pd.Series[float] | None":
        sizes = None if self.spreads is None else self._coefficients(self.spreads)
        return self.varimp() if sizes is None else sizes.rename(STANDARDIZED)

    def _coefficients(self, unit: Floats | float) -> "pd.Series[float] | None":
        coefficients = np.ravel(getattr(self.estimator, "coef_", ()))
        one_per_column = len(coefficients) == len(self.coding.center)
        return self.coding.largest_coefficients(coefficients * unit) if one_per_column else None


def _unfitted_copy(estimator: Any) -> Any:
    with needs_extra("sklearn", "setup_Sklearn()"):
        from sklearn.base import clone
    # An estimator of others, such as a stack, may show its methods only once it is fitted.
    if not hasattr(type(estimator), "predict") and not hasattr(estimator, "predict"):
        raise TypeError
    return clone(estimator)


@stored("SklearnHyperparameters")
@frozen
class SklearnHyperparameters(Hyperparameters):
    """Any scikit-learn regressor, or classifier with `predict_proba`. Needs the `sklearn` extra.

    The estimator gets an array of numbers, with one column for each level of a factor.
    """

    description: ClassVar[str] = "scikit-learn Estimator"
    takes_missing: ClassVar[bool] = True

    estimator: Any = option(
        NOTHING,
        "Copied for each fit. A `random_state` that it leaves unset follows the execution seed.",
        Rule("a scikit-learn estimator, such as Ridge()", _unfitted_copy),
        tunable=True,
    )
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> SklearnModel:
        from sklearn.dummy import DummyClassifier

        cases = with_usual_weights(cases)
        self._check_task(cases)
        check_magnitudes([field.name for field in cases.x.schema.number_fields], cases.x.numbers)
        target = Target.learn(cases.outcome)
        coding, rows = OneHotCoding.learn(cases, center=False, scale=False)
        estimator = _unfitted_copy(self.estimator)
        prepare(estimator, cases, context)
        if len(target.present) == 1:
            estimator = DummyClassifier()
        name = name_of(estimator)
        weights = {} if cases.weights is None else {weight_argument(estimator): cases.weights}
        try:
            with openmp_threads(context.n_threads):
                estimator.fit(rows, target.encode(cases.outcome), **weights)
        except ValueError as error:
            gaps = [column.name for column in cases.x if column.is_missing().any()]
            hint = f" Column {gaps[0]!r} has missing values: impute them first." if gaps else ""
            cause = str(error).strip().partition("\n")[0]
            raise FitError(f"{name} could not be fitted: {cause}{hint}") from error
        if cases.outcome.levels and not hasattr(estimator, "predict_proba"):
            raise ConfigError(
                f"{name} gives no probabilities, which classification needs. "
                f"Wrap it: CalibratedClassifierCV({name}(...), ensemble={cases.times is not None})."
            )
        spreads = weighted_spreads(rows.T, cases.weights) if hasattr(estimator, "coef_") else None
        return SklearnModel(
            coding, target, estimator, context.n_threads, spreads, has_own_rule(estimator)
        )

    def _check_task(self, cases: Cases) -> None:
        from sklearn.utils import get_tags

        holds, wanted = (
            ("classes", "classifier") if cases.outcome.levels else ("numbers", "regressor")
        )
        if (get_tags(self.estimator).estimator_type or "regressor") != wanted:
            raise ConfigError(
                f"The outcome {cases.outcome.name!r} holds {holds}, but {name_of(self.estimator)} "
                f"is no {wanted}. Use a {wanted}, or change the outcome's type."
            )


setup_Sklearn = SklearnHyperparameters
