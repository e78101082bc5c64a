"""`preprocess`, and the verbs that read and replay what it learned."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Bools
from pyrtemis.core.errors import ConfigError, ConfigTypeError, DataError, counted, listed, quoted
from pyrtemis.core.notices import one_warning_per_cause, say
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import TIMES, Field, Kind
from pyrtemis.data.expectations import Expectations, watching
from pyrtemis.data.frames import as_frame, to_frame, to_table, to_table_like
from pyrtemis.data.marks import Raw, mark
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.preprocessing.config import PreprocessorConfig
from pyrtemis.steps.preprocessing.cuts import Cuts
from pyrtemis.steps.preprocessing.filters import (
    CaseFilter,
    constant_features,
    first_occurrences,
    named_columns,
    sparse_features,
)
from pyrtemis.steps.preprocessing.options import ColumnOptions
from pyrtemis.steps.preprocessing.preprocessor import Preprocessor, learn_preprocessor
from pyrtemis.steps.preprocessing.scaling import Scaling


@one_warning_per_cause()
def preprocess(
    x: Any,
    config: ColumnOptions | None = None,
    dat_validation: Any = None,
    dat_test: Any = None,
    verbosity: int = 1,
    **options: Any,
) -> Preprocessor:
    """Learn preprocessing steps from a table, and transform it. The table is not changed.

    - `x`: the training table. Every column is a feature, unless `exclude` names it.
    - `config`: the steps, from `setup_Preprocessor()`. Or give its options directly, as in
      `preprocess(x, scale=True)`.
    - `dat_validation`, `dat_test`: tables to transform with what was learned from `x`.
    - `verbosity`: 0 silences messages.

    `preprocessed()` gives the result's tables, and `apply_preprocessor()` transforms others.
    To estimate a model's performance, give the steps to `train()` instead, which learns them
    anew in every split.
    """
    config = _as_config(config, options)
    frame = as_frame(x)
    if frame.empty:
        raise DataError(
            f"x has {counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}, so "
            "there is nothing to learn from. Check how it was read or filtered."
        )
    excluded, named = named_columns(config, frame.columns.tolist())
    rows, case_filters, dropped = _filter(config, frame, {*excluded, *named}, verbosity)
    learned, result = learn_preprocessor(
        config, rows.table, excluded, (*named, *dropped), seed=_draw_seed, n_threads=-1
    )
    expected = evolve(Expectations.learn(rows.table, dropped), closed=()) if config.impute else None
    learned = evolve(learned, case_filters=case_filters, expected=expected)
    # A schema refuses a new column that has the name of an excluded one.
    Schema((*result.schema.fields, *map(Field, excluded)))
    estimated = dict.fromkeys(dropped.values()) | dict(_estimated(learned, rows.table))
    training = _as_result(result, rows.frame, excluded, estimated)
    tables = {"training": training}
    for name, data in ("validation", dat_validation), ("test", dat_test):
        if data is not None:
            tables[name] = replay(learned, data, f"dat_{name}", verbosity, split_from=len(training))
    _report(config, result, verbosity)
    return evolve(
        learned, preprocessed=NamedList.of(tables.items()) if len(tables) > 1 else training
    )


def preprocessed(x: Preprocessor) -> Any:
    """The table that `preprocess()` transformed.

    If it was given `dat_validation` or `dat_test`, this is a named list of `training`,
    `validation` and `test` tables.
    """
    if (tables := checked_preprocessor(x).preprocessed) is None:
        raise DataError(
            "A model's preprocessor keeps no rows. Use apply_preprocessor(preprocessor, table)."
        )
    # New frames, so that a column added to one, such as the outcome, is not in the next.
    if isinstance(tables, NamedList):
        return NamedList.of((name, table.copy(deep=False)) for name, table in tables.items())
    return tables.copy(deep=False)


def fitted_config(preprocessor: Preprocessor) -> Any:
    """A preprocessor's config, with the learned centers, divisors, levels and removals filled in.

    `preprocess(new, fitted_config(p))` replays those. It learns anew what a config cannot hold
    (fills, bins, indicators); `apply_preprocessor(p, new)` replays everything.
    """
    config = checked_preprocessor(preprocessor).config
    changes = {name: value for name, value in preprocessor.values.items() if value is not None}
    for name in changes.keys() & {"one_hot_levels", "factor2integer_levels"}:
        changes[name] = {column: levels for column, levels in changes[name].items() if levels}
    changes |= {"remove_features": preprocessor.removed or None, "remove_constants": False}
    if isinstance(config, PreprocessorConfig):
        changes["remove_features_thres"] = None
    return evolve(config, **changes)


def checked_preprocessor(preprocessor: object) -> Preprocessor:
    if not isinstance(preprocessor, Preprocessor):
        raise ConfigTypeError(
            f"Expected a Preprocessor, not {type(preprocessor).__name__}. Get one from "
            "preprocess(x, config), or from a model that was trained with a preprocessor_config."
        )
    return preprocessor


def _as_config(config: object, options: dict[str, Any]) -> PreprocessorConfig:
    if (config is None) != bool(options):
        raise ConfigError(
            "preprocess() takes either a config or its options: "
            "preprocess(x, setup_Preprocessor(scale=True)), or preprocess(x, scale=True)."
        )
    if isinstance(config, PreprocessorConfig):
        return config
    if config is not None and not isinstance(config, ColumnOptions):
        raise ConfigTypeError(
            f"config must come from setup_Preprocessor(), not be a {type(config).__name__}. "
            "To replay a fitted preprocessor, use apply_preprocessor()."
        )
    return PreprocessorConfig(**(options if config is None else config.options()))


def _draw_seed() -> int:
    return int(stream(None).runif(1)[0] * 2**31)


@frozen(eq=False)
class _Rows:
    """A table beside the frame that it came from, which has the index and the other columns."""

    table: Table
    frame: pd.DataFrame

    def keep(self, kept: Bools, reason: str, verbosity: int) -> _Rows:
        if kept.all():
            return self
        say(verbosity, f"Removed {counted(int((~kept).sum()), 'case')}: {reason}.")
        rows = np.flatnonzero(kept)
        return _Rows(self.table.take(rows), self.frame.take(rows))

    def filter(self, case_filter: CaseFilter, verbosity: int) -> _Rows:
        return self.keep(case_filter.keeps(self.table, self.frame), "missing values", verbosity)


def _filter(
    config: PreprocessorConfig, frame: pd.DataFrame, set_aside: set[str], verbosity: int
) -> tuple[_Rows, tuple[CaseFilter, ...], dict[str, str]]:
    """The training cases that stay, the filters to replay, and why each feature is to go."""
    names = frame.columns.tolist()
    rows = _Rows(to_table(frame, [name for name in names if name not in set_aside]), frame)
    filters = []
    if config.complete_cases:
        filters.append(CaseFilter(tuple(names), limit=1))
        rows = _some_left(rows.filter(filters[-1], verbosity), "complete_cases")
    dropped = dict.fromkeys(constant_features(config, rows.table), "constant-feature removal")
    judged = tuple([name for name in rows.table.names if name not in dropped])
    if config.remove_duplicates and judged:
        rows = rows.keep(first_occurrences(rows.table.select(judged)), "duplicates", verbosity)
    if config.remove_cases_thres and judged:
        filters.append(CaseFilter.below_share(judged, config.remove_cases_thres))
        rows = _some_left(rows.filter(filters[-1], verbosity), "remove_cases_thres")
    if config.remove_features_thres:
        for name in sparse_features(rows.table, config.remove_features_thres):
            dropped.setdefault(name, "high-missingness feature removal")
    if dropped:
        say(verbosity, f"Removed {counted(len(dropped), 'feature')}: {quoted(dropped)}.")
    return rows, tuple(filters), dropped


def _some_left(rows: _Rows, option: str) -> _Rows:
    if not rows.table.n_rows:
        raise DataError(
            f"{option} removed every case. Drop the emptiest columns first, or use impute=True."
        )
    return rows


def _estimated(learned: Preprocessor, x: Table) -> Iterator[tuple[str, Raw | None]]:
    """The steps that changed the training rows by an estimate from them, with what they changed."""
    config = learned.config
    if cut := [f.name for step in learned.steps if isinstance(step, Cuts) for f in step.fields]:
        yield "binning", _raw_numbers(x, cut)
    features = (x[field.name] for field in learned.schema if field.kind not in TIMES)
    if config.impute and (gappy := [c.name for c in features if c.is_missing().any()]):
        yield "imputation", Raw(gappy)
    scaled = [name for step in learned.steps if isinstance(step, Scaling) for name in step.names]
    raw = _raw_numbers(x, scaled) if scaled else None
    for words, active, given in (
        ("centering", config.center, config.scale_centers),
        ("scaling", config.scale, config.scale_coefficients),
    ):
        if (active or given is not None) and set(scaled).difference(
            () if given is None else given.keys()
        ):
            yield words, raw


def _raw_numbers(x: Table, names: list[str]) -> Raw | None:
    """None if an earlier step made one of the columns, so that it has no raw values."""
    rows = {field.name: row for row, field in enumerate(x.schema.number_fields)}
    if not rows.keys() >= set(names):
        return None
    return Raw.of_numbers(names, x.numbers, [rows[name] for name in names])


def replay(
    learned: Preprocessor, data: Any, argument: str, verbosity: int, split_from: int = 0
) -> pd.DataFrame:
    frame = as_frame(data, argument)
    rows = _Rows(to_table_like(frame, learned.schema, argument), frame)
    for case_filter in learned.case_filters:
        rows = rows.filter(case_filter, verbosity)
    known = {*learned.schema.names, *learned.excluded, *learned.removed}
    if others := [name for name in frame.columns.tolist() if name not in known]:
        say(verbosity, f"Left out of {argument}, as training had no such column: {quoted(others)}.")
    with watching(learned.expected, rows.table, split_from=split_from):
        return _as_result(learned.apply(rows.table), rows.frame, learned.excluded, {})


def _as_result(
    table: Table, source: pd.DataFrame, excluded: tuple[str, ...], estimated: dict[str, Raw | None]
) -> pd.DataFrame:
    """The table as a frame, followed by the source's excluded columns just as they are."""
    frame = to_frame(table, source.index)
    if names := [name for name in excluded if name in source]:
        frame = pd.concat([frame, source[names].copy()], axis=1)
    steps = {f"preprocess(): {step}": raw for step, raw in estimated.items()}
    return mark(frame, source, steps, {step: raw for step, raw in steps.items() if raw})


def _report(config: PreprocessorConfig, result: Table, verbosity: int) -> None:
    text = [field.name for field in result.schema.code_fields if field.kind is Kind.CHARACTER]
    if text and (config.one_hot or config.factor2integer):
        say(verbosity, f"Text is encoded only with character2factor=True: {quoted(text)}.")
    if steps := config.describe():
        say(verbosity, f"Preprocessed using {listed(steps, len(steps))}.")
