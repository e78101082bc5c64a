"""Which columns and cases are dropped, before any is transformed."""

from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Bools
from pyrtemis.core.errors import ConfigError, counted, suggestion
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.expectations import empty_columns
from pyrtemis.data.table import Table
from pyrtemis.steps.preprocessing.options import ColumnOptions


def named_columns(
    config: ColumnOptions, names: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the columns in `exclude`, and of the others in `remove_features`."""
    excluded = _resolve("exclude", config.exclude, names)
    removed = _resolve("remove_features", config.remove_features, names)
    return excluded, tuple([name for name in removed if name not in excluded])


def _resolve(option: str, columns: Any, names: Sequence[str]) -> tuple[str, ...]:
    if not columns:
        return ()
    known = dict(enumerate(names)) | {name: name for name in names}
    for column in columns:
        if column not in known and isinstance(column, str):
            raise ConfigError(
                f"{option} names {column!r}, which is not a feature. {suggestion(column, names)}"
            )
        if column not in known:
            raise ConfigError(
                f"{option} holds position {column}, but x has {counted(len(names), 'feature')}. "
                "Positions count from 0; names work too."
            )
    return tuple(dict.fromkeys(known[column] for column in columns))


def constant_features(
    config: ColumnOptions, x: Table, spared: Collection[str] = ()
) -> tuple[str, ...]:
    """The columns that `remove_constants` drops."""
    if not config.remove_constants:
        return ()
    names = []
    for column in x:
        missing = column.is_missing()
        values = column.values[~missing]
        judged = config.remove_constants_skip_missing or not missing.any()
        if judged and (values == values[:1]).all() and column.name not in spared:
            names.append(column.name)
    return tuple(names)


def unfillable_features(x: Table, spared: Collection[str]) -> tuple[str, ...]:
    """The columns that have no value to impute from, as a rare one may not in a fold."""
    # A table of its own, so that a fold's numbers are not kept beside the preprocessor's copy.
    x = evolve(x)
    names = [name for name in empty_columns(x, x.unusable(missing=True)) if name not in spared]
    if names:
        message = "The training rows have no value in {} to impute from, so it is left out."
        warn(DataWarning, message, map(repr, names))
    return tuple(names)


def sparse_features(x: Table, threshold: float) -> tuple[str, ...]:
    """The columns that are missing in at least a share of the rows."""
    return tuple([column.name for column in x if column.is_missing().mean() >= threshold])


def first_occurrences(x: Table) -> Bools:
    """Whether each row differs from all before it."""
    columns = pd.DataFrame({column.name: column.values for column in x}, copy=False)
    return cast(Bools, ~columns.duplicated().to_numpy())


@stored("CaseFilter")
@frozen
class CaseFilter:
    """Keeps the cases that are missing in fewer than `limit` of the named columns."""

    names: tuple[str, ...]
    limit: int

    @classmethod
    def below_share(cls, names: tuple[str, ...], threshold: float) -> "CaseFilter":
        shares = np.arange(len(names) + 1) / max(len(names), 1)
        return cls(names, int(np.searchsorted(shares, threshold)))

    def keeps(self, x: Table, frame: pd.DataFrame) -> Bools:
        """Judge the rows of `x`, which came from `frame` and may lack some of its columns."""
        gaps = np.zeros(x.n_rows, dtype=np.int32)
        for name in self.names:
            if name in x:
                gaps += x[name].is_missing()
            elif name in frame:
                gaps += frame[name].isna().to_numpy()
        return gaps < self.limit
