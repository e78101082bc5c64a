"""vtreat's coders of numeric columns. Each gives a row the outcome to expect at its value."""

from typing import Any

import numpy as np

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.steps.treatments.impacts import logit

MOST_KNOTS = 10_000
"""A plan keeps a coder's scores at no more values than this."""
_KNOT_COUNTS = (2, 4, 8, 16, 32, 64)
_ROWS_PER_KNOT = 10
_WINDOW = 20


class KnottedScores(np.ndarray):
    """Scores that are linear between the values `knots`. Arithmetic on them drops the knots."""

    knots: Floats | None = None


def evenly_spaced(n: int, count: int) -> Ints:
    """`count` of `n` positions, from the first to the last. Halves are rounded as in R."""
    return np.rint(np.linspace(1, n, count)).astype(np.intp) - 1


def solve_piecewise(varName: str, x: Any, y: Any, w: Any = None) -> Floats | None:
    """The least squares fit of `y` by a broken line in `x`; None if `x` has under three values.

    The knots are 2 to 64 quantiles of `x`. Their number is the one that does best on a random
    half of the rows, when fitted on the other half. `w` are positive weights.
    """
    given, y, w = _checked(varName, x, y, w)
    order = given.argsort(kind="stable")
    x, y, w = given[order], y[order], w[order]
    if (n_values := np.count_nonzero(np.diff(x)) + 1) < 3:
        return None
    best = 2
    if (n := len(x)) > 2 * _ROWS_PER_KNOT:
        held = np.zeros(n, dtype=bool)
        held[stream(None).permutation(n)[: n // 2]] = True
        training, test_x, test_y = (x[~held], y[~held], w[~held]), x[held], y[held]
        most = min(n // _ROWS_PER_KNOT, int(n_values))
        counts = [count for count in _KNOT_COUNTS if count <= most]
        errors = (np.interp(test_x, *_broken_line(*training, k)) - test_y for k in counts)
        with np.errstate(over="ignore"):  # Knots that nearly coincide can give a wild fit.
            best = counts[np.argmin([np.square(each).sum() for each in errors])]
    knots, heights = _broken_line(x, y, w, best)
    scores: KnottedScores = np.interp(given, knots, heights).view(KnottedScores)
    scores.knots = knots
    return scores


def _broken_line(x: Floats, y: Floats, w: Floats, n_knots: int) -> tuple[Floats, Floats]:
    """The knots, and the fit at each, for sorted `x`.

    A row's fit is a blend of those at the two knots around it, so the equations are tridiagonal.
    """
    knots, mean = np.unique(x[evenly_spaced(len(x), n_knots)]), y @ w / w.sum()
    if len(knots) == 1:
        return knots, np.array([mean])
    starts = x.searchsorted(knots[:-1])
    sizes = np.diff(starts, append=len(x))
    upper = (x - knots[:-1].repeat(sizes)) / np.diff(knots).repeat(sizes)
    lower, y = 1 - upper, y - mean
    products = w * np.array([lower**2, lower * y, upper**2, upper * y, lower * upper])
    sums = np.add.reduceat(products, starts, axis=1)
    at_knots = np.zeros((2, len(knots)))
    at_knots[:, :-1] += sums[:2]
    at_knots[:, 1:] += sums[2:4]
    matrix = np.diag(at_knots[0]) + np.diag(sums[4], 1) + np.diag(sums[4], -1)
    return knots, mean + np.linalg.solve(matrix, at_knots[1])


def square_window(varName: str, x: Any, y: Any, w: Any = None) -> Floats | None:
    """The mean of `y` over about 20 rows with the nearest ranks of `x`; None up to 10 rows.

    Ties are put in random order. As in R, `w` is not used.
    """
    x, y, _ = _checked(varName, x, y, w)
    if (n := len(x)) <= 10:
        return None
    order = (x + 1j * stream(None).runif(n)).argsort()  # Complex numbers sort by both parts.
    width = max(min(_WINDOW, n // 3), -(-n // MOST_KNOTS))
    starts = np.arange(n) - width // 2
    starts, ends = starts.clip(0), (starts + width).clip(None, n)
    sums, scores = np.append(0, (y[order] - y.mean()).cumsum()), np.empty(n)
    scores[order] = y.mean() + (sums[ends] - sums[starts]) / (ends - starts)
    return scores


def solve_piecewisec(varName: str, x: Any, y: Any, w: Any = None) -> Floats | None:
    """`solve_piecewise` for a True or False `y`: the logit of the fit, less that of the mean."""
    return _as_log_odds(solve_piecewise(varName, x, y, w), y, w)


def square_windowc(varName: str, x: Any, y: Any, w: Any = None) -> Floats | None:
    """`square_window` for a True or False `y`: the logit of the fit, less that of the mean."""
    return _as_log_odds(square_window(varName, x, y, w), y, w)


def _as_log_odds(rates: Floats | None, y: Any, w: Any) -> Floats | None:
    if rates is None:
        return None
    return logit(np.asarray(rates)) - logit(np.average(np.asarray(y, float), weights=w))


def _checked(name: str, x: Any, y: Any, w: Any) -> tuple[Floats, Floats, Floats]:
    try:
        rows = np.array([x, y, np.ones(len(x)) if w is None else w], dtype=float)
        if rows.ndim != 2 or not np.isfinite(rows).all() or (rows[2] <= 0).any():
            raise ValueError
    except (TypeError, ValueError):
        raise DataError(
            f"To code {name!r}, x, y and w must be finite numbers, one of each per row, and w must "
            "be above 0. Leave out the other rows, as designs do for their customCoders."
        ) from None
    return rows[0], rows[1], rows[2]
