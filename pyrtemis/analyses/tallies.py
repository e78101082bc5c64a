"""What counting says of a vector or table: its size, its mode, and its classes' balance."""

from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.base_r.vectors import as_vector, values_of
from pyrtemis.core.errors import DataError, DataTypeError
from pyrtemis.core.notices import write_line
from pyrtemis.core.options import flag, integer
from pyrtemis.data.columns import DISCRETE, Kind
from pyrtemis.data.dtypes import to_pandas


def size(x: Any, verbosity: int = 1) -> tuple[int, ...]:
    """Print and return the dimensions of a table or array, or the length of anything else."""
    shape = tuple(getattr(x, "shape", ())) or (0 if x is None else len(values_of(x)),)
    if integer()("verbosity", verbosity) > 0:
        write_line(" x ".join(f"{n:,}" for n in shape) + " ")
    return shape


def get_mode(x: Any, na_rm: bool = True, getlast: bool = True, retain_class: bool = True) -> Any:
    """The commonest value of a vector, or None if it has none.

    - `na_rm`: has no effect, since in R too a missing value is never the mode.
    - `getlast`: a tie goes to the value that first appears latest. If False, to the first in order.
    - `retain_class`: has no effect. The result is always a value of `x`.
    """
    column = as_vector("x", x)
    rows = np.flatnonzero(~column.is_missing())
    if not len(rows):
        return None
    column = column.as_factor() if column.kind is Kind.CHARACTER else column
    codes, distinct = pd.factorize(column.values[rows])
    counts = np.bincount(codes)
    tied = np.flatnonzero(counts == counts.max())
    code = tied[-1] if flag("getlast", getlast) else tied[distinct[tied].argmin()]
    return pd.Series(to_pandas(column.take(rows[[(codes == code).argmax()]]))).tolist()[0]


def class_imbalance(x: Any) -> float:
    """How unequal the K classes of `x` are: from 0 if all are as common, to K - 1 if one has all.

    It is K times the sum of (share - 1/K) squared. Unused levels count, and missing values do not.
    """
    column = as_vector("x", x)
    if column.is_missing().all():
        raise DataError("x has no values, and so no classes. Give it some.")
    if column.kind not in DISCRETE:
        raise DataTypeError(
            f"x must hold classes, not {column.kind} values. Convert it with pd.Categorical(x)."
        )
    counts = column.as_factor().level_counts()
    return float(len(counts) * np.square(counts / counts.sum() - 1 / len(counts)).sum())
