"""`set_seed`, and the functions that draw from the stream that it sets."""

from collections.abc import Callable, Set
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.base_r.random import stream
from pyrtemis.base_r.vectors import as_numbers
from pyrtemis.base_r.weighted import weighted_draws
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, DataTypeError, SizeError, counted
from pyrtemis.core.options import flag, integer
from pyrtemis.data.limits import MAX_CELLS

_LARGEST = 1e299
"""Leaves room to add up `MAX_CELLS` numbers without overflow."""
_R_INTEGER_MAX = 2**31 - 1
_SEED = integer(-_R_INTEGER_MAX, _R_INTEGER_MAX)
_COUNT = integer(0, _R_INTEGER_MAX)


def set_seed(seed: int) -> None:
    """R's `set.seed()`: restart the stream that unseeded draws come from.

    numpy's and Python's own generators are left alone.
    """
    stream(None).restart(_SEED("seed", seed))


def runif(n: int, min: Any = 0, max: Any = 1) -> Floats:
    """`n` uniform numbers between `min` and `max`, each a number or a vector that is recycled."""
    n = _n_draws("n", n)
    low, high = _parameter("min", min, n), _parameter("max", max, n)
    if (low > high).any():
        raise ConfigError("min must not be above max.")
    return _stretch(stream(None).runif, n, low, high - low)


def rnorm(n: int, mean: Any = 0, sd: Any = 1) -> Floats:
    """`n` normal numbers with `mean` and `sd`, each a number or a vector that is recycled."""
    n = _n_draws("n", n)
    center, spread = _parameter("mean", mean, n), _parameter("sd", sd, n)
    if (spread < 0).any():
        raise ConfigError("sd must not be negative.")
    return _stretch(stream(None).rnorm, n, center, spread)


def _n_draws(argument: str, value: object) -> int:
    n: int = _COUNT(argument, value)
    if n > MAX_CELLS:
        raise SizeError(
            f"Cannot draw {n:,} values; the limit is {MAX_CELLS:,}. Draw fewer at once."
        )
    return n


def _parameter(argument: str, given: Any, n: int) -> Floats:
    values = as_numbers(argument, given)
    if not len(values) or not (np.abs(values) < _LARGEST).all():
        raise ConfigError(f"{argument} must be finite numbers below {_LARGEST}, none missing.")
    return values if len(values) == 1 else np.resize(values, n)


def _stretch(draw: Callable[[int], Floats], n: int, offset: Floats, scale: Floats) -> Floats:
    """`offset + scale * draw(n)`. Where `scale` is 0, R takes nothing from the stream."""
    varies = np.broadcast_to(scale > 0, n)
    standard = np.zeros(n)
    standard[varies] = draw(int(np.count_nonzero(varies)))
    return offset + scale * standard


def sample(x: Any, size: int | None = None, replace: bool = False, prob: Any = None) -> Any:
    """R's `sample()`: an array of items drawn from `x`, or a Series if `x` is one.

    - `x`: the items, or a number `n`, which stands for 1 to `n` as in R. Subtract 1 from those
      draws to use them with `.iloc`.
    - `size`: how many to draw; by default, as many as there are.
    - `replace`: whether an item can be drawn again.
    - `prob`: a weight for each item.
    """
    if isinstance(x, Real):
        return _positions(_COUNT("x", x), size, replace, prob) + 1
    if not pd.api.types.is_list_like(x) or getattr(x, "ndim", 1) != 1 or isinstance(x, Set):
        raise DataTypeError(
            f"x must be a number, list, array or Series, not {type(x).__name__}. "
            "To sample a table's rows, use x.iloc[r.sample(len(x)) - 1]."
        )
    items = x if hasattr(x, "take") else pd.Series(x).to_numpy()
    return items.take(_positions(len(items), size, replace, prob))


def _positions(n: int, size: int | None, replace: bool, prob: Any) -> Ints:
    size, replace = _n_draws("size", n if size is None else size), flag("replace", replace)
    weights = None if prob is None else _weights(prob, n)
    available = n if weights is None else int(np.count_nonzero(weights))
    if size > available and not (replace and available):
        raise ConfigError(
            f"Cannot draw {size:,} from {counted(available, 'item')}"
            f"{'' if weights is None else ' with a positive prob'}. "
            f"Lower size{', or set replace=True' if available else ' to 0'}."
        )
    if weights is None or size == 0:
        return stream(None).sample_int(n, size, replace)
    return weighted_draws(weights, size, stream(None), replace=replace)


def _weights(prob: Any, n: int) -> Floats:
    weights = as_numbers("prob", prob)
    if len(weights) != n or not ((weights >= 0) & (weights < _LARGEST)).all():
        raise ConfigError(
            f"prob must be {counted(n, 'number')} from 0 to {_LARGEST}, one per item, none missing."
        )
    return weights
