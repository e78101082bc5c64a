"""What goes to R, and what comes back."""

import json
from collections.abc import Iterable
from hashlib import md5
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.errors import FileError
from pyrtemis.data.columns import LABELLED, Column
from pyrtemis.files.paths import reading

MAX_REPLY_BYTES = 2_000_000_000


class Place(NamedTuple):
    """Where a vector of results belongs. `fit` names a resample, if there are several."""

    stage: str
    fit: str
    what: str


Parts: TypeAlias = "dict[Place, pd.Series[Any]]"
"""One side's results. Floats are compared within a tolerance, and all else exactly."""


def column_json(column: Column) -> dict[str, Any]:
    """Labels cross as codes from 1, so that no label can be taken for a missing value."""
    values = column.values.astype(object)
    if column.kind in LABELLED:
        values += 1
    else:
        values[column.values == np.inf], values[column.values == -np.inf] = "Inf", "-Inf"
    values[column.is_missing()] = None
    return {
        "name": column.name,
        "type": column.kind,
        "levels": column.levels,
        "timezone": column.field.timezone or "UTC",
        "values": values.tolist(),
    }


def table_json(columns: Iterable[Column]) -> list[dict[str, Any]]:
    return list(map(column_json, columns))


def encoded(request: dict[str, Any]) -> bytes:
    """One line of ASCII, which no transfer between machines alters. Doubles lose no digit."""
    return json.dumps(request, allow_nan=False, separators=(",", ":")).encode()


@frozen(eq=False)
class Reply:
    """R's results, as far as it got. `error` is the message with which it stopped, if it did."""

    versions: str
    ignored: tuple[str, ...]
    error: str | None
    parts: Parts


def read_reply(path: Path, request: dict[str, Any]) -> Reply:
    with reading(path, MAX_REPLY_BYTES) as stream:
        try:
            document = json.load(stream)
            answered = document["request"]
            parts = {Place(*map(p.get, Place._fields)): _vector(p) for p in document["parts"]}
            reply = Reply(document["versions"], (*document["ignored"],), document["error"], parts)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise FileError("it is no complete reply. Run compare.R again.") from error
        # MD5 is the one digest that base R has.
        if answered != md5(encoded(request), usedforsecurity=False).hexdigest():
            raise FileError(
                "it answers another request. Pass the arguments that write_for_r() was given, or "
                "write the request anew and run compare.R on it."
            )
    return reply


def _vector(part: dict[str, Any]) -> "pd.Series[Any]":
    if "numbers" in part:
        return pd.Series([float(number) for number in part["numbers"]], part["names"], float)
    return pd.Series(part["text"], part["names"], object)
