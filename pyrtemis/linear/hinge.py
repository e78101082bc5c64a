"""The linear support vector classifier, by an interior point method.

Each step is one weighted Gram matrix of the features, so time grows in step with the rows, where
libsvm's grows with their square. See Ferris and Munson (2002), "Interior-point methods for massive
support vector machines", SIAM Journal on Optimization 13(3).
"""

import numpy as np

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.threads import check_cancelled

_MOST_STEPS = 200
_TOLERANCE = 1e-8
_TO_BOUNDARY = 0.995


@np.errstate(invalid="ignore", over="ignore")
def fit_hinge(rows: Floats, y: Bools, costs: Floats) -> tuple[Floats, float]:
    """The slopes and intercept at the least of half the squared slopes plus `costs` @ losses."""
    n_rows, n_columns = rows.shape
    if n_columns > n_rows:
        # The slopes lie in the span of the rows.
        span, coordinates = np.linalg.qr(rows.T)
        slopes, intercept = fit_hinge(coordinates.T, y, costs)
        return span @ slopes, intercept
    z = np.vstack([rows.T, np.ones(n_rows)]) * (2.0 * y - 1)
    ridge, beta = np.append(np.ones(n_columns), 0), np.zeros(n_columns + 1)
    # How far each row is beyond its margin, and short of it; and the multipliers of those two.
    slacks, prices = np.ones((2, n_rows)), np.array([costs, costs]) / 2
    infeasible = 1.0
    for _ in range(_MOST_STEPS):
        check_cancelled()
        products = slacks * prices
        objective = costs @ slacks[1] + beta[:-1] @ beta[:-1] / 2
        if max(products.sum() / objective, infeasible) < _TOLERANCE:
            break
        system = _Newton(z, ridge, beta, slacks, prices)
        # Mehrotra's rule: a trial step shows how far to aim off the boundary, and its own error.
        _, d_slacks, d_prices, size = system.step(-products)
        left = ((slacks + size * d_slacks) * (prices + size * d_prices)).sum() / products.sum()
        aim = left**3 * products.mean() - d_slacks * d_prices
        d_beta, d_slacks, d_prices, size = system.step(aim - products)
        if not np.isfinite(d_beta).all():
            break  # At a huge cost, precision runs out just short of the tolerance.
        beta, slacks, prices = (
            beta + size * d_beta,
            slacks + size * d_slacks,
            prices + size * d_prices,
        )
        infeasible *= 1 - size
    return beta[:-1], float(beta[-1])


class _Newton:
    """The conditions of the minimum, made linear at one point, and reduced to the coefficients."""

    def __init__(self, z: Floats, ridge: Floats, beta: Floats, slacks: Floats, prices: Floats):
        from scipy.linalg.lapack import dgetrf

        self._z, self._slacks, self._prices = z, slacks, prices
        self._gradient = ridge * beta - z @ prices[0]
        self._shortfall = 1 + slacks[0] - slacks[1] - beta @ z
        self._weights = 1 / (slacks / prices).sum(axis=0)
        scaled = z * np.sqrt(self._weights)
        self._factors = dgetrf(scaled @ scaled.T + np.diag(ridge))[:2]

    def step(self, changes: Floats) -> tuple[Floats, Floats, Floats, float]:
        """The moves that make these `changes` in slacks times prices, and their safe share."""
        from scipy.linalg.lapack import dgetrs

        z, slacks, prices = self._z, self._slacks, self._prices
        target = self._shortfall + changes[0] / prices[0] - changes[1] / prices[1]
        d_beta = dgetrs(*self._factors, z @ (self._weights * target) - self._gradient)[0]
        d_prices = np.outer([1, -1], self._weights * (target - d_beta @ z))
        d_slacks = (changes - slacks * d_prices) / prices
        fall = -min((d_slacks / slacks).min(), (d_prices / prices).min())
        return d_beta, d_slacks, d_prices, _TO_BOUNDARY / max(fall, _TO_BOUNDARY)
