"""Stacking: a meta learner combines the entries' predictions.

See van der Laan, Polley and Hubbard (2007), "Super Learner".
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.composing.wrapper import a_learner
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, quoted
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import by_name, either, flag, many, option, optional, text
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column, Field
from pyrtemis.data.table import Table
from pyrtemis.ensembles.base import (
    EnsembleHyperparameters,
    EnsembleModel,
    check_scored,
    some_learners,
)
from pyrtemis.ensembles.library import fit_alone
from pyrtemis.execution.tasks import failures_named
from pyrtemis.learners.base import Learner, Model
from pyrtemis.learners.boosted import BoostedTreesHyperparameters
from pyrtemis.learners.glm import GLMHyperparameters
from pyrtemis.learners.glmnet import GLMNETHyperparameters
from pyrtemis.learners.nnls import NNLSHyperparameters, NNLSModel
from pyrtemis.learners.ranger import RangerHyperparameters
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.resampling.context import Context

_FAR_FROM_1 = 1.75
"""The factor by which a sum of NNLS weights may miss 1, and still be divided by, as in rtemis."""
_REACH = 0.25
"""How far beyond the training outcomes a default entry may predict, as a share of their range."""


def _weighted_errors(level_one: Floats, cases: Cases) -> Floats:
    """A column for each entry, whose sum of squares is its risk."""
    weights = np.ones(cases.n_rows) if cases.weights is None else cases.weights
    errors = (level_one - cases.outcome.perfect()[:, None]).swapaxes(0, 1)
    scaled: Floats = errors.T * np.sqrt(weights / weights.sum())[:, None]
    return scaled.reshape(-1, level_one.shape[1])


def _best_shares(errors: Floats) -> Floats:
    """The weights of least risk among those that add up to 1.

    Dividing NNLS's by their sum is far from that where the entries' effects add up. Here a last
    equation asks for a sum of 1. Missing it changes the solution's length, and not its direction.
    """
    from scipy.optimize import nnls

    system = np.vstack([errors / np.linalg.norm(errors), np.ones(errors.shape[1])])
    weights: Floats = nnls(system, np.append(np.zeros(len(errors)), 1))[0]
    return weights / float(weights.sum())


def _as_table(level_one: Floats, entries: Iterable[str], y: Outcome | None = None) -> Table:
    """A column for each entry or, if `y` has several classes, for each entry and class."""
    if y is not None and level_one.ndim > 2:
        entries = [f"{entry}:{level}" for entry in entries for level in y.levels]
    names = list(entries)
    columns = level_one.reshape(len(level_one), len(names)).T
    return Table.of(map(Column, map(Field, names), columns), len(level_one))


@stored("StackModel", observed=("level_one",))
@frozen(eq=False, kw_only=True)
class StackModel(EnsembleModel):
    """A fitted stack.

    - `base_models`: each entry's model, fitted on all training rows.
    - `weights`: each entry's share of a prediction, or None if `meta_model` is no weighted sum.
    - `cv_risk`: each entry's mean squared error out of fold, and its weight.
    - `level_one_training`: the predictions behind those, for the training rows of positive weight.
      In time order, the earliest have none.
    - `discrete_winner`: the entry that predicts alone, in which case `meta_model` is None.
    - `bounds`: the least and the most that an entry's prediction counts as.
    """

    base_models: dict[str, Model]
    meta_model: Model | None
    discrete_winner: str | None
    risks: Floats
    is_constrained: bool
    """Whether the weights are the best that add up to 1, in place of rtemis's."""
    bounds: tuple[float, float] | None = None
    level_one: Floats | None = None

    @property
    def weights(self) -> dict[str, float] | None:
        if self.meta_model is None:
            return {name: float(name == self.discrete_winner) for name in self.base_models}
        if isinstance(self.meta_model, NNLSModel):
            return dict(zip(self.base_models, self.meta_model.slopes.tolist(), strict=True))
        return None

    @property
    def cv_risk(self) -> pd.DataFrame:
        weights = list(self.weights.values()) if self.weights else np.nan
        columns = {"learner": list(self.base_models), "cv_risk": self.risks, "weight": weights}
        return pd.DataFrame(columns)

    @property
    def level_one_training(self) -> pd.DataFrame | None:
        if self.level_one is None:
            return None
        table = _as_table(self.level_one, self.base_models, self.outcome)
        return pd.DataFrame(table.numbers.T, columns=list(table.names))

    def predict(self, x: Table) -> Prediction:
        def of(name: str) -> Floats:
            values = self.base_models[name].predict(x.select(self.entry_features[name])).whole
            return values.clip(*self.bounds) if self.bounds else values

        if (weights := self.weights) is not None:
            total = np.sum([weight * of(name) for name, weight in weights.items() if weight], 0)
            return self.outcome.prediction(total.clip(0, 1) if self.outcome.has_risks else total)
        assert self.meta_model is not None
        level_one = np.stack(list(map(of, self.base_models)), axis=1)
        return self.meta_model.predict(_as_table(level_one, self.base_models, self.outcome))

    def at_times(self, times: Floats) -> "StackModel":
        return evolve(self, base_models={k: m.at_times(times) for k, m in self.base_models.items()})

    def varimp(self) -> "pd.Series[float]":
        """By entry: its weight or, where there is none, its risk, of which less is better."""
        measure = "weight" if self.weights else "cv_risk"
        return self.cv_risk.set_index("learner")[measure].rename_axis(None)

    def __str__(self) -> str:
        return f"<StackedLearner>\n{self.cv_risk.to_string(index=False, na_rep='NA')}"


@frozen(kw_only=True)
class StackHyperparameters(EnsembleHyperparameters):
    """The options of `setup_SuperLearner` and `setup_ModalityStacking`."""

    outcomes = (*Learner.outcomes, SurvivalOutcome)

    meta_learner: Learner = option(
        NNLSHyperparameters(),
        "What learns from the entries' predictions. By default, weights that add up to 1.",
        a_learner,
    )
    discrete: bool = option(False, "Keep only the entry of least risk.", flag, tunable=True)

    def check(self, cases: Cases) -> None:
        super().check(cases)
        if isinstance(y := cases.outcome, SurvivalOutcome):
            if not (y.has_risks and isinstance(self.meta_learner, NNLSHyperparameters)):
                raise ConfigError(
                    "For survival, a stack is a weighted mean of risks by a horizon. Give train() "
                    "a horizon, and leave meta_learner as it is."
                )
        elif self.discrete is not True and not self._weighs_classes(cases.outcome):
            self.meta_learner.check(cases)

    def estimate(self, cases: Cases, context: Context) -> StackModel:
        library, folds = self.library(y := cases.outcome), self._folds(cases, context)
        features, names = library.features(cases.x, context), list(library.entries)
        level_one, rows = library.out_of_fold(cases, folds.splits, context), folds.splits.tested
        check_scored(predicted := level_one[rows], library)
        tested = cases.take(rows).aimed()
        if tested.weights is not None and not tested.weights.any():
            raise DataError(
                "No training case was followed to the horizon, so the stack cannot weigh its "
                "entries. Choose an earlier horizon."
            )
        risks = np.square(errors := _weighted_errors(predicted, tested)).sum(axis=0)
        best = names[risks.argmin()]
        meta = None if self.discrete else self._meta_model(predicted, names, tested, context)
        is_constrained = False
        if isinstance(meta, NNLSModel) and not meta.slopes.any():
            meta = None
            warn(
                FitWarning,
                "Out of fold, no entry predicted the outcome, so every weight is 0. The entry of "
                "least risk ({}) predicts alone. The features may have no signal.",
                [best],
            )
        elif isinstance(meta, NNLSModel) and not 1 / _FAR_FROM_1 < meta.divisor < _FAR_FROM_1:
            is_constrained = bool(np.square(errors @ meta.slopes).sum() > risks.min())
            if is_constrained:
                meta = evolve(meta, slopes=_best_shares(errors))
        return StackModel(
            resampler=folds,
            entry_features=features,
            xnames=cases.x.names,
            outcome=y.without_rows(),
            base_models=library.fit(cases, context),
            meta_model=meta,
            discrete_winner=best if meta is None else None,
            risks=risks,
            is_constrained=is_constrained,
            bounds=self._bounds(y),
            level_one=level_one,
        )

    def _bounds(self, y: Outcome) -> tuple[float, float] | None:
        """No fold can show how a linear entry does far from every training row.

        A library that the caller names extrapolates freely, as in rtemis.
        """
        if y.has_risks or not self._has_default_library():
            return None
        margin = _REACH * np.ptp(y.values)
        return float(y.values.min() - margin), float(y.values.max() + margin)

    def _weighs_classes(self, y: Outcome) -> bool:
        """Whether one weight for each entry is to serve several classes."""
        meta = self.meta_learner
        return len(y.levels) > 2 and isinstance(meta, NNLSHyperparameters) and not meta.candidates()

    def _meta_model(
        self, level_one: Floats, names: list[str], cases: Cases, context: Context
    ) -> Model:
        meta, y = self.meta_learner, cases.outcome
        if self._weighs_classes(y):
            # Each pair of a row and a class is a case. Only weights that add up to 1 give shares.
            weights = y.balancing_weights() if meta.balances_classes() else cases.weights
            meta, cases = (
                NNLSHyperparameters(normalize=True),
                Cases(
                    _as_table(level_one.swapaxes(1, 2).reshape(-1, len(names)), names),
                    NumericOutcome(Field(y.name), y.perfect().ravel()),
                    None if weights is None else weights.repeat(len(y.levels)),
                ),
            )
        else:
            cases = cases.with_x(_as_table(level_one, names, y))
        if isinstance(meta, NNLSHyperparameters) and meta.normalize is None:
            meta = evolve(meta, normalize=True)
        with failures_named("The meta learner"):
            return fit_alone(meta, self.tuner_config, cases, context)


def _library_first(_: type, specs: list[Any]) -> list[Any]:
    return sorted(specs, key=lambda spec: spec.name != "base_learners")


@stored("SuperLearnerHyperparameters")
@frozen(kw_only=True, field_transformer=_library_first)
class SuperLearnerHyperparameters(StackHyperparameters):
    """A weighted mean of several learners, with weights learned from out-of-fold predictions."""

    description = "Cross-validated Stacked Ensemble"

    base_learners: Any = option(
        {
            "GLM": GLMHyperparameters(),
            "GLMNET": GLMNETHyperparameters(which_lambda_cv="lambda.min"),
            "Ranger": RangerHyperparameters(),
            "BoostedTrees": BoostedTreesHyperparameters(),
            "DeepBoostedTrees": BoostedTreesHyperparameters(
                max_depth=10, min_bucket=10, feature_fraction=1, random_cuts=False
            ),
        },
        "The library. By default those of GLM, GLMNET at its best lambda, Ranger and two kinds "
        "of BoostedTrees that take the outcome.",
        some_learners,
    )


@stored("ModalityStackingHyperparameters")
@frozen(kw_only=True, field_transformer=_library_first)
class ModalityStackingHyperparameters(StackHyperparameters):
    """A stack in which each learner sees its own group of features."""

    description = "Per-Modality Stacked Ensemble"

    base_learners: Learner | dict[str, Learner] = option(
        GLMNETHyperparameters(),
        "A learner for each group, by its name, or one for all; by default GLMNET.",
        either(a_learner, some_learners),
    )
    feature_groups: dict[str, tuple[str, ...]] | None = option(
        None,
        "Each group's columns. What treatments make of a column stays in its group.",
        optional(by_name(many(text))),
    )

    def _learners(self) -> dict[str, Learner]:
        if isinstance(self.base_learners, Learner):
            # Until the groups are given, rtemis prints it for the fewest that there can be.
            return dict.fromkeys(self.feature_groups or ("1", "2"), self.base_learners)
        return self.base_learners

    def _groups(self) -> dict[str, tuple[str, ...]]:
        groups, learners = self.feature_groups or {}, self._learners()
        if len(groups) < 2 or not all(groups.values()):
            raise ConfigError(
                "setup_ModalityStacking() needs two or more feature_groups, none of them empty, "
                'as in {"labs": ["sodium", "urea"], "history": ["age"]}.'
            )
        if groups.keys() != learners.keys():
            raise ConfigError(
                f"feature_groups are named {quoted(groups)}, but base_learners {quoted(learners)}. "
                "Give a dict with a learner for each group, or one learner for all."
            )
        return groups


setup_SuperLearner = SuperLearnerHyperparameters
setup_ModalityStacking = ModalityStackingHyperparameters
