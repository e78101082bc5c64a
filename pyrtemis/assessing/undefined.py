"""Why a metric is NA: the cause, the resamples in which it arose, and the pooled value."""

import math
from collections.abc import Iterator

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.wording import NOTE, Finding, figure, joined, metric_name
from pyrtemis.core.errors import listed, quoted
from pyrtemis.metrics.results import ClassificationMetrics, Metrics, SurvivalMetrics

_RESAMPLES_NAMED = 20
_UNFOLLOWED = "no case was followed to the horizon"
_UNSEEN = {
    "c_index": "no case outlasted another's event",
    "auc": f"no event came by the horizon, or {_UNFOLLOWED}",
}


def undefined_metrics(model: Assessment) -> Iterator[Finding]:
    """One finding for each sample and cause."""
    for sample in model.models[0].samples:
        each = dict(model.metrics[sample].items())
        is_mean = model.is_resampled
        if sample == "test" and model.tests_single_cases:
            each, is_mean = {"": model.pooled(sample)}, False
        found: dict[str, tuple[dict[str, None], dict[str, None], dict[str, None]]] = {}
        for name, metrics in each.items():
            for metric, cause, *classes in _causes(metrics):
                names, resamples, lacking = found.setdefault(cause, ({}, {}, {}))
                names[metric] = resamples[name] = None
                lacking |= dict.fromkeys(classes)
        pooled = model.pooled(sample).scores if found and is_mean else None
        for kind, (names, resamples, lacking) in found.items():
            some = "one or more of " * (len(resamples) > 1 and len(lacking) > 1)
            cause = kind.format(some + quoted(list(lacking)))
            yield _finding(sample, list(names), cause, list(resamples), pooled)


def _causes(metrics: Metrics) -> Iterator[tuple[str, ...]]:
    """Each metric that is NA, with each of its causes, and then any classes that this names."""
    undefined = [name for name, value in metrics.scores.items() if math.isnan(value)]
    if isinstance(metrics, SurvivalMetrics):
        yield from ((name, _UNSEEN.get(name, _UNFOLLOWED)) for name in undefined)
    elif len(undefined) == len(metrics.scores):
        yield from ((name, "no case could be scored") for name in undefined)
    elif not isinstance(metrics, ClassificationMetrics):
        yield from ((name, "the outcome does not vary") for name in undefined)
    elif undefined:
        for cause, names in _class_causes(metrics).items():
            yield from ((name, *cause) for name in undefined if name in names)


def _class_causes(metrics: ClassificationMetrics) -> dict[tuple[str, ...], list[str]]:
    """What is amiss in a confusion matrix, with the metrics that each fault can undo."""
    actual, called = metrics.counts.sum(axis=1), metrics.counts.sum(axis=0)
    if metrics.positive_class is None:
        absent = [level for level, n in zip(metrics.levels, actual, strict=True) if not n]
        unused = [level for level, n in zip(metrics.levels, called, strict=True) if not n]
        causes = {
            ("no case is of class {}", *absent): ["balanced_accuracy", "f1"],
            ("no case was predicted as {}", *unused): ["f1"],
        }
        return {cause: names for cause, names in causes.items() if cause[1:]}
    of_both = ["balanced_accuracy", "auc"]
    faults = [
        (not actual[0], "no case is positive", ["sensitivity", "f1", *of_both]),
        (not actual[1], "no case is negative", ["specificity", *of_both]),
        (not called[0], "no case was predicted positive", ["ppv", "f1"]),
        (not called[1], "no case was predicted negative", ["npv"]),
    ]
    return {(cause,): names for holds, cause, names in faults if holds}


def _finding(
    sample: str, names: list[str], cause: str, resamples: list[str], pooled: dict[str, float] | None
) -> Finding:
    subject = f"{joined([metric_name(name) for name in names])} {'are' if names[1:] else 'is'} NA"
    message = f"{sample.title()} {subject}, because {cause}."
    plain = "A ratio has no value when there is nothing to divide by."
    remedy = "Judge the model by its other metrics, or test it on more cases."
    if pooled is not None:
        values = joined([f"{metric_name(name)} is {figure(pooled[name])}" for name in names])
        message = (
            f"Mean {sample} {subject}, because {cause} in {listed(resamples, _RESAMPLES_NAMED)}. "
            f"Pooled over all resamples, {values}."
        )
        plain += " One such resample leaves the mean without one."
        if not any(math.isnan(pooled[name]) for name in names):
            remedy = "Report the pooled value, or use fewer and larger test sets."
    return Finding("UNDEFINED_METRIC", NOTE, message, plain, remedy)
