"""How much more the slowest cosine waves of a series' errors vary than the faster ones.

A trend takes up the slowest waves itself, so their variance is never seen. Under a drift it is the
largest of all, and must be read off from how the next waves fall away. The candidate spectra are
white noise, and white noise plus an autoregression, as in Müller and Watson (2008), "Testing models
of low-frequency variability", Econometrica 76(5).
"""

import numpy as np

from pyrtemis.core.arrays import Floats

FITTED_EXACTLY = 1e-6
"""With a leverage this near 1, no residual is left in that direction."""
_N_WAVES = 40
_CORNERS = 2.0 ** np.arange(5)
"""The wave at which an autoregression's variance has about halved."""
_HEIGHTS = 4.0 ** np.arange(7)
"""Its variance in the slowest wave, over that of the noise."""


def tilt(z: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """Each wave's relative variance, and the share of it that the fit leaves in the residuals.

    `z` holds the waves of the whitened columns, one column to a row. The spectra are averaged, on
    the log scale, by their restricted likelihoods. White noise has even odds beforehand.
    """
    n, k = len(residuals), min(len(residuals), _N_WAVES)
    relative, left = np.ones(n), (1 - np.square(z).sum(axis=0)).clip(0)
    leaves = np.eye(k) - z[:, :k].T @ z[:, :k]
    if not np.isfinite(leaves).all():
        return relative, left
    shares, axes = np.linalg.eigh(leaves)
    roots, axes = np.sqrt(shares[shares > FITTED_EXACTLY]), axes[:, shares > FITTED_EXACTLY].T
    seen = axes @ residuals[:k] / roots
    if not 0 < (largest := np.abs(seen).max(initial=0)) < np.inf:
        return relative, left
    spectra, loads, seen = _spectra(n, k), roots[:, None] * axes, seen / largest
    covariances = np.eye(len(seen)) + loads * (spectra[:, None] - 1) @ loads.T
    squares = np.linalg.solve(covariances, seen) @ seen
    deviances = np.linalg.slogdet(covariances)[1] + len(seen) * np.log(squares)
    odds = np.exp((deviances.min() - deviances) / 2)
    odds[0] *= len(odds) - 1
    relative[:k] = np.exp(np.average(np.log(spectra), axis=0, weights=odds))
    left[:k] = (left[:k] + np.square(leaves) @ (relative[:k] - 1)) / relative[:k]
    return relative, left


def _spectra(n: int, k: int) -> Floats:
    """A row for each candidate, the white one first: its first `k` of `n` waves, ending in 1."""
    speeds = np.square(np.sin(np.pi / 2 * np.arange(k) / n))
    corners = speeds[1] * np.square(_CORNERS)[:, None]
    drifting = (1 + _HEIGHTS[:, None, None] * corners / (corners + speeds)).reshape(-1, k)
    return np.vstack([np.ones(k), drifting / drifting[:, -1:]])
