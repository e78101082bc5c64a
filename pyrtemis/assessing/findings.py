"""rtemis's findings: on the design of the test, the size of the sample, and the results."""

import math
from collections.abc import Iterator

import numpy as np
from attrs import evolve

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.baselines import AgainstBaseline
from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.assessing.sections import Performance, Sample, TunedOption
from pyrtemis.assessing.wording import (
    CALIBRATE,
    NOTE,
    THRESHOLD,
    WARNING,
    Finding,
    figure,
    joined,
    metric_name,
    percent,
    span,
)
from pyrtemis.core.arrays import Array
from pyrtemis.core.errors import counted, listed, quoted
from pyrtemis.data.expectations import FILL_ANY
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.metrics.results import ClassificationMetrics
from pyrtemis.training.exposure import has_log_link
from pyrtemis.training.results import Supervised

_NOT_FOR_WIDE_TABLES = {"GLM", "Cox", "GAM", "KNN", "CART"}
_BASELINE_CODES = {
    "accuracy": "BASELINE_ACCURACY",
    "balanced_accuracy": "BASELINE_BALANCED_ACCURACY",
    "c_index": "BASELINE_C_INDEX",
    "auc": "BASELINE_AUC",
    "brier_score": "BASELINE_BRIER",
    "mse": "BASELINE_MSE",
}
_VERDICTS = {
    "better": ("is better than", "The model does better than a guess that ignores the features."),
    "worse": ("is worse than", "A guess that ignores the features does better than the model."),
    "indistinguishable": (
        "cannot be told from",
        "This test does not show that the model beats a guess that ignores the features.",
    ),
}
_UNWEIGHTED: dict[str, list[object]] = {
    "class_weight": [None],
    "is_unbalance": [None, False],
    "scale_pos_weight": [None, 1],
}
"""Estimators' parameters that weigh classes, each with the values at which it does not."""


def no_test_set(model: Assessment) -> Finding:
    return Finding(
        "NO_TEST_SET",
        WARNING,
        "The model has no test set.",
        "Its results on the cases that it learned from say little about new cases.",
        f"Give train() dat_test, or {model.mod.config.how_to_resample()}.",
    )


def single_split(model: Assessment, row: Performance, sample: Sample) -> Iterator[Finding]:
    name, cases = metric_name(row.metric), counted(sample.n_test, "case")
    if (groups := model.tests[0].groups) is not None:
        test = model.samples("test")[0]
        declared = scoring_of(evolve(test, truth=evolve(test.truth, times=None))).groups
        unit = "group" if declared is not None and declared.max() == groups.max() else "period"
        cases += f" in {counted(int(groups.max()) + 1, unit)}. Intervals and tests are by {unit}"
        cases += ", and by each row's own period" * (model.tests[0].periods is not None)
        cases += "; periods are joined where a score drifts" * (model.tests[0].spans is not None)
    resample = model.mod.config.how_to_resample()
    yield Finding(
        "SINGLE_SPLIT",
        NOTE,
        f"The model was tested once, on {cases}.",
        "Another split of the same data would give other results.",
        f"To see how much they vary, train on all the rows with {resample}.",
    )
    if not model.has_intervals:
        column = model.mod.config.group_column()
        yield Finding(
            "TEST_GROUPS_UNKNOWN",
            WARNING,
            f"Rows are grouped by {column!r}, but the model does not have the test rows' groups.",
            "Intervals and tests by row would be far too sure, so there are none.",
            f"Train again, with the column {column!r} in dat_test.",
        )
    if math.isnan(row.lower):
        return
    interval = f"{percent(model.level)} interval, {span(row.lower, row.upper)}"
    yield Finding(
        "TEST_PRECISION",
        NOTE,
        f"Test {name} is {figure(row.test)} ({interval}).",
        "Any value in that range is consistent with this test set.",
        "Report the interval with the estimate. More test cases would narrow it.",
    )
    if row.training > row.upper if metric_named(row.metric).maximize else row.training < row.lower:
        yield Finding(
            "GENERALIZATION_GAP",
            WARNING,
            f"Training {name}, {figure(row.training)}, is better than the whole test {interval}.",
            "The model fits the cases that it learned from better than new ones.",
            "Rely on the test results. A simpler or more regularized model may close the gap.",
        )


def fold_variation(model: Assessment, row: Performance, versus: AgainstBaseline) -> Finding:
    name, n = metric_name(row.metric), len(model.models)
    values = np.array([each.scores[row.metric] for each in model.metrics["test"]])
    defined = values[~np.isnan(values)]
    if model.tests_single_cases:
        message = f"The {n:,} resamples are scored together: test {name} is {figure(row.test)}."
    elif not len(defined):
        message = f"Test {name} is NA in every resample."
    else:
        about = f"(mean {figure(row.test)}, SD {figure(row.test_sd)})"
        about = about if len(defined) == n else f"with a value, out of {n:,}"
        message = (
            f"Test {name} runs from {span(defined.min(), defined.max())} over "
            f"{counted(len(defined), 'resample')} {about}, and beats the baseline in "
            f"{versus.resamples_better:,}."
        )
    return Finding(
        "FOLD_VARIATION",
        NOTE,
        message,
        "Resamples share training cases, so their spread is no confidence interval.",
        "For intervals that allow for that, use performance(). For a p-value of the whole "
        "procedure, use permutation_test().",
    )


def dimensions(model: Assessment, sample: Sample, least: float) -> Iterator[Finding]:
    columns, algorithm = counted(sample.n_learner_columns, "column"), model.mod.algorithm
    # What a linear model must estimate is a coefficient for each level but one.
    widths = [max(len(fit.xnames), fit.model.n_coded_columns()) for fit in model.models]
    informative = [fit.outcome.n_informative(fit.census.counts) for fit in model.models]
    per_column = np.divide(informative, widths).min()
    if max(widths) > sample.n_learner_columns:
        columns = f"{max(widths):,} columns ({sample.n_learner_columns:,} before factors are coded)"
    remedy = _for_many_columns(model)
    if max(widths) > sample.n_training:
        unsuited = algorithm in _NOT_FOR_WIDE_TABLES
        yield Finding(
            "DIM_P_GT_N",
            WARNING if unsuited else NOTE,
            f"{algorithm} got {columns} for {counted(sample.n_training, 'training case')}"
            f"{', and is not meant for that' if unsuited else ''}.",
            "With more columns than cases, any outcome can be fitted by coincidence.",
            remedy if unsuited else "Expect the variables that it relies on to vary by sample.",
        )
    elif per_column < least:
        cases = model.mod.outcome.informative
        where = " in the least favourable resample" * model.is_resampled
        yield Finding(
            "FEW_CASES_PER_PREDICTOR",
            NOTE,
            f"The learner got {columns}, with {per_column:.3g} training "
            f"{cases} for each{where}, which is under {least:g}.",
            "With few cases for each predictor, the fit depends much on which cases were drawn.",
            remedy,
        )
    else:
        return
    yield Finding(
        "PRESELECTION_RISK",
        NOTE,
        "At this size, choosing features on all the data would bias the test results strongly.",
        "Among many features, some match the outcome by luck, in the test cases too.",
        "If features were chosen by their relation to the outcome, do that inside train(), with "
        "selection_config=setup_FeatureSelection().",
    )


def _for_many_columns(model: Assessment) -> str:
    config = model.mod.config
    fewer = "give train() a selection_config or a decomposition_config."
    if config.selection_config or config.decomposition_config:
        step = "selection_config" if config.selection_config else "decomposition_config"
        fewer = f"give {step} a lower k."
    if model.mod.algorithm == "GLMNET":
        return fewer.capitalize()
    is_count = config.exposure or has_log_link(model.models[0].hyperparameters)
    family = "family='poisson'" if is_count else ""
    return f"Use a penalized learner, such as setup_GLMNET({family}), or {fewer}"


def predictions(model: Assessment) -> Iterator[Finding]:
    tests = dict(zip(model.models.keys(), model.tests, strict=True))
    is_scored = np.concatenate([scored.prediction.is_scored for scored in model.samples("test")])
    if n_unscored := (n_test := len(is_scored)) - int(is_scored.sum()):
        yield Finding(
            "UNSCORED_CASES",
            WARNING,
            f"{n_unscored:,} of {n_test:,} test predictions are missing, and enter no metric.",
            "The results hold only for the cases that the model could score.",
            f"Train with {FILL_ANY}, which fills gaps of every kind.",
        )
    varied = [name for name, test in tests.items() if _varies(test.y.identities)]
    constant = [name for name in varied if not _varies(tests[name].prediction.values)]
    if constant:
        yield Finding(
            "CONSTANT_PREDICTIONS",
            WARNING,
            f"Every test case got the same prediction{_within(model, constant)}.",
            "There, the model made no use of the features.",
            "Check that the features carry signal, and that no penalty or step removes them all.",
        )
    tables = [each for each in model.metrics["test"] if isinstance(each, ClassificationMetrics)]
    if not tables:
        return
    levels, total = np.array(tables[0].levels), np.sum([each.counts for each in tables], axis=0)
    never = levels[total.any(axis=1) & ~total.any(axis=0)].tolist()
    if never and not (constant and constant == varied):
        yield Finding(
            "CLASS_NEVER_PREDICTED",
            WARNING,
            f"No test case was predicted as {quoted(never)}.",
            "The model misses every case of such a class, however high its accuracy.",
            f"Use the predicted probabilities, or {_for_rare_classes(model)}.",
        )
    absent = np.array([~each.counts.any(axis=1) for each in tables])
    if model.tests_single_cases:
        absent[:] = ~total.any(axis=1)
    if absent.any():
        where = [name for name, row in zip(tests, absent, strict=True) if row.any()]
        yield Finding(
            "ABSENT_TEST_CLASSES",
            NOTE,
            f"The test set lacks {quoted(levels[absent.any(axis=0)].tolist())}"
            f"{_within(model, where)}.",
            "A test set says nothing of a class that it does not hold.",
            "Use fewer and larger test sets, stratified by the outcome, or merge rare classes.",
        )


def _for_rare_classes(model: Assessment) -> str:
    first = model.models[0]
    if len(model.classes) == 2:
        is_set = model.mod.config.threshold is not None
        return "choose another threshold" if is_set else f"train with {THRESHOLD}"
    is_weighted = "training" in model.weighted_samples or first.hyperparameters.balances_classes()
    # Calibration would undo the weights.
    if is_weighted or model.is_calibrated:
        return "merge rare classes"
    return "train with ifw=True in the learner's setup"


def _varies(values: Array) -> bool:
    return bool((values != values[:1]).any())


def _within(model: Assessment, resamples: list[str]) -> str:
    return f" in {listed(resamples)}" if model.is_resampled else ""


def against_baselines(comparisons: dict[str, AgainstBaseline], level: float) -> Iterator[Finding]:
    for row in comparisons.values():
        if row.outcome is None or row.metric not in _BASELINE_CODES:
            continue
        relation, plain = _VERDICTS[row.outcome]
        evidence = f"{row.method}, p = {figure(row.p_value)}"
        if gain := span(row.difference_lower, row.difference_upper):
            evidence = f"{percent(level)} interval of the gain, {gain}"
        is_better = row.outcome == "better"
        yield Finding(
            _BASELINE_CODES[row.metric],
            NOTE if is_better else WARNING,
            f"Test {_compared(row, relation)} ({evidence}).",
            plain,
            "" if is_better else "Test on more cases, or try other features or another learner.",
        )


def resamples_against_baselines(
    model: Assessment, comparisons: dict[str, AgainstBaseline]
) -> Iterator[Finding]:
    """Resamples allow no test, but a model that is not ahead on average needs none."""
    for row in comparisons.values():
        if row.metric not in _BASELINE_CODES or math.isnan(row.difference) or row.is_ahead:
            continue
        subject, wins = "Test", ""
        if not model.tests_single_cases:
            subject, n = "Mean test", counted(len(model.models), "resample")
            wins = f" The model is ahead in {row.resamples_better:,} of {n}."
        yield Finding(
            _BASELINE_CODES[row.metric],
            WARNING,
            f"{subject} {_compared(row, 'is no better than')}.{wins}",
            "By this metric, a guess that ignores the features does at least as well.",
            "Try other features or another learner.",
        )


def _compared(row: AgainstBaseline, relation: str) -> str:
    reference = row.reference if row.reference == "chance" else f"the {row.reference}"
    ours = f"{metric_name(row.metric)}, {figure(row.model)}"
    return f"{ours}, {relation} that of {reference}, {figure(row.baseline)}"


def class_weights(model: Assessment) -> Iterator[Finding]:
    if not model.classes or model.is_calibrated:
        return
    options = {name: None for each in model.models for name in _weighing_options(each)}
    evidence = model.mod.evidence
    if options:
        cause, remedy = joined(list(options)), f"For risks, train without it, or with {CALIBRATE}."
    elif evidence is not None and evidence.weights_favour_a_class:
        cause = "case weights that favour a class"
        remedy = "For risks, train without weights, unless they restore a population's shares."
    else:
        return
    yield Finding(
        "CLASS_WEIGHTED",
        WARNING,
        f"The model was fitted with {cause}, so its probabilities are no risks.",
        "They overstate a favoured class for cases like these, though they can still rank them.",
        remedy + f" To find more of a rare class, use {THRESHOLD}." * model.lacks_threshold,
    )


def _weighing_options(fit: Supervised) -> Iterator[str]:
    """The options, of the learner or of an estimator in it, that weigh one class above another."""
    options = fit.hyperparameters.options()
    if fit.hyperparameters.balances_classes() and np.ptp(fit.census.counts):
        yield "ifw_glmnet=True" if options.get("ifw_glmnet") and not options["ifw"] else "ifw=True"
    if "estimator" in options:
        for name, value in options["estimator"].get_params().items():
            if value not in _UNWEIGHTED.get(name.rpartition("__")[2], [value]):
                yield f"the estimator's {name}"


def grid_edges(model: Assessment, rows: list[TunedOption]) -> Iterator[Finding]:
    for row in rows:
        if row.n_at_edge:
            where = f"in {row.n_at_edge} of {len(model.models)} resamples"
            yield Finding(
                "TUNING_GRID_EDGE",
                NOTE,
                f"Tuning chose {row.hyperparameter} at an end of its grid, {row.min:g} to "
                f"{row.max:g}, {where if model.is_resampled else f'with {row.selected:g}'}.",
                "A better value may lie beyond those that were tried.",
                "Extend its tune_over(...) or tune_range(...) past that end.",
            )
