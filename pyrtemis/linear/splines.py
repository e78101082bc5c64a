"""The thin plate regression spline of one feature, which is mgcv's default `s(x, k)`.

It is described in Wood (2003), "Thin plate regression splines", JRSS B 65(1).
"""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.storage import stored

_MOST_KNOTS = 160
_ITERATIONS = 4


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
        low, span = values.min(), np.ptp(values)
        distinct = np.unique(((values - low) / (span or 1)).round(7))
        if len(distinct) < 3:
            return None
        knots, counts = _knots(distinct, max(_MOST_KNOTS, 4 * k))
        pieces = _pieces(knots, *_curves(knots, counts, k))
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


def _curves(knots: Floats, counts: Floats, k: int) -> tuple[Floats, Floats]:
    """Each curve's loads on the cubic kernel, from its `k` leading eigenvectors, and its values."""
    gaps, roots = np.abs(knots[:, None] - knots), np.sqrt(counts)[:, None]
    kernel = gaps * gaps * (gaps / 12)
    loads = roots * _leading_vectors(roots * kernel * roots.T, k)
    # A curve is straight beyond the knots only if its loads are orthogonal to every line.
    line = _orthonormal(roots * np.vander(knots, 2))
    loads = loads @ np.linalg.svd((line / roots).T @ loads)[2][2:].T
    roughness, rotation = np.linalg.eigh(loads.T @ kernel @ loads)
    real = roughness > 1e-12 * roughness[-1]
    loads = loads @ (rotation[:, real] / np.sqrt(roughness[real]))
    curves = kernel @ loads
    return loads, curves - line / roots @ ((line * roots).T @ curves)


def _leading_vectors(matrix: Floats, k: int) -> Floats:
    """By subspace iteration, which is short: eigenvalues fall as the fourth power of rank."""
    if (n_vectors := 2 * k + 4) * 3 > len(matrix):
        sizes, vectors = np.linalg.eigh(matrix)
        return vectors[:, np.argsort(-np.abs(sizes))[:k]]
    basis = np.cos(np.outer(np.linspace(0, np.pi, len(matrix)), np.arange(n_vectors)))
    for _ in range(_ITERATIONS):
        basis = _orthonormal(matrix @ basis)
    leading: Floats = basis @ _leading_vectors(basis.T @ matrix @ basis, k)
    return leading


def _orthonormal(columns: Floats) -> Floats:
    from scipy.linalg.lapack import dgeqrf, dorgqr

    basis: Floats = dorgqr(*dgeqrf(columns)[:2], overwrite_a=1)[0]
    return basis


def _pieces(knots: Floats, loads: Floats, values: Floats) -> Floats:
    """The cubics between knots, and lines that carry them on, from -1 to 0 and from 1 to 2."""
    widths, pieces = np.diff(knots)[:, None], np.zeros((4, len(knots) + 1, loads.shape[1]))
    cubes, squares, slopes, levels = pieces
    # The third derivative jumps by a knot's load, and the second is 0 at both ends.
    cubes[1:-1] = loads[:-1].cumsum(axis=0) / 6
    squares[2:-1] = (3 * cubes[1:-1] * widths).cumsum(axis=0)[:-1]
    bends = (squares[1:-1] + cubes[1:-1] * widths) * widths
    slopes[1:-1] = np.diff(values, axis=0) / widths - bends
    slopes[0] = slopes[1]
    slopes[-1] = slopes[-2] + 2 * bends[-1] + cubes[-2] * widths[-1] ** 2
    levels[0], levels[1:] = values[0] - slopes[0], values
    return pieces
