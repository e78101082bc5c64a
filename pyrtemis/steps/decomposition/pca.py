"""Principal component analysis, as R's `prcomp` does it."""

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.listing import listing
from pyrtemis.core.options import flag, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.steps.decomposition.axes import principal_axes, standardized
from pyrtemis.steps.decomposition.base import Components, DecompositionConfig, Traits


@stored("PrincipalComponents")
@frozen(eq=False)
class PrincipalComponents(Components):
    """The result of R's `prcomp`. `sdev` covers all components, even those that were not kept."""

    centers: Floats
    spreads: Floats
    axes: Floats
    sdev: Floats

    @property
    def names(self) -> tuple[str, ...]:
        return self._numbered("PC", len(self.axes))

    @property
    def rotation(self) -> pd.DataFrame:
        """The loadings: a row per feature, and a column per component."""
        return self._by_feature_and_component(self.axes)

    @property
    def center(self) -> "pd.Series[float]":
        """What is subtracted from each feature."""
        return self._by_feature(self.centers)

    @property
    def scale(self) -> "pd.Series[float]":
        """What each feature is then divided by."""
        return self._by_feature(self.spreads)

    def project(self, block: Floats) -> Floats:
        return (self.axes / self.spreads) @ (block - self.centers[:, None])

    def restored(self, block: Floats) -> Floats:
        return (self.axes * self.spreads).T @ self.project(block) + self.centers[:, None]

    def __str__(self) -> str:
        return f"<PrincipalComponents>\n{listing({'sdev': self.sdev, 'rotation': self.rotation})}"


@stored("PCAConfig")
@frozen(kw_only=True)
class PCAConfig(DecompositionConfig):
    """Principal component analysis. Each component's largest loading is positive."""

    traits = Traits(
        "Principal Component Analysis",
        linear=True,
        can_apply=True,
        invertible=True,
        orthogonal=True,
        ordered=True,
        deterministic=True,
    )

    center: bool = option(True, "Subtract each feature's mean.", flag)
    scale: bool = option(
        True,
        "Divide each feature by its standard deviation or, uncentered, its root mean square.",
        flag,
    )
    tol: float | None = option(
        None,
        "Drop components whose standard deviation is at most this share of the first's.",
        optional(number(0, 1, below=True)),
    )

    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[PrincipalComponents, Floats]:
        scaled, centers, spreads = standardized(block, self.center, self.scale)
        singular, axes = principal_axes(scaled, self.k, centers / spreads)
        n_kept = (singular > (self.tol or 0) * singular[0]).sum()
        sdev = singular / np.sqrt(block.shape[1] - 1)
        pca = PrincipalComponents(features, centers, spreads, axes[:n_kept], sdev)
        return pca, pca.scores(block)


setup_PCA = PCAConfig
