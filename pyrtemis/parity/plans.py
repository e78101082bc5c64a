"""A plan or an experiment from `pyrtemis.vtreat`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.core.arrays import Floats
from pyrtemis.core.cases import as_weights
from pyrtemis.core.columns import LABELLED
from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.core.frames import to_table, to_table_like
from pyrtemis.core.options import integer
from pyrtemis.core.table import Table
from pyrtemis.parity.exchange import Parts, Place, table_json
from pyrtemis.parity.job import (
    EXACT,
    FITTED,
    STOPPED,
    Job,
    Known,
    not_the_same,
    table_parts,
    text_part,
)
from pyrtemis.treatments.folds import SplitPlan, from_held_out
from pyrtemis.treatments.names import r_name
from pyrtemis.treatments.r_results import Experiment, TreatmentPlan
from pyrtemis.treatments.readers import key_of

_KINDS = {"None": "Z", "Numeric": "N", "Binary": "C", "Multinomial": "M"}
_SPLITS_IN_R = (None, "kWayCrossValidation", "kWayStratifiedY", "oneWayHoldout")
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
    made: TreatmentPlan | Experiment,
    frame: pd.DataFrame,
    test: pd.DataFrame | None,
    weights: Any,
    seed: int | None,
) -> Job:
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
    known = [*_known_of_options(plan, weights), *_known_of_variables(plan, x, splits)]
    return Job(request, parts, dict(_TOLERANCES), known, notes)


def _check_r_can_repeat(plan: TreatmentPlan, experiment: Experiment | None, seed: object) -> None:
    options = plan.arguments
    if experiment is None and "scale" in options:
        raise ConfigError("This plan belongs to an experiment. Compare the experiment.")
    fills = [options["missingness_imputation"], *(options["imputation_map"] or {}).values()]
    if options["customCoders"] or any(isinstance(fill, str) for fill in fills):
        raise ConfigError(
            "R cannot run the Python functions that this plan was given as coders or fills. "
            "Compare a plan with no customCoders, and with numbers as fills."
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
        yield from_held_out([np.flatnonzero(folds == k) for k in np.unique(folds)], len(folds))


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


def _known_of_options(plan: TreatmentPlan, weights: Floats | None) -> Iterator[Known]:
    options, kind = plan.arguments, _KINDS[plan.outcomeType]
    frames = ("cross frame", "prepared rows")
    if weights is not None and kind == "N" and (weights != 1).any():
        text = "R squares the weights of residuals when it tests variables of a numeric outcome."
        yield Known(text, ("scores", STOPPED))
    if weights is not None and kind != "Z" and np.ptp(weights):
        text = "R tests codes of levels with other rows' weights. Here each row keeps its own."
        yield Known(text, ("scores",))
    if weights is not None and not weights.all():
        yield Known("Rows of weight 0 can make R's cross frame fail.", ("folds", STOPPED))
    if kind == "M" and (options["scale"] or options["doCollar"]):
        text = "For several classes, R scales and collars its cross frame and new rows differently."
        yield Known(text, frames)
    if options.get("doCollar") and (
        options["missingness_imputation"] is not None or options["imputation_map"]
    ):
        yield Known("doCollar clips a given fill in R, and keeps it here.", frames)
    if options.get("scale") and options.get("catScaling"):
        text = "A level of one class has an infinite slope, so its scale in R is where glm() stops."
        yield Known(text, frames)
    if kind == "M" and plan.outcomename in options["varlist"]:
        text = "The outcome is in varlist. R then makes variables of it; here it is left out."
        yield Known(text, ("scores", STOPPED))
    if kind == "M" and all(variable.response is None for variable in plan.learned.variables):
        yield Known("For several classes, R fails if no column gets a catB code.", (STOPPED,))


def _known_of_variables(plan: TreatmentPlan, x: Table, splits: list[SplitPlan]) -> Iterator[Known]:
    learned = plan.learned
    if learned.scores.opposed.any():
        text = "An impact code that runs against the outcome out of fold is recommended only in R."
        yield Known(text, ("recommendations",))
    if "scale" in plan.arguments and (learned.scores.sig == 1).any():
        text = "R's cross frame drops variables whose sig is 1. Here they stay."
        yield Known(text, ("scores", STOPPED))
    labelled = x.of_kind(LABELLED)
    if thin := [
        column.name
        for column in labelled
        if any(len(np.unique(column.values[fold["train"]])) < 3 for s in splits for fold in s)
        and len(np.unique(column.values)) > 2
    ]:
        text = (
            f"A fold has too few levels of {quoted(thin)} for impact codes. R then takes the codes "
            "of all rows, which leaks the outcome; here a fold uses its own rows only."
        )
        yield Known(text, ("scores", "cross frame"))
    if offset := [c.name for c in x if c.kind not in LABELLED and _is_far_from_zero(c.values)]:
        text = f"R takes a small spread around a large number ({quoted(offset)}) for a constant."
        yield Known(text, ("scores", "cross frame", "prepared rows"))
    names = Counter(map(r_name, [*x.names, plan.outcomename or ""]))
    coded = {f"{v.source}_{v.code}" for v in learned.variables if v.code not in ("clean", "lev")}
    names.update(map(r_name, coded))
    names.update(r_name(f"{c.name}_lev_{key_of(level)}") for c in labelled for level in c.levels)
    if clashes := [name for name, n in names.items() if n > 1]:
        text = f"Several variables come to be named {quoted(clashes, 3)}. R mixes them up."
        yield Known(text, ("scores", "cross frame", "prepared rows", STOPPED))


def _is_far_from_zero(values: Floats) -> bool:
    """R's least squares drops a column that is constant to 7 digits."""
    finite = values[np.isfinite(values)]
    return len(finite) > 1 and bool(0 < finite.std() < 1e-6 * abs(finite.mean()))
