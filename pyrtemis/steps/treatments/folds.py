"""vtreat's split plans, drawn as R draws them, and the folds that a cross frame is built on."""

from typing import Any, TypeAlias

import numpy as np
from attrs import frozen

from pyrtemis.base_r.random import Stream
from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import ConfigError, DataError, SizeError, counted
from pyrtemis.data.limits import MAX_CELLS

SplitPlan: TypeAlias = list[dict[str, Ints]]
"""For each fold, its `app` rows and the `train` rows that code them."""

MAX_FOLD_CELLS = MAX_CELLS // 5
"""The most rows, or levels, times folds and classes. Each takes about five numbers."""


@frozen(eq=False)
class Folds:
    """Each fold's training rows, and each row's fold, counted from 1."""

    training: list[Ints]
    of_row: Ints

    @classmethod
    def of(cls, plan: SplitPlan, n_rows: int, rows: Ints | None = None) -> "Folds":
        """From a plan on all rows, or on `rows`; the others then belong to no fold."""
        rows = np.arange(n_rows) if rows is None else rows
        of_row = np.zeros(n_rows, dtype=np.intp)
        for number, fold in enumerate(plan, 1):
            of_row[rows.take(fold["app"])] = number
        return cls([rows.take(fold["train"]) for fold in plan], of_row)


def check_size(n_rows: int, n_folds: int) -> None:
    if n_rows * n_folds > MAX_FOLD_CELLS:
        raise SizeError(
            f"{counted(n_folds, 'fold')} of {n_rows:,} rows are past the limit of "
            f"{MAX_FOLD_CELLS:,} rows times folds. Use fewer folds."
        )


def from_held_out(held_out: list[Ints], n_rows: int) -> SplitPlan:
    """The plan in which each fold trains on all other rows."""
    check_size(n_rows, len(held_out))
    plan = []
    for rows in held_out:
        trains = np.ones(n_rows, dtype=bool)
        trains[rows] = False
        plan.append({"train": np.flatnonzero(trains), "app": rows})
    return plan


def _deal(order: Ints, n_folds: int) -> list[Ints]:
    """R gives position i, counted from 1, to fold (i mod k) + 1."""
    return [order[(fold - 1) % n_folds :: n_folds].copy() for fold in range(n_folds)]


def shuffled(n_rows: int, n_folds: int, draws: Stream) -> list[Ints]:
    """The held-out rows of `kWayCrossValidation`."""
    return _deal(draws.permutation(n_rows), n_folds)


def stratified(y: Array, n_folds: int, draws: Stream) -> list[Ints]:
    """The held-out rows of `kWayStratifiedY`: each run of k rows, by `y`, is spread over folds."""
    n_rows = len(y)
    if (y == y[0]).all():
        return shuffled(n_rows, n_folds, draws)
    order = np.empty(n_rows, dtype=np.intp)
    order[draws.permutation(n_rows)] = np.arange(n_rows)
    order = order.take(y.take(order).argsort(kind="stable"))
    starts = np.arange(0, n_rows, n_folds)
    widths = np.minimum(n_rows - starts, n_folds)
    # R draws nothing for a last run of one row.
    places = draws.permutations(widths[widths > 1])
    places += np.repeat(starts, widths)[: len(places)]
    mixed = order.copy()
    mixed[places] = order[: len(places)]
    return _deal(mixed, n_folds)


def default_plan(y: Array, n_folds: int, draws: Stream) -> SplitPlan:
    """vtreat's plan when it is given no split function."""
    if len(y) >= 2 * n_folds:
        return from_held_out(stratified(y, n_folds, draws), len(y))
    return from_held_out(shuffled(len(y), min(n_folds, len(y)), draws), len(y))


def rotated_plan(y: Array, n_folds: int, draws: Stream) -> SplitPlan:
    """Stratified like vtreat's, but each run of k rows is rotated, which takes one draw, not k."""
    n_rows, n_folds = len(y), min(n_folds, len(y))
    check_size(n_rows, n_folds)
    order = draws.permutation(n_rows)
    order = order.take(y.take(order).argsort(kind="stable"))
    turns = (draws.runif(n_rows // n_folds + 1) * n_folds).astype(np.intp)
    folds = (turns[:, None] + np.arange(n_folds)).ravel()[:n_rows] % n_folds
    return from_held_out([order.compress(folds == fold) for fold in range(n_folds)], n_rows)


def grouped_plan(groups: Array, y: Array, n_folds: int, draws: Stream) -> SplitPlan:
    """Whole groups, stratified by their mean outcome, in at most one fold per group."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise DataError(
            "Cross-fitting needs at least two groups, but all rows are in one. Check `groups`."
        )
    check_size(len(y), min(n_folds, len(sizes)))
    held_out = stratified(np.bincount(group, y) / sizes, min(n_folds, len(sizes)), draws)
    fold_of_group = np.empty(len(sizes), dtype=np.intp)
    for number, members in enumerate(held_out):
        fold_of_group[members] = number
    fold = fold_of_group.take(group)
    return from_held_out([np.flatnonzero(fold == k) for k in range(len(held_out))], len(y))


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
