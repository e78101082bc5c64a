"""Decomposing a table outside `train()`."""

from attrs import evolve

from pyrtemis.core.errors import ConfigError, counted, quoted
from pyrtemis.core.notices import one_warning_per_cause, say
from pyrtemis.core.options import choice, instance, optional
from pyrtemis.data.frames import as_frame, to_frame, to_table
from pyrtemis.data.marks import mark
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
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
    state, scores = evolve(config, features=table.names).learn(Cases(table), Context())
    say(verbosity, what_it_did(state, len(frame)))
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


def what_it_did(decom: Decomposition, n_rows: int) -> str:
    return (
        f"{decom.algorithm} turned {counted(len(decom.features), 'feature')} of "
        f"{counted(n_rows, 'case')} into {counted(decom.k, 'component')}."
    )
