"""A plan or an experiment from `pyrtemis.vtreat`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import integer
from pyrtemis.data.frames import to_table, to_table_like
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import as_weights
from pyrtemis.parity.exchange import Parts, Place, table_json
from pyrtemis.parity.job import (
    ARITHMETIC,
    EXACT,
    FITTED,
    RJob,
    not_the_same,
    table_parts,
    text_part,
)
from pyrtemis.parity.known_of_plans import known_of_plan, known_of_simple_plan
from pyrtemis.resampling.plans import from_held_out
from pyrtemis.steps.treatments.r_missingness import SimplePlan
from pyrtemis.steps.treatments.r_plans import SplitPlan, as_plan
from pyrtemis.steps.treatments.r_results import Experiment, TreatmentPlan
from pyrtemis.steps.treatments.r_steps import PipeStep

_KINDS = {"None": "Z", "Numeric": "N", "Binary": "C", "Multinomial": "M"}
_SPLITS_IN_R = (None, "kWayCrossValidation", "kWayStratifiedY", "oneWayHoldout")
_CODERS_IN_R = {"solve_piecewise", "solve_piecewisec", "square_window", "square_windowc"}
_HANDLED_APART = {"weights", "splitFunction", "verbose"}
_TOLERANCES = {
    "folds": EXACT,
    "scores": FITTED,
    "cross frame": FITTED,
    "prepared rows": FITTED,
    "recommendations": EXACT,
    "printed text": EXACT,
}


def plan_job(
    made: TreatmentPlan | Experiment | PipeStep,
    frame: pd.DataFrame,
    test: pd.DataFrame | None,
    weights: Any,
    seed: int | None,
) -> RJob:
    made = made.plan if isinstance(made, PipeStep) else made
    experiment = made if isinstance(made, Experiment) else None
    plan = made.treatments if isinstance(made, Experiment) else made
    learned, options, kind = plan.learned, plan.arguments, _KINDS[plan.outcomeType]
    _check_r_can_repeat(plan, experiment, seed)
    x = _checked_table(plan, experiment, frame)
    new = x if test is None else to_table_like(test, learned.schema, "dat_test")
    weights = _checked_weights(plan, experiment, frame, weights)
    arguments = {k: v for k, v in options.items() if k not in _HANDLED_APART and v is not None}
    if kind == "C":
        arguments["outcometarget"] = (learned.class_labels or [])[0]
    splits = [*_score_split(plan), *([experiment.evalSets] if experiment else [])]
    outcome = to_table(frame, [plan.outcomename] if plan.outcomename else [])
    request = {
        "package": "vtreat",
        "job": "treat",
        "function": f"mkCrossFrame{kind}Experiment" if experiment else f"designTreatments{kind}",
        "arguments": arguments,
        "x": table_json([*x, *outcome]),
        "dat_test": None if test is None else table_json(new),
        "weights": None if weights is None else weights.tolist(),
    }
    parts, notes = _score_parts(plan), []
    if seed is None:
        request["folds"] = [
            [{part: (rows + 1).tolist() for part, rows in fold.items()} for fold in split]
            for split in splits
        ]
        notes = ["R was given our folds. To have it draw its own, pass seed=."] * bool(splits)
    else:
        default = "kWayCrossValidation" if kind == "M" else None
        request["split"] = options.get("splitFunction") or default
        request["seed"] = integer()("seed", seed)
        parts |= _fold_parts(splits)
    if experiment:
        parts |= table_parts("cross frame", to_table(experiment.crossFrame, [*learned.sources]))
    as_used = evolve(
        learned, scale=options.get("scale", False), collar=options.get("doCollar", False)
    )
    parts |= table_parts("prepared rows", as_used.apply(new)) | text_part("", plan)
    known = list(known_of_plan(plan, x, weights, splits))
    return RJob(request, parts, dict(_TOLERANCES), known, notes)


def missingness_job(plan: SimplePlan, frame: pd.DataFrame, test: pd.DataFrame | None) -> RJob:
    """R is given the fills that the caller gave, and estimates the others."""
    if any(isinstance(fill, str) for fill in plan.given_fills.values()):
        raise ConfigError("R cannot run the Python functions that this plan was given as fills.")
    x = to_table_like(frame, plan.schema, "x")
    new = x if test is None else to_table_like(test, plan.schema, "dat_test")
    prepared = plan.transform((frame if test is None else test)[[*plan.schema.names]])
    request = {
        "package": "vtreat",
        "job": "missingness",
        "arguments": {"invalid_mark": plan.invalid_mark, "imputation_map": plan.given_fills},
        "x": table_json(x),
        "dat_test": None if test is None else table_json(new),
    }
    parts = table_parts("prepared rows", to_table(prepared)) | text_part("", plan)
    tolerances: dict[str, float | None] = {"prepared rows": ARITHMETIC, "printed text": EXACT}
    return RJob(request, parts, tolerances, list(known_of_simple_plan(plan, x)), [])


def _check_r_can_repeat(plan: TreatmentPlan, experiment: Experiment | None, seed: object) -> None:
    options = plan.arguments
    if experiment is None and "scale" in options:
        raise ConfigError(
            "This plan belongs to an experiment, or to fit_transform(). Compare the experiment, "
            "or an object that was fitted by fit()."
        )
    fills = [options["missingness_imputation"], *(options["imputation_map"] or {}).values()]
    coders = {*(options["customCoders"] or {}).values()}
    if coders - _CODERS_IN_R or any(isinstance(fill, str) for fill in fills):
        raise ConfigError(
            "R cannot run the Python functions that this plan was given as coders or fills. "
            "Compare a plan with only vtreat's own customCoders, and with numbers as fills."
        )
    if coders and seed is None:
        raise ConfigError(
            "These customCoders draw random numbers. Pass what r.set_seed was given, as seed=."
        )
    if seed is not None and options.get("splitFunction") not in _SPLITS_IN_R:
        raise ConfigError("R cannot run this splitFunction. Leave seed out, and R gets our folds.")


def _checked_table(
    plan: TreatmentPlan, experiment: Experiment | None, frame: pd.DataFrame
) -> Table:
    learned = plan.learned
    x = to_table_like(frame, learned.schema, "x")
    if learned.outputs and not learned.was_designed_on(learned.read(x)):
        raise not_the_same("x", "its columns hold other values than the design rows")
    if experiment is not None:
        ours, given = (
            to_table(t, [plan.arguments["outcomename"]]) for t in (experiment.crossFrame, frame)
        )
        if table_json(ours) != table_json(given):
            raise not_the_same("x", "its outcome is not that of the cross frame")
    return x


def _checked_weights(
    plan: TreatmentPlan, experiment: Experiment | None, frame: pd.DataFrame, weights: Any
) -> Floats | None:
    if weights is None and experiment is not None and plan.arguments["weights"]:
        return experiment.crossWeights
    if (weights is None) == plan.arguments["weights"]:
        raise ConfigError(
            "The plan was designed with weights. Pass them again, as weights=."
            if weights is None
            else "The plan was designed without weights. Leave them out."
        )
    return None if weights is None else as_weights(weights, frame)


def _score_split(plan: TreatmentPlan) -> Iterator[SplitPlan]:
    """The folds in which codes were tested, if any. As in R, they count only rows with a weight."""
    if plan.score_folds is not None:
        folds = plan.score_folds[plan.score_folds > 0]
        yield as_plan(
            from_held_out([np.flatnonzero(folds == k) for k in np.unique(folds)], len(folds))
        )


def _fold_parts(splits: list[SplitPlan]) -> Parts:
    return {
        Place("folds", f"plan {number}", f"fold {k}"): pd.Series(np.sort(fold["app"]) + 1)
        for number, split in enumerate(splits, 1)
        for k, fold in enumerate(split, 1)
    }


def _score_parts(plan: TreatmentPlan) -> Parts:
    parts = {}
    for name, column in plan.scoreFrame.set_index("varName", drop=False).items():
        place = Place("recommendations" if name == "recommended" else "scores", "", str(name))
        parts[place] = column.astype(float if column.dtype.kind in "bf" else object)
    return parts
