"""The documented differences from R whose conditions a vtreat plan meets."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import quoted
from pyrtemis.data.columns import LABELLED, TIMES
from pyrtemis.data.table import Table
from pyrtemis.parity.job import ROUNDING, STOPPED, Known
from pyrtemis.steps.treatments.names import r_name
from pyrtemis.steps.treatments.r_missingness import SimplePlan
from pyrtemis.steps.treatments.r_plans import SplitPlan
from pyrtemis.steps.treatments.r_results import TreatmentPlan
from pyrtemis.steps.treatments.readers import key_of

_LEAK = "R then takes the codes of all rows, which leaks the outcome; here it uses only its own."


def known_of_plan(
    plan: TreatmentPlan, x: Table, weights: Floats | None, splits: list[SplitPlan]
) -> Iterator[Known]:
    yield from _of_options(plan, weights)
    yield from _of_variables(plan, x, splits)
    if plan.arguments["customCoders"]:
        yield from _of_coders(plan, x, splits)


def known_of_simple_plan(plan: SimplePlan, x: Table) -> Iterator[Known]:
    stages = ("prepared rows", "printed text")
    if x.of_kind(TIMES):
        yield Known("R's simple plan takes times for labels. Here they are numbers.", stages)
    if any(not np.isfinite(x[name].values).any() for name in plan.given_fills):
        yield Known("R fills an empty column with 0, whatever fill it was given.", stages)
    if any(
        name not in (r_name(source), r_name(f"{source}_isBAD")) for source, name, _ in plan.steps
    ):
        yield Known("Several columns come to have one name. R keeps only the last.", stages)


def _of_coders(plan: TreatmentPlan, x: Table, splits: list[SplitPlan]) -> Iterator[Known]:
    stages = ("folds", "scores", "cross frame", "prepared rows", STOPPED)
    numbers = [column.values for column in x if column.kind not in LABELLED]
    if not all(np.isfinite(values).all() for values in numbers):
        yield Known("Of a column with gaps, R drops any coder but solve_piecewise.", stages)
    if any("center" in key.split(".")[2:] for key in plan.arguments["customCoders"]):
        yield Known("For numeric columns, R's .center leaves the scores as they are.", stages)
    if plan.outcomeType == "Numeric" and plan.arguments.get("scale"):
        yield Known("For a numeric outcome, R's scale turns custom codes into zeros.", stages)
    if plan.outcomeType == "Multinomial":
        yield Known("For several classes, R's coders draw in another order.", stages)
    folds = [fold["train"] for split in splits for fold in split]
    if any(len(rows) <= 10 or len(np.unique(v[rows])) < 3 for rows in folds for v in numbers):
        yield Known(f"A fold has too few rows or values for a coder. {_LEAK}", stages)


def _of_options(plan: TreatmentPlan, weights: Floats | None) -> Iterator[Known]:
    options, kind = plan.arguments, plan.outcomeType
    frames = ("cross frame", "prepared rows")
    if weights is not None and kind == "Numeric" and (weights != 1).any():
        text = "R squares the weights of residuals when it tests variables of a numeric outcome."
        yield Known(text, ("scores", STOPPED))
    if weights is not None and kind != "None" and np.ptp(weights):
        text = "R tests codes of levels with other rows' weights. Here each row keeps its own."
        yield Known(text, ("scores",))
    if weights is not None and not weights.all():
        yield Known("Rows of weight 0 can make R's cross frame fail.", ("folds", STOPPED))
    if kind == "Multinomial" and (options["scale"] or options["doCollar"]):
        text = "For several classes, R scales and collars its cross frame and new rows differently."
        yield Known(text, frames)
    if options.get("doCollar") and (
        options["missingness_imputation"] is not None or options["imputation_map"]
    ):
        yield Known("doCollar clips a given fill in R, and keeps it here.", frames)
    if options.get("scale") and options.get("catScaling"):
        text = "A level of one class has an infinite slope, so its scale in R is where glm() stops."
        yield Known(text, frames)
    if kind == "Multinomial" and plan.outcomename in options["varlist"]:
        text = "The outcome is in varlist. R then makes variables of it; here it is left out."
        yield Known(text, ("scores", STOPPED))
    coded = {variable.response for variable in plan.learned.variables}
    if kind == "Multinomial" and not coded.issuperset(plan.learned.classes):
        yield Known("For several classes, R fails if a class has no catB code.", (STOPPED,))


def _of_variables(plan: TreatmentPlan, x: Table, splits: list[SplitPlan]) -> Iterator[Known]:
    learned = plan.learned
    if learned.scores.opposed.any():
        text = "An impact code that runs against the outcome out of fold is recommended only in R."
        yield Known(text, ("recommendations",))
    if "scale" in plan.arguments and (learned.scores.sig > 1 - 1e-6).any():
        text = "R's cross frame drops variables whose sig is 1. Here they stay."
        yield Known(text, ("scores", STOPPED))
    labelled = x.of_kind(LABELLED)
    if labelled and (plan.arguments.get("rareSig") or 1) < 1:
        text = f"rareSig can leave a fold without a level to code. {_LEAK}"
        yield Known(text, ("scores", "cross frame"))
    if learned.outcome and (learned.scores.rsq < 1e-7).any():
        yield ROUNDING
    if thin := [
        column.name
        for column in labelled
        if any(len(np.unique(column.values[fold["train"]])) < 3 for s in splits for fold in s)
        and len(np.unique(column.values)) > 2
    ]:
        text = f"A fold has too few levels of {quoted(thin)} for impact codes. {_LEAK}"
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
