"""The one source of splits of cases: outer resamples, tuning splits, and all inner folds."""

import numpy as np

from pyrtemis.base_r.random import Stream
from pyrtemis.core.records import NamedList
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import CustomConfig, ResamplerConfig
from pyrtemis.resampling.plans import grouped_plan, rotated_plan
from pyrtemis.resampling.splits import Splits


def split_cases(config: ResamplerConfig, cases: Cases, seed: int | None = None) -> Splits:
    """Resample, keeping groups whole, and stratifying on the outcome unless told otherwise."""
    name, y = config.strata_column, cases.outcome
    strata = y.strata if name is None or name == y.name else cases.x[name]
    return config.draw(strata, cases.groups, seed=seed)


def inner_splits(config: ResamplerConfig, cases: Cases, seed: int) -> Splits:
    """Splits on which something is chosen. A row of weight 0 is in none of them."""
    if (weights := cases.weights) is None or weights.all():
        return split_cases(config, cases, seed)
    if isinstance(config, CustomConfig):
        splits = split_cases(config, cases)
        parts = [[rows[weights[rows] > 0] for rows in split] for split in splits]
    else:
        splits, kept = split_cases(config, cases.weighing(), seed), np.flatnonzero(weights)
        parts = [[kept[rows] for rows in split] for split in splits]
    training, tests = zip(*parts, strict=True)
    return Splits(NamedList(splits.names, training), cases.n_rows, tests)


def inner_folds(cases: Cases, n_folds: int, draws: Stream) -> Splits:
    """Stratified folds that test each row once: `n_folds`, or one for each row or group."""
    y = cases.outcome.strata.values
    if cases.groups is None:
        return rotated_plan(y, n_folds, draws)
    return grouped_plan(cases.groups, y, n_folds, draws)
