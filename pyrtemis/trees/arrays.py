"""Decision trees as plain arrays, which outlive the version of the library that grew them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.storage import stored

_WALKS_AT_ONCE = 20_000
_STEPS_BETWEEN_CHECKS = 4


@stored("Trees")
@frozen(eq=False)
class Trees:
    """The nodes of one tree after another. A value above a node's threshold goes high."""

    roots: Ints
    feature: Ints
    threshold: Floats
    missing_goes_high: Bools
    children: Ints
    """A row per node: the low child, then the high one. Both of a leaf's are the leaf itself."""
    scores: Floats
    """A row per node."""

    @classmethod
    def of(cls, trees: Sequence[Any]) -> "Trees":
        """From the `tree_` of scikit-learn's estimators."""
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str, dtype: type) -> Array:
            parts = [getattr(tree, name) for tree in trees]
            return np.concatenate(parts, dtype=dtype, casting="unsafe")

        children = np.stack([joined("children_left", np.int32), joined("children_right", np.int32)])
        leaves = np.flatnonzero(children[0] < 0)
        children += roots.astype(np.int32).repeat(sizes)
        children[:, leaves] = leaves
        return cls(
            roots,
            joined("feature", np.int32).clip(0),
            joined("threshold", np.float64),
            ~joined("missing_go_to_left", np.bool_),
            children.T.copy(),
            joined("value", np.float64).reshape(sum(sizes), -1),
        )

    def each(self, rows: Array) -> Iterator[Floats]:
        """Tree by tree, the scores of the leaf that each row reaches."""
        n_rows, values = len(rows), np.ascontiguousarray(rows).reshape(-1)
        has_missing, step = bool(np.isnan(values).any()), max(_WALKS_AT_ONCE // max(n_rows, 1), 1)
        for first in range(0, len(self.roots), step):
            roots = self.roots[first : first + step]
            starts = np.tile(np.arange(n_rows) * rows.shape[1], len(roots))
            leaves = self._walk(roots.repeat(n_rows), values, starts, has_missing)
            yield from self.scores.take(leaves.reshape(len(roots), n_rows), axis=0)

    def mean(self, rows: Array) -> Floats:
        """The mean of the trees' scores."""
        total = np.zeros((len(rows), self.scores.shape[1]))
        for scores in self.each(rows):
            total += scores
        return total / len(self.roots)

    def _walk(self, nodes: Ints, values: Array, starts: Ints, has_missing: bool) -> Ints:
        """Go down from each node to a leaf, by the row that begins at its start in `values`."""
        leaves, walks = np.empty_like(nodes), np.arange(len(nodes))
        children = self.children.reshape(-1)
        while len(walks):
            for _ in range(_STEPS_BETWEEN_CHECKS):
                met = values.take(starts + self.feature.take(nodes))
                high = met > self.threshold.take(nodes)
                if has_missing:
                    high |= np.isnan(met) & self.missing_goes_high.take(nodes)
                nodes = children.take(2 * nodes + high).astype(np.intp)
            leaves[walks] = nodes
            going = (children.take(2 * nodes) > nodes).nonzero()[0]
            walks, nodes, starts = walks.take(going), nodes.take(going), starts.take(going)
        return leaves
