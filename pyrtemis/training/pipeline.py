"""The fixed sequence of steps and a learner: as options (`Recipe`), and fitted (`Pipeline`)."""

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, FitError, counted, listed
from pyrtemis.core.notices import UnscoredWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED
from pyrtemis.data.limits import check_levels
from pyrtemis.data.table import Schema, Table
from pyrtemis.learners.base import Hyperparameters, Model
from pyrtemis.outcomes.cases import Cases
from pyrtemis.steps.base import Step, StepConfig


@stored("Recipe")
@frozen(eq=False)
class Recipe:
    """The configs of the steps, by stage and in order, and of the learner."""

    steps: dict[str, StepConfig]
    learner: Hyperparameters

    def needs_tuning(self) -> bool:
        configs = *self.steps.values(), self.learner
        return any(config.candidates() for config in configs) or bool(self.learner.searched())


@stored("Pipeline")
@frozen(eq=False)
class Pipeline:
    """A fitted recipe. `schema` has the features it takes, and `xnames` those its learner got."""

    recipe: Recipe
    schema: Schema
    steps: dict[str, Step]
    xnames: tuple[str, ...]
    model: Model

    def transform(self, x: Table) -> Table:
        for step in self.steps.values():
            x = step.apply(x)
        return x

    def predict(self, x: Table) -> Floats:
        transformed = self.transform(x)
        predictions = self.model.predict(transformed)
        if np.isnan(predictions).any():
            warn(
                UnscoredWarning,
                "Some rows got no prediction, because of missing or infinite values in {}. To "
                "score such rows, train with setup_SupervisedPreprocessor(impute=True).",
                _unusable(transformed, missing=True) or ["the learner's output"],
            )
        return predictions


def fit_pipeline(recipe: Recipe, cases: Cases, n_threads: int) -> tuple[Pipeline, Floats]:
    """Fit on training rows. Also returns their predictions, from cross-fitted codes if any."""
    schema, steps = cases.x.schema.without_dictionaries(), {}
    for stage, config in recipe.steps.items():
        steps[stage], x = config.learn(cases)
        cases = cases.with_x(x)
    model = fit_learner(recipe.learner, cases, None, n_threads)
    return Pipeline(recipe, schema, steps, cases.x.names, model), model.predict(cases.x)


def fit_learner(
    learner: Hyperparameters, cases: Cases, validation: Cases | None, n_threads: int
) -> Model:
    if not cases.x.names:
        raise FitError(
            "The steps left no feature for the learner. Loosen their limits on significance."
        )
    check_levels(cases.x)
    if gaps := _unusable(cases.x, missing=not learner.takes_missing):
        where = listed(f"{name!r} ({counted(n, 'case')})" for name, n in gaps.items())
        raise DataError(
            f"{learner.algorithm} cannot be fitted on "
            f"{'' if learner.takes_missing else 'missing or '}infinite values, found in {where}. "
            "Fill missing values inside train(), with preprocessor_config="
            "setup_SupervisedPreprocessor(impute=True), or both kinds with "
            "treatment_config=setup_Treatments()."
        )
    cases.check_weighted()
    if cases.n_classes and learner["ifw"]:
        sizes = cases.outcome.level_counts()
        cases = evolve(cases, weights=sizes.max() / sizes.take(cases.outcome.values))
    return learner.fit(cases, validation, n_threads)


def _unusable(x: Table, *, missing: bool) -> dict[str, int]:
    """The number of infinite values, and of missing ones if asked, in each column that has any."""
    if np.isfinite(x.numbers).all() and x.codes.min(initial=0) >= 0:
        return {}
    counts = {
        column.name: (0 if column.kind in LABELLED else int(np.isinf(column.values).sum()))
        + (int(column.is_missing().sum()) if missing else 0)
        for column in x
    }
    return {name: n for name, n in counts.items() if n}
