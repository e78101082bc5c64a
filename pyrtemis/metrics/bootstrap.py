"""Intervals for any metric, from drawing the test rows again. The draws are always the same."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.metrics.intervals import (
    UNSET,
    Interval,
    n_independent,
    t_quantile,
    totals,
    unseen_run,
)
from pyrtemis.metrics.scoring import Scoring, if_defined
from pyrtemis.outcomes.classes import ClassPrediction

_FEWEST_DRAWS, _MOST_DRAWS, _ROWS_DRAWN = 200, 1000, 1_000_000
_UNSEEN_UNITS = 2
"""How many a draw gets on average, as in Agresti and Coull's interval."""


def bootstrap_interval(score: Callable[[Scoring], float], rows: Scoring, level: float) -> Interval:
    pool = _with_unseen(rows, (0, 1), are_sure=True)
    draws = (if_defined(score, drawn) for [drawn] in _draws([pool], len(rows.y)))
    return _interval(score(rows), np.fromiter(draws, float), rows, level)


def bootstrap_difference(
    score: Callable[[Scoring], float], first: Scoring, second: Scoring, level: float
) -> Interval:
    """Of the first score less the second. Both get the same rows in each draw."""
    pools = _with_unseen(first, (0, 1)), _with_unseen(second, (1, 0))
    draws = (if_defined(score, a) - if_defined(score, b) for a, b in _draws(pools, len(first.y)))
    return _interval(score(first) - score(second), np.fromiter(draws, float), first, level)


def _with_unseen(rows: Scoring, shifts: tuple[int, int], *, are_sure: bool = False) -> Scoring:
    """A few cases of a class cannot show all that may happen, so each class gets two more.

    One is labelled rightly (a shift of 0), and one as the next class. If they `are_sure`, they
    also get the most extreme probabilities that were seen for those labels.
    """
    if not isinstance(rows.prediction, ClassPrediction):
        return rows
    risks, n_classes, parts = rows.by_code, len(rows.counts), [rows]
    surest = np.array([risks.get(code, -risks[1]).argmax() for code in range(n_classes)])
    classes, examples = np.unique(rows.y.values, return_index=True)
    usual = None
    if (weights := rows.weights) is not None:
        squares, sums = (np.bincount(rows.y.values, w)[classes] for w in (weights**2, weights))
        usual = squares / sums
    for shift in shifts:
        labels = (classes + shift) % n_classes
        prediction = rows.prediction.take(surest[labels] if are_sure else examples)
        parts.append(Scoring(rows.y.take(examples), prediction.labelled(labels), usual))
    return Scoring.joined(parts)


def _unseen_runs(pools: Sequence[Scoring], groups: Ints) -> Ints:
    """How many like rows each made-up case stands for, by how far groups differ in their ranks."""
    n_seen, runs = len(groups), {}
    usual, (seen, made_up) = n_seen / (groups.max() + 1), np.split(pools[0].y.values, [n_seen])
    for code in np.unique(made_up).tolist():
        own = np.flatnonzero(seen == code)
        risks = np.transpose([pool.by_code.get(code, pool.by_code[1])[:n_seen] for pool in pools])
        ranks = pd.DataFrame(risks).rank(pct=True).to_numpy()[own].T
        gaps = np.array([totals(each - each.mean(), groups[own]) for each in ranks])
        # Its risks are the most extreme, so it weighs twice as much as a run of hits or misses.
        n_groups = n_independent(len(own), groups[own])
        runs[code] = max(round(unseen_run(gaps / 2, len(own), n_groups, usual)), 1)
    return np.array([runs[code] for code in made_up.tolist()], dtype=np.intp)


def _draws(pools: Sequence[Scoring], n_seen: int) -> Iterator[list[Scoring]]:
    """Draws of whole groups. Each row past `n_seen` stands for a group of like rows."""
    random, groups = np.random.default_rng(0), pools[0].groups
    n_unseen = len(pools[0].y) - n_seen
    units = np.arange(n_seen) if groups is None else groups[:n_seen]
    sizes, order = np.bincount(units), units.argsort(kind="stable")
    n_units = len(sizes)
    runs = np.ones(n_unseen, np.intp) if groups is None else _unseen_runs(pools, units)
    order = np.append(order, np.arange(n_seen, n_seen + n_unseen).repeat(runs))
    sizes = np.append(sizes, runs)
    starts = sizes.cumsum() - sizes
    for _ in range(min(max(_ROWS_DRAWN // n_seen, _FEWEST_DRAWS), _MOST_DRAWS)):
        picked: Ints = random.integers(n_units, size=n_units)
        if n_unseen:
            unseen = random.integers(n_unseen, size=random.poisson(_UNSEEN_UNITS))
            picked = np.append(picked, n_units + unseen)
        numbers = None
        if groups is not None:
            lengths = sizes[picked]
            numbers = np.arange(len(picked)).repeat(lengths)
            places = (starts[picked] - lengths.cumsum() + lengths)[numbers]
            picked = order[places + np.arange(len(numbers))]
        yield [pool.take(picked, numbers) for pool in pools]


def _interval(estimate: float, draws: Floats, rows: Scoring, level: float) -> Interval:
    """A t interval whose ends each have a standard error of their own, so that it can be skewed.

    That takes far fewer draws than percentiles do, whatever the level.
    """
    deviations = draws[np.isfinite(draws)] - estimate
    df = rows.degrees_of_freedom
    if not math.isfinite(estimate) or df <= 0 or 2 * len(deviations) < len(draws):
        return UNSET
    sides = 2 * np.square([deviations.clip(max=0), deviations.clip(min=0)]).mean(axis=1)
    below, above = t_quantile(level, df) * np.sqrt(sides.clip(deviations.var()) * (df + 1) / df)
    return float(estimate - below), float(estimate + above)
