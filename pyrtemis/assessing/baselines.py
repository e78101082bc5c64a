"""The model beside a baseline that ignores the features, fitted on the same training rows."""

import math

import numpy as np
from attrs import evolve, frozen

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.assessing.sections import Performance
from pyrtemis.core.arrays import Floats
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.metrics.drift import outlasting
from pyrtemis.metrics.intervals import Interval, gain_test, mcnemar_p
from pyrtemis.metrics.results import measured
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.metrics.uncertainty import difference_of
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.training.results import Scored

_REFERENCES = {
    "accuracy": "majority class",
    "balanced_accuracy": "chance",
    "c_index": "chance",
    "auc": "chance",
    "brier_score": Outcome.baseline_name,
    "integrated_brier_score": Outcome.baseline_name,
    "mse": "training mean",
    "mae": "training mean",
    "rsq": "training mean",
}
_ROUNDING = 1e-9


@frozen(kw_only=True)
class AgainstBaseline:
    """One row of the `baseline` section. `difference` is positive where the model is better."""

    metric: str
    reference: str
    method: str | None = None
    model: float
    model_lower: float
    model_upper: float
    baseline: float
    difference: float
    difference_lower: float = math.nan
    difference_upper: float = math.nan
    skill: float
    p_value: float = math.nan
    outcome: str | None = None
    resamples_better: int | None = None

    @property
    def is_ahead(self) -> bool:
        return self.difference > _ROUNDING * abs(self.baseline)


def baselines(model: Assessment, performance: dict[str, Performance]) -> dict[str, AgainstBaseline]:
    if not model.is_tested:
        return {}
    tests, trained = model.tests, (each.census for each in model.models)
    guesses = [
        evolve(test, prediction=test.y.expected(fit.baseline(len(test.y))))
        for fit, test in zip(trained, tests, strict=True)
    ]
    names = model.mod.outcome.printed_metrics
    each = [measured(guess, names, None).scores for guess in guesses]
    pooled = {}
    if model.tests_single_cases:
        # A fold whose weights are equal has none, so they must come from all the folds together.
        rows_tested = scoring_of(Scored.pooled(model.samples("test")))
        joined = Prediction.joined([guess.prediction for guess in guesses])
        pooled = measured(evolve(rows_tested, prediction=joined), names, None).scores
    rows = {}
    for metric in (name for name in _REFERENCES if name in performance):
        theirs = np.array([scores[metric] for scores in each])
        baseline = pooled.get(metric, float(theirs.mean()))
        if _REFERENCES[metric] == "chance":
            baseline = 1 / (len(model.classes) or 2)
        row = _described(performance[metric], baseline)
        if row.reference == Outcome.baseline_name:
            row = evolve(row, reference=model.mod.outcome.baseline_name)
        if model.is_resampled:
            ours = np.array([own.scores[metric] for own in model.metrics["test"]])
            row = evolve(row, resamples_better=_n_better(metric, ours, theirs))
        elif model.has_intervals:
            row = _tested(row, tests[0], guesses[0], model.level)
        rows[metric] = row
    return rows


def _described(row: Performance, baseline: float) -> AgainstBaseline:
    is_loss = not metric_named(row.metric).maximize
    return AgainstBaseline(
        metric=row.metric,
        reference=_REFERENCES[row.metric],
        model=row.test,
        model_lower=row.lower,
        model_upper=row.upper,
        baseline=baseline,
        difference=baseline - row.test if is_loss else row.test - baseline,
        skill=1 - row.test / baseline if is_loss and baseline else math.nan,
    )


def _n_better(metric: str, ours: Floats, theirs: Floats) -> int | None:
    if np.isnan(ours).all():
        return None
    gains = ours - theirs if metric_named(metric).maximize else theirs - ours
    # A model that kept no feature is the baseline, to within rounding.
    return int(np.count_nonzero(gains > _ROUNDING * np.abs(theirs)))


def _tested(row: AgainstBaseline, test: Scoring, guess: Scoring, level: float) -> AgainstBaseline:
    if row.metric == "rsq" or math.isnan(row.model):
        return row
    metric = metric_named(row.metric)
    if row.reference != "chance":  # Against chance, the model's own interval decides.
        test, guess = outlasting(metric, test, guess)
    is_weighted, is_crossed = test.weights is not None, test.periods is not None
    by_group = "" if test.groups is None else ", by group" + " and period" * is_crossed
    if row.metric == "accuracy" and not (is_weighted or is_crossed):
        right, guessed = (labels == test.y.values for labels in (test.labels, guess.labels))
        p_value = mcnemar_p(right, guessed, test.groups)
        outcome = _verdict((row.difference, row.difference) if p_value < 1 - level else (0, 0))
        method = f"McNemar test{by_group}" if by_group else "exact McNemar test"
        return evolve(row, method=method, p_value=p_value, outcome=outcome)
    if row.reference == "chance":
        method = "DeLong interval" if row.metric == "auc" else "normal interval"
        method = "bootstrap interval" if is_weighted else method
        gain, p_value = (row.model_lower - row.baseline, row.model_upper - row.baseline), math.nan
    elif is_weighted or is_crossed or test.aimed is not test:
        method = "bootstrap" if is_weighted else "paired t test"
        higher, lower = (test, guess) if metric.maximize else (guess, test)
        gain, p_value = difference_of(metric, higher, lower, level)
    else:
        method, power = "paired t test", 1 if row.metric == "mae" else 2
        true = test.y.values == 1 if row.metric == "brier_score" else test.y.values
        gain, p_value = gain_test(
            true, test.prediction.values, guess.prediction.values, power, test.groups, level
        )
    row = evolve(row, difference_lower=gain[0], difference_upper=gain[1], p_value=p_value)
    return evolve(row, method=method + by_group, outcome=_verdict(gain))


def _verdict(gain: Interval) -> str | None:
    if math.isnan(gain[0]):
        return None
    return "better" if gain[0] > 0 else "worse" if gain[1] < 0 else "indistinguishable"
