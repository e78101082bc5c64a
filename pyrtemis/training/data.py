"""The tables of one `train()` call, checked and converted once."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, counted, quoted
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.digests import Digests, row_digests
from pyrtemis.data.dtypes import as_column, check_encodable, label_of
from pyrtemis.data.expectations import blanked, empty_columns
from pyrtemis.data.frames import positions_of, to_table, to_table_like
from pyrtemis.data.marks import estimated_steps
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases, as_groups, as_times, as_weights
from pyrtemis.outcomes.counts import Counts
from pyrtemis.outcomes.reading import as_outcome, as_survival, check_learnable, outcome_like
from pyrtemis.resampling.groups import Groups


@stored("Truth")
@frozen(eq=False)
class Truth:
    """What a model keeps of a table: its outcome, the caller's index, and its leak marks."""

    y: Outcome
    index: "pd.Index[Any]"
    estimated_steps: tuple[str, ...]
    groups: Ints | None = None
    """The number of each row's group, where groups are declared and the table has them."""
    group_ids: "pd.Index[Any] | None" = None
    """The id behind each of those numbers."""
    weights: Floats | None = None
    digests: Digests | None = None
    """Of each row's features. This and the three before it are None in a model of format 1."""
    times: Floats | None = None
    """Where an order is declared and the table has it: numbers, or dates in seconds."""

    @classmethod
    def of(cls, frame: pd.DataFrame, cases: Cases, group_column: str | None) -> "Truth":
        ids = None
        if cases.groups is not None:
            firsts = frame[group_column].iloc[Groups.of(cases.groups).first_rows]
            check_encodable(f"Column {group_column!r}", firsts if firsts.dtype == object else ())
            # pandas has no index of half precision.
            ids = pd.Index((firsts.astype(float) if firsts.dtype == np.float16 else firsts).array)
        about = cases.groups, ids, cases.weights, row_digests(cases.x)
        times = None if cases.times is None else cases.times.values
        return cls(cases.outcome, frame.index.view(), estimated_steps(frame), *about, times=times)


@frozen(eq=False)
class Dataset:
    cases: Cases
    truth: Truth


def training_set(
    frame: pd.DataFrame,
    *,
    weights: Any,
    groups: str | None,
    positive_class: str | None,
    order_by: str | None = None,
    exposure: str | None = None,
    followup: str | None = None,
    horizon: float | None = None,
) -> Dataset:
    """`weights` is a vector or, like `groups`, the name of a column that is then no feature."""
    if frame.empty:
        raise DataError(
            f"x has {counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}. "
            "train() needs rows, with features and then the outcome in the last column."
        )
    *others, outcome = frame.columns.tolist()
    reserved = [name for name in (groups, order_by, weights, followup) if isinstance(name, str)]
    positions_of(frame, reserved)
    if outcome in reserved:
        raise DataError(
            f"Column {outcome!r} is the last, so it is the outcome, and cannot also hold groups, "
            "times, weights or the follow-up. Move the real outcome there with set_outcome()."
        )
    if not (features := [name for name in others if name not in reserved]):
        raise DataError(f"x has no feature, only the outcome {outcome!r}. Put features before it.")
    y: Outcome
    column = as_column(outcome, frame[outcome])
    if followup is None:
        check_learnable(y := as_outcome(column, positive_class))
    else:
        y = as_survival(column, as_column(followup, frame[followup]), horizon, positive_class)
    if exposure is not None:
        positions_of(frame, [exposure])
        if exposure not in features or len(features) == 1:
            raise DataError(
                f"exposure names {exposure!r}, which is also the outcome, the groups, the weights "
                "or the only feature. Give it a column of its own."
            )
        y = Counts.over(y, as_column(exposure, frame[exposure]))
    if isinstance(weights, str):
        weights = frame[weights]
    cases = Cases(
        to_table(frame, features),
        y,
        None if weights is None else as_weights(weights, frame),
        None if groups is None else as_groups(frame, groups),
        times=None if order_by is None else as_times(frame, order_by),
    )
    return Dataset(cases, Truth.of(frame, cases, groups))


def held_out_set(
    frame: pd.DataFrame,
    training: Cases,
    groups: str | None,
    argument: str,
    weights: str | None = None,
    order_by: str | None = None,
) -> Dataset:
    """Validation or test rows, with their columns and classes matched to training's by name."""
    name = training.outcome.name
    positions_of(
        frame, [field.name for field in training.outcome.sources], argument, as_trained=True
    )
    if not len(frame):
        raise DataError(f"{argument} has no rows. Leave it out, or give it some.")
    y = outcome_like(as_column(name, frame[name]), training.outcome, argument)
    empty = empty_columns(training.x, training.x.unusable(missing=True))
    x = to_table_like(blanked(frame, empty), training.x.schema, argument)
    cases = Cases(x, y.beside(frame))
    ids = as_groups(frame, groups) if groups is not None and groups in frame else None
    own = as_weights(frame[weights], frame) if weights is not None and weights in frame else None
    times = as_times(frame, order_by) if order_by is not None and order_by in frame else None
    if order_by is not None and times is None:
        warn(
            DataWarning,
            f"{argument} lacks the time column {{}}, so its order is not checked, and intervals "
            "take its neighbours in time as independent. Add that column to it.",
            [order_by],
        )
    if times is not None and training.times is not None and times.kind is not training.times.kind:
        raise DataError(
            f"The time column {order_by!r} holds dates in one of x and {argument}, and numbers in "
            "the other, so their order is unknown. Give both the same type."
        )
    known = evolve(cases, weights=own, groups=ids, times=times)
    return Dataset(cases, Truth.of(frame, known, groups))


def n_not_later(new: Truth, trained: Floats | None) -> int:
    """The rows of `new` that do not follow all the `trained` times, where both are known."""
    if new.times is None or trained is None:
        return 0
    return int((new.times <= trained.max()).sum())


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
                f"Drop those groups from {second}, or split by group, with "
                f"resample(x, setup_StratSub(id_strat={name!r}))."
            )
