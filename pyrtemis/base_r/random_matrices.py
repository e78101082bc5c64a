"""rtemis's random matrices, drawn from R's stream column by column."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrtemis.base_r.sampling import rnorm, runif, set_seed
from pyrtemis.base_r.vectors import as_numbers
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, SizeError
from pyrtemis.core.options import flag, integer
from pyrtemis.data.frames import from_matrix
from pyrtemis.data.limits import MAX_CELLS

_CELLS_IN_CACHE = 32_000
_COUNT = integer(0, MAX_CELLS)


def rnormmat(
    nrow: int = 10,
    ncol: int = 10,
    mean: Any = 0,
    sd: Any = 1,
    return_df: bool = False,
    seed: int | None = None,
) -> Any:
    """An array of normal numbers, the same as R's from the same seed.

    - `mean`, `sd`: a number, or one for each column. Fewer are recycled.
    - `return_df`: give a DataFrame, with columns `V1`, `V2` and so on.
    - `seed`: given to `r.set_seed()` first.
    """
    return _matrix(rnorm, nrow, ncol, {"mean": mean, "sd": sd}, return_df, seed)


def runifmat(
    nrow: int = 10,
    ncol: int = 10,
    min: Any = 0,
    max: Any = 1,
    return_df: bool = False,
    seed: int | None = None,
) -> Any:
    """An array of uniform numbers from `min` to `max`, in the manner of `rnormmat()`."""
    return _matrix(runif, nrow, ncol, {"min": min, "max": max}, return_df, seed)


def _matrix(
    draw: Callable[..., Floats],
    nrow: int,
    ncol: int,
    parameters: dict[str, Any],
    return_df: bool,
    seed: int | None,
) -> Any:
    nrow, ncol, as_frame = _COUNT("nrow", nrow), _COUNT("ncol", ncol), flag("return_df", return_df)
    if nrow * ncol > MAX_CELLS:
        raise SizeError(f"Cannot draw {nrow * ncol:,} values; the limit is {MAX_CELLS:,}.")
    given = [as_numbers(name, value) for name, value in parameters.items()]
    if not all(map(len, given)):
        raise ConfigError(f"{' and '.join(parameters)} must each have at least one value.")
    if seed is not None:
        set_seed(seed)
    columns, step = np.empty((ncol, nrow)), max(_CELLS_IN_CACHE // max(nrow, 1), 1)
    for start in range(0, ncol if nrow else 0, step):
        block = columns[start : start + step]
        at = np.arange(start, start + len(block))
        own = (each if len(each) == 1 else each[at % len(each)].repeat(nrow) for each in given)
        block[:] = draw(block.size, *own).reshape(block.shape)
    return from_matrix(columns.T) if as_frame else columns.T
