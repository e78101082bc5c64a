"""The way in from a caller's table, and the way back, for both faces."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pyrtemis.core.errors import DataError, quoted
from pyrtemis.core.notices import LeakageWarning, warn
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.expectations import watching
from pyrtemis.data.frames import positions_of, to_frame, to_table, to_table_like
from pyrtemis.data.marks import mark
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases, as_weights
from pyrtemis.outcomes.reading import as_outcome
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.variables import Clean

_ESTIMATES = {"catP": "prevalence codes", "catD": "deviation codes"}


def outcome_column(frame: pd.DataFrame, name: str, argument: str = "x") -> Outcome:
    positions_of(frame, [name], argument)
    return as_outcome(as_column(name, frame[name]))


def checked_cases(frame: pd.DataFrame, names: list[str], y: Outcome | None, weights: Any) -> Cases:
    """The named columns of the design rows, if there is something to learn from them."""
    if not names or frame.empty:
        raise DataError(
            "Treatments need at least 2 rows and a column to treat, besides any outcome. "
            "Check how the table was read or filtered."
        )
    weights = None if weights is None else as_weights(weights, frame)
    if y is not None:
        values = y.values if weights is None else y.values[weights > 0]
        if values.min() == values.max():
            raise DataError(
                f"The outcome {y.name!r} is the same in every row that counts, so nothing can be "
                "learned from it. Check the outcome, or design treatments without one."
            )
    return Cases(to_table(frame, names), y, weights)


def training_frame(
    plan: Treatments, table: Table, source: pd.DataFrame, verb: str, extra: Sequence[str] = ()
) -> pd.DataFrame:
    """The treated design rows, marked with what was estimated from them."""
    return _as_result(plan, table, source, extra, [f"{verb}: {step}" for step in _estimates(plan)])


def replay(
    plan: Treatments,
    frame: pd.DataFrame,
    argument: str,
    verb: str,
    cross_frame: str | None,
    extra: Sequence[str] = (),
) -> pd.DataFrame:
    """Treat a caller's rows. If they are the design rows, point to `cross_frame`, if given."""
    with watching(plan.expected, x := to_table_like(frame, plan.needed, argument)):
        inputs = plan.read(x)
    steps = []
    if plan.was_designed_on(inputs):
        steps = [f"{verb}: {step}" for step in _estimates(plan)]
        if plan.outcome is not None and cross_frame:
            warn(
                LeakageWarning,
                f"{verb} was given the rows that the treatments were learned on, so their codes "
                f"hold their own outcomes, and a model would overfit. Use {cross_frame} instead.",
            )
    return _as_result(plan, plan.write(inputs, len(frame)), frame, extra, steps)


def _as_result(
    plan: Treatments, table: Table, source: pd.DataFrame, extra: Sequence[str], steps: list[str]
) -> pd.DataFrame:
    """The table as a frame, followed by the source's outcome and `extra` columns as they are."""
    positions_of(source, extra, "dframe")
    frame = to_frame(table, source.index)
    outcome = [plan.outcome.name] if plan.outcome and plan.outcome.name in source else []
    if clashes := [name for name in extra if name in table]:
        raise DataError(
            f"extracols has {quoted(clashes)}, but so has the treated table. "
            "Copy the column under another name, and ask for that."
        )
    for name in dict.fromkeys([*outcome, *extra]):
        frame[name] = source[name].array.copy()
    return mark(frame, source, steps)


def _estimates(plan: Treatments) -> Iterator[str]:
    """What, in the treated design rows, was estimated from them."""
    for variable in plan.outputs:
        if variable.n_levels:
            yield _ESTIMATES.get(variable.code, "impact codes")
        elif isinstance(variable.coder, Clean) and variable.coder.imputes:
            yield "imputation"
    if plan.collar:
        yield "collars"
    if plan.scale:
        yield "outcome scaling"
    if len(plan.kept) < len(plan.variables):
        yield "pruning"
