"""Non-negative matrix factorization by multiplicative updates.

The updates are those of Lee and Seung (2001), Algorithms for non-negative matrix factorization.
The stopping rule is that of Brunet et al. (2004), Metagenes and molecular pattern discovery.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.random import Stream, stream
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, counted, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, integer, option
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import check_cancelled
from pyrtemis.steps.decomposition.axes import slices
from pyrtemis.steps.decomposition.base import Components, DecompositionConfig, Traits

_MAX_STEPS, _STEPS_PER_CHECK, _STABLE_CHECKS = 2000, 10, 41
_EPSILON, _TINY = np.finfo(float).eps, 1e-200
_LEE_FLOOR = 1e-9

Pieces = list[tuple[Floats, Floats]]
"""Slices of the cases: their features, and their weights on the patterns."""


@stored("NonNegativeComponents")
@frozen(eq=False)
class NonNegativeComponents(Components):
    """The `basis` that `method` found in `n_iter` steps."""

    patterns: Floats
    method: str
    n_iter: int

    @property
    def names(self) -> tuple[str, ...]:
        return self._numbered("NMF_", len(self.patterns))

    @property
    def basis(self) -> pd.DataFrame:
        """What each component (columns) adds to each feature (rows)."""
        return self._by_feature_and_component(self.patterns)

    def project(self, block: Floats) -> Floats:
        """Each case's non-negative least squares fit. Often no bound is met."""
        from scipy.optimize import nnls

        sizes = np.linalg.norm(self.patterns, axis=1, keepdims=True)
        q, r = np.linalg.qr((self.patterns / sizes).T)
        targets = q.T @ block
        scores: Floats = np.linalg.solve(r, targets)
        for case in np.flatnonzero((scores < 0).any(axis=0) & np.isfinite(scores).all(axis=0)):
            size = np.abs(targets[:, case]).max()
            scores[:, case] = size * nnls(r, targets[:, case] / size, maxiter=30 * len(r))[0]
        scores /= sizes
        return scores

    def restored(self, block: Floats) -> Floats:
        return self.patterns.T @ self.project(block)

    def __str__(self) -> str:
        items = {"basis": self.basis, "method": self.method, "n_iter": self.n_iter}
        return f"<NonNegativeComponents>\n{listing(items)}"


def _divergence_step(basis: Floats, pieces: Pieces) -> None:
    """Lower the Kullback-Leibler divergence: by the weights, and then by the basis."""
    shares = (basis / (basis.sum(axis=0) + _TINY)).T
    gains, totals = np.zeros_like(basis), np.full(len(shares), _TINY)
    for x, weights in pieces:
        weights *= shares @ _ratios(x, basis, weights)
        gains += _ratios(x, basis, weights) @ weights.T
        totals += weights.sum(axis=1)
    basis *= gains / totals


def _ratios(x: Floats, basis: Floats, weights: Floats) -> Floats:
    fitted = basis @ weights
    fitted += _TINY  # A feature or a case of zeros is fitted by zeros.
    return np.divide(x, fitted, out=fitted)


def _squares_step(basis: Floats, pieces: Pieces) -> None:
    """Lower the sum of squares likewise. Each pattern is then scaled to a sum of 1."""
    gram = basis.T @ basis
    gains, products = np.zeros_like(basis), np.zeros_like(gram)
    for x, weights in pieces:
        weights[:] = np.maximum(weights * (basis.T @ x), _LEE_FLOOR) / (gram @ weights + _LEE_FLOOR)
        gains += x @ weights.T
        products += weights @ weights.T
    basis[:] = np.maximum(basis * gains, _LEE_FLOOR) / (basis @ products + _LEE_FLOOR)
    basis /= basis.sum(axis=0)


def _divergence(x: Floats, fitted: Floats) -> Floats:
    from scipy.special import kl_div

    return kl_div(x, fitted)


def _squares(x: Floats, fitted: Floats) -> Floats:
    return (x - fitted) ** 2


_METHODS: dict[str, tuple[Callable[[Floats, Pieces], None], Callable[[Floats, Floats], Floats]]]
_METHODS = {"brunet": (_divergence_step, _divergence), "lee": (_squares_step, _squares)}


@stored("NMFConfig")
@frozen(kw_only=True)
class NMFConfig(DecompositionConfig):
    """Non-negative matrix factorization. It starts at random: in `decomp()`, from `r.set_seed`."""

    traits = Traits(
        "Non-negative Matrix Factorization",
        linear=True,
        can_apply=True,
        invertible=True,
        preserves="reconstruction",
        nonneg=True,
    )

    k: int = option(2, "The number of components.", integer(1), tunable=True)
    method: str = option(
        "brunet",
        "What is minimized: the Kullback-Leibler divergence or, by `lee`, the sum of squares.",
        choice(*_METHODS),
    )
    nrun: int = option(1, "The number of random starts, of which the best is kept.", integer(1))

    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[NonNegativeComponents, Floats]:
        if negative := [features[row] for row in np.flatnonzero(block.min(axis=1) < 0)]:
            raise DataError(
                f"NMF cannot use the negative values in {quoted(negative)}. Shift them, leave "
                "them uncentered, or use setup_PCA()."
            )
        self._check_rank(min(block.shape))
        draws = stream(seed)
        runs = (self._run(block, draws) for _ in range(self.nrun))
        _, basis, n_steps = min(runs, key=lambda run: run[0])
        directions = basis / (np.linalg.norm(basis, axis=0) + _TINY)
        self._check_rank(int(np.linalg.matrix_rank(directions, tol=1e-7)))
        nmf = NonNegativeComponents(features, basis.T, self.method, n_steps)
        return nmf, nmf.scores(block)

    def _check_rank(self, rank: int) -> None:
        if rank < self.k:
            raise DataError(
                f"NMF can tell only {counted(rank, 'component')} apart in these rows, not "
                f"{self.k}. Set k to at most {rank}."
            )

    def _run(self, block: Floats, draws: Stream) -> tuple[float, Floats, int]:
        """From one start: the loss, the basis (a column per component), and the steps taken."""
        (n_features, n_rows), top = block.shape, block.max()
        starts = np.minimum(draws.runif((n_features + n_rows) * self.k) * max(top, 1), top)
        basis = starts[: n_features * self.k].reshape(self.k, -1).T.copy()
        weights = starts[n_features * self.k :].reshape(-1, self.k).T.copy()
        pieces = [(block[:, rows].copy(), weights[:, rows]) for rows in slices(n_rows, n_features)]
        (step, loss), groups, n_stable = _METHODS[self.method], None, 0
        for n_steps in range(1, _MAX_STEPS + 1):
            step(basis, pieces)
            if n_steps % _STEPS_PER_CHECK:
                continue
            check_cancelled()
            # A zero could never grow again.
            np.maximum(basis, _EPSILON, out=basis)
            np.maximum(weights, _EPSILON, out=weights)
            before, groups = groups, pd.factorize(weights.argmax(axis=0))[0]
            n_stable = n_stable + 1 if before is not None and (before == groups).all() else 0
            if n_stable == _STABLE_CHECKS:
                break
        return sum(loss(x, basis @ own).sum() for x, own in pieces), basis, n_steps


setup_NMF = NMFConfig
