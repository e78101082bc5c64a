"""`decomp`, the components of new rows, and what they keep of a table."""

from os import PathLike

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, counted, quoted
from pyrtemis.core.notices import (
    DataWarning,
    UnscoredWarning,
    level_of,
    one_warning_per_cause,
    say,
    warn,
)
from pyrtemis.core.options import instance, optional
from pyrtemis.data.columns import Field
from pyrtemis.data.fingerprint import DataFingerprint
from pyrtemis.data.frames import as_frame, from_matrix, to_frame, to_table_like
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.data.marks import estimated_steps, mark, mark_if_same
from pyrtemis.data.table import Schema, Table
from pyrtemis.files.models.runs import save_run
from pyrtemis.files.paths import a_path
from pyrtemis.files.tables.read import new_rows, read
from pyrtemis.steps.decomposition.base import (
    DecomposeConfig,
    Decomposition,
    DecompositionConfig,
    a_decomposition,
)
from pyrtemis.steps.decomposition.summary import (
    DecompositionMetrics,
    reconstruction_scores,
)
from pyrtemis.steps.decomposition.verbs import decomposed, what_it_did

_fitted = instance(Decomposition, "the result of decomp()")


@one_warning_per_cause()
def decomp(
    x: object,
    algorithm: str | None = None,
    config: DecompositionConfig | None = None,
    outdir: str | PathLike[str] | None = None,
    verbosity: int = 1,
) -> Decomposition:
    """Find the components of a table. They are in the result's `transformed`.

    To assess a model on components, pass the config to `train(decomposition_config=)` instead,
    which finds them on training rows only.

    - `x`: a table or 2-D array with no outcome. All its columns are decomposed, or the config's
      `features`. Or, alone, the result of `setup_DecomposeConfig()`.
    - `algorithm`: one of `available_decomposition()`, with default options. With no `config`
      either, ICA is run.
    - `config`: from `setup_PCA()`, `setup_ICA()`, `setup_NMF()`, `setup_Isomap()`, `setup_tSNE()`
      or `setup_UMAP()`.
    - `outdir`: where to save the result, in a new folder such as `decomp_PCA`.
    - `verbosity`: 0 silences messages.
    """
    verbosity = level_of(verbosity)
    if isinstance(algorithm, DecompositionConfig):
        raise ConfigError(f"Pass the config by name: decomp(x, config={algorithm.setup_name()}()).")
    if isinstance(x, DecomposeConfig):
        if x.dat_path is None or (algorithm, config, outdir) != (None, None, None):
            raise ConfigError(
                "decomp() takes a DecomposeConfig alone. Give setup_DecomposeConfig() the "
                "dat_path and all other arguments."
            )
        call, outdir, verbosity = x, x.outdir, min(verbosity, x.verbosity)
        frame = read(x.dat_path, verbosity=verbosity)
    else:
        config = optional(a_decomposition)("config", config)
        call = DecomposeConfig(
            algorithm=algorithm, decomposition_config=config, verbosity=verbosity
        )
        frame = as_frame(from_matrix(x))
    if outdir is not None:
        call = evolve(call, outdir=str(outdir := a_path("outdir", outdir)))
    result = decomposed(frame, call)
    say(verbosity, what_it_did(result, len(frame)))
    if outdir is not None:
        run = evolve(call, algorithm=result.algorithm, verbosity=max(verbosity, 0))
        save_run(result, "decomposition", "decomp", run)
    return result


@one_warning_per_cause()
def apply_decomp(decom: Decomposition, new_data: object, *, verbosity: int = 1) -> pd.DataFrame:
    """The components of new rows, by what the decomposition learned from its own.

    - `decom`: from `decomp()`, or a trained model's `decomposition`.
    - `new_data`: a table, a file's path or one case. If the config names its
      `features`, the other columns are kept, before the components.
    - `verbosity`: 0 silences the message.
    """
    frame, table = _rows(_fitted("decom", decom), new_data, "new_data")
    scores = decom.apply(table)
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
    say(verbosity, what_it_did(decom, len(frame)))
    return mark(result, frame, steps)


@one_warning_per_cause()
def reconstruct(decom: Decomposition, x: object, verbosity: int = 1) -> pd.DataFrame:
    """What the components keep of a table: its rows are encoded, and decoded in their own units.

    - `decom`: a PCA, ICA or NMF, from `decomp()` or a trained model's `decomposition`.
    - `x`: any rows, as `apply_decomp()` takes them. Columns that were not decomposed stay as
      they are, and all keep their places.
    - `verbosity`: 0 silences the message.
    """
    frame, table = _rows(_fitted("decom", decom), x, "x")
    with np.errstate(invalid="ignore", over="ignore"):
        restored = decom.decom.restored(table.numbers)
    if (unscored := ~np.isfinite(restored).all(axis=0)).any():
        restored[:, unscored] = np.nan
        warn(
            UnscoredWarning,
            f"Nothing is reconstructed in {counted(unscored.sum(), 'row')} with a missing or "
            "infinite feature. Fill those values first.",
        )
    result = to_frame(Table(_schema(decom), restored, table.codes), frame.index)
    result = pd.concat([result, frame.drop(columns=result.columns)], axis=1)[frame.columns]
    say(verbosity, f"Reconstructed {counted(len(frame), 'case')} from {decom.algorithm}.")
    return mark(result, frame, [f"decomp(): {decom.algorithm}"] * _is_own(decom, table.numbers))


@one_warning_per_cause()
def decomp_metrics(
    decom: Decomposition, x: object, new_data: object = None, verbosity: int = 1
) -> DecompositionMetrics:
    """How much of a table its components keep, and how distinct they are.

    `applicable_metrics()` tells which metrics each algorithm has.

    - `decom`: from `decomp()`, or a trained model's `decomposition`.
    - `x`: the table that it was fitted on.
    - `new_data`: other rows, for the out-of-sample metrics of a PCA, ICA or NMF.
    - `verbosity`: 0 silences the warning that `x` holds other values than were fitted.
    """
    block = _complete_rows(_fitted("decom", decom), x, "x")
    found, traits, own = decom.decom, decom.config.traits, decom.data_fingerprint
    if own and own.n_rows != block.shape[1]:
        raise DataError(
            f"x has {counted(block.shape[1], 'row')}, but the decomposition was fitted on "
            f"{own.n_rows:,}. Give that table as x, and other rows as new_data."
        )
    is_own = _is_own(decom, block)
    if own and not is_own and level_of(verbosity):
        warn(
            DataWarning,
            "x is not the table that was decomposed: it has the same shape and column names, "
            "different values. Give other rows as new_data.",
        )
    if (metrics := decom.metrics) is None or (traits.can_apply and not is_own):
        restored = found.restored if traits.invertible else None
        metrics = DecompositionMetrics.of(block, found.scores(block), restored)
    if new_data is None:
        return metrics
    new = _complete_rows(decom, new_data, "new_data")
    kept, error, _ = reconstruction_scores(new, found.restored)
    return evolve(
        metrics,
        sample=None,
        oos_explained_variance_ratio=kept,
        oos_relative_reconstruction_error=error,
        reconstruction_gap=error - metrics.relative_reconstruction_error,
    )


def _schema(decom: Decomposition) -> Schema:
    return Schema(tuple(map(Field, decom.features)))


def _rows(decom: Decomposition, x: object, argument: str) -> tuple[pd.DataFrame, Table]:
    frame = new_rows(from_matrix(x), schema := _schema(decom), argument)
    return frame, to_table_like(frame, schema, argument)


def _complete_rows(decom: Decomposition, x: object, argument: str) -> Floats:
    table = _rows(decom, x, argument)[1]
    if not table.n_rows:
        raise DataError(f"{argument} has no rows to measure.")
    if gaps := table.unusable(missing=True):
        raise DataError(
            f"{argument} has missing or infinite values in {quoted(gaps)}. Drop or fill those rows."
        )
    check_magnitudes(table.names, table.numbers)
    return table.numbers


def _is_own(decom: Decomposition, block: Floats) -> bool:
    """Whether these are the rows that were given to `decomp()`."""
    own = decom.data_fingerprint
    if own is None or own.n_rows != block.shape[1]:
        return False
    return own == DataFingerprint.of(decom.features, block)
