"""The tables of one `train()` call, checked and converted once."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import ConfigError, DataError, SizeError, counted, quoted, suggestion
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC, Column, Field
from pyrtemis.data.dtypes import as_column, conform, label_of
from pyrtemis.data.frames import positions_of, to_table, to_table_like
from pyrtemis.data.marks import estimated_steps
from pyrtemis.outcomes.cases import Cases, as_groups, as_outcome, as_weights
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.resampling.resampler import Resampler

MAX_CLASSES = 1_000


@stored("Truth")
@frozen(eq=False)
class Truth:
    """What a model keeps of a table: its outcome, the caller's index, and its leak marks."""

    y: Column
    index: "pd.Index[Any]"
    estimated_steps: tuple[str, ...]
    groups: Ints | None = None
    """The number of each row's group, where groups are declared and the table has them."""


@frozen(eq=False)
class Dataset:
    cases: Cases
    truth: Truth


def training_set(
    frame: pd.DataFrame, *, weights: Any, groups: str | None, positive_class: str | None, seed: int
) -> Dataset:
    """`weights` is a vector or, like `groups`, the name of a column that is then no feature."""
    if frame.empty:
        raise DataError(
            f"x has {counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}. "
            "train() needs rows, with features and then the outcome in the last column."
        )
    *others, outcome = frame.columns.tolist()
    reserved = [name for name in (groups, weights) if isinstance(name, str)]
    positions_of(frame, reserved)
    if outcome in reserved:
        raise DataError(
            f"Column {outcome!r} is the last, so it is the outcome, and cannot also hold groups "
            "or weights. Move the real outcome there with set_outcome()."
        )
    if not (features := [name for name in others if name not in reserved]):
        raise DataError(f"x has no feature, only the outcome {outcome!r}. Put features before it.")
    y = _with_positive(_checked(as_outcome(as_column(outcome, frame[outcome]))), positive_class)
    if isinstance(weights, str):
        weights = frame[weights]
    cases = Cases(
        to_table(frame, features),
        y,
        None if weights is None else as_weights(weights, frame),
        None if groups is None else as_groups(frame, groups),
        (seed,),
    )
    return Dataset(cases, Truth(y, frame.index.view(), estimated_steps(frame), cases.groups))


def _checked(y: Column) -> Column:
    low, high = y.values.min(), y.values.max()
    if low == high:
        value = y.levels[0] if y.levels else float(low)
        raise DataError(
            f"The outcome {y.name!r} is {value!r} in every row, so there is nothing to learn. The "
            "outcome is the last column; move another there with set_outcome()."
        )
    if len(y.levels) > MAX_CLASSES:
        raise SizeError(
            f"The outcome {y.name!r} has {len(y.levels):,} classes; the limit is {MAX_CLASSES:,}. "
            "If it holds numbers, convert it with pd.to_numeric(); if it is an identifier, move "
            "the real outcome to the last column with set_outcome()."
        )
    if not y.levels and (low, high) == (0, 1) and not (y.values % 1).any():
        warn(
            DataWarning,
            f"The outcome {y.name!r} holds only 0 and 1, but it is numeric, so this is a "
            f"regression. To classify, convert it: x[{y.name!r}].astype('category').",
        )
    return y


def _with_positive(y: Column, positive_class: str | None) -> Column:
    if positive_class is None:
        return y
    if len(y.levels) != 2:
        has = f"{len(y.levels)} classes" if y.levels else "numbers"
        raise ConfigError(
            f"positive_class needs two classes, but the outcome {y.name!r} has {has}. Leave it out."
        )
    if positive_class not in y.levels:
        raise ConfigError(
            f"positive_class {positive_class!r} is no class of {y.name!r}. "
            + suggestion(positive_class, y.levels)
        )
    return y if y.levels[1] == positive_class else y.keep_levels(np.array([1, 0]))


def held_out_set(
    frame: pd.DataFrame, training: Cases, groups: str | None, argument: str
) -> Dataset:
    """Validation or test rows, with their columns and classes matched to training's by name."""
    trained = training.outcome.field
    positions_of(frame, [trained.name], argument)
    if not len(frame):
        raise DataError(f"{argument} has no rows. Leave it out, or give it some.")
    y = as_outcome(conform(as_column(trained.name, frame[trained.name]), trained))
    if y.kind not in NUMERIC:
        y = _in_classes(y, trained, argument)
    cases = Cases(to_table_like(frame, training.x.schema, argument), y)
    ids = as_groups(frame, groups) if groups is not None and groups in frame else None
    return Dataset(cases, Truth(y, frame.index.view(), estimated_steps(frame), ids))


def _in_classes(y: Column, trained: Field, argument: str) -> Column:
    if unseen := y.unseen_in(trained):
        raise DataError(
            f"The outcome {y.name!r} of {argument} holds {quoted(unseen)}, but the training rows "
            f"have only {quoted(trained.levels)}. Mend the labels, or drop those rows."
        )
    return Column(trained, y.codes_in(trained))


def check_groups_apart(frames: dict[str, pd.DataFrame], name: str) -> None:
    """Refuse a group that has rows in two tables. A table without the column cannot be checked."""
    # By label, since one file can give as numbers the ids that another gives as text.
    ids = {
        k: dict.fromkeys(map(label_of, x[name].unique())) for k, x in frames.items() if name in x
    }
    for first, second in combinations(ids, 2):
        if shared := [group for group in ids[second] if group in ids[first]]:
            raise DataError(
                f"Column {name!r} has {counted(len(shared), 'group')} in both {first} and {second} "
                f"({quoted(shared, 3)}), so the model would be tested on subjects that shaped it. "
                f"Split by group, with resample(x, setup_StratSub(id_strat={name!r}))."
            )


def split_cases(config: ResamplerConfig, cases: Cases, seed: int | None = None) -> Resampler:
    """Resample, keeping groups whole, and stratifying on the outcome unless told otherwise."""
    name = config.strata_column
    strata = cases.outcome if name is None or name == cases.outcome.name else cases.x[name]
    return config.split(strata, cases.groups, seed=seed)
