"""R's order of work for designs, cross frames and `prepare`, so that a seed gives R's folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import ConfigError, ConfigTypeError, DataError, DataTypeError, suggestion
from pyrtemis.core.notices import DataWarning, UnseenLevelWarning, warn
from pyrtemis.data.columns import LOGICAL_LEVELS, NUMERIC, Field, Kind
from pyrtemis.data.dtypes import label_of
from pyrtemis.data.frames import as_frame, positions_of
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.plans import default_plan, from_held_out, shuffled
from pyrtemis.steps.treatments.design import DesignRows, Draft
from pyrtemis.steps.treatments.frames import checked_cases, outcome_column, replay, training_frame
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.r_arguments import as_recipe, check_known, checked
from pyrtemis.steps.treatments.r_plans import SplitPlan, as_plan, as_splits, checked_plan
from pyrtemis.steps.treatments.r_results import Experiment, TreatmentPlan
from pyrtemis.steps.treatments.r_tables import novel_values
from pyrtemis.steps.treatments.readers import as_labels
from pyrtemis.steps.treatments.recipe import R_CODES
from pyrtemis.steps.treatments.scores import Scores


@frozen(eq=False)
class Call:
    """One call of a design function or an experiment; `kind` is C, N, M or Z."""

    kind: str
    given: dict[str, Any]
    frame: pd.DataFrame
    rows: DesignRows

    @classmethod
    def of(cls, kind: str, arguments: Mapping[str, Any]) -> "Call":
        given = checked(arguments)
        frame = as_frame(given["dframe"], "dframe")
        y = None if kind == "Z" else _outcome(kind, frame, given)
        names = [name for name in dict.fromkeys(given["varlist"]) if y is None or name != y.name]
        positions_of(frame, names, "dframe")
        cases = checked_cases(frame, names, y, given["weights"])
        return cls(kind, given, frame, DesignRows.of(cases, as_recipe(given, classes=kind in "CM")))

    def design(self) -> TreatmentPlan:
        design, scores, tested = self._scored()
        constant = [False] * len(scores.sig)
        return self._plan(design.with_lines(in_folds=False), scores, constant, tested)

    def experiment(self, preparing: Mapping[str, Any] | None = None) -> Experiment:
        """R draws one plan for the scores and a second for the frame; for M, one for both.

        Given the arguments of `prepare`, the frame has the columns that it would write.
        """
        n_rows = self.rows.cases.n_rows
        scores, tested = (None, None) if self.kind == "M" else self._scored()[1:]
        split = self._split(np.arange(n_rows))
        scale, collar = self.given["scale"], self.given["doCollar"]
        design = self.rows.design(as_splits(split, n_rows)).with_lines(in_folds=scale)
        held_out = [scores is not None or v.response is not None for v in design.variables]
        scores = scores or design.scores(held_out)
        plan = self._plan(design, scores, design.constant(held_out), tested)
        as_used = as_prepared(plan.learned, preparing or self.given | {"codeRestriction": None})
        table = design.cross_frame(as_used.sources, held_out, scale=scale, collar=collar)
        verb, extra = f"mkCrossFrame{self.kind}Experiment()", (preparing or {}).get("extracols", ())
        frame = training_frame(as_used, table, self.frame, verb, extra)
        weights = self.rows.cases.weights
        return Experiment(plan, frame, np.ones(n_rows) if weights is None else weights, split)

    def _scored(self) -> tuple[Draft, Scores, Ints | None]:
        """R draws folds only if a variable needs them, and only of rows with a weight."""
        design = self.rows.design()
        held_out = [
            self.kind != "Z" and (variable.n_levels > 0 or self.given["forceSplit"])
            for variable in design.variables
        ]
        if not any(held_out):
            return design, design.scores(held_out), None
        counted = self.rows.whole.rows
        folds = as_splits(self._split(counted), self.rows.cases.n_rows, counted)
        return design, self.rows.design(folds).scores(held_out), folds.of_row + 1

    def _split(self, rows: Ints) -> SplitPlan:
        outcome, n_folds = self.rows.cases.outcome, self.given["ncross"]
        y = outcome.values.take(rows)
        if (split := self.given["splitFunction"]) is not None:
            shown = np.array(outcome.levels, object)[y] if self.kind == "M" else y.astype(float)
            return checked_plan(split(len(rows), n_folds, self.frame.take(rows), shown), len(rows))
        if self.kind == "M":
            return as_plan(
                from_held_out(shuffled(len(y), min(n_folds, len(y)), stream(None)), len(y))
            )
        return as_plan(default_plan(y, n_folds, stream(None)))

    def _plan(
        self, design: Draft, scores: Scores, constant: list[bool], tested: Ints | None
    ) -> TreatmentPlan:
        whole = self.rows.whole
        mean = whole.center + float(whole.means[0]) if self.kind in "CN" else None
        apart = {"dframe", "weights", "outcometarget", "parallelCluster"}
        options = {name: _named(value) for name, value in self.given.items() if name not in apart}
        options["weights"] = self.rows.cases.weights is not None
        return TreatmentPlan(design.plan(scores, constant), mean, options, tested)


def _named(value: Any) -> Any:
    """An argument, with each function replaced by its name."""
    if isinstance(value, dict):
        return {key: _named(item) for key, item in value.items()}
    return getattr(value, "__name__", "function") if callable(value) else value


def _outcome(kind: str, frame: pd.DataFrame, given: Mapping[str, Any]) -> Outcome:
    y = outcome_column(frame, given["outcomename"], "dframe")
    if kind == "N":
        if y.levels and y.levels != LOGICAL_LEVELS:
            raise DataTypeError(
                f"The outcome {y.name!r} holds classes, but N treatments need numbers. "
                "Use the C function for two classes, or mkCrossFrameMExperiment for more."
            )
        return NumericOutcome(Field(y.name), y.values.astype(float))
    labels = as_labels(y)
    if kind == "M":
        ordered = labels.keep_levels(np.argsort(np.array(labels.levels, dtype=object)))
        return MulticlassOutcome(ordered.field, ordered.values)
    target = given["outcometarget"]
    if pd.api.types.is_list_like(target) or target is pd.NA:
        raise ConfigTypeError(f"outcometarget must be one value, not {type(target).__name__}.")
    # In R, TRUE equals 1.
    if y.kind in NUMERIC and isinstance(target, bool | np.bool_):
        target = int(target)
    elif y.levels == LOGICAL_LEVELS and target in (0, 1):
        target = bool(target)
    if (label := label_of(target)) not in labels.levels:
        raise DataError(
            f"The outcome {y.name!r} never equals outcometarget={given['outcometarget']!r}. "
            + suggestion(label, labels.levels)
        )
    is_target = (labels.values == labels.levels.index(label)).astype(np.int32)
    return BinaryOutcome(Field(y.name, Kind.FACTOR, (f"not {label}", label)), is_target)


def prepare(arguments: Mapping[str, Any], verb: str, remedy: str) -> pd.DataFrame:
    """`remedy` is what to use in place of `verb` on the design rows."""
    given = checked(arguments)
    if not isinstance(given["treatmentplan"], TreatmentPlan):
        raise ConfigTypeError(
            f"treatmentplan must be a TreatmentPlan, not {type(given['treatmentplan']).__name__}. "
            "Use the result of designTreatmentsC(), N() or Z(), or an experiment's .treatments."
        )
    plan, frame = given["treatmentplan"].learned, as_frame(given["dframe"], "dframe")
    if plan.outcome is None and given["scale"]:
        raise ConfigError("scale=True needs an outcome, and designTreatmentsZ() has none.")
    if plan.outcome is None and given["pruneSig"] is not None:
        warn(DataWarning, "pruneSig has no effect, since designTreatmentsZ() has no outcome.")
    for name, _, values in novel_values(frame, given["trackedValues"] or {}):
        if new := [f"{name}={'NA' if v is None else v}" for v in dict.fromkeys(values)]:
            warn(UnseenLevelWarning, "dframe has values that are not in trackedValues: {}.", new)
    checks, extra = given["check_for_duplicate_frames"], given["extracols"] or ()
    return replay(
        as_prepared(plan, given), frame, "dframe", verb, remedy if checks else None, extra
    )


def as_prepared(plan: Treatments, given: Mapping[str, Any]) -> Treatments:
    """The plan that writes what `prepare` does under these arguments."""
    names, codes, limit = map(given.get, ("varRestriction", "codeRestriction", "pruneSig"))
    variables = plan.variables
    check_known("varRestriction", names or (), {*plan.sources, *plan.dropped})
    check_known("codeRestriction", codes or (), {*R_CODES, *(v.code for v in variables)})
    named, kept = set(plan.sources if names is None else names), []
    for position, (variable, sig) in enumerate(zip(variables, plan.scores.best_sig, strict=True)):
        # Of a multiclass plan, R prunes only each class's own variables.
        prunable = variable.response is not None if len(plan.classes) > 1 else plan.outcome
        pruned = prunable and limit is not None and sig > limit
        if variable.name in named and (codes is None or variable.code in codes) and not pruned:
            kept.append(position)
    return evolve(plan, kept=tuple(kept), scale=given["scale"], collar=given["doCollar"])
