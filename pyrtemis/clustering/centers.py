"""Clusters that are the rows nearest to each of k centres, and three ways to find the centres."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.random import Stream
from pyrtemis.clustering.base import ClusteringConfig, Partition, features_option, spans
from pyrtemis.clustering.distances import CELLS_IN_CACHE, TILE, dist_option, in_slices, measure
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.core.errors import DataError, SizeError, counted
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import integer, option
from pyrtemis.core.storage import stored
from pyrtemis.data.digests import row_digests
from pyrtemis.data.limits import MAX_CELLS
from pyrtemis.data.table import Table

PASSES = 200
CELLS_PER_CALL = 20_000_000
"""Rows times centres times features: a few hundredths of a second in a kernel."""


@frozen(eq=False)
class Centers(Partition, ABC):
    """`points` has a row for each centre, and `counts` the number of rows that each one won."""

    points: Floats
    counts: Ints
    manhattan: bool
    iter: int

    def __attrs_post_init__(self) -> None:
        # Kernels check no index, and this may come from a file.
        if not self.points.size or self.points.shape[1:] != (len(self.features),):
            raise ValueError("its centres do not match its features")

    @property
    def k(self) -> int:
        return len(self.points)

    @property
    def centers(self) -> pd.DataFrame:
        """A row for each cluster, and a column for each feature."""
        return pd.DataFrame(self.points, self.labels, list(self.features), copy=True)

    @property
    def size(self) -> "pd.Series[int]":
        """The rows in each cluster."""
        return pd.Series(self.counts, self.labels, name="size", copy=True)

    @property
    def labels(self) -> "pd.Index[int]":
        return pd.RangeIndex(1, self.k + 1, name="cluster")

    def assign(self, block: Floats) -> Ints:
        return nearest(self.points, block, self.manhattan) + 1

    def __str__(self) -> str:
        items = {"size": self.counts, "iter": self.iter}
        return f"<{type(self).__name__}>\n{listing(items)}\n{self.centers}"


@stored("HardCenters")
@frozen(eq=False)
class HardCenters(Centers):
    """The `centers` and `size` of each cluster. `iter` counts the passes over the rows."""

    def near_ties(self, block: Floats) -> int:
        """How often R, going through the centres, would choose at random between two for a row.

        It does if their distances differ by at most 1e-5 of the row's largest.
        """
        slices = in_slices(self.points, block, self.manhattan)
        return sum(_count_ties(gaps if self.manhattan else np.sqrt(gaps)) for _, gaps in slices)


@kernel
def _count_ties(gaps: Floats) -> int:
    least, most, n_ties = gaps[0].copy(), gaps[0].copy(), 0
    for j in range(1, len(gaps)):
        for i in range(len(most)):
            most[i] = max(most[i], gaps[j, i])
    for j in range(1, len(gaps)):
        for i in range(len(most)):
            is_nearer = gaps[j, i] < least[i] - 1e-5 * most[i]
            n_ties += (not is_nearer) & (gaps[j, i] <= least[i] + 1e-5 * most[i])
            least[i] = gaps[j, i] if is_nearer else least[i]
    return n_ties


def nearest(points: Floats, block: Floats, manhattan: bool) -> Ints:
    """The position of each row's nearest centre: the first, of several that are equally near."""
    winners = np.zeros(block.shape[1], dtype=np.int64)
    for start, stop in spans(len(winners), CELLS_PER_CALL // points.size):
        _find_nearest(points, block, start, manhattan, winners[start:stop])
    return winners


@kernel
def _find_nearest(points: Floats, block: Floats, start: int, manhattan: bool, out: Ints) -> None:
    least, gaps = np.empty(TILE), np.empty(TILE)
    for at in range(0, len(out), TILE):
        winners = out[at : at + TILE]
        measure(points[0], block, start + at, manhattan, least[: len(winners)])
        for j in range(1, len(points)):
            measure(points[j], block, start + at, manhattan, gaps[: len(winners)])
            for i in range(len(winners)):
                winners[i] = j if gaps[i] < least[i] else winners[i]
                least[i] = min(gaps[i], least[i])


def check_k(x: Table, k: int, n_distinct: int | None = None) -> None:
    if k > (most := x.n_rows if n_distinct is None else n_distinct):
        rows = counted(most, "row" if n_distinct is None else "distinct row")
        raise DataError(f"k is {k:,}, but x has only {rows}. Lower k.")
    if k * x.n_rows > MAX_CELLS:
        raise SizeError(
            f"k times the rows is {k * x.n_rows:,}; the limit is {MAX_CELLS:,}. Lower k, or "
            "cluster a sample and assign the other rows with apply_clustering()."
        )


def distinct_starts(x: Table, order: Ints, k: int, stream: Stream) -> Floats:
    """`k` rows, drawn from the distinct ones as they first appear in `order`."""
    firsts = order[~pd.Index(row_digests(x)[order]).duplicated()]
    check_k(x, k, len(firsts))
    return x.numbers.T[firsts[stream.sample_int(len(firsts), k)]]


@frozen(kw_only=True)
class CentersConfig(ClusteringConfig, ABC):
    """The methods that rtemis takes from flexclust, which share their draws."""

    k: int = option(3, "The number of clusters.", integer(2))
    dist: str = dist_option()
    features: tuple[str, ...] | None = features_option()

    @abstractmethod
    def _move(self, points: Floats, block: Floats, order: Ints) -> tuple[Floats, int]:
        """The final centres, from the starting ones, and the number of passes made."""

    def fit(self, x: Table, stream: Stream) -> tuple[HardCenters, Ints]:
        order = stream.permutation(x.n_rows)
        points, passes = self._move(distinct_starts(x, order, self.k, stream), x.numbers, order)
        winners = nearest(points, x.numbers, self.manhattan)
        counts = np.bincount(winners, minlength=len(points))
        if (n_found := int(np.count_nonzero(counts))) < self.k:
            warn(
                FitWarning,
                f"{self.algorithm} found {counted(n_found, 'cluster')}, not {self.k}: the other "
                "centres ended with no rows. Lower k, or try another seed.",
            )
        found = HardCenters(x.names, points, counts, self.manhattan, passes)
        # R draws once for each distance and each near tie. So that later draws are R's, so do we.
        for start, stop in spans(x.n_rows * found.k + found.near_ties(x.numbers), CELLS_IN_CACHE):
            stream.runif(stop - start)
        return found, winners + 1


@stored("KMeansConfig")
@frozen(kw_only=True)
class KMeansConfig(CentersConfig):
    """Lloyd's k-means, from one random start. With Manhattan distance, centres are medians."""

    description = "K-Means Clustering"

    def _move(self, points: Floats, block: Floats, order: Ints) -> tuple[Floats, int]:
        before = None
        for done in range(PASSES):
            winners = nearest(points, block, self.manhattan)
            if before is not None and np.array_equal(winners, before):
                return points, done
            counts = np.bincount(winners)
            points = (_medians if self.manhattan else _means)(block, winners, counts)
            before = winners
        warn(FitWarning, f"KMeans had not settled after {PASSES} passes. Try another seed or k.")
        return points, PASSES


def _means(block: Floats, winners: Ints, counts: Ints) -> Floats:
    """Of the clusters that have rows."""
    means: Floats = _sums(block, winners, len(counts))[counts > 0] / counts[counts > 0, None]
    return means


@kernel
def _sums(block: Floats, winners: Ints, k: int) -> Floats:
    sums = np.zeros((k, len(block)))
    for row in range(len(winners)):
        own = sums[winners[row]]
        for feature in range(len(block)):
            own[feature] += block[feature, row]
    return sums


def _medians(block: Floats, winners: Ints, counts: Ints) -> Floats:
    members = (block.compress(winners == j, axis=1) for j in np.flatnonzero(counts))
    return np.array([np.median(rows, axis=1, overwrite_input=True) for rows in members])


@stored("HardCLConfig")
@frozen(kw_only=True)
class HardCLConfig(CentersConfig):
    """Hard competitive learning: each row in turn pulls its nearest centre, in 200 passes."""

    description = "Hard Competitive Learning"

    def _move(self, points: Floats, block: Floats, order: Ints) -> tuple[Floats, int]:
        rows, centers, wins = block.T[order], points.T.copy(), np.zeros(self.k)
        for start, stop in spans(PASSES * len(rows), CELLS_PER_CALL // points.size):
            _compete(rows, centers, wins, start, stop, self.manhattan)
        return centers.T.copy(), PASSES


@kernel
def _compete(
    rows: Floats, centers: Floats, wins: Floats, start: int, stop: int, manhattan: bool
) -> None:
    """MacQueen (1967): a centre is the running mean of all the rows that it has won."""
    gaps = np.empty(len(wins))
    for step in range(start, stop):
        row, j = rows[step % len(rows)], 0
        measure(row, centers, 0, manhattan, gaps)
        for other in range(1, len(gaps)):
            j = other if gaps[other] < gaps[j] else j
        wins[j] += 1
        rate = 1 / wins[j]
        for feature in range(len(row)):
            centers[feature, j] += rate * (row[feature] - centers[feature, j])


@stored("NeuralGasConfig")
@frozen(kw_only=True)
class NeuralGasConfig(CentersConfig):
    """Neural gas: each row in turn pulls every centre, the nearer ones harder, in 200 passes."""

    description = "Neural Gas Clustering"

    def _move(self, points: Floats, block: Floats, order: Ints) -> tuple[Floats, int]:
        rows, centers = block.T[order], points.T.copy()
        for start, stop in spans(PASSES * len(rows), CELLS_PER_CALL // (points.size + self.k**2)):
            _diffuse(rows, centers, start, stop, self.manhattan)
        return centers.T.copy(), PASSES


@kernel
def _diffuse(rows: Floats, centers: Floats, start: int, stop: int, manhattan: bool) -> None:
    """Martinetz, Berkovich and Schulten (1993), with their schedules of rate and reach."""
    k = centers.shape[1]
    gaps, pulls, rates = np.empty(k), np.empty(k), np.empty(k)
    for step in range(start, stop):
        row, done = rows[step % len(rows)], step / (PASSES * len(rows))
        measure(row, centers, 0, manhattan, gaps)
        rate = 0.5 * np.exp(done * np.log(0.01))
        decay = np.exp(-0.1 * np.exp(done * np.log(1000.0)))
        for rank in range(k):
            pulls[rank] = rate
            # Smaller rates move nothing, and the processor is slow on the very smallest numbers.
            rate = rate * decay if rate > 1e-100 else 0.0
        for j in range(k):
            rank = 0
            for other in range(k):
                rank += (gaps[other] < gaps[j]) | ((gaps[other] == gaps[j]) & (other < j))
            rates[j] = pulls[rank]
        for feature in range(len(row)):
            for j in range(k):
                centers[feature, j] += rates[j] * (row[feature] - centers[feature, j])


setup_KMeans, setup_HardCL, setup_NeuralGas = KMeansConfig, HardCLConfig, NeuralGasConfig
