"""What a report is written from: a model, and whatever the caller gave with it, checked."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.applying.models import new_frame
from pyrtemis.assessing.comparison import ModelComparison, compare
from pyrtemis.assessing.held_out import as_tested
from pyrtemis.assessing.study import evaluate
from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.data.frames import positions_of
from pyrtemis.data.table import Table
from pyrtemis.explaining.probing import assessed_cases, given_cases, is_training_table
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases, as_times
from pyrtemis.resampling.configs import LOOCVConfig, RollingOriginConfig
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

FEWEST = 5
"""Nothing is shown of fewer cases than this, lest one be recognized."""


@frozen(eq=False)
class External:
    """The model with another table as its test sample. `cases` are that table's, if given."""

    mod: Supervised
    cases: Cases | None


@frozen(eq=False)
class Study:
    """`frame` and `cases` are the training table's. `subgroups` are on the tested table's index."""

    mod: Supervised | SupervisedRes
    frame: pd.DataFrame | None
    cases: Cases | None
    subgroups: list["pd.Series[Any]"]
    externals: dict[str, External]
    comparison: ModelComparison | None
    others: dict[str, Supervised | SupervisedRes]
    """The models that it is compared with, if they were given."""

    @classmethod
    def of(cls, mod: Any, x: Any, external: Any, others: Any, by: Any) -> "Study":
        first = first_of(mod)
        frame = None if x is None else new_frame(first, x, "x", *first.outcome.sources)
        cases = None if frame is None else _training_cases(mod, frame)
        named = external if isinstance(external, Mapping) else {"External": external}
        externals = {str(k): _external(mod, each) for k, each in named.items() if each is not None}
        subgroups = _subgroups(as_tested(mod), frame, by)
        comparison, given = _comparison(mod, others), others if isinstance(others, Mapping) else {}
        rivals = {str(k): m for k, m in given.items() if as_tested(m) is not as_tested(mod)}
        return cls(mod, frame, cases, subgroups, externals, comparison, rivals)

    @property
    def first(self) -> Supervised:
        return first_of(self.mod)

    @property
    def y(self) -> Outcome:
        return self.mod.outcome

    @property
    def tested(self) -> Supervised | SupervisedRes:
        return as_tested(self.mod)

    @property
    def is_tested(self) -> bool:
        return "test" in first_of(self.tested).metrics

    @property
    def is_weighted(self) -> bool:
        """Whether cases may have counted unequally in the fit."""
        return self.has_weights or self.is_balanced or bool(self.mod.config.exposure)

    @property
    def is_balanced(self) -> bool:
        """Whether the classes were weighted to count equally, which tuning may have decided."""
        models = models_of(self.mod, "report", with_rows=False)
        return any(each.hyperparameters.balances_classes() for each in models)

    @property
    def has_weights(self) -> bool:
        training = self.first.samples.get("training")
        weights = None if training is None else training.truth.weights
        return bool(self.mod.config.weights) or weights is not None

    @property
    def are_counts(self) -> bool:
        family = getattr(self.first.hyperparameters, "family", None)
        return self.mod.config.exposure is not None or family in ("poisson", "quasipoisson")

    @property
    def leaves_out_groups(self) -> bool:
        config = self.tested.config
        is_one_out = isinstance(config.outer_resampling_config, LOOCVConfig)
        return is_one_out and config.group_column() is not None

    @property
    def window(self) -> RollingOriginConfig | None:
        """The design, if it left a final model only the latest rows to learn from."""
        config = self.tested.config.outer_resampling_config
        is_cut = isinstance(config, RollingOriginConfig) and config.window is not None
        return cast(RollingOriginConfig, config) if is_cut and self.tested is not self.mod else None

    @property
    def fitted_x(self) -> Table | None:
        """The features of the rows of `x` that the model learned from."""
        if self.cases is None or self.frame is None:
            return None
        design = self.window
        rows = design.final_rows(as_times(self.frame, design.order_by)) if design else None
        return self.cases.x if rows is None else self.cases.x.take(rows)

    @property
    def has_rows(self) -> bool:
        """False for a model that was saved without them."""
        return bool(first_of(self.tested).samples)


def first_of(mod: Supervised | SupervisedRes) -> Supervised:
    """The one model, or the first resample's."""
    return models_of(mod, "report", with_rows=False)[0]


def common_levels(counts: Ints, most: int) -> Ints:
    """The codes of the commonest levels that may be shown, in their own order."""
    common = np.sort(np.argsort(-counts, kind="stable")[:most])
    return common[counts[common] >= FEWEST]


def _training_cases(mod: Supervised | SupervisedRes, frame: pd.DataFrame) -> Cases:
    assessed = mod if isinstance(mod, SupervisedRes) else mod.assessment
    if assessed is not None and assessed.models[0].samples:
        return assessed_cases(assessed, frame)
    first = first_of(mod)
    cases, training = given_cases(first, frame, scored=True), first.samples.get("training")
    if training is not None and training.truth.digests is not None:
        is_same = is_training_table(first, cases.x) and training.y.equals(cases.outcome)
    else:
        is_same = isinstance(mod, SupervisedRes) or first.census.counts.sum() == cases.n_rows
    if not is_same:
        raise DataError(
            "x is not the table that the model was trained on, so it would be described wrongly. "
            "Pass that table. Give other cases as external."
        )
    return cases


def _external(mod: Supervised | SupervisedRes, given: Any) -> External:
    if isinstance(mod, SupervisedRes):
        raise ConfigError("external tests one model. Report on refit(mod, x), which holds mod too.")
    if not isinstance(given, Supervised | SupervisedRes):
        frame = new_frame(mod, given, "external", *mod.outcome.sources)
        return External(evaluate(mod, frame), given_cases(mod, frame, scored=True))
    is_same = (given.procedure(), str(given.metrics_training)) == (
        mod.procedure(),
        str(mod.metrics_training),
    )
    if not (isinstance(given, Supervised) and is_same and "test" in given.samples):
        raise ConfigError("external must be a table of other cases, or evaluate() of this model.")
    return External(given, None)


def _subgroups(
    tested: Supervised | SupervisedRes, frame: pd.DataFrame | None, by: Any
) -> list["pd.Series[Any]"]:
    given = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if names := [each for each in given if isinstance(each, str)]:
        if frame is None or not isinstance(tested, SupervisedRes):
            raise ConfigError(
                "by can name columns only of x, for a model that was tested on resamples of it. "
                f"Give a Series of the tested table, such as test[{names[0]!r}]."
            )
        positions_of(frame, names)
        return [frame[each] if isinstance(each, str) else each for each in given]
    return given


def _comparison(mod: Supervised | SupervisedRes, others: Any) -> ModelComparison | None:
    """Other models are compared with this one, whether or not it is among them."""
    if others is None or isinstance(others, ModelComparison):
        return others
    if isinstance(others, Mapping) and not any(
        isinstance(each, Supervised | SupervisedRes) and as_tested(each) is as_tested(mod)
        for each in others.values()
    ):
        others = {f"{mod.algorithm} (this model)": mod, **others}
    return compare(others, "auc" if len(mod.outcome.levels) == 2 else None)
