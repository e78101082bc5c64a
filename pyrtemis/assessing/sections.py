"""The review's descriptive sections: the sample, the performance and the tuning."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from attrs import asdict, frozen

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.core.listing import listing
from pyrtemis.core.records import Record
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.metrics.drift import outlasting
from pyrtemis.metrics.intervals import UNSET, Interval
from pyrtemis.metrics.uncertainty import interval_of
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Census, Supervised
from pyrtemis.tuning.space import Axis

_FEWEST_GRID_VALUES = 3
_NO_INTERVAL = "f1", "brier_score", "rsq"
"""rtemis's review gives these none."""


@frozen(kw_only=True)
class Sample(Record):
    """The sizes behind a model. Across resamples, each is that of the least favourable one.

    `n_training` counts distinct cases. `n_test` counts all test predictions, and `n_test_cases`
    the distinct cases among them. `n_learner_columns` is the width after every step, before dummy
    coding. `cases_per_predictor` divides the cases (the smallest class, or the events) by that
    width.
    """

    n_training: int
    n_test: int
    n_test_cases: int
    n_resamples: int | None
    n_resamples_requested: int | None
    n_predictors: int
    n_learner_columns: int
    n_components: int | None
    decomposition: str | None
    cases_per_predictor: float

    def __str__(self) -> str:
        return listing(asdict(self), classes=False)


def n_predictors(mod: Supervised) -> int:
    return len(mod.predictor.schema) - (mod.config.exposure is not None)


def sizes(model: Assessment) -> tuple[Sample, pd.DataFrame | None]:
    """The `sample` section, and for classes the `class_counts` section."""
    mod, tests = model.mod, model.samples("test")
    counts = np.array([each.census.counts for each in model.models])
    widths = np.array([len(each.xnames) for each in model.models])
    tested = Census.of(tests).counts if tests else np.zeros_like(counts[0])
    steps = [each.decomposition for each in model.models if each.decomposition is not None]
    sample = Sample(
        n_training=int(counts.sum(axis=1).min()),
        n_test=sum(len(test.prediction) for test in tests),
        n_test_cases=int(tested.sum()),
        n_resamples=len(model.models) if model.is_resampled else None,
        n_resamples_requested=(
            len(mod.outer_resampler.resamples) if isinstance(mod, SupervisedRes) else None
        ),
        n_predictors=n_predictors(model.models[0]),
        n_learner_columns=int(widths.max()),
        n_components=max((step.k for step in steps), default=None),
        decomposition=steps[0].algorithm if steps else None,
        cases_per_predictor=float((list(map(mod.outcome.n_informative, counts)) / widths).min()),
    )
    if len(kinds := list(mod.outcome.tally())) < 2:
        return sample, None
    by_class = {"training": counts.min(axis=0), "test": tested}
    return sample, pd.DataFrame({"level": kinds, **by_class})


@frozen
class Performance:
    """One row of the `performance` section."""

    metric: str
    training: float
    training_sd: float
    test: float
    test_sd: float
    difference: float
    pooled: float
    lower: float
    upper: float


def performance(model: Assessment, sample: Sample) -> dict[str, Performance]:
    (training, training_sd), (test, test_sd) = model.summary("training"), model.summary("test")
    pooled = dict.fromkeys(training, math.nan)
    intervals: dict[str, Interval] = {}
    if isinstance(model.mod, SupervisedRes):
        if sample.n_test == sample.n_test_cases:
            pooled = model.pooled("test").scores
    elif model.has_intervals:
        unbounded = () if model.mod.config.followup else _NO_INTERVAL
        bounded = (metric_named(name) for name in test if name not in unbounded)
        for metric in bounded:
            [tested] = outlasting(metric, model.tests[0])
            intervals[metric.name] = interval_of(metric, tested, model.level)
    return {
        name: Performance(
            name,
            *(training[name], training_sd[name], test[name], test_sd[name]),
            training[name] - test[name],
            # rtemis pools neither: the resamples' probabilities are not on one scale, and F1 is
            # no mean over cases.
            math.nan if name in ("auc", "c_index", "f1") else pooled[name],
            *intervals.get(name, UNSET),
        )
        for name in training
    }


@frozen
class TunedOption:
    """One row of the `tuning` section. `selected` is the value that most resamples chose."""

    hyperparameter: str
    min: float
    max: float
    n_values: int
    selected: Any
    n_at_edge: int


def tuning(model: Assessment) -> list[TunedOption]:
    tuners = [each.tuner for each in model.models if each.tuner is not None]
    return [
        _tuned(axis, [tuner.best_hyperparameters[axis.name] for tuner in tuners])
        for axis in (tuners[0].axes if tuners else ())
    ]


def _tuned(axis: Axis, chosen: list[Any]) -> TunedOption:
    numbers = {v for v in axis.values if type(v) in (int, float)}
    low, high = min(numbers, default=math.nan), max(numbers, default=math.nan)
    # Nothing lies past an option's own bound, and every value of a shorter grid is an end.
    edges = [end for end in (low, high) if end not in axis.bounds]
    reached = map(axis.range.snapped, chosen) if axis.range else chosen
    n_at_edge = sum(value in edges for value in reached) * (len(numbers) >= _FEWEST_GRID_VALUES)
    # By text, since a worker sends back copies, and resamples search a range at other values.
    texts = list(map(repr, chosen))
    [(commonest, _)] = Counter(texts).most_common(1)
    selected = chosen[texts.index(commonest)]
    return TunedOption(axis.name, low, high, len(axis.values), selected, n_at_edge)
