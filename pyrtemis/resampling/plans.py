"""Ways to deal rows into folds: vtreat's, as R draws them, and a quicker one like it."""

import numpy as np

from pyrtemis.base_r.random import Stream
from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import DataError, SizeError, counted
from pyrtemis.data.limits import MAX_CELLS
from pyrtemis.resampling.splits import Split, Splits

MAX_FOLD_CELLS = MAX_CELLS // 5
"""The most rows, or levels, times folds and classes. Each takes about five numbers."""


def check_size(n_rows: int, n_folds: int) -> None:
    if n_rows * n_folds > MAX_FOLD_CELLS:
        raise SizeError(
            f"{counted(n_folds, 'fold')} of {n_rows:,} rows are past the limit of "
            f"{MAX_FOLD_CELLS:,} rows times folds. Use fewer folds."
        )


def from_held_out(held_out: list[Ints], n_rows: int) -> Splits:
    """The plan in which each fold trains on all other rows."""
    check_size(n_rows, len(held_out))
    plan = []
    for rows in held_out:
        trains = np.ones(n_rows, dtype=bool)
        trains[rows] = False
        plan.append(Split(np.flatnonzero(trains), rows))
    return Splits.of(plan, n_rows)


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


def default_plan(y: Array, n_folds: int, draws: Stream) -> Splits:
    """vtreat's plan when it is given no split function."""
    if len(y) >= 2 * n_folds:
        return from_held_out(stratified(y, n_folds, draws), len(y))
    return from_held_out(shuffled(len(y), min(n_folds, len(y)), draws), len(y))


def rotated_plan(y: Array, n_folds: int, draws: Stream) -> Splits:
    """Stratified like vtreat's, but each run of k rows is rotated, which takes one draw, not k."""
    n_rows, n_folds = len(y), min(n_folds, len(y))
    check_size(n_rows, n_folds)
    order = draws.permutation(n_rows)
    order = order.take(y.take(order).argsort(kind="stable"))
    turns = (draws.runif(n_rows // n_folds + 1) * n_folds).astype(np.intp)
    folds = (turns[:, None] + np.arange(n_folds)).ravel()[:n_rows] % n_folds
    return from_held_out([order.compress(folds == fold) for fold in range(n_folds)], n_rows)


def grouped_plan(groups: Array, y: Array, n_folds: int, draws: Stream) -> Splits:
    """Whole groups, stratified by their mean outcome, in at most one fold per group."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise DataError(
            "Inner folds need at least two groups, but all rows are in one. Check `groups`."
        )
    check_size(len(y), min(n_folds, len(sizes)))
    held_out = stratified(np.bincount(group, y) / sizes, min(n_folds, len(sizes)), draws)
    fold_of_group = np.empty(len(sizes), dtype=np.intp)
    for number, members in enumerate(held_out):
        fold_of_group[members] = number
    fold = fold_of_group.take(group)
    return from_held_out([np.flatnonzero(fold == k) for k in range(len(held_out))], len(y))
