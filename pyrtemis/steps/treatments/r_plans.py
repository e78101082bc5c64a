"""vtreat's form of a list of splits, as its split functions take and give it."""

from typing import Any, TypeAlias

import numpy as np

from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import function_of, optional
from pyrtemis.resampling.plans import check_size
from pyrtemis.resampling.splits import Split, Splits

SplitPlan: TypeAlias = list[dict[str, Ints]]
"""For each fold, its `app` rows and the `train` rows that code them."""
a_split_function = optional(function_of("nRows", "nSplits", "dframe", "y"))


def as_plan(splits: Splits) -> SplitPlan:
    return [{"train": train, "app": test} for train, test in splits]


def as_splits(plan: SplitPlan, n_rows: int, rows: Ints | None = None) -> Splits:
    """From a plan on all rows, or on `rows`; the others then belong to no fold."""
    rows = np.arange(n_rows) if rows is None else rows
    return Splits.of([Split(rows[fold["train"]], rows[fold["app"]]) for fold in plan], n_rows)


def checked_plan(given: Any, n_rows: int, source: str = "splitFunction") -> SplitPlan:
    """The plan that a caller's argument `source` gave, if it holds every row out exactly once."""
    try:
        plan = [
            {part: _positions(fold[part], n_rows) for part in ("train", "app")} for fold in given
        ]
        held_out = np.concatenate([fold["app"] for fold in plan])
    except (TypeError, KeyError, IndexError, ValueError):
        raise ConfigError(
            f'{source} must give a list of {{"train": rows, "app": rows}}, where the rows '
            f"are positions from 0 to {n_rows - 1}, and neither list is empty."
        ) from None
    check_size(n_rows, len(plan))
    if (np.bincount(held_out, minlength=n_rows) != 1).any():
        raise ConfigError(f"{source} must put every row in the app rows of exactly one fold.")
    if any(np.isin(fold["app"], fold["train"], kind="table").any() for fold in plan):
        raise ConfigError(
            f"{source} put a row in both the train and the app rows of a fold, so that row "
            "would be coded by its own outcome. Keep the two apart."
        )
    return plan


def _positions(rows: Any, n_rows: int) -> Ints:
    positions = np.asarray(rows)
    is_list = positions.ndim == 1 and positions.dtype.kind in "iu"
    if not is_list or positions.min() < 0 or positions.max() >= n_rows:
        raise ValueError
    return positions.astype(np.intp)
