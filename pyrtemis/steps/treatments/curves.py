"""Custom coders: calling one, and turning its scores of a numeric column into a curve."""

from typing import Any, NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import ConfigError
from pyrtemis.steps.treatments.recipe import CustomCoder
from pyrtemis.steps.treatments.rounding import ROUNDING
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.smoothers import MOST_KNOTS, evenly_spaced


class CurveKey(NamedTuple):
    """The position of a column's reader, a coder, and the response that it is given."""

    position: int
    coder: CustomCoder
    response: int | None


class CurveFit(NamedTuple):
    """What one fit learned. A single knot means that the code is constant."""

    knots: Floats
    """A row of rising values, and a row of their codes."""
    missing: float
    n_values: int = 0


def coder_scores(coder: CustomCoder, name: str, x: Array, y: Array, weights: Floats) -> Any:
    """A coder's one number per row, or None if it makes no variable of these rows."""
    if (given := coder.function(name, x.copy(), y.copy(), weights.copy())) is None:
        return None
    scores = np.asanyarray(given)
    if scores.shape != y.shape or scores.dtype.kind not in "fiub" or not np.isfinite(scores).all():
        raise ConfigError(
            f"The custom coder {coder.code!r} must return one finite number per row, or None, but "
            f"did not for column {name!r}."
        )
    return scores


def learn_curve(key: CurveKey, name: str, values: Floats, sample: FitRows) -> CurveFit:
    """The mean score at each value of the sample's good rows.

    Bad values get the code of no effect. So do all rows if the coder gives nothing, where R
    would take the code that all rows gave, and with it their outcomes.
    """
    coder, x = key.coder, sample.pick(values)
    y, weights = sample.outcome(key.response), sample.weights
    if (good := np.isfinite(x)).any():
        x, y, weights = x[good], y[good], weights[good]
    missing = 0.0 if sample.binary or coder.center else float(np.average(y, weights=weights))
    moves = good.any() and x.min() < x.max()
    given = coder_scores(coder, name, x, y, weights) if moves else None
    if given is None:
        return CurveFit(np.array([[0], [missing]]), missing)
    scores = np.asarray(given, dtype=float)
    distinct, places, counts = np.unique(x, return_inverse=True, return_counts=True)
    codes = np.bincount(places, scores) / counts
    if np.ptp(codes) <= ROUNDING * np.abs(scores).max():
        kept = np.array([0])
    elif (knots := getattr(given, "knots", None)) is not None:
        kept = distinct.searchsorted(knots)
    else:
        kept = evenly_spaced(len(distinct), min(len(distinct), MOST_KNOTS))
    shift = np.average(scores, weights=weights) if coder.center else 0
    return CurveFit(np.array([distinct[kept], codes[kept] - shift]), missing, len(distinct))
