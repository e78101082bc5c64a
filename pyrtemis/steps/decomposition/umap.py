"""UMAP (McInnes, Healy and Melville, 2018). umap-learn lays out the training rows.

New rows are placed here, from plain arrays. umap-learn's own placing is random, depends on the
other rows of the batch, and can be saved only as a pickle.
"""

import warnings
from threading import Lock
from typing import Any, ClassVar

import numpy as np
from attrs import frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, counted, needs_extra
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, flag, integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.steps.decomposition.axes import slices, standardized
from pyrtemis.steps.decomposition.base import Components, DecompositionConfig, Traits

_MIN_DIST = 0.01
"""That of R's uwot."""
_SCIPY_METRICS = {"cosine": "sqeuclidean", "manhattan": "cityblock"}
_one_at_a_time = Lock()
"""Without OpenMP or TBB, numba ends the process if two threads enter its parallel loops."""


@stored("UMAPComponents")
@frozen(eq=False)
class UMAPComponents(Components):
    """The distinct training rows, scaled, in `points`, and where each lies, in `positions`."""

    holds_rows: ClassVar[bool] = True

    centers: Floats
    spreads: Floats
    metric: str
    n_neighbors: int
    points: Floats
    positions: Floats

    @property
    def names(self) -> tuple[str, ...]:
        return self._numbered("V", self.positions.shape[1])

    def project(self, block: Floats) -> Floats:
        """A weighted mean of the positions of each case's nearest training rows."""
        from scipy.spatial.distance import cdist

        points = _points(block, self.centers, self.spreads, self.metric)
        metric: Any = _SCIPY_METRICS.get(self.metric, self.metric)
        nearest = np.empty((len(points), self.n_neighbors), dtype=np.intp)
        distances = np.empty(nearest.shape)
        for rows in slices(len(points), len(self.points)):
            to_all = cdist(points[rows], self.points, metric)
            nearest[rows] = to_all.argpartition(self.n_neighbors - 1)[:, : self.n_neighbors]
            distances[rows] = np.take_along_axis(to_all, nearest[rows], axis=1)
        scores: Floats = np.einsum("ij,ijk->ki", _shares(distances), self.positions[nearest])
        scores[:, ~np.isfinite(block).all(axis=0)] = np.nan
        return scores

    def __str__(self) -> str:
        items = {"n_points": len(self.points), "n_neighbors": self.n_neighbors}
        return f"<UMAPComponents>\n{listing(items | {'metric': self.metric})}"


def _points(block: Floats, centers: Floats, spreads: Floats, metric: str) -> Floats:
    """A row per case. For the cosine they have length 1, where it is half the squared distance."""
    points = np.ascontiguousarray((block.T - centers) / spreads)
    if metric == "cosine":
        lengths = np.sqrt((points**2).sum(axis=1, keepdims=True))
        points /= np.where(lengths > 0, lengths, 1)
    return points


def _shares(distances: Floats) -> Floats:
    """UMAP's memberships of each row's neighbours, scaled to a sum of 1.

    They fall from 1, for the nearest, at the rate that makes their sum log2 of their number. A
    neighbour at no distance takes all.
    """
    least = distances.min(axis=1, keepdims=True)
    gaps = distances - least
    gaps /= np.maximum(gaps.max(axis=1, keepdims=True), np.finfo(float).tiny)
    log_rate = np.full_like(least, 8)
    for halving in range(30):
        weights = np.exp(-gaps * np.exp(log_rate))
        excess = weights.sum(axis=1, keepdims=True) - np.log2(gaps.shape[1])
        log_rate += np.sign(excess) * 8 / 2**halving
    weights = np.where(least == 0, distances == 0, weights)
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares


@stored("UMAPConfig")
@frozen(kw_only=True)
class UMAPConfig(DecompositionConfig):
    """UMAP. Needs the `umap` extra. It is random: in `decomp()`, it follows `r.set_seed`.

    The result holds the training rows, by which it places new ones.
    """

    traits = Traits(
        "Uniform Manifold Approximation and Projection",
        can_apply=True,
        preserves="local",
        package="umap-learn",
    )

    k: int = option(2, "The number of components.", integer(1), tunable=True)
    n_neighbors: int = option(15, "The size of a neighbourhood.", integer(2), tunable=True)
    init: str = option("spectral", "The first layout.", choice("spectral", "pca", "random"))
    metric: str = option(
        "euclidean",
        "The distance between rows.",
        choice("euclidean", "cosine", "manhattan", "hamming"),
    )
    n_epochs: int | None = option(
        None, "The passes. By default 500, or 200 above 10,000 rows.", optional(integer(1))
    )
    learning_rate: float = option(1.0, "The size of the first steps.", number(0, above=True))
    scale: bool = option(True, "Standardize each feature first.", flag)

    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[UMAPComponents, Floats]:
        centers, spreads = standardized(block, self.scale, self.scale)[1:]
        # Copies are laid out as one, so that every training row is placed again where it lies.
        every = _points(block, centers, spreads, self.metric)
        points, copy_of = np.unique(every, axis=0, return_inverse=True)
        if len(points) <= max(self.n_neighbors, self.k + 1):
            raise DataError(
                f"UMAP has {counted(len(points), 'distinct row')}, too few for "
                f"n_neighbors={self.n_neighbors} and k={self.k}. Lower those, or use setup_PCA()."
            )
        if self.init == "pca" and self.k > len(block):
            raise DataError(f"init='pca' needs k of at most {len(block)}, the number of features.")
        positions = self._layout(points, seed)
        found = UMAPComponents(
            features, centers, spreads, self.metric, self.n_neighbors, points, positions
        )
        return found, positions[copy_of.ravel()].T

    def _layout(self, points: Floats, seed: int | None) -> Floats:
        with _one_at_a_time:
            with needs_extra("umap", "setup_UMAP()"):
                from umap import UMAP
            if self.metric == "hamming":  # It warns of an inverse that is never asked for.
                warnings.filterwarnings("ignore", "gradient function is not yet", module="umap")
            umap = UMAP(
                n_components=self.k,
                n_neighbors=self.n_neighbors,
                init=self.init,
                metric=self.metric,
                n_epochs=self.n_epochs,
                learning_rate=self.learning_rate,
                min_dist=_MIN_DIST,
                disconnection_distance=np.inf,
                random_state=int(stream(seed).runif(1)[0] * 2**31),
                n_jobs=1,
                compatibility_layout=True,  # The paper's descent, which is uwot's too.
            )
            # It works in single precision, which a large offset or an extreme unit would use up.
            if self.metric in ("euclidean", "manhattan"):
                points = (points - points.mean(axis=0)) / points.std(axis=0).max()
            positions: Floats = umap.fit_transform(points).astype(float)
        positions -= positions.mean(axis=0)
        return positions


setup_UMAP = UMAPConfig
