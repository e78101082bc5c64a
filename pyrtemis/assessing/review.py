"""`review()`: what a finished model's results can and cannot support."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
from attrs import fields

from pyrtemis.assessing import findings
from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.assumptions import changing_effects, overdispersion
from pyrtemis.assessing.audit import leaks
from pyrtemis.assessing.baselines import AgainstBaseline, baselines
from pyrtemis.assessing.description import describe
from pyrtemis.assessing.held_out import as_tested
from pyrtemis.assessing.performance import a_level
from pyrtemis.assessing.report import Review
from pyrtemis.assessing.risks import risk_findings
from pyrtemis.assessing.sections import Performance, Sample, TunedOption, performance, sizes, tuning
from pyrtemis.assessing.undefined import undefined_metrics
from pyrtemis.assessing.wording import WARNING, Finding
from pyrtemis.core.options import number, optional
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

_LIMITATIONS = (
    "No metric shows that a model is useful. That depends on the question, on what each kind of "
    "error costs, and on how the predictions will be used.",
    "Steps inside train() see training cases only. Of what came before, the audit can see "
    "estimates by preprocess(), treat() or decomp(), copied rows, undeclared subjects and a proxy "
    "for the outcome. It cannot see features chosen, values changed or cases removed by other "
    "code, nor a model picked for its test results. Any of those can bias the estimates.",
    "The estimates hold only for the population that the cases were sampled from.",
)
_NOT_AUDITED = (
    "This is the model of one resample, or it was saved without its rows. Copied rows, undeclared "
    "subjects and proxies are reported by the review of the whole model."
)


def review(
    mod: Supervised | SupervisedRes,
    confidence_level: float | None = None,
    min_cases_per_predictor: float | None = None,
) -> Review:
    """Assess a finished model, and audit it for leakage. No data is needed, and nothing is random.

    One test set gets confidence intervals, and tests against a baseline, by group if `groups` were
    declared. Resamples, which are not independent, get means, spreads and pooled values instead;
    `performance()` has intervals for them. Case weights count, unlike in the printed metrics.

    - `mod`: from `train()` or `evaluate()`. For one from `refit()`, its assessment is reviewed.
    - `confidence_level`: of the intervals and tests; by default 0.95.
    - `min_cases_per_predictor`: fewer training cases per column get a note; by default 10.
    """
    models = models_of(mod := as_tested(mod), "review")
    level = optional(a_level)("confidence_level", confidence_level)
    least = optional(number(0, above=True))("min_cases_per_predictor", min_cases_per_predictor)
    model, least = Assessment(mod, models, level or 0.95), least or 10.0
    sample, class_counts = sizes(model)
    scores, tuned = performance(model, sample), tuning(model)
    comparisons = baselines(model, scores)
    found = [
        *leaks(model),
        *_test_findings(model, sample, scores, comparisons),
        *findings.class_weights(model),
        *overdispersion(model),
        *changing_effects(model),
        *undefined_metrics(model),
        *findings.dimensions(model, sample, least),
        *findings.grid_edges(model, tuned),
    ]
    return Review(
        algorithm=mod.algorithm,
        type=mod.type,
        description=describe(mod, verbosity=0) + _on_weights(model),
        question=mod.question,
        confidence_level=model.level,
        min_cases_per_predictor=least,
        sample=sample,
        class_counts=class_counts,
        performance=_as_frame(Performance, scores.values()),
        baseline=_as_frame(AgainstBaseline, comparisons.values()),
        tuning=_as_frame(TunedOption, tuned),
        findings=_as_frame(Finding, sorted(found, key=lambda each: each.severity != WARNING)),
        limitations=(*_LIMITATIONS, *([] if mod.evidence else [_NOT_AUDITED])),
    )


def _on_weights(model: Assessment) -> str:
    if not (samples := " and ".join(model.weighted_samples)):
        return ""
    return f" That counts each case once; the {samples} metrics below are under the case weights."


def _test_findings(
    model: Assessment,
    sample: Sample,
    scores: dict[str, Performance],
    comparisons: dict[str, AgainstBaseline],
) -> Iterator[Finding]:
    if not model.is_tested:
        yield findings.no_test_set(model)
        return
    yield from findings.predictions(model)
    yield from risk_findings(model)
    if model.mod.config.threshold is not None:
        # Whoever moves the threshold gives up accuracy on purpose.
        comparisons = {name: row for name, row in comparisons.items() if name != "accuracy"}
    if model.is_resampled:
        yield findings.fold_variation(model, scores[model.headline], comparisons[model.headline])
        yield from findings.resamples_against_baselines(model, comparisons)
    else:
        yield from findings.single_split(model, scores[model.headline], sample)
        yield from findings.against_baselines(comparisons, model.level)


def _as_frame(kind: Any, rows: Iterable[Any]) -> pd.DataFrame:
    names = [spec.name for spec in fields(kind)]
    cells = [[getattr(row, name) for name in names] for row in rows]
    # Tuned options keep their own types: a whole number stays one beside a fraction.
    return pd.DataFrame(cells, columns=names, dtype=object if kind is TunedOption else None)
