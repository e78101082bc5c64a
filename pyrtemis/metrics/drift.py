"""Periods that are long enough for a metric to be nearly independent from one to the next.

Each metric is asked for itself, since a drift in prevalence moves O/E and leaves the AUC alone.
"""

import numpy as np
from attrs import evolve

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.linear.sandwich import steps_of
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.scoring import Scoring, if_defined

_MOST_PERIODS, _FEWEST_PERIODS = 15, 4
_SPANS_IN_A_PERIOD = 2
_LENGTH = 1.5
"""How many independent spans the spans of a period must be worth."""
_FIXED_ROWS = 300


def spans_of(times: Floats) -> Ints | None:
    """Each row's span of time, or None for times too few to tell."""
    if (steps := steps_of(times)) is None:
        return None
    return steps * (_MOST_PERIODS * _SPANS_IN_A_PERIOD) // (int(steps.max()) + 1)


def periods_of(spans: Ints) -> Ints:
    """Neighbours in time share their errors, but long periods hardly do: batch means."""
    return spans // _SPANS_IN_A_PERIOD


@np.errstate(all="ignore")
def outlasting(metric: Metric, *models: Scoring) -> list[Scoring]:
    """The rows of one model, in longer periods if its score drifts; of two, if their gap does.

    A lead that holds in every period is left alone. It often grows with a trend, and a few long
    periods would take that for doubt about who leads.
    """
    if (spans := models[0].spans) is None or not len(spans):
        return list(models)
    seen, spans = np.unique(spans, return_inverse=True)
    periods = np.unique(periods_of(seen), return_inverse=True)[1]
    series, *rival = _by_span(metric, models, spans)
    series = series - sum(rival)
    is_steady = bool(rival) and np.ptp(np.sign(np.bincount(periods, series))) == 0
    n_periods = np.maximum(_worth(series) / _LENGTH, _FEWEST_PERIODS)
    if is_steady or not n_periods < periods.max() + 1:
        return list(models)
    longer = spans * int(n_periods) // len(seen)
    if models[0].periods is None:
        return [evolve(rows, groups=longer) for rows in models]
    return [evolve(rows, periods=longer) for rows in models]


def _by_span(metric: Metric, models: tuple[Scoring, ...], spans: Ints) -> Floats:
    """Each span's score, from how far it moves that of some fixed rows: Tukey's sensitivity curve.

    A span alone may have no event, and so no score. The fixed rows have every class.
    The result has a row for each model.
    """
    fixed = np.linspace(0, len(spans) - 1, min(len(spans), _FIXED_ROWS)).astype(np.intp)
    if (y := models[0].y).levels:
        fixed = np.union1d(fixed, np.unique(y.values, return_index=True)[1])
    sizes = np.bincount(spans)
    added = np.split(spans.argsort(kind="stable"), sizes.cumsum()[:-1])
    samples = [fixed, *(np.append(fixed, own) for own in added)]
    scores = [[if_defined(metric.score, rows.take(at)) for at in samples] for rows in models]
    before, after = np.hsplit(np.array(scores), [1])
    return np.asarray(before + (after - before) * (1 + len(fixed) / sizes))


def _worth(series: Floats) -> float:
    """As many independent values, if these are an autoregression: by von Neumann's ratio."""
    ratio = np.square(np.diff(series)).sum() / np.square(series - series.mean()).sum()
    return float(len(series) * ratio / (4 - ratio))
