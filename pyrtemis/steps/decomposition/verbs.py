"""Decomposing a table outside `train()`."""

import pandas as pd
from attrs import evolve

from pyrtemis.core.errors import ConfigError, counted, quoted
from pyrtemis.data.frames import to_frame, to_table
from pyrtemis.data.marks import mark
from pyrtemis.steps.decomposition.base import DecomposeConfig, Decomposition
from pyrtemis.steps.decomposition.catalog import ALGORITHMS, algorithm_named
from pyrtemis.steps.decomposition.summary import Summary


def decomposed(frame: pd.DataFrame, call: DecomposeConfig) -> Decomposition:
    algorithm = None if call.algorithm is None else algorithm_named(call.algorithm)
    config = call.decomposition_config or ALGORITHMS[algorithm or "ICA"]()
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
    table = to_table(frame, config.features and list(dict.fromkeys(config.features)))
    found, scores = evolve(config, features=table.names).fit(table, None)
    transformed = to_frame(Decomposition(config, found).with_scores(table, scores), frame.index)
    restored = found.restored if config.traits.invertible else None
    return Decomposition(
        config,
        found,
        mark(transformed, frame, [f"decomp(): {config.algorithm}"]),
        evolve(call, algorithm=config.algorithm, decomposition_config=config),
        Summary.pending(table.names, table.numbers, scores, restored),
    )


def what_it_did(decom: Decomposition, n_rows: int) -> str:
    return (
        f"{decom.algorithm} turned {counted(len(decom.features), 'feature')} of "
        f"{counted(n_rows, 'case')} into {counted(decom.k, 'component')}."
    )
