"""The thin plate regression spline of one feature, which is mgcv's default `s(x, k)`.

It is described in Wood (2003), "Thin plate regression splines", JRSS B 65(1).
"""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.storage import stored

_MOST_KNOTS = 160


@stored("Spline")
@frozen(eq=False)
class Spline:
    """The curves that bend a feature's straight line. Past the training range they are straight.

    They are scaled so that a combination's roughness is the sum of its squared coefficients.
    `pieces` holds their cubic polynomials between `breaks`, as scipy's `PPoly` does.
    """

    breaks: Floats
    pieces: Floats

    @classmethod
    def learn(cls, values: Floats, k: int) -> "Spline | None":
        """At most `k` - 2 curves, or None if the feature has too few distinct values to bend."""
        from scipy.interpolate import CubicSpline

        low, span = values.min(), np.ptp(values)
        distinct = np.unique(((values - low) / (span or 1)).round(7))
        if len(distinct) < 3:
            return None
        knots, counts = _knots(distinct, max(_MOST_KNOTS, 4 * k))
        cubic = CubicSpline(knots, _curves(knots, counts, k), bc_type="natural")
        # Two more pieces, from -1 to 0 and from 1 to 2, carry on the slopes at the ends.
        lines = np.zeros((4, 2, cubic.c.shape[2]))
        lines[2], lines[3] = cubic([0, 1], 1), cubic([0, 1])
        lines[3, 0] -= lines[2, 0]
        pieces = np.concatenate([lines[:, :1], cubic.c, lines[:, 1:]], axis=1)
        powers = np.arange(3.0, -1, -1)[:, None, None]
        return cls(low + span * np.array([-1, *knots, 2]), pieces / span**powers)

    @property
    def n_curves(self) -> int:
        return int(self.pieces.shape[2])

    def matrix(self, values: Floats) -> Floats:
        """One row per curve."""
        from scipy.interpolate import PPoly

        return PPoly.construct_fast(self.pieces, self.breaks)(values).T


def _knots(distinct: Floats, limit: int) -> tuple[Floats, Floats]:
    """Knots among the distinct values, and how many of those each stands for."""
    knots = distinct
    if len(distinct) > limit:
        # Spread by rank and by value, so that neither a crowd nor a long tail is left out.
        grid = np.linspace(0, 1, limit // 2)
        by_rank = (grid * (len(distinct) - 1)).astype(int)
        knots = distinct[np.union1d(by_rank, np.searchsorted(distinct, grid))]
    nearest = np.searchsorted((knots[1:] + knots[:-1]) / 2, distinct)
    return knots, np.bincount(nearest).astype(np.float64)


def _curves(knots: Floats, counts: Floats, k: int) -> Floats:
    """Each curve's values at the knots: from the `k` leading eigenvectors of the cubic kernel."""
    kernel, roots = np.abs(knots[:, None] - knots) ** 3 / 12, np.sqrt(counts)[:, None]
    sizes, vectors = np.linalg.eigh(roots * kernel * roots.T)
    loads = roots * vectors[:, np.argsort(-np.abs(sizes))[:k]]
    # A curve is straight beyond the knots only if its loads are orthogonal to every line.
    line = np.column_stack([np.ones(len(knots)), knots])
    loads = loads @ np.linalg.qr(loads.T @ line, mode="complete")[0][:, 2:]
    roughness, rotation = np.linalg.eigh(loads.T @ kernel @ loads)
    real = roughness > 1e-12 * roughness[-1]
    curves = kernel @ loads @ (rotation[:, real] / np.sqrt(roughness[real]))
    bends: Floats = curves - line @ np.linalg.lstsq(roots * line, roots * curves)[0]
    return bends
