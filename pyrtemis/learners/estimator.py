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
    grouped_folds,
    openmp_threads,
    relay_convergence,
    weighing_rows,
)
from pyrtemis.learners.base import Hyperparameters, Model, ifw_option
from pyrtemis.outcomes.cases import Cases

_DEFAULT_FOLDS = 5


@stored("SklearnModel")
@frozen(eq=False)
class SklearnModel(Model):
    """A fitted `estimator`. Its columns are `coding.design.names`."""

    coding: OneHotCoding
    target: Target
    estimator: Any
    n_threads: int

    def predict(self, x: Table) -> Floats:
        rows = self.coding.rows(x)
        scores = np.full((len(rows), self.target.width), np.nan)
        complete = np.isfinite(rows).all(axis=1)
        if complete.any():
            scores[complete] = self._score(rows[complete])
        if (gappy := ~complete & ~np.isinf(rows).any(axis=1)).any():
            # A pipeline's tags do not tell whether it takes missing values, so it is asked.
            with suppress(ValueError):
                scores[gappy] = self._score(rows[gappy])
        return self.target.decode(scores)

    def _score(self, rows: Floats) -> Floats:
        method = self.estimator.predict_proba if self.target.n_classes else self.estimator.predict
        with openmp_threads(self.n_threads):
            return np.reshape(method(rows), (len(rows), self.target.width))

    def varimp(self) -> "pd.Series[float] | None":
        if hasattr(self.estimator, "feature_importances_"):
            by_column = self.coding.by_feature(self.estimator.feature_importances_, "importance")
            return by_column.groupby(level=0, sort=False).sum()
        coefficients = np.ravel(getattr(self.estimator, "coef_", ()))
        one_per_column = len(coefficients) == len(self.coding.center)
        return self.coding.largest_coefficients(coefficients) if one_per_column else None


def _unfitted_copy(estimator: Any) -> Any:
    with needs_extra("sklearn", "setup_Sklearn()"):
        from sklearn.base import clone
    if not hasattr(estimator, "predict"):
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

    def fit(self, cases: Cases, validation: Cases | None, n_threads: int) -> SklearnModel:
        from sklearn.dummy import DummyClassifier

        cases = weighing_rows(cases)
        self._check_task(cases)
        check_magnitudes([field.name for field in cases.x.schema.number_fields], cases.x.numbers)
        target = Target.learn(cases.outcome)
        coding, rows = OneHotCoding.learn(cases, center=False, scale=False)
        estimator = _prepared(self.estimator, cases, n_threads)
        if len(target.present) == 1:
            estimator = DummyClassifier()
        weights = {} if cases.weights is None else {_weight_argument(estimator): cases.weights}
        try:
            with relay_convergence(), openmp_threads(n_threads):
                estimator.fit(rows, target.encode(cases.outcome), **weights)
        except ValueError as error:
            gaps = [column.name for column in cases.x if column.is_missing().any()]
            hint = f" Column {gaps[0]!r} has missing values: impute them first." if gaps else ""
            cause = str(error).strip().partition("\n")[0]
            raise FitError(f"{_name(estimator)} could not be fitted: {cause}{hint}") from error
        return SklearnModel(coding, target, estimator, n_threads)

    def _check_task(self, cases: Cases) -> None:
        from sklearn.base import is_classifier

        name, outcome = _name(self.estimator), cases.outcome.name
        if is_classifier(self.estimator) != bool(cases.n_classes):
            holds, wanted = (
                ("classes", "classifier") if cases.n_classes else ("numbers", "regressor")
            )
            raise ConfigError(
                f"The outcome {outcome!r} holds {holds}, but {name} is no {wanted}. "
                f"Use a {wanted}, or change the outcome's type."
            )
        if cases.n_classes and not hasattr(self.estimator, "predict_proba"):
            raise ConfigError(
                f"{name} gives no probabilities, which classification needs. "
                f"Wrap it: CalibratedClassifierCV({name}(...), ensemble=False)."
            )


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that ends a pipeline, with the prefix of its arguments."""
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _name(estimator: Any) -> str:
    return type(_last_step(estimator)[1]).__name__


def _prepared(template: Any, cases: Cases, n_threads: int) -> Any:
    """A copy that is seeded, starts no more than `n_threads` jobs, and keeps groups together."""
    estimator = _unfitted_copy(template)
    given = estimator.get_params()
    changes: dict[str, Any] = {}
    for name in sorted(given, key=lambda name: name.count("__")):
        argument = name.rpartition("__")[2]
        if argument == "random_state" and given[name] is None:
            changes[name] = cases.seed_for(name)
        elif argument == "n_jobs" and given[name] is not None:
            # Nested jobs multiply, so the outermost gets all the threads.
            changes[name] = min(given[name], n_threads) if given[name] > 0 else n_threads
            n_threads = 1
    cv = _last_step(estimator)[0] + "cv"
    if cases.groups is not None and cv in given and isinstance(given[cv], int | None):
        from sklearn.model_selection import PredefinedSplit

        changes[cv] = PredefinedSplit(grouped_folds(cases, given[cv] or _DEFAULT_FOLDS))
    return estimator.set_params(**changes)


def _weight_argument(estimator: Any) -> str:
    from sklearn.utils.validation import has_fit_parameter

    prefix, last = _last_step(estimator)
    if has_fit_parameter(last, "sample_weight"):
        return prefix + "sample_weight"
    if hasattr(last, "refit") and hasattr(last, "estimator"):
        # A search hands its arguments on to the estimator that it tunes.
        return prefix + _weight_argument(last.estimator)
    raise ConfigError(
        f"{_name(last)} takes no case weights. Leave out weights and ifw, or use another estimator."
    )


setup_Sklearn = SklearnHyperparameters
