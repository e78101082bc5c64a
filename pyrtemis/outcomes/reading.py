"""Which kind of outcome a caller's column is, and whether a model can be learned from it."""

import re

import numpy as np
from attrs import evolve

from pyrtemis.core.errors import (
    ConfigError,
    DataError,
    DataTypeError,
    SizeError,
    counted,
    quoted,
    suggestion,
)
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.data.columns import DISCRETE, FACTORS, NUMERIC, Column, Field, Kind
from pyrtemis.data.dtypes import conform, label_of
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome, follow_up_times

MAX_CLASSES = 1_000
_MOVE = "move the real outcome to the last column with set_outcome()"
_EVENT_CODES = ("0", "1"), ("1", "2"), ("FALSE", "TRUE")
_SPARED = re.compile(
    r"(n|no[nt]?|without|never|false)\b|no_|alive|living|surviv|censor|lost|.*free\b"
    r"|stay|retain|ongoing",
    re.IGNORECASE,
)
_STRUCK = re.compile(
    r"(y|yes|true|event|dead|death|died|deceased|fail(ed|ure)?|relapsed?|recur(red|rence))$",
    re.IGNORECASE,
)
"""Of two labels, the second is the event only if it reads as one, or the first as its absence."""


def as_outcome(column: Column, positive_class: str | None = None) -> Outcome:
    """Numbers, or the classes that occur. Two numbers are classes if one is named as positive."""
    _check_complete(column)
    if column.kind in NUMERIC and positive_class is None:
        return NumericOutcome.of(column)
    factor = column.as_factor()
    if column.kind in NUMERIC | {Kind.LOGICAL} and len(factor.levels) == 2:
        own = (False, True) if column.kind is Kind.LOGICAL else np.unique(column.values).tolist()
        own = tuple(map(int, own)) if column.kind is Kind.INTEGER else tuple(own)
        field = evolve(factor.field, levels=tuple(map(label_of, own)), categories=own)
        factor = Column(field, factor.values)
    used = factor.drop_unused()
    if positive_class is not None:
        used = _with_positive(used, positive_class)
    differs = column.kind is Kind.ORDERED or len(used.levels) < len(factor.levels)
    given = column.field if column.kind in FACTORS and differs else None
    kind = BinaryOutcome if len(used.levels) == 2 else MulticlassOutcome
    return kind(evolve(used.field, kind=Kind.FACTOR), used.values, given)


def as_survival(
    column: Column, followup: Column, horizon: float | None, event: str | None
) -> SurvivalOutcome:
    """`column` says whether the event was seen. `event` is its value for that, if given."""
    _check_complete(column)
    labels, time = _event_labels(column, event), follow_up_times(followup)
    given = column.field.without_dictionary() if column.kind is Kind.CHARACTER else column.field
    own = Field(column.name), time, time, given, labels, followup.name, float(time.max())
    y = SurvivalOutcome(*own) if horizon is None else HorizonOutcome(*own, horizon)
    y = evolve(y.like(column, "x"), time=time)
    if not y.values.any():
        raise DataError(
            f"The outcome {y.name!r} is never {labels[1]!r}, so no event was seen and there is "
            f"nothing to learn. If another value is the event, give it as positive_class."
        )
    if horizon is not None:
        y.check_followed("horizon", y.times)
        if horizon < (first := time[y.values > 0].min()):
            raise DataError(
                f"horizon is {horizon:g}, but the first event in {y.followup!r} is at {first:g}, "
                "so every risk would be 0. Give a later time, in the units of that column."
            )
    return y


def _event_labels(column: Column, event: str | None) -> tuple[str, str]:
    """The value for censoring, and that for the event. As in R's `Surv`, 1 and 2 do as 0 and 1."""
    seen = column.as_factor().drop_unused().levels
    if len(seen) > 2:
        raise DataError(
            f"With followup, the outcome {column.name!r} must say whether the event was seen, but "
            f"it has {len(seen):,} values ({quoted(seen, 4)}). Competing risks are not supported: "
            f"censoring the other events would overstate the risk. Model any event, or {_MOVE}."
        )
    usual = next((pair for pair in _EVENT_CODES if {*seen} <= {*pair}), None)
    labels = usual or seen
    if event is not None and event not in labels:
        raise ConfigError(
            f"positive_class {event!r} is no value of {column.name!r}. {suggestion(event, labels)}"
        )
    if event is None and not (usual or (len(labels) == 2 and _is_second_the_event(*labels))):
        raise ConfigError(
            f"It is not clear which value of {column.name!r} is the event: it holds "
            f"{quoted(seen)}. Name it, as in positive_class={seen[0]!r}."
        )
    event = labels[-1] if event is None else event
    return next((label for label in labels if label != event), f"not {event}"), event


def _is_second_the_event(first: str, second: str) -> bool:
    if _STRUCK.match(first) or _SPARED.match(second):
        return False
    return bool(_SPARED.match(first) or _STRUCK.match(second))


def outcome_like(column: Column, trained: Outcome, argument: str) -> Outcome:
    """The outcome of held-out rows, with its classes matched to training's by label."""
    _check_complete(column := conform(column, trained.sources[0]))
    return trained.like(column, argument)


def _check_complete(column: Column) -> None:
    if column.kind not in NUMERIC | DISCRETE:
        raise DataTypeError(
            f"The outcome {column.name!r} is of type {column.kind}, but must hold numbers or "
            f"classes. If it is a feature, {_MOVE}."
        )
    numeric = column.kind in NUMERIC
    if bad := int((~np.isfinite(column.values) if numeric else column.is_missing()).sum()):
        drop = f"x.dropna(subset=[{column.name!r}])"
        if numeric and np.isinf(column.values).any():
            drop = f"x[np.isfinite(x[{column.name!r}])]"
        raise DataError(
            f"The outcome {column.name!r} is missing{' or infinite' if numeric else ''} in "
            f"{counted(bad, 'row')}. Drop those rows first, for example with {drop}."
        )


def _with_positive(y: Column, positive_class: str) -> Column:
    if len(y.levels) != 2:
        raise ConfigError(
            f"positive_class needs two classes, but the outcome {y.name!r} has "
            f"{counted(len(y.levels), 'value')}. Leave it out."
        )
    if positive_class not in y.levels:
        raise ConfigError(
            f"positive_class {positive_class!r} is no class of {y.name!r}. "
            + suggestion(positive_class, y.levels)
        )
    return y if y.levels[1] == positive_class else y.keep_levels(np.array([1, 0]))


def check_learnable(y: Outcome) -> None:
    low, high = y.values.min(), y.values.max()
    if low == high:
        value = y.levels[0] if y.levels else float(low)
        raise DataError(
            f"The outcome {y.name!r} is {value!r} in every row, so there is nothing to learn. "
            f"If it is a feature, {_MOVE}."
        )
    if len(y.levels) > MAX_CLASSES:
        raise SizeError(
            f"The outcome {y.name!r} has {len(y.levels):,} classes; the limit is {MAX_CLASSES:,}. "
            f"If it holds numbers, convert it with pd.to_numeric(); if it is an id, {_MOVE}."
        )


def warn_if_like_classes(y: Outcome) -> None:
    if isinstance(y, NumericOutcome) and ((y.values == 0) | (y.values == 1)).all():
        warn(
            DataWarning,
            f"The outcome {y.name!r} holds only 0 and 1, but it is numeric, so this is a "
            "regression. To classify, pass positive_class=1, or convert it: "
            f"x[{y.name!r}].astype('category').",
        )
