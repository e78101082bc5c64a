"""`matchcases`: greedy matching of each case to its nearest controls."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, SizeError, counted, quoted
from pyrtemis.core.notices import DataWarning, one_warning_per_cause, say, warn
from pyrtemis.core.options import flag, integer, many, optional, text
from pyrtemis.data.columns import FACTORS, LABELLED, Column, Kind
from pyrtemis.data.dtypes import as_column, conform
from pyrtemis.data.frames import as_frame, positions_of
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.outcomes.cases import as_groups

MAX_PAIRS = 10_000_000_000
MAX_MATCHES = 1_000
_NAMES = optional(many(text))
_FARTHEST = np.finfo(np.float64).max


@one_warning_per_cause()
def matchcases(
    target: Any,
    pool: Any,
    n_matches: int = 1,
    target_id: str | None = None,
    pool_id: str | None = None,
    exactmatch_factors: bool = True,
    exactmatch_cols: Any = None,
    distmatch_cols: Any = None,
    norepeats: bool = True,
    ignore_na: bool = False,
    verbosity: int = 1,
) -> pd.DataFrame:
    """For each row of `target` in turn, find the nearest rows of `pool` that agree with it.

    Returns a table on the index of `target`, with `targetID` and `match`, or `match.1`, `match.2`
    and so on, nearest first. A match is missing where too few candidates are left.

    - `n_matches`: the matches for each target.
    - `target_id`, `pool_id`: the columns of ids to return. Without them, positions from 0.
    - `exactmatch_factors`: whether `exactmatch_cols` defaults to the Categoricals.
    - `exactmatch_cols`: the columns in which a match must be equal. So it must in text.
    - `distmatch_cols`: those in which it should be near, by the mean squared difference in standard
      deviations over both tables. By default, all the others that both have. The levels of an
      unordered Categorical are all equally far apart.
    - `norepeats`: use each row or id of `pool` only once.
    - `ignore_na`: compare a pair by the values that both have. Else a row with a gap has no match.
    - `verbosity`: 0 for silence.
    """
    cases, controls = as_frame(target, "target"), as_frame(pool, "pool")
    n_matches = integer(1, MAX_MATCHES)("n_matches", n_matches)
    if len(cases) * len(controls) > MAX_PAIRS:
        raise SizeError(
            f"There are {len(cases) * len(controls):,} pairs to compare; the limit is "
            f"{MAX_PAIRS:,}. Split both tables by a column that must match exactly."
        )
    target_ids, pool_ids = _ids(cases, target_id, "target"), _ids(controls, pool_id, "pool")
    exact, near = _columns(
        cases.drop(columns=target_id or []),
        controls.drop(columns=pool_id or []),
        flag("exactmatch_factors", exactmatch_factors),
        _NAMES("exactmatch_cols", exactmatch_cols),
        _NAMES("distmatch_cols", distmatch_cols),
    )
    terms = f"exactly on {quoted(exact) or 'nothing'}, and nearly on {quoted(near) or 'nothing'}"
    say(integer()("verbosity", verbosity), f"Matching {counted(len(cases), 'case')} {terms}.")
    shape = -1, len(cases) + len(controls)
    keys, values = (
        np.array([_stacked(name, cases, controls) for name in names]).reshape(shape)
        for names in (exact, near)
    )
    check_magnitudes(near, values)
    units = np.arange(len(controls)) if pool_id is None else as_groups(controls, pool_id)
    options = flag("norepeats", norepeats), flag("ignore_na", ignore_na)
    unordered = np.array([as_column(k, cases[k]).kind is Kind.FACTOR for k in near], dtype=bool)
    found = _nearest(keys, *_placed(values, unordered), units, n_matches, *options)
    if n_short := int((found[:, -1] < 0).sum()):
        helps = {
            "match exactly on fewer columns": bool(exact),
            "pass norepeats=False": norepeats,
            "pass ignore_na=True": not ignore_na and np.isnan(keys.sum() + values.sum()),
        }
        fixes = ", or ".join(["Give a larger pool", *compress(helps, helps.values())])
        warn(
            DataWarning,
            f"Too few matches were found for {{}}. {fixes}.",
            [counted(n_short, "target")],
        )
    names = ["match"] if n_matches == 1 else [f"match.{n + 1}" for n in range(n_matches)]
    # So that a missing match does not turn whole numbers into floats.
    ids = (pool_ids.convert_dtypes() if n_short and pool_ids.dtype.kind in "iu" else pool_ids).array
    matches = {k: ids.take(rows, allow_fill=True) for k, rows in zip(names, found.T, strict=True)}
    return pd.DataFrame({"targetID": target_ids.array, **matches}, cases.index.view())


def _ids(frame: pd.DataFrame, name: str | None, argument: str) -> "pd.Series[Any]":
    if not len(frame):
        raise DataError(f"{argument} has no rows. Give it some.")
    if name is None:
        return pd.Series(np.arange(len(frame)))
    positions_of(frame, [text(f"{argument}_id", name)], argument)
    return frame[name]


def _columns(
    target: pd.DataFrame, pool: pd.DataFrame, factors: bool, exact: Any, near: Any
) -> tuple[list[str], list[str]]:
    """Those to match exactly, and those to match by distance."""
    named = [*(exact or ()), *(near or ())]
    positions_of(target, named, "target")
    positions_of(pool, named, "pool")
    shared = [name for name in target.columns if name in pool.columns]
    if exact is None:
        exact = [k for k in shared if factors and as_column(k, target[k]).kind in FACTORS]
    near = [name for name in (shared if near is None else near) if name not in exact]
    texts = [name for name in near if as_column(name, target[name]).kind is Kind.CHARACTER]
    if not exact and not near:
        raise ConfigError("There is no column to match on. Give both tables the same names.")
    return [*exact, *texts], [name for name in near if name not in texts]


def _stacked(name: str, target: pd.DataFrame, pool: pd.DataFrame) -> Floats:
    """A column of both tables as numbers. Labels count from 1, in the order of shared levels."""
    first, second = as_column(name, target[name]), as_column(name, pool[name])
    try:
        second = conform(second, first.field)
    except DataTypeError:
        raise DataTypeError(
            f"Column {name!r} is {first.kind} in target, and cannot be compared with the "
            f"{second.kind} one in pool. Give both the same dtype."
        ) from None
    if first.kind not in LABELLED:
        return np.concatenate([first.values, second.values])
    # The table that has all the levels knows their order.
    fuller: Column = second if set(first.levels) < set(second.levels) else first
    field = fuller.field.followed_by(second.levels)
    codes = np.concatenate([first.codes_in(field), second.codes_in(field)])
    return np.where(codes < 0, np.nan, codes + 1)


def _placed(values: Floats, unordered: Bools) -> tuple[Floats, Floats]:
    """The columns that vary, in standard deviations, and the most that a gap in each can be.

    All levels without an order are equally far apart: so far that the mean squared gap between
    two rows is 2, as it is for a number. For two levels, that is the gap between their codes.
    """
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    placed, most = _standardized(values := values[varies]), np.full((len(values), 1), np.inf)
    for row in np.flatnonzero(unordered[varies]):
        counts = np.unique_counts(values[row][~np.isnan(values[row])]).counts
        if len(counts) > 2:
            n = counts.sum()
            most[row] = np.sqrt(2 * n * (n - 1) / (n * n - counts @ counts))
            placed[row] = values[row] * 2 * most[row]
    return placed, most


def _standardized(values: Floats) -> Floats:
    """R's `scale`, with its long sums: rounding decides which of two equal gaps is the less."""
    # A power of 2 changes no digit, and keeps tiny numbers from squaring to 0.
    sizes = np.fmax.reduce(np.abs(values), axis=1, keepdims=True, initial=0)
    values = np.ldexp(values, -np.frexp(sizes)[1])
    counts = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    means = np.nansum(values, axis=1, dtype=np.longdouble, keepdims=True) / np.maximum(counts, 1)
    centered = values - means.astype(np.float64)
    squares = np.nansum(centered**2, axis=1, dtype=np.longdouble, keepdims=True)
    sds = np.sqrt(squares.astype(np.float64) / np.maximum(counts - 1, 1))
    scaled: Floats = centered / sds
    return scaled


def _nearest(
    keys: Floats,
    values: Floats,
    most: Floats,
    units: Ints,
    n_matches: int,
    norepeats: bool,
    ignore_na: bool,
) -> Ints:
    """Each target's rows of the pool, or -1. The last columns, one for each unit, are the pool."""
    n_targets = keys.shape[1] - len(units)
    found, unknown = np.full((n_targets, n_matches), -1), np.isnan(keys)
    usable = ignore_na | ~np.isnan(keys.sum(axis=0) + values.sum(axis=0))
    free, pool = usable[n_targets:].copy(), np.ascontiguousarray(values[:, n_targets:])
    for i in np.flatnonzero(usable[:n_targets]):
        agree = (keys[:, n_targets:] == keys[:, i, None]) | unknown[:, n_targets:]
        rows = np.flatnonzero(free & agree[~unknown[:, i]].all(axis=0))
        distances = _mean_squares(
            np.minimum(abs(pool.take(rows, axis=1) - values[:, i, None]), most)
        )
        for match in range(min(n_matches, len(rows))):
            if distances[best := distances.argmin()] == np.inf:
                break
            found[i, match], distances[best] = rows[best], np.inf
            if norepeats:
                free &= units != units[rows[best]]
                distances[~free[rows]] = np.inf
    return found


def _mean_squares(gaps: Floats) -> Floats:
    """Over the values that a pair has. A pair with none comes last."""
    counts = len(gaps) - np.isnan(gaps).sum(axis=0)
    sums = np.fmax(gaps**2, 0).sum(axis=0, dtype=np.longdouble)
    return np.where(counts > 0, (sums / np.maximum(counts, 1)).astype(np.float64), _FARTHEST)
