"""The arithmetic of R's `cut()` and `quantile()`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.data.columns import MISSING

_MOST_LABEL_DIGITS = 12


def equal_breaks(x: Floats, n: int) -> Floats:
    """The breaks of `cut(x, n)`. NaN is skipped; the rest of `x` must be finite, and not empty.

    The outer breaks lie a thousandth of the range outside it.
    """
    low, high = float(np.fmin.reduce(x)), float(np.fmax.reduce(x))
    if low == high:
        margin = (abs(low) or 1) / 1000
        return _spaced(low - margin, high + margin, n)
    breaks, margin = _spaced(low, high, n), (high - low) / 1000
    breaks[0], breaks[-1] = low - margin, high + margin
    return breaks


def _spaced(low: float, high: float, n: int) -> Floats:
    # In quarters, which is exact, so that a range wider than the largest double does not overflow.
    points: Floats = (low / 4 + np.arange(n + 1) * ((high / 4 - low / 4) / n)) * 4
    points[-1] = high
    return points


def bin_codes(
    x: Floats, breaks: Floats, *, right: bool = True, include_lowest: bool = False
) -> Ints:
    """The 0-based bin of each value among sorted `breaks`, or -1 if it is missing or outside."""
    last = len(breaks) - 2
    codes = np.searchsorted(breaks, x, "left" if right else "right").astype(np.int32) - 1
    codes[codes > last] = MISSING
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else last
    return codes


def interval_labels(
    breaks: Floats, *, right: bool = True, include_lowest: bool = False, digits: int = 3
) -> tuple[str, ...]:
    """Labels such as `(0,2.5]`, with the fewest digits from `digits` up that tell breaks apart."""
    # R pads the infinite ends to one width.
    infinite = {-np.inf: "-Inf", np.inf: " Inf" if breaks[0] == -np.inf else "Inf"}
    for shown in range(digits, max(digits, _MOST_LABEL_DIGITS) + 1):
        ends = [infinite.get(end, f"{end + 0.0:.{shown}g}") for end in map(float, breaks)]
        if len(set(ends)) == len(ends):
            break
    else:
        return tuple(f"Range_{number}" for number in range(1, len(breaks)))
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if include_lowest:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return tuple(labels)


def quantiles(x: Floats, probs: Floats | Sequence[float]) -> Floats:
    """R's default (type 7) quantiles of the values that are not NaN; NaN if there are none."""
    ordered = np.sort(x)
    n = int(ordered.searchsorted(np.nan))
    if n == 0:
        return np.full(len(probs), np.nan)
    # R counts from 1 here, which rounds differently from counting from 0.
    index = 1 + (n - 1) * np.asarray(probs, dtype=np.float64)
    below, above = ordered[np.floor(index).astype(int) - 1], ordered[np.ceil(index).astype(int) - 1]
    share = index - np.floor(index)
    with np.errstate(invalid="ignore"):
        between: Floats = (1 - share) * below + share * above
    np.copyto(between, below, where=below == above)
    return between
