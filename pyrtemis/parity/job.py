"""A job to repeat in R: the request, our own results, and where the two may rightly differ."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.data.columns import LABELLED, Column
from pyrtemis.parity.exchange import Parts, Place

EXACT = 0.0
ARITHMETIC = 1e-9
"""The tolerance of sums and means, which differ only in their rounding."""
FITTED = 1e-6
"""The tolerance of what a solver finds."""

STOPPED = "R stopped"
"""Stands for a stage where R gives an error in place of a result."""


@frozen
class Known:
    """A documented difference whose conditions are met, and the stages where it can first show."""

    text: str
    stages: tuple[str, ...]


ROUNDING = Known(
    "A number is so near 0 that rounding error shows in its digits.", ("printed text",)
)


@frozen(eq=False)
class RJob:
    request: dict[str, Any]
    parts: Parts
    tolerances: dict[str, float | None]
    """For each stage that could be compared, in order. None if it agrees only statistically."""
    known: list[Known]
    notes: list[str]


def sizes_of(ours: Floats, theirs: Floats) -> Floats:
    """Of the differences: absolute, or relative where `theirs` is above 1 in size."""
    sizes: Floats = np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)
    return sizes


def text_part(fit: str, printed: object) -> Parts:
    return {Place("printed text", fit, "lines"): pd.Series(str(printed).split("\n"), dtype=object)}


def table_parts(stage: str, columns: Iterable[Column]) -> Parts:
    return {Place(stage, "", column.name): pd.Series(_values(column)) for column in columns}


def _values(column: Column) -> Any:
    if column.kind in LABELLED:
        return np.array([*column.levels, None], dtype=object).take(column.values)
    return column.values


def levels_part(place: Place, levels: dict[str, Any]) -> Iterator[tuple[Place, "pd.Series[Any]"]]:
    """All the levels of some columns, each under its column's name. Nothing if there are none."""
    if pairs := [(name, level) for name, own in levels.items() for level in own]:
        names, labels = zip(*pairs, strict=True)
        yield place, pd.Series(labels, list(names), object)


def refuse_arguments(kind: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ConfigError(f"{name} has no part in comparing {kind}. Leave it out.")


def not_the_same(argument: str, cause: str) -> DataError:
    return DataError(
        f"{argument} is not the table that was used before: {cause}. Pass that table, with its "
        "rows in the same order."
    )
