"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996), in memory that grows with the rows alone.

No row's neighbours are kept, and on dense data few are even looked at: counting them stops at
`min_points`, and a row leaves the k-d tree as soon as it has a cluster.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.random import Stream
from pyrtemis.clustering.base import (
    WEIGHTS,
    ClusteringConfig,
    Partition,
    features_option,
    row_weights,
    spans,
)
from pyrtemis.clustering.distances import measure
from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.compiled import kernel, lean
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, flag, integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.table import Table

_LEAF = 128
_CELLS_PER_CALL = 1_000_000_000
"""Under a second, even if each search of a call has to look at every row."""


class _Neighbourhoods(NamedTuple):
    """A k-d tree with equal leaves. Node 1 is the root, and node i splits into 2i and 2i + 1.

    A row's place is its row in `points`. A few rows fill a second place, which weighs nothing.
    """

    points: Floats
    leaves: Floats
    """A block for each leaf, which starts with the points that have no cluster yet."""
    places: Ints
    """The place of each column of those blocks."""
    rows: Ints
    """The row at each place."""
    weights: Floats
    lows: Floats
    highs: Floats
    axes: Ints
    """The feature on which each node splits."""
    unlabelled: Ints
    """How many places under each node have no cluster yet."""
    labels: Ints
    reach: float
    """The square of `eps`."""
    found: Ints
    """The places that the last search found."""
    gaps: Floats
    nodes: Ints
    """Room for a search: the distances to one leaf, and the nodes still to visit."""

    def searches_per_call(self) -> int:
        return max(_CELLS_PER_CALL // self.leaves.size, 1)

    def by_row(self, values: Ints) -> Ints:
        out = np.empty(self.rows.max() + 1, values.dtype)
        out[self.rows] = values
        return out


def _tree(block: Floats, weights: Floats, eps: float) -> _Neighbourhoods:
    """Halve all the nodes of one depth at once, each along its widest feature."""
    n_features, n_rows = block.shape
    depth = ((n_rows - 1) // _LEAF).bit_length()
    size = -(-n_rows // 2**depth)
    order = np.arange(size << depth)
    block = block.take(order, axis=1, mode="wrap")
    lows, highs = np.zeros((2, 2 << depth, n_features))
    axes, unlabelled = np.zeros((2, 2 << depth), dtype=np.int64)
    for level, _ in spans(depth + 1, 1):
        nodes, width = slice(2**level, 2 << level), len(order) >> level
        parts = block.reshape(n_features, -1, width)
        lows[nodes], highs[nodes] = parts.min(axis=2).T, parts.max(axis=2).T
        axes[nodes], unlabelled[nodes] = (highs[nodes] - lows[nodes]).argmax(axis=1), width
        if level < depth:
            each = np.arange(2**level)
            moves = parts[axes[nodes], each].argpartition(width // 2) + width * each[:, None]
            block, order = block.take(moves.ravel(), axis=1), order.take(moves.ravel())
    rows, labels = order % n_rows, np.zeros(len(order), dtype=np.int64)
    own = np.where(order < n_rows, weights[rows], 0)
    room = np.empty_like(labels), np.empty(size), np.empty(depth + 2, dtype=np.int64)
    leaves = block.reshape(n_features, -1, size).swapaxes(0, 1).copy()
    layouts = block.T.copy(), leaves, np.arange(len(order)).reshape(-1, size)
    return _Neighbourhoods(
        *layouts, rows, own, lows, highs, axes, unlabelled, labels, eps * eps, *room
    )


@lean
def _search(tree: _Neighbourhoods, point: Floats, enough: float) -> tuple[int, bool]:
    """Find unlabelled places within reach, nearer ones first, until they weigh enough.

    Returns how many it put in `tree.found`, and whether they do.
    """
    n_leaves, n_found, weight, n_nodes = len(tree.axes) // 2, 0, 0.0, 1
    tree.nodes[0] = 1
    while n_nodes and weight < enough:
        n_nodes -= 1
        node, gap = tree.nodes[n_nodes], 0.0
        if not tree.unlabelled[node]:
            continue
        lows, highs = tree.lows[node], tree.highs[node]
        for feature, own in enumerate(point):
            gap += (min(max(own, lows[feature]), highs[feature]) - own) ** 2
        if gap > tree.reach:
            continue
        if node < n_leaves:
            axis = tree.axes[node]
            nearer = 2 * node + (point[axis] > tree.highs[2 * node, axis])
            tree.nodes[n_nodes], tree.nodes[n_nodes + 1] = nearer ^ 1, nearer
            n_nodes += 2
            continue
        gaps, places = tree.gaps[: tree.unlabelled[node]], tree.places[node - n_leaves]
        measure(point, tree.leaves[node - n_leaves], 0, False, gaps)
        for i in range(len(gaps)):
            if gaps[i] <= tree.reach:
                tree.found[n_found] = places[i]
                n_found += 1
                weight += tree.weights[places[i]]
    return n_found, weight >= enough


@lean
def _claim(tree: _Neighbourhoods, point: Floats, label: int) -> int:
    """Label the unlabelled places within reach. Returns how many, which are in `tree.found`."""
    n_found, _ = _search(tree, point, np.inf)
    for place in tree.found[:n_found]:
        tree.labels[place], leaf, column = label, place // len(tree.gaps), 0
        node, block, places = len(tree.leaves) + leaf, tree.leaves[leaf], tree.places[leaf]
        # The leaf's last unlabelled point takes its column.
        while places[column] != place:
            column += 1
        last = tree.unlabelled[node] - 1
        places[column] = places[last]
        for feature in range(len(block)):
            block[feature, column] = block[feature, last]
        while node:
            tree.unlabelled[node] -= 1
            node //= 2
    return n_found


@kernel
def _mark_cores(tree: _Neighbourhoods, points: Floats, min_points: float, out: Bools) -> None:
    for i in range(len(points)):
        out[i] = _search(tree, points[i], min_points)[1]


def _are_cores(tree: _Neighbourhoods, block: Floats, min_points: float) -> Bools:
    cores = np.empty(block.shape[1], dtype=bool)
    for start, stop in spans(len(cores), tree.searches_per_call()):
        _mark_cores(tree, block[:, start:stop].T.copy(), min_points, cores[start:stop])
    return cores


@kernel
def _spread(
    tree: _Neighbourhoods,
    is_core: Bools,
    seeds: Ints,
    queue: Ints,
    state: tuple[int, int, int, int],
    n_searches: int,
) -> tuple[int, int, int, int]:
    """Go on growing one cluster after another, each from the first core that has none yet."""
    n_seen, head, tail, label = state
    for _ in range(n_searches):
        if head < tail:
            place = queue[head]
            head += 1
        else:
            while n_seen < len(seeds) and tree.labels[seeds[n_seen]]:
                n_seen += 1
            if n_seen == len(seeds):
                break
            place, label = seeds[n_seen], label + 1
        for neighbour in tree.found[: _claim(tree, tree.points[place], label)]:
            if is_core[neighbour] and neighbour != place:
                queue[tail] = neighbour
                tail += 1
    return n_seen, head, tail, label


@kernel
def _claim_each(tree: _Neighbourhoods, points: Floats, labels: Ints) -> None:
    for i in range(len(points)):
        _claim(tree, points[i], labels[i])


@stored("DenseRegions")
@frozen(eq=False)
class DenseRegions(Partition):
    """The rows that DBSCAN was given. `cores` has each core's cluster, and 0 for the others."""

    block: Floats
    cores: Ints
    counts: Ints
    config: "DBSCANConfig"

    holds_rows = True

    def __attrs_post_init__(self) -> None:
        # Kernels check no index, and this may come from a file.
        if self.block.shape != (len(self.features), len(self.cores)):
            raise ValueError("its rows and their clusters do not match")

    @property
    def k(self) -> int:
        return len(self.counts) - 1

    @property
    def size(self) -> "pd.Series[int]":
        """The rows in each cluster, after those of the noise."""
        return pd.Series(self.counts, name="size", copy=True).rename_axis("cluster")

    def assign(self, block: Floats) -> Ints:
        """As in the fit, a row goes to the first cluster that has a core within `eps`."""
        if not block.size:
            return np.empty(0, dtype=np.int64)
        config, tree = self.config, _tree(block, np.ones(block.shape[1]), self.config.eps)
        cores = np.flatnonzero(self.cores)
        cores = cores[self.cores[cores].argsort(kind="stable")]
        for start, stop in spans(len(cores), tree.searches_per_call()):
            _claim_each(tree, self.block.T[cores[start:stop]], self.cores[cores[start:stop]])
        labels = tree.by_row(tree.labels)
        if not config.border_points:
            fitted = _tree(self.block, row_weights(config.weights, len(self.cores)), config.eps)
            labels *= _are_cores(fitted, block, config.least_weight)
        return labels

    def __str__(self) -> str:
        return f"<DenseRegions>\n{listing({'size': self.counts[1:], 'noise': self.counts[:1]})}"


_NO_EFFECT = "R's choice for its search, which has no effect here."


@stored("DBSCANConfig")
@frozen(kw_only=True)
class DBSCANConfig(ClusteringConfig):
    """Clusters of any shape: chains of rows with many near neighbours. Other rows are noise, 0."""

    description = "Density-based spatial clustering of applications with noise"

    eps: float = option(
        0.5, "The Euclidean distance within which rows are neighbours.", number(0, above=True)
    )
    min_points: int = option(
        5, "A row with this many neighbours, itself included, is a core.", integer(1)
    )
    weights: float | tuple[float, ...] | None = option(
        None, "How many neighbours each row counts for, in the rows' order.", optional(WEIGHTS)
    )
    border_points: bool = option(True, "A core's other neighbours join its cluster.", flag)
    search: str = option("kdtree", _NO_EFFECT, choice("kdtree", "linear", "dist"))
    bucket_size: int = option(100, _NO_EFFECT, integer(1))
    split_rule: str = option(
        "SUGGEST", _NO_EFFECT, choice("SUGGEST", "STD", "MIDPT", "FAIR", "SL_MIDPT", "SL_FAIR")
    )
    approx: bool = option(False, _NO_EFFECT, flag)
    features: tuple[str, ...] | None = features_option()

    @property
    def least_weight(self) -> float:
        """`min_points`, less what rounding can take from a sum of weights such as ten of 0.1."""
        return self.min_points * (1 - 1e-12)

    def fit(self, x: Table, stream: Stream) -> tuple[DenseRegions, Ints]:
        tree = _tree(x.numbers, row_weights(self.weights, x.n_rows), self.eps)
        places = tree.by_row(np.arange(len(tree.rows)))
        is_core = _are_cores(tree, tree.points.T, self.least_weight)
        seeds, queue, state = places[is_core[places]], np.empty_like(tree.rows), (0, 0, 0, 0)
        while state[0] < len(seeds):
            check_cancelled()
            state = _spread(tree, is_core, seeds, queue, state, tree.searches_per_call())
        cores = (tree.labels * is_core)[places]
        labels = tree.labels[places] if self.border_points else cores.copy()
        return DenseRegions(x.names, x.numbers, cores, np.bincount(labels), self), labels


setup_DBSCAN = DBSCANConfig
