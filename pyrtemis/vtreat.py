"""R's vtreat, with its names, arguments and defaults, for translated scripts.

Folds are drawn from the stream that `r.set_seed` sets, so a seed gives R's folds and numbers.
Rows are counted from 0.
"""

from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from typing import Any, TypeAlias

import pandas as pd

from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.core.notices import one_warning_per_cause
from pyrtemis.steps.treatments import r_face
from pyrtemis.steps.treatments.r_arguments import checked
from pyrtemis.steps.treatments.r_missingness import SimplePlan, design_missingness_treatment
from pyrtemis.steps.treatments.r_results import Experiment, TreatmentPlan, vnames, vorig
from pyrtemis.steps.treatments.r_splits import (
    buildEvalSets,
    getSplitPlanAppLabels,
    kWayCrossValidation,
    kWayStratifiedY,
    makekWayCrossValidationGroupedByColumn,
    oneWayHoldout,
    problemAppPlan,
)
from pyrtemis.steps.treatments.r_steps import (
    PipeStep,
    apply_transform,
    classification_parameters,
    fit,
    fit_prepare,
    fit_transform,
    get_feature_names,
    get_score_frame,
    get_transform,
    multinomial_parameters,
    regression_parameters,
    unsupervised_parameters,
)
from pyrtemis.steps.treatments.r_tables import (
    center_scale,
    novel_value_summary,
    track_values,
    variable_values,
)
from pyrtemis.steps.treatments.smoothers import (
    solve_piecewise,
    solve_piecewisec,
    square_window,
    square_windowc,
)

__all__ = [
    "BinomialOutcomeTreatment",
    "Experiment",
    "MultinomialOutcomeTreatment",
    "NumericOutcomeTreatment",
    "PipeStep",
    "SimplePlan",
    "TreatmentPlan",
    "UnsupervisedTreatment",
    "apply_transform",
    "buildEvalSets",
    "center_scale",
    "classification_parameters",
    "designTreatmentsC",
    "designTreatmentsN",
    "designTreatmentsZ",
    "design_missingness_treatment",
    "fit",
    "fit_prepare",
    "fit_transform",
    "getSplitPlanAppLabels",
    "get_feature_names",
    "get_score_frame",
    "get_transform",
    "kWayCrossValidation",
    "kWayStratifiedY",
    "makekWayCrossValidationGroupedByColumn",
    "mkCrossFrameCExperiment",
    "mkCrossFrameMExperiment",
    "mkCrossFrameNExperiment",
    "multinomial_parameters",
    "novel_value_summary",
    "oneWayHoldout",
    "prepare",
    "problemAppPlan",
    "regression_parameters",
    "solve_piecewise",
    "solve_piecewisec",
    "square_window",
    "square_windowc",
    "track_values",
    "unsupervised_parameters",
    "value_variables_C",
    "value_variables_N",
    "variable_values",
    "vnames",
    "vorig",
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
    parallelCluster: Any = None,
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
    - `customCoders`: functions `(name, x, y, weights)` that score the rows of a column, under
      keys such as `"c.myCode"` (for classes) or `"n.myCode.center"` (for a numeric outcome). With
      `.num` in its key, a function codes numeric columns, as `solve_piecewise` does.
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
    parallelCluster: Any = None,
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
    parallelCluster: Any = None,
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
    parallelCluster: Any = None,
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
    parallelCluster: Any = None,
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
    parallelCluster: Any = None,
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
    treatmentplan: TreatmentPlan | SimplePlan | PipeStep,
    dframe: Any,
    *,
    pruneSig: float | None = None,
    scale: bool = False,
    doCollar: bool = False,
    varRestriction: Iterable[str] | None = None,
    codeRestriction: Iterable[str] | None = None,
    trackedValues: Mapping[str, Iterable[str | None]] | None = None,
    extracols: Iterable[str] | None = None,
    parallelCluster: Any = None,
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

    A simple plan, or a fit and transform object, takes none of these.
    """
    given = locals().copy()
    if not isinstance(treatmentplan, SimplePlan | PipeStep):
        return r_face.prepare(given, "prepare()", "the crossFrame of a mkCrossFrame*Experiment()")
    options = signature(prepare).parameters.values()
    if unfit := [
        o.name for o in options if o.kind is o.KEYWORD_ONLY and given[o.name] is not o.default
    ]:
        raise ConfigError(
            f"prepare() takes no {quoted(unfit)} with this kind of plan. A fit and transform "
            "object has its options in its params, and a simple plan has none."
        )
    return treatmentplan.transform(dframe)


def value_variables_N(
    dframe: Any, varlist: Iterable[str], outcomename: str, **options: Any
) -> pd.DataFrame:
    """How well each column predicts a numeric outcome, by a line or a curve: `variable_values`.

    `options` go to `mkCrossFrameNExperiment`. By default, `customCoders` are `solve_piecewise`
    and `square_window`, and `codeRestriction` is those two, clean, isBAD, catP and the impact code.
    """
    experiment = mkCrossFrameNExperiment(dframe, varlist, outcomename, **_valuing(options))
    return variable_values(experiment.score_frame)


def value_variables_C(
    dframe: Any, varlist: Iterable[str], outcomename: str, outcometarget: Any, **options: Any
) -> pd.DataFrame:
    """As `value_variables_N`, for a binary outcome, by `mkCrossFrameCExperiment`."""
    experiment = mkCrossFrameCExperiment(
        dframe, varlist, outcomename, outcometarget, **_valuing(options)
    )
    return variable_values(experiment.score_frame)


def _valuing(options: dict[str, Any]) -> dict[str, Any]:
    coders = {
        "c.PiecewiseV.num": solve_piecewisec,
        "n.PiecewiseV.num": solve_piecewise,
        "c.knearest.num": square_windowc,
        "n.knearest.num": square_window,
    }
    given = checked({"customCoders": coders} | options)
    curves = {key.partition(".")[2].partition(".")[0] for key in given["customCoders"] or ()}
    codes = ["clean", "isBAD", "catB", "catN", "catP", *curves & {"PiecewiseV", "knearest"}]
    return {"codeRestriction": sorted(codes)} | given


def BinomialOutcomeTreatment(
    *,
    var_list: Iterable[str],
    outcome_name: str,
    outcome_target: Any = True,
    cols_to_copy: Iterable[str] | None = None,
    params: Mapping[str, Any] | None = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> PipeStep:
    """An object with `fit`, `fit_transform` and `transform`, for a binary outcome.

    - `var_list`: the columns to treat.
    - `outcome_name`, `outcome_target`: the outcome, and the value that counts as a success.
    - `cols_to_copy`: columns to pass on as they are.
    - `params`: from `classification_parameters()`, or a dict of some of its options.
    - `imputation_map`: as in `designTreatmentsC`.
    """
    return PipeStep.of("C", locals())


def NumericOutcomeTreatment(
    *,
    var_list: Iterable[str],
    outcome_name: str,
    cols_to_copy: Iterable[str] | None = None,
    params: Mapping[str, Any] | None = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> PipeStep:
    """As `BinomialOutcomeTreatment`, for a numeric outcome, with `regression_parameters()`."""
    return PipeStep.of("N", locals())


def MultinomialOutcomeTreatment(
    *,
    var_list: Iterable[str],
    outcome_name: str,
    cols_to_copy: Iterable[str] | None = None,
    params: Mapping[str, Any] | None = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> PipeStep:
    """As `BinomialOutcomeTreatment`, for any classes, with `multinomial_parameters()`."""
    return PipeStep.of("M", locals())


def UnsupervisedTreatment(
    *,
    var_list: Iterable[str],
    cols_to_copy: Iterable[str] | None = None,
    params: Mapping[str, Any] | None = None,
    imputation_map: Mapping[str, Imputation] | None = None,
) -> PipeStep:
    """As `BinomialOutcomeTreatment`, with no outcome, and with `unsupervised_parameters()`."""
    return PipeStep.of("Z", locals())
