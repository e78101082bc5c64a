"""vtreat's simple plan, which only fills and flags what is missing."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, quoted
from pyrtemis.core.options import flag, text
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Column, Field, Kind
from pyrtemis.data.frames import as_frame, to_frame, to_table, to_table_like
from pyrtemis.data.marks import mark
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.treatments.names import distinct, r_name
from pyrtemis.steps.treatments.numbers import checked_fill
from pyrtemis.steps.treatments.r_arguments import as_fills, checked
from pyrtemis.steps.treatments.r_results import frame_text
from pyrtemis.steps.treatments.readers import digest


@stored("MissingnessPlan")
@frozen(eq=False)
class SimplePlan(Record):
    """What `design_missingness_treatment` returns, for `prepare()`."""

    schema: Schema
    """The treated columns. Those of labels have the levels that the design rows held."""
    steps: tuple[tuple[str, str, str], ...]
    """For each variable, its column, its name, and its code: numeric, is_bad or cat."""
    fills: dict[str, float]
    given_fills: dict[str, float | str]
    """The fills that the caller chose, so that R can repeat the call; "function" for a function."""
    invalid_mark: str
    estimated: dict[str, int]
    """The digest of each column in which design rows were filled with an estimate."""

    def transform(self, dframe: Any) -> pd.DataFrame:
        """The other columns of `dframe` as they are, and then the variables."""
        frame = as_frame(dframe, "dframe")
        x, others = (
            to_table_like(frame, self.schema, "dframe"),
            frame.drop(columns=[*self.schema.names]),
        )
        if clashes := [name for _, name, _ in self.steps if name in others]:
            raise DataError(
                f"dframe has {quoted(clashes)}, but the plan makes a variable of that name. "
                "Rename or drop the column."
            )
        variables = to_frame(Table.of(list(self._variables(x)), len(frame)), frame.index)
        same = [digest(x[name].values) == known for name, known in self.estimated.items()]
        steps = ["prepare(): imputation"] if same and all(same) else []
        return mark(pd.concat([others, variables], axis=1), frame, steps)

    def _variables(self, x: Table) -> Iterator[Column]:
        fields = {field.name: field for field in self.schema}
        for source, name, code in self.steps:
            values = x[source].values
            if code == "cat":
                known = fields[source].followed_by([self.invalid_mark])
                codes = x[source].codes_in(fields[source])
                is_known = (codes >= 0) & (codes < len(fields[source].levels))
                codes = np.where(is_known, codes, known.positions[self.invalid_mark])
                yield Column(Field(name, Kind.CHARACTER, known.levels), codes)
            elif code == "numeric":
                yield Column(Field(name), np.where(np.isfinite(values), values, self.fills[source]))
            else:
                yield Column(Field(name), 1.0 - np.isfinite(values))

    def __str__(self) -> str:
        return frame_text(pd.DataFrame(list(self.steps), columns=["origName", "varName", "code"]))


def design_missingness_treatment(
    dframe: Any,
    *,
    varlist: Iterable[str] | None = None,
    invalid_mark: str = "_invalid_",
    drop_constant_columns: bool = False,
    missingness_imputation: Any = None,
    imputation_map: Mapping[str, Any] | None = None,
) -> SimplePlan:
    """A plan that fills and flags bad numbers, and marks missing or unseen labels.

    - `varlist`: the columns to treat; by default, all. `prepare` passes others on as they are.
    - `invalid_mark`: the label that takes the place of a missing or unseen one.
    - `drop_constant_columns`: leave columns that do not vary out of the plan.
    - `missingness_imputation`, `imputation_map`: as in `designTreatmentsC`; by default, the mean.
    """
    frame = as_frame(dframe, "dframe")
    names = frame.columns.tolist() if varlist is None else varlist
    fill_arguments = {
        "missingness_imputation": missingness_imputation,
        "imputation_map": imputation_map,
    }
    given = checked({"varlist": names, **fill_arguments})
    shared, own = as_fills(given)
    drops = flag("drop_constant_columns", drop_constant_columns)
    columns = [
        column.as_factor().drop_unused() if column.kind in LABELLED else column
        for column in to_table(frame, list(dict.fromkeys(given["varlist"])))
        if not drops or len(pd.unique(column.values)) > 1
    ]
    steps, fills, estimated = [], {}, {}
    chosen: dict[str, float | str] = {}
    for column in columns:
        name = column.name
        steps.append((name, r_name(name), "cat" if column.kind in LABELLED else "numeric"))
        if column.kind not in LABELLED:
            good, fill = column.values[np.isfinite(column.values)], own.get(name, shared)
            fills[name] = fill if isinstance(fill, float) else _estimate(name, good, fill)
            if fill is not None:
                chosen[name] = "function" if callable(fill) else fill
            if len(good) < len(column):
                steps.append((name, r_name(f"{name}_isBAD"), "is_bad"))
                if not isinstance(fill, float):
                    estimated[name] = digest(column.values)
    schema = Schema(tuple([column.field for column in columns]))
    untouched = {*frame.columns}.difference(schema.names)
    unique = distinct([step[1] for step in steps], [step[0] for step in steps], untouched)
    named = tuple([(s[0], name, s[2]) for s, name in zip(steps, unique, strict=True)])
    return SimplePlan(schema, named, fills, chosen, text("invalid_mark", invalid_mark), estimated)


def _estimate(name: str, good: Floats, function: Any) -> float:
    if not len(good):
        return 0.0
    return checked_fill(name, function(good, np.ones(len(good))) if function else good.mean())
