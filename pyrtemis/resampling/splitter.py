"""The one source of splits of cases: outer resamples, tuning splits, and all inner folds."""

import numpy as np
from attrs import evolve

from pyrtemis.base_r.random import Stream
from pyrtemis.core.records import NamedList
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import CustomConfig, KFoldConfig, ResamplerConfig
from pyrtemis.resampling.plans import check_size, grouped_plan, rotated_plan
from pyrtemis.resampling.rolling import Timeline
from pyrtemis.resampling.splits import Splits

_WARM_UP = 0.5
"""In time order, the share of the rows that the first inner split trains on.

What suits a model of a few early rows would say little of the model of them all.
"""


def split_cases(config: ResamplerConfig, cases: Cases, seed: int | None = None) -> Splits:
    """Resample, keeping groups whole, and stratifying on the outcome unless told otherwise."""
    name, y = config.strata_column, cases.outcome
    own = {facet.name: facet for facet in y.facets} | {None: y.strata, y.name: y.strata}
    strata = own[name] if name is None or name in own else cases.x[name]
    return config.draw(strata, cases.groups, seed=seed, times=cases.times)


def inner_splits(config: ResamplerConfig, cases: Cases, seed: int) -> Splits:
    """Splits on which something is chosen. A row of weight 0 is in none of them."""
    if (weights := cases.weights) is None or weights.all():
        return _for_choosing(config, cases, seed)
    splits, kept = _for_choosing(config, cases.weighing(), seed), np.flatnonzero(weights)
    parts = [[kept[rows] for rows in split] for split in splits]
    training, tests = zip(*parts, strict=True)
    return Splits(NamedList(splits.names, training), cases.n_rows, tests)


def _for_choosing(config: ResamplerConfig, cases: Cases, seed: int) -> Splits:
    """K-fold stands for up to K splits: one for each of fewer groups, or backwards in time."""
    if isinstance(config, CustomConfig) and cases.positions is not None:
        config = config.among(cases.positions)
    if not isinstance(config, KFoldConfig):
        return split_cases(config, cases, seed)
    if (groups := cases.declared_groups) is not None:
        n_groups = int(np.count_nonzero(np.bincount(groups)))
        config = evolve(config, n_resamples=min(config.n_resamples, max(n_groups, 2)))
    return _backwards(cases, config.n_resamples, _WARM_UP) or split_cases(
        config, evolve(cases, times=None), seed
    )


def _backwards(cases: Cases, n_folds: int, warm_up: float) -> Splits | None:
    """Up to `n_folds` splits in time order. None if no row is later than another."""
    if cases.times is None or not np.ptp(cases.times.values):
        return None
    check_size(cases.n_rows, min(n_folds, cases.n_rows))
    timeline, y = Timeline.of(cases.times, cases.groups), cases.outcome.strata.values
    if not (splits := timeline.splits(timeline.origins(n_folds, warm_up))):
        raise timeline.too_short(n_folds, "")
    # Nothing can be learned before the outcome has varied, as before the first event.
    return Splits.of([each for each in splits if np.ptp(y[each.train])] or splits, cases.n_rows)


def inner_folds(cases: Cases, n_folds: int, draws: Stream, warm_up: float = _WARM_UP) -> Splits:
    """Stratified folds that test each row once: `n_folds`, or one for each row or group.

    In time order they look only backwards, so the earliest rows, about `warm_up`, are not tested.
    """
    if splits := _backwards(cases, n_folds, warm_up):
        return splits
    y = cases.outcome.strata.values
    if cases.groups is None:
        return rotated_plan(y, n_folds, draws)
    return grouped_plan(cases.groups, y, n_folds, draws)
