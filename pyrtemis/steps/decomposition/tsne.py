"""t-SNE, on scikit-learn's, with the preparation and the settings of R's Rtsne."""

from typing import Any

import numpy as np
from attrs import Factory, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, counted, needs_extra
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Rule, flag, integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.steps.decomposition.axes import standardized
from pyrtemis.steps.decomposition.base import Components, DecompositionConfig, Traits, Verbatim
from pyrtemis.steps.decomposition.pca import PCAConfig

MAX_EXACT_ROWS = 5_000
"""The exact method holds several matrices of all pairs: about 1 GB for these."""
_EARLY_STEPS = 250


@stored("tSNEComponents")
@frozen(eq=False)
class tSNEComponents(Components):
    """`kl_divergence` is the loss that was left after `n_iter` steps."""

    k: int
    kl_divergence: float
    n_iter: int

    @property
    def names(self) -> tuple[str, ...]:
        return self._numbered("V", self.k)

    def __str__(self) -> str:
        items = {"kl_divergence": self.kl_divergence, "n_iter": self.n_iter}
        return f"<tSNEComponents>\n{listing(items)}"


def _fixed(rule: Rule, *values: float) -> Rule:
    """For an option of R's that scikit-learn does not have."""

    def parse(value: object) -> object:
        if (parsed := rule.parse(value)) not in values:
            raise ValueError
        return parsed

    return Rule(f"{' or '.join(map(str, values))} (scikit-learn allows no other)", parse)


def _matrix(value: Any) -> tuple[tuple[float, ...], ...]:
    matrix = np.asarray(value, dtype=float)
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise ValueError
    return tuple(map(tuple, matrix.tolist()))


_unless_started: Any = Factory(lambda self: _EARLY_STEPS * (self.Y_init is None), takes_self=True)


@stored("tSNEConfig")
@frozen(kw_only=True)
class tSNEConfig(DecompositionConfig):
    """t-SNE, for `decomp()` alone. Needs the `sklearn` extra. It starts from `r.set_seed`."""

    traits = Traits(
        "t-distributed Stochastic Neighbor Embedding", preserves="local", package="scikit-learn"
    )

    k: int = option(2, "The number of components.", integer(1, 3))
    initial_dims: int = option(50, "The principal components that `pca` keeps.", integer(1))
    perplexity: float = option(
        30.0,
        "The effective number of neighbours: below a third of the rows.",
        number(0, above=True),
    )
    theta: float = option(0.5, "Higher is faster and coarser, up to 0.5; 0 is exact.", number(0, 1))
    check_duplicates: bool = option(True, "Refuse repeated rows.", flag)
    pca: bool = option(True, "Start with a PCA.", flag)
    partial_pca: bool = option(False, "Changes nothing, as the PCA is always exact.", flag)
    max_iter: int = option(1000, "The most steps.", integer(_EARLY_STEPS + 1))
    verbose: bool = option(False, "Print the progress.", flag)
    is_distance: bool = option(False, "The table holds the distances between all rows.", flag)
    Y_init: tuple[tuple[float, ...], ...] | None = option(
        None,
        "The start: a row per case and a column per component. By default it is random.",
        optional(Rule("a matrix of finite numbers", _matrix)),
    )
    pca_center: bool = option(True, "Center the features for the PCA.", flag)
    pca_scale: bool = option(False, "Scale the features for the PCA.", flag)
    normalize: bool = option(True, "Then center, and divide by the largest value.", flag)
    stop_lying_iter: int = option(
        _unless_started,
        "The steps of exaggeration. By default 250, or 0 with `Y_init`.",
        _fixed(integer(), 0, _EARLY_STEPS),
    )
    mom_switch_iter: int = option(
        _unless_started,
        "Changes nothing, as the momentum always switches after 250 steps.",
        _fixed(integer(), 0, _EARLY_STEPS),
    )
    momentum: float = option(0.5, "The momentum at first.", _fixed(number(), 0.5))
    final_momentum: float = option(0.8, "The momentum afterwards.", _fixed(number(), 0.8))
    eta: float = option(200.0, "The learning rate, on R's scale.", number(0, above=True))
    exaggeration_factor: float = option(12.0, "What multiplies attraction at first.", number(1))
    num_threads: int = option(1, "The threads; 0 is one for each core.", integer(0))

    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[tSNEComponents, Floats]:
        with needs_extra("sklearn", "setup_tSNE()"):
            from sklearn.manifold import TSNE
        from threadpoolctl import threadpool_limits

        self._check(block)
        tsne = TSNE(
            self.k,
            perplexity=self.perplexity,
            early_exaggeration=self.exaggeration_factor if self.stop_lying_iter else 1,
            learning_rate=self.eta / 4,  # R's gradient leaves out a factor of 4.
            max_iter=self.max_iter,
            metric="precomputed" if self.is_distance else "euclidean",
            init=self._start(block.shape[1], seed),
            verbose=2 * self.verbose,
            method="barnes_hut" if self.theta else "exact",
            angle=min(2 * self.theta, 1),  # R's theta is half of this angle.
        )
        rows = (block.copy() if self.is_distance else self._prepared(features, block)).T
        with threadpool_limits(self.num_threads or None, "openmp"):
            scores = tsne.fit_transform(rows).T.astype(float)
        found = tSNEComponents(features, self.k, float(tsne.kl_divergence_), int(tsne.n_iter_) + 1)
        return found, scores - scores.mean(axis=1, keepdims=True)

    def _check(self, block: Floats) -> None:
        n_rows = block.shape[1]
        if not self.theta:
            self._check_rows(n_rows, MAX_EXACT_ROWS, "theta=0", "raise theta")
        if self.is_distance:
            if len(block) != n_rows or block.min() < 0:
                raise DataError(
                    "With is_distance=True, x must have a column for each row, and no negative "
                    "value. For a table of features, leave is_distance out."
                )
        elif self.check_duplicates and (n := n_rows - np.unique(block, axis=1).shape[1]):
            raise DataError(
                f"x has {counted(n, 'repeated row')}, which tSNE would place apart. Remove "
                "duplicates with x.drop_duplicates(), or set check_duplicates=False."
            )
        if 3 * self.perplexity > n_rows - 1:
            raise DataError(
                f"A perplexity of {self.perplexity:g} is too large for {counted(n_rows, 'row')}. "
                f"Set it to at most {(n_rows - 1) * 10 // 3 / 10:g}."
            )

    def _start(self, n_rows: int, seed: int | None) -> Floats:
        if self.Y_init is None:
            return 1e-4 * stream(seed).rnorm(n_rows * self.k).reshape(n_rows, self.k)
        if (start := np.array(self.Y_init)).shape != (n_rows, self.k):
            raise DataError(
                f"Y_init has the shape {start.shape}. Give it a row for each case and a column "
                f"for each component: {(n_rows, self.k)}."
            )
        return start

    def _prepared(self, features: tuple[str, ...], block: Floats) -> Floats:
        if self.pca:
            pca = PCAConfig(k=self.initial_dims, center=self.pca_center, scale=self.pca_scale)
            block = pca._fit(features, block, None)[1]
        if self.normalize:
            block = standardized(block, center=True, scale=False)[0]
            block /= np.abs(block).max() or 1
        # scikit-learn refuses a single feature.
        return block if len(block) > 1 else np.vstack([block, 0 * block])

    def _shown(self) -> dict[str, object]:
        return super()._shown() | {"Y_init": self.Y_init and Verbatim.of_matrix(self.Y_init)}


setup_tSNE = tSNEConfig
