"""R's vtreat, with its names, arguments and defaults, for translated scripts.

Folds are drawn from the stream that `r.set_seed` sets, so a seed gives R's folds and numbers.
Rows are counted from 0.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd

from pyrtemis.core.notices import one_warning_per_cause
from pyrtemis.core.options import many, text
from pyrtemis.data.frames import as_frame, positions_of
from pyrtemis.steps.treatments import r_face
from pyrtemis.steps.treatments.r_results import Experiment, TreatmentPlan
from pyrtemis.steps.treatments.r_splits import (
    buildEvalSets,
    getSplitPlanAppLabels,
    kWayCrossValidation,
    kWayStratifiedY,
    makekWayCrossValidationGroupedByColumn,
    oneWayHoldout,
    problemAppPlan,
)

__all__ = [
    "Experiment",
    "TreatmentPlan",
    "buildEvalSets",
    "designTreatmentsC",
    "designTreatmentsN",
    "designTreatmentsZ",
    "getSplitPlanAppLabels",
    "kWayCrossValidation",
    "kWayStratifiedY",
    "makekWayCrossValidationGroupedByColumn",
    "mkCrossFrameCExperiment",
    "mkCrossFrameMExperiment",
    "mkCrossFrameNExperiment",
    "oneWayHoldout",
    "prepare",
    "problemAppPlan",
    "track_values",
]

SplitFunction: TypeAlias = Callable[[int, int, Any, Any], Any]
Imputation: TypeAlias = float | Callable[..., Any] | None


def designTreatmentsC(
    dframe: Any,
    varlist: Iterable[str],
    outcomename: str,
    outcometarget: Any = True,
    *,
    weights: Any = None,
    minFraction: float = 0.02,
    smFactor: float = 0.0,
    rareCount: float = 0,
    rareSig: float | None = None,
    collarProb: float = 0.0,
    codeRestriction: Iterable[str] | None = None,
    customCoders: Mapping[str, Callable[..., Any]] | None = None,
    splitFunction: SplitFunction | None = None,
    ncross: int = 3,
    forceSplit: bool = False,
    catScaling: bool = True,
    verbose: bool = True,
    parallelCluster: None = None,
    use_parallel: bool = True,
    missingness_imputation: Imputation = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> TreatmentPlan:
    """Design treatments for a binary outcome. Apply them to other rows with `prepare`.

    - `dframe`, `varlist`: the design rows, and the columns to treat.
    - `outcomename`, `outcometarget`: the outcome, and the value that counts as a success.
    - `weights`: one per row. A weight counts as that many rows.
    - `minFraction`: the share of rows that earns a level its own indicator.
    - `smFactor`: the pseudo-count that smooths impact codes.
    - `rareCount`: levels with at most this many rows are pooled.
    - `rareSig`: a level whose own test has a larger p-value gets no indicator or impact.
    - `collarProb`: the quantile, from each end, at which `doCollar` clips numbers.
    - `codeRestriction`: the codes to build, of clean, isBAD, lev, catP, catB, catN and catD.
    - `customCoders`: functions `(name, keys, y, weights)` that score the rows of a categorical
      column, under keys such as `"c.myCode"` (for classes) or `"n.myCode.center"` (for numbers).
    - `splitFunction`, `ncross`: the folds on which codes of levels are tested.
    - `forceSplit`: test every variable on its out-of-fold values.
    - `catScaling`: `scale` uses logistic slopes, and not least squares.
    - `missingness_imputation`: a number, or a function of a column's good values (and of their
      weights, if it needs a second argument). `imputation_map` gives one by column.
    - `verbose`, `parallelCluster`, `use_parallel`: no effect; the work is quick and silent.
    """
    return r_face.Call.of("C", locals()).design()


def designTreatmentsN(
    dframe: Any,
    varlist: Iterable[str],
    outcomename: str,
    *,
    weights: Any = None,
    minFraction: float = 0.02,
    smFactor: float = 0.0,
    rareCount: float = 0,
    rareSig: float | None = None,
    collarProb: float = 0.0,
    codeRestriction: Iterable[str] | None = None,
    customCoders: Mapping[str, Callable[..., Any]] | None = None,
    splitFunction: SplitFunction | None = None,
    ncross: int = 3,
    forceSplit: bool = False,
    verbose: bool = True,
    parallelCluster: None = None,
    use_parallel: bool = True,
    missingness_imputation: Imputation = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> TreatmentPlan:
    """Design treatments for a numeric outcome. `designTreatmentsC` explains the arguments."""
    return r_face.Call.of("N", locals()).design()


def designTreatmentsZ(
    dframe: Any,
    varlist: Iterable[str],
    *,
    weights: Any = None,
    minFraction: float = 0.0,
    rareCount: float = 0,
    collarProb: float = 0.0,
    codeRestriction: Iterable[str] | None = None,
    customCoders: Mapping[str, Callable[..., Any]] | None = None,
    verbose: bool = True,
    parallelCluster: None = None,
    use_parallel: bool = True,
    missingness_imputation: Imputation = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> TreatmentPlan:
    """Design treatments with no outcome. `designTreatmentsC` explains the arguments."""
    return r_face.Call.of("Z", locals()).design()


def mkCrossFrameCExperiment(
    dframe: Any,
    varlist: Iterable[str],
    outcomename: str,
    outcometarget: Any,
    *,
    weights: Any = None,
    minFraction: float = 0.02,
    smFactor: float = 0.0,
    rareCount: float = 0,
    rareSig: float | None = 1,
    collarProb: float = 0.0,
    codeRestriction: Iterable[str] | None = None,
    customCoders: Mapping[str, Callable[..., Any]] | None = None,
    scale: bool = False,
    doCollar: bool = False,
    splitFunction: SplitFunction | None = None,
    ncross: int = 3,
    forceSplit: bool = False,
    catScaling: bool = True,
    verbose: bool = True,
    parallelCluster: None = None,
    use_parallel: bool = True,
    missingness_imputation: Imputation = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> Experiment:
    """Design treatments for a binary outcome, and treat the same rows without leaking it.

    Fit models on the result's `crossFrame`, and `prepare` new rows with its `treatments`.
    `designTreatmentsC` explains the arguments, and `prepare` explains `scale` and `doCollar`.
    """
    return r_face.Call.of("C", locals()).experiment()


def mkCrossFrameNExperiment(
    dframe: Any,
    varlist: Iterable[str],
    outcomename: str,
    *,
    weights: Any = None,
    minFraction: float = 0.02,
    smFactor: float = 0.0,
    rareCount: float = 0,
    rareSig: float | None = 1,
    collarProb: float = 0.0,
    codeRestriction: Iterable[str] | None = None,
    customCoders: Mapping[str, Callable[..., Any]] | None = None,
    scale: bool = False,
    doCollar: bool = False,
    splitFunction: SplitFunction | None = None,
    ncross: int = 3,
    forceSplit: bool = False,
    verbose: bool = True,
    parallelCluster: None = None,
    use_parallel: bool = True,
    missingness_imputation: Imputation = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> Experiment:
    """As `mkCrossFrameCExperiment`, for a numeric outcome."""
    return r_face.Call.of("N", locals()).experiment()


def mkCrossFrameMExperiment(
    dframe: Any,
    varlist: Iterable[str],
    outcomename: str,
    *,
    weights: Any = None,
    minFraction: float = 0.02,
    smFactor: float = 0.0,
    rareCount: float = 0,
    rareSig: float | None = 1,
    collarProb: float = 0.0,
    codeRestriction: Iterable[str] | None = None,
    customCoders: Mapping[str, Callable[..., Any]] | None = None,
    scale: bool = False,
    doCollar: bool = False,
    splitFunction: SplitFunction | None = kWayCrossValidation,
    ncross: int = 3,
    forceSplit: bool = False,
    catScaling: bool = False,
    y_dependent_treatments: Iterable[str] = ("catB",),
    verbose: bool = False,
    parallelCluster: None = None,
    use_parallel: bool = True,
    missingness_imputation: Imputation = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> Experiment:
    """As `mkCrossFrameCExperiment`, for any number of classes.

    Each class gets its own `y_dependent_treatments`: catB, or the names of custom coders.
    `scale` and pruning apply to those alone. R calls the result's parts `cross_frame`, `treat_m`
    and `score_frame`.
    """
    return r_face.Call.of("M", locals()).experiment()


@one_warning_per_cause()
def prepare(
    treatmentplan: TreatmentPlan,
    dframe: Any,
    *,
    pruneSig: float | None = None,
    scale: bool = False,
    doCollar: bool = False,
    varRestriction: Iterable[str] | None = None,
    codeRestriction: Iterable[str] | None = None,
    trackedValues: Mapping[str, Iterable[str | None]] | None = None,
    extracols: Iterable[str] | None = None,
    parallelCluster: None = None,
    use_parallel: bool = True,
    check_for_duplicate_frames: bool = True,
) -> pd.DataFrame:
    """Treat new rows: the plan's variables, then the outcome if `dframe` has it.

    - `pruneSig`: keep the variables whose `sig` is at most this.
    - `scale`: centre each variable, and multiply it by its own slope on the outcome.
    - `doCollar`: clip numbers to the design's `collarProb` quantiles.
    - `varRestriction`, `codeRestriction`: keep the variables with these new names, or codes.
    - `trackedValues`: from `track_values`; warn of any other value.
    - `extracols`: columns to copy over as they are.
    - `check_for_duplicate_frames`: warn if `dframe` holds the design rows, in any order.
    - `parallelCluster`, `use_parallel`: no effect.
    """
    return r_face.prepare(locals())


def track_values(dframe: Any, varlist: Iterable[str]) -> dict[str, list[str | None]]:
    """The distinct values of each column in `varlist`, as text, for `prepare`."""
    frame, names = as_frame(dframe, "dframe"), many(text)("varlist", varlist)
    positions_of(frame, names, "dframe")
    return {name: r_face.values_in(frame, name) for name in names}
