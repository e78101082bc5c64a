"""Decomposing a table outside `train()`."""

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.core.errors import ConfigError, DataError, counted, quoted
from pyrtemis.core.notices import UnscoredWarning, one_warning_per_cause, say, warn
from pyrtemis.core.options import choice, instance, optional
from pyrtemis.data.columns import Field
from pyrtemis.data.frames import as_frame, to_frame, to_table, to_table_like
from pyrtemis.data.marks import estimated_steps, mark, mark_if_same
from pyrtemis.data.table import Schema
from pyrtemis.outcomes.cases import Cases
from pyrtemis.steps.decomposition.base import Decomposition, DecompositionConfig
from pyrtemis.steps.decomposition.ica import ICAConfig
from pyrtemis.steps.decomposition.pca import PCAConfig

_CONFIGS: dict[str, type[DecompositionConfig]] = {"PCA": PCAConfig, "ICA": ICAConfig}


@one_warning_per_cause()
def decomp(
    x: object,
    algorithm: str | None = None,
    config: DecompositionConfig | None = None,
    *,
    verbosity: int = 1,
) -> Decomposition:
    """Find the components of a table. They are in the result's `transformed`.

    To assess a model on components, pass the config to `train(decomposition_config=)` instead,
    which finds them on training rows only.

    - `x`: a table with no outcome. All its columns are decomposed, or the config's `features`.
    - `algorithm`: `"PCA"` or `"ICA"`, with default options. With no `config` either, ICA is run.
    - `config`: from `setup_PCA()` or `setup_ICA()`.
    - `verbosity`: 0 silences the message.
    """
    config = _config(algorithm, config)
    frame = as_frame(x)
    table = to_table(frame, config.features and list(dict.fromkeys(config.features)))
    state, scores = evolve(config, features=table.names).learn(Cases(table))
    say(verbosity, _message(state, len(frame)))
    transformed = mark(to_frame(scores, frame.index), frame, [f"decomp(): {config.algorithm}"])
    return Decomposition(config, state.decom, transformed)


def _config(algorithm: str | None, config: DecompositionConfig | None) -> DecompositionConfig:
    if isinstance(algorithm, DecompositionConfig):
        raise ConfigError(f"Pass the config by name: decomp(x, config={algorithm.setup_name()}()).")
    optional(choice(*_CONFIGS))("algorithm", algorithm)
    if config is None:
        return _CONFIGS[algorithm or "ICA"]()
    instance(DecompositionConfig, "from setup_PCA() or setup_ICA()")("config", config)
    if algorithm not in (None, config.algorithm):
        raise ConfigError(
            f"algorithm is {algorithm!r}, but config is from {config.setup_name()}(). "
            "Leave algorithm out."
        )
    if tuned := config.candidates():
        raise ConfigError(
            f"decomp() cannot tune {quoted(tuned)}. Give it one value, or pass the config to "
            "train(decomposition_config=...)."
        )
    return config


@one_warning_per_cause()
def apply_decomp(decom: Decomposition, new_data: object, *, verbosity: int = 1) -> pd.DataFrame:
    """The components of new rows, by what the decomposition learned from its own.

    - `decom`: from `decomp()`, or a trained model's `decomposition`.
    - `new_data`: a table with the decomposed features, in any order. If the config names its
      `features`, the other columns are kept, before the components.
    - `verbosity`: 0 silences the message.
    """
    instance(Decomposition, "the result of decomp()")("decom", decom)
    frame = as_frame(new_data, "new_data")
    scores = decom.apply(to_table_like(frame, Schema(tuple(map(Field, decom.features)))))
    if n_unscored := int(np.isnan(scores.numbers[0]).sum()):
        warn(
            UnscoredWarning,
            f"The components are missing in {counted(n_unscored, 'row')} with a missing or "
            "infinite feature. Fill those values first.",
        )
    result = mark_if_same(to_frame(scores, frame.index), decom.transformed)
    steps = estimated_steps(result)
    if decom.config.features is not None and frame.shape[1] > len(decom.features):
        kept = frame.drop(columns=list(decom.features))
        if clashes := [name for name in scores.names if name in kept]:
            raise DataError(f"new_data already has a column {quoted(clashes)}. Rename or drop it.")
        result = pd.concat([kept, result], axis=1)
    say(verbosity, _message(decom, len(frame)))
    return mark(result, frame, steps)


def _message(decom: Decomposition, n_rows: int) -> str:
    return (
        f"{decom.algorithm} turned {counted(len(decom.features), 'feature')} of "
        f"{counted(n_rows, 'case')} into {counted(decom.k, 'component')}."
    )
