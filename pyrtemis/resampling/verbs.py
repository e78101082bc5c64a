"""`resample()`."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.core.notices import say
from pyrtemis.core.options import instance, integer
from pyrtemis.data.columns import Column
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.frames import as_frame, positions_of
from pyrtemis.outcomes.cases import as_groups, as_times
from pyrtemis.resampling.configs import KFoldConfig, ResamplerConfig
from pyrtemis.resampling.resampler import Resampler

_TEN_FOLDS = KFoldConfig()
_CONFIG = instance(ResamplerConfig, "a resampling config, such as setup_KFold()")
_VERBOSITY = integer()


def resample(x: Any, config: ResamplerConfig = _TEN_FOLDS, verbosity: int = 1) -> Resampler:
    """Split rows into training and test sets. The same seed gives the same rows as in R.

    - `x`: a table or matrix, stratified by its last column unless the config names another;
      or a single list, array or Series.
    - `config`: `setup_KFold()`, `setup_StratSub()`, `setup_StratBoot()`, `setup_Bootstrap()`,
      `setup_LOOCV()`, `setup_RollingOrigin()` or `setup_Custom()`. Without a seed, it draws from
      the stream that `r.set_seed` sets.
    - `verbosity`: 2 or more writes the config to stderr.

    The result's `resamples` holds each resample's training rows, as positions for `.iloc`, and
    `held_out(i)` gives its test rows.
    """
    _CONFIG("config", config)
    if _VERBOSITY("verbosity", verbosity) > 1:
        say(verbosity, str(config))
    if not hasattr(x, "columns") and not isinstance(x, Mapping | Set):
        return Resampler(config, config.draw(_vector(x, config)))
    frame = as_frame(x)
    groups = None if config.id_column is None else as_groups(frame, config.id_column)
    times = None if config.time_column is None else as_times(frame, config.time_column)
    return Resampler(config, config.draw(_strata(frame, config.strata_column), groups, times=times))


def _vector(x: Any, config: ResamplerConfig) -> Column:
    if name := config.strata_column or config.id_column or config.time_column:
        raise ConfigError(
            f"The config names the column {name!r}, but x has no column names. "
            "Pass the table that holds the column."
        )
    is_matrix = isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[1] > 0
    return as_column("x", x[:, -1] if is_matrix else x)


def _strata(frame: pd.DataFrame, name: str | None) -> Column:
    if not len(frame.columns):
        raise DataError("x has no columns. Put the outcome in its last column.")
    name = frame.columns[-1] if name is None else name
    positions_of(frame, [name])
    return as_column(name, frame[name])
