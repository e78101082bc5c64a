"""Strata, and the draws that each kind of resampling makes from them, in rtemis's order."""

from itertools import pairwise

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.bins import bin_codes, equal_breaks
from pyrtemis.base_r.random import Stream
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.data.columns import DISCRETE, Column


@frozen(eq=False)
class Strata:
    """All rows, one stratum after another, and the size of each stratum. None is empty."""

    rows: Ints
    sizes: Ints

    @classmethod
    def of(cls, column: Column, n_bins: int) -> "Strata":
        """One stratum per level, or per equal-width bin of numbers, then one for missing values."""
        codes = column.as_factor().values if column.kind in DISCRETE else _bins(column, n_bins)
        # Unsigned, the missing code sorts last; and numpy sorts narrow integers in linear time.
        keys = codes.astype(np.min_scalar_type(max(int(codes.max()), 0) + 1))
        counts = np.bincount(codes + 1)
        sizes = np.concatenate([counts[1:], counts[:1]])
        return cls(keys.argsort(kind="stable"), sizes[sizes > 0])

    def pick(self, places: Ints, counts: Ints) -> Ints:
        """Positions in `rows`, from places within strata: `counts` from each stratum in turn."""
        starts: Ints = np.repeat(self.sizes.cumsum() - self.sizes, counts)
        return starts + places


def _bins(column: Column, n_bins: int) -> Ints:
    values = column.values
    # The first rows nearly always show that there are enough distinct values.
    if _n_distinct(values[: 16 * n_bins]) < n_bins:
        n_bins = min(n_bins, _n_distinct(values))
    if n_bins < 2:
        return -np.isnan(values).astype(np.int32)
    if np.isinf(values).any():
        raise DataError(
            f"Column {column.name!r} holds infinite values, so it cannot be cut into strata. "
            "Replace them, name another column in stratify_var, or set strat_n_bins=1."
        )
    return bin_codes(values, equal_breaks(values, n_bins), include_lowest=True)


def _n_distinct(values: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(pd.unique(values))))


def folds(strata: Strata, k: int, random: Stream) -> Ints:
    """The fold that tests each row. Each stratum's random ranks are cut into `k` equal bins."""
    sizes = strata.sizes.tolist()
    cuts = {size: _cut_ranks(size, k) for size in set(sizes)}
    fold_of_rank = np.concatenate([cuts[size] for size in sizes])
    if max(sizes) < k and len(np.unique(fold_of_rank)) < k:
        # R would leave a fold empty. Deal the rows out in turn instead.
        fold_of_rank[:] = np.arange(len(fold_of_rank)) % k
    ranks = strata.pick(random.permutations(strata.sizes), strata.sizes)
    fold_of_row = np.empty_like(fold_of_rank)
    fold_of_row[strata.rows] = fold_of_rank.take(ranks)
    return fold_of_row


def _cut_ranks(size: int, k: int) -> Ints:
    """R's `cut(1:size, k)`, from the number of ranks up to each break."""
    reached = equal_breaks(np.array([1.0, size]), k).astype(np.int64)
    reached[0], reached[-1] = 0, size
    return np.arange(k, dtype=np.min_scalar_type(k)).repeat(reached[1:] - reached[:-1])


def subsamples(strata: Strata, n_resamples: int, train_p: float, random: Stream) -> list[Ints]:
    """Training rows that hold the share `train_p` of each stratum, rounded down."""
    # 0.29 * 100 falls just short of 29 in floating point, and must not round down to 28.
    counts = np.minimum((train_p * strata.sizes * (1 + 1e-14)).astype(np.int64), strata.sizes - 1)
    if not counts.any():
        raise DataError(
            f"train_p={train_p} leaves no training rows: the largest stratum has only "
            f"{strata.sizes.max()}. Raise train_p, or set fewer strat_n_bins."
        )
    resamples = []
    for _ in range(n_resamples):
        chosen = np.zeros(len(strata.rows), dtype=bool)
        chosen[strata.rows.take(strata.pick(random.samples(strata.sizes, counts), counts))] = True
        resamples.append(chosen.nonzero()[0])
    return resamples


def top_up(rows: Ints, length: int, random: Stream) -> Ints:
    """Add copies of some of `rows` to reach `length`: one each at most, if that is enough."""
    lacking = length - len(rows)
    copies = rows.take(random.sample_int(len(rows), lacking, replace=lacking > len(rows)))
    return np.sort(np.concatenate([rows, copies]))


def bootstraps(n: int, n_resamples: int, random: Stream) -> list[Ints]:
    """Training rows drawn with replacement, each leaving at least one row out."""
    rows = random.sample_int(n, n * n_resamples, replace=True).reshape(n_resamples, n)
    rows.sort()
    # Among a handful of rows a draw may take every one, and leave nothing to test on.
    if complete := np.flatnonzero((rows[:, 1:] != rows[:, :-1]).all(axis=1)).tolist():
        rows[complete] = bootstraps(n, len(complete), random)
    return list(rows)


def partition(fold_of_row: Ints) -> tuple[list[Ints], list[Ints]]:
    """The training rows and the test rows of each fold."""
    ends = np.bincount(fold_of_row).cumsum().tolist()
    keys = fold_of_row.astype(np.min_scalar_type(len(ends)))
    by_fold = keys.argsort(kind="stable")
    # Training rows are kept once per fold, so they are kept narrow.
    training = [(keys != fold).nonzero()[0].astype(np.int32) for fold in range(len(ends))]
    return training, [by_fold[start:end] for start, end in pairwise([0, *ends])]
