"""Isomap: classical scaling of distances along a graph of neighbours (Tenenbaum et al., 2000)."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.compiled import kernel
from pyrtemis.core.errors import DataError
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, integer, option
from pyrtemis.core.storage import stored
from pyrtemis.steps.decomposition.axes import leading_signs, slices
from pyrtemis.steps.decomposition.base import Components, DecompositionConfig, Traits
from pyrtemis.steps.decomposition.pca import PCAConfig

MAX_ROWS = 20_000
"""Their distances take 3.2 GB."""
MAX_EXTENDED_ROWS = 5_000
"""The time of extended paths grows with the cube of the rows."""


@stored("IsomapComponents")
@frozen(eq=False)
class IsomapComponents(Components):
    """`eig` holds each component's eigenvalue, which is its sum of squares."""

    eig: Floats

    @property
    def names(self) -> tuple[str, ...]:
        return self._numbered("Dim", len(self.eig))

    def __str__(self) -> str:
        return f"<IsomapComponents>\n{listing({'eig': self.eig})}"


@stored("IsomapConfig")
@frozen(kw_only=True)
class IsomapConfig(DecompositionConfig):
    """Isomap, for `decomp()` alone. Each component's largest score is positive."""

    traits = Traits("Isomap", deterministic=True, preserves="global", package="scipy")

    k: int = option(2, "The most components. Only those of positive variance are kept.", integer(1))
    dist_method: str = option(
        "euclidean", "The distance between rows.", choice("euclidean", "manhattan")
    )
    nsd: int = option(
        0,
        "The number of nearest rows to which each is joined. 0 joins all, which is plain "
        "classical scaling.",
        integer(0),
    )
    path: str = option(
        "shortest",
        "Between rows that are not joined: the shortest path, or De'ath's extended distance.",
        choice("shortest", "extended"),
    )

    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[IsomapComponents, Floats]:
        joins_all = not 0 < self.nsd < block.shape[1] - 1
        if joins_all and self.dist_method == "euclidean":
            # Classical scaling of these distances is PCA, which needs none of them.
            scores = PCAConfig(k=self.k, scale=False)._fit(features, block, seed)[1]
        else:
            self._check_rows(block.shape[1], MAX_ROWS, "these options", "use setup_UMAP()")
            rows = np.ascontiguousarray(block.T)
            distances = self._distances(rows, rows) if joins_all else self._along_graph(rows)
            scores = _classical_scaling(distances, self.k)
        return IsomapComponents(features, np.vecdot(scores, scores)), scores * leading_signs(scores)

    def _distances(self, some: Floats, rows: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return cdist(some, rows, "euclidean" if self.dist_method == "euclidean" else "cityblock")

    def _along_graph(self, rows: Floats) -> Floats:
        from scipy.sparse import csgraph, csr_array

        if self.path == "extended":
            setting, remedy = "path='extended'", "use path='shortest'"
            self._check_rows(len(rows), MAX_EXTENDED_ROWS, setting, remedy)
        edges = []
        for some in slices(len(rows), len(rows)):
            distances = self._distances(rows[some], rows)
            # The first is the row itself. Rows that tie with the last are joined too.
            reach = np.partition(distances, self.nsd)[:, self.nsd, None]
            start, end = np.nonzero(distances <= reach)
            edges.append((distances[start, end], start + some.start, end))
        lengths, starts, ends = map(np.concatenate, zip(*edges, strict=True))
        graph = csr_array((lengths, (starts.astype(np.int32), ends.astype(np.int32))))
        if (n_parts := csgraph.connected_components(graph, directed=False)[0]) > 1:
            raise DataError(
                f"With nsd={self.nsd}, the rows fall into {n_parts:,} groups that no path joins. "
                "Raise nsd."
            )
        if self.path == "shortest":
            return np.asarray(csgraph.dijkstra(graph, directed=False))
        known = np.full((len(rows), len(rows)), np.inf)
        known[starts, ends] = known[ends, starts] = lengths
        while np.isinf(known.max()):
            known = _extended(known)
        return known


@kernel
def _extended(known: Floats) -> Floats:
    """Fill each unknown distance that one stop can bridge, by the best such stop (De'ath, 1999)."""
    extended, n = known.copy(), len(known)
    for start in range(n):
        best = np.full(start, np.inf)
        for stop in range(n):
            first = known[start, stop]
            for end in range(start if first < np.inf else 0):
                best[end] = min(best[end], first + known[stop, end])
        for end in range(start):
            if known[start, end] == np.inf:
                extended[start, end] = best[end]
                extended[end, start] = best[end]
    return extended


def _classical_scaling(distances: Floats, k: int) -> Floats:
    """Up to `k` coordinates, one per row, whose distances come closest. Overwrites `distances`."""
    from scipy.sparse.linalg import eigsh

    n, unit = len(distances), distances.max()
    distances /= unit
    products = np.square(distances, out=distances)
    means = products.mean(axis=0)
    products -= means
    products -= (means - means.mean())[:, None]
    products /= -2
    start = np.random.default_rng(0).normal(size=n)
    # ARPACK's tolerance is relative to each eigenvalue, so one of nearly 0 might never meet it.
    # Many of them lie close together, and take more vectors than its default to tell apart.
    products.flat[:: n + 1] += 1
    room = min(4 * k + 12, n)
    values, vectors = eigsh(products, min(k, n - 1), which="LA", v0=start, ncv=room, tol=1e-13)
    values -= 1
    order = np.argsort(-values)[: (values > 1e-12 * values.max()).sum()]
    scores: Floats = (vectors[:, order] * np.sqrt(values[order]) * unit).T
    return scores


setup_Isomap = IsomapConfig
