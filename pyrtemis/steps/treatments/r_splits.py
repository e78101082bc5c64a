"""vtreat's split functions. Each returns a list of `{"train": rows, "app": rows}`, from 0."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyrtemis.base_r.random import stream
from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted
from pyrtemis.core.options import flag, integer, optional, text
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.frames import as_frame
from pyrtemis.outcomes.cases import as_groups
from pyrtemis.outcomes.reading import as_outcome
from pyrtemis.resampling.plans import (
    check_size,
    default_plan,
    from_held_out,
    grouped_plan,
    shuffled,
    stratified,
)
from pyrtemis.steps.treatments.r_plans import (
    SplitPlan,
    a_split_function,
    as_plan,
    as_splits,
    checked_plan,
)
from pyrtemis.steps.treatments.readers import as_labels


def kWayCrossValidation(nRows: int, nSplits: int, dframe: Any = None, y: Any = None) -> SplitPlan:
    """`nSplits` random folds of `nRows` rows. `dframe` and `y` are not used."""
    n_rows, n_folds = _sizes(nRows, nSplits)
    return as_plan(from_held_out(shuffled(n_rows, n_folds, stream(None)), n_rows))


def kWayStratifiedY(nRows: int, nSplits: int, dframe: Any = None, y: Any = None) -> SplitPlan:
    """`nSplits` random folds that each span the values of `y`. `dframe` is not used."""
    n_rows, n_folds = _sizes(nRows, nSplits)
    return as_plan(from_held_out(stratified(_strata(y, n_rows), n_folds, stream(None)), n_rows))


def oneWayHoldout(nRows: int, nSplits: Any = None, dframe: Any = None, y: Any = None) -> SplitPlan:
    """One fold for each row. Only `nRows` is used."""
    n_rows, _ = _sizes(nRows, nRows)
    return as_plan(from_held_out(list(np.arange(n_rows)[:, None]), n_rows))


def makekWayCrossValidationGroupedByColumn(groupingColumnName: str) -> Callable[..., SplitPlan]:
    """A split function that keeps together the rows that share a value of the named column."""
    name = text("groupingColumnName", groupingColumnName)

    def split(nRows: int, nSplits: int, dframe: Any, y: Any = None) -> SplitPlan:
        n_rows, n_folds = _sizes(nRows, nSplits)
        frame = as_frame(dframe, "dframe")
        if len(frame) != n_rows:
            raise DataError(f"dframe has {counted(len(frame), 'row')}, but nRows is {n_rows:,}.")
        as_groups(frame, name)
        # R numbers the groups in the order of their text.
        labels = as_labels(as_column(name, frame[name]))
        ranks = np.array(labels.levels, dtype=object).argsort().argsort()
        return as_plan(
            grouped_plan(ranks.take(labels.values), _strata(y, n_rows), n_folds, stream(None))
        )

    return split


def buildEvalSets(
    nRows: int,
    *,
    dframe: Any = None,
    y: Any = None,
    splitFunction: Callable[..., Any] | None = None,
    nSplits: int = 3,
) -> SplitPlan:
    """The folds that a design would use: random, and stratified by `y` if there are rows enough.

    A `splitFunction` is called instead, with `nRows`, `nSplits`, `dframe` and `y`, and its plan
    is checked.
    """
    n_rows, n_folds = integer(2)("nRows", nRows), integer(2)("nSplits", nSplits)
    check_size(n_rows, min(n_folds, n_rows))
    strata = _strata(y, n_rows)
    if (split := a_split_function("splitFunction", splitFunction)) is None:
        return as_plan(default_plan(strata, n_folds, stream(None)))
    return checked_plan(split(n_rows, n_folds, dframe, y), n_rows)


def getSplitPlanAppLabels(nRow: int, plan: SplitPlan) -> Ints:
    """For each of `nRow` rows, the fold of `plan` that holds it out, numbered from 1 as in R."""
    n_rows = integer(2)("nRow", nRow)
    return as_splits(checked_plan(plan, n_rows, "plan"), n_rows).of_row + 1


def problemAppPlan(nRows: int, nSplits: int | None, appPlan: Any, strictCheck: bool) -> str | None:
    """Why a design would refuse the split plan `appPlan`, or None if it is sound.

    With `strictCheck`, it must also have `nSplits` folds, each trained on all other rows.
    """
    n_rows, n_folds = integer(2)("nRows", nRows), optional(integer(1))("nSplits", nSplits)
    strict = flag("strictCheck", strictCheck)
    try:
        plan = checked_plan(appPlan, n_rows, "appPlan")
    except ConfigError as error:
        return str(error)
    if strict and n_folds not in (None, len(plan)):
        return f"appPlan has {counted(len(plan), 'fold')}, not {n_folds}."
    if strict and any(len(np.union1d(fold["train"], fold["app"])) < n_rows for fold in plan):
        return "appPlan has a fold that does not train on all other rows."
    return None


def _sizes(n_rows: object, n_folds: object) -> tuple[int, int]:
    rows = integer(2)("nRows", n_rows)
    folds = integer(2, rows)("nSplits (ncross)", n_folds)
    check_size(rows, folds)
    return rows, folds


def _strata(y: Any, n_rows: int) -> Array:
    values = np.zeros(n_rows) if y is None else as_outcome(as_column("y", y)).values
    if len(values) != n_rows:
        raise DataError(
            f"y has {counted(len(values), 'value')} for {n_rows:,} rows. Give one each."
        )
    return values
