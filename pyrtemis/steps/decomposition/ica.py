"""Independent component analysis, on scikit-learn's FastICA."""

from itertools import count

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, needs_extra, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import choice, flag, integer, number, option
from pyrtemis.core.storage import stored
from pyrtemis.resampling.context import Context
from pyrtemis.steps.decomposition.axes import feature_means, leading_signs, principal_axes
from pyrtemis.steps.decomposition.base import Components, DecompositionConfig, Traits


@stored("IndependentComponents")
@frozen(eq=False)
class IndependentComponents(Components):
    """The matrices of a FastICA fit: R's `K %*% W` is `unmixing`, and its `t(A)` is `mixing`."""

    centers: Floats
    row_norm: bool
    filters: Floats
    patterns: Floats

    @property
    def names(self) -> tuple[str, ...]:
        return self._numbered("ICA_", len(self.filters))

    @property
    def unmixing(self) -> pd.DataFrame:
        """The weight of each feature (rows) in each component (columns)."""
        return self._by_feature_and_component(self.filters)

    @property
    def mixing(self) -> pd.DataFrame:
        """What each component (columns) adds to each feature (rows)."""
        return self._by_feature_and_component(self.patterns)

    def project(self, block: Floats) -> Floats:
        return self.filters @ _prepare(block, self.centers, self.row_norm)[0]

    def restored(self, block: Floats) -> Floats:
        prepared, levels, spreads = _prepare(block, self.centers, self.row_norm)
        return (
            self.patterns.T @ (self.filters @ prepared) * spreads + levels + self.centers[:, None]
        )

    def __str__(self) -> str:
        matrices = {"unmixing": self.unmixing, "mixing": self.mixing}
        return f"<IndependentComponents>\n{listing(matrices)}"


def _prepare(
    block: Floats, centers: Floats, row_norm: bool
) -> tuple[Floats, Floats | float, Floats | float]:
    """The block that is unmixed, and the level and spread that each case was relieved of."""
    block = block - centers[:, None]
    if not row_norm:
        return block, 0.0, 1.0
    levels = block.mean(axis=0)
    block -= levels
    spreads = np.sqrt(np.einsum("ij,ij->j", block, block) / (len(block) - 1))
    # A case whose centered features are all alike has only rounding left, and becomes zeros.
    rounding = 1e-13 * (np.abs(levels) + np.abs(centers).max())
    block /= np.where(spreads <= rounding, np.inf, spreads)
    return block, levels, spreads


@stored("ICAConfig")
@frozen(kw_only=True)
class ICAConfig(DecompositionConfig):
    """Independent component analysis by FastICA. Needs the `sklearn` extra.

    Components come in order of the variance that they explain, and the largest entry of each
    one's mixing vector is positive.
    """

    traits = Traits(
        "Independent Component Analysis",
        linear=True,
        can_apply=True,
        invertible=True,
        package="scikit-learn",
    )

    type: str = option(
        "parallel", "Find the components together, or one by one.", choice("parallel", "deflation")
    )
    fun: str = option("logcosh", "The approximation to negentropy.", choice("logcosh", "exp"))
    alpha: float = option(1.0, "The constant of `logcosh`.", number(1, 2))
    row_norm: bool = option(True, "Standardize each case across its centered features.", flag)
    maxit: int = option(100, "The most iterations.", integer(1))
    tol: float = option(1e-4, "The convergence tolerance.", number(1e-12))

    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[IndependentComponents, Floats]:
        if self.row_norm and len(features) == 2:
            raise DataError(
                f"row_norm leaves of the 2 features {quoted(features)} only which one is further "
                "above its mean. Use setup_ICA(row_norm=False)."
            )
        centers = feature_means(block)
        prepared = _prepare(block, centers, self.row_norm)[0]
        offsets = np.zeros(len(block)) if self.row_norm else centers
        singular, axes = principal_axes(prepared, self.k, offsets)
        if not len(axes):
            raise DataError(
                f"row_norm leaves nothing of {quoted(features)}, which differ only by constants. "
                "Use setup_ICA(row_norm=False)."
            )
        spreads = singular[: len(axes), None] / np.sqrt(block.shape[1])
        # R's stream would not give R's components, so `decomp()` always starts alike.
        seed = Context().seed_for(self.algorithm) if seed is None else seed
        rotation = self._rotation((axes / spreads) @ prepared, seed)
        patterns = rotation @ (axes * spreads)
        order = np.argsort(-np.vecdot(patterns, patterns), kind="stable")
        rotation = (rotation * leading_signs(patterns))[order]
        filters, patterns = rotation @ (axes / spreads), rotation @ (axes * spreads)
        ica = IndependentComponents(features, centers, self.row_norm, filters, patterns)
        return ica, ica.scores(block)

    def _rotation(self, whitened: Floats, seed: int) -> Floats:
        """The rotation that makes whitened components as independent as it can."""
        with needs_extra("sklearn", "setup_ICA()"):
            from sklearn.decomposition import FastICA
        iterations = count(1)

        def derivatives(sources: Floats) -> tuple[Floats, Floats]:
            # At its own limit, parallel FastICA gives a warning that no thread can catch safely.
            # So the limit is kept here, by derivatives under which the rotation stands still.
            if self.type == "parallel" and next(iterations) > self.maxit:
                return np.zeros_like(sources), -np.ones(len(sources))
            if self.fun == "exp":
                bell = np.exp(-(sources**2) / 2)
                return sources * bell, ((1 - sources**2) * bell).mean(axis=-1)
            sources *= self.alpha
            slopes = np.tanh(sources, out=sources)
            return slopes, self.alpha * (1 - np.vecdot(slopes, slopes) / slopes.shape[-1])

        ica = FastICA(
            algorithm=self.type,
            whiten=False,
            fun=derivatives,
            max_iter=self.maxit + 1,
            tol=self.tol,
            w_init=np.random.default_rng(seed).normal(size=(len(whitened),) * 2),
        ).fit(whitened.T)
        if ica.n_iter_ > self.maxit:
            warn(
                FitWarning,
                f"ICA did not converge in {self.maxit} iterations. Raise maxit or lower k; "
                "components that are nearly normal cannot be told apart.",
            )
        rotation: Floats = ica.components_
        return rotation


setup_ICA = ICAConfig
