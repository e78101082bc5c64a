"""Replaying a fitted step on new rows, given as a table, a file's path or one case's values."""

from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.errors import DataError, counted, quoted
from pyrtemis.core.notices import UnscoredWarning, one_warning_per_cause, say, warn
from pyrtemis.core.options import instance
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import Field
from pyrtemis.data.frames import from_matrix, to_frame, to_table_like
from pyrtemis.data.marks import estimated_steps, mark, mark_if_same
from pyrtemis.data.table import Schema
from pyrtemis.files.tables.read import new_rows
from pyrtemis.steps.decomposition.base import Decomposition
from pyrtemis.steps.decomposition.verbs import what_it_did
from pyrtemis.steps.preprocessing.preprocessor import Preprocessor
from pyrtemis.steps.preprocessing.verbs import checked_preprocessor, replay
from pyrtemis.steps.treatments import frames as treatment_frames
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.verbs import checked_treatments


@one_warning_per_cause()
def apply_preprocessor(
    preprocessor: Preprocessor, new_data: Any, verbosity: int = 1
) -> pd.DataFrame:
    """Transform new rows with what a preprocessor learned. Nothing is estimated from them.

    - `preprocessor`: from `preprocess()`, or a model's `preprocessor`.
    - `new_data`: a table, a file's path or a dict of one case, with the training features in any
      order. Other columns are left out. Columns that were excluded or removed need not be there.
    - `verbosity`: 0 silences messages.

    The result keeps the index. `complete_cases` and `remove_cases_thres` drop rows here too;
    `remove_duplicates` does not, since a row's result never depends on the other rows.
    """
    frame = new_rows(new_data, checked_preprocessor(preprocessor).schema, "new_data")
    result, tables = replay(preprocessor, frame, "new_data", verbosity), preprocessor.preprocessed
    return mark_if_same(result, tables["training"] if isinstance(tables, NamedList) else tables)


@one_warning_per_cause()
def apply_treatments(treatments: Treatments, new_data: Any, verbosity: int = 1) -> pd.DataFrame:
    """Treat new rows with what was learned. Nothing is estimated from them.

    - `treatments`: from `treat()`, or from a model.
    - `new_data`: a table, a file's path or a dict of one case, with the training columns.
    - `verbosity`: 0 silences messages.

    The result keeps the index. If `new_data` has the outcome, that is the last column.
    """
    plan = checked_treatments(treatments)
    frame = new_rows(new_data, plan.needed, "new_data")
    known = {*plan.schema.names, plan.outcome and plan.outcome.name}
    if others := [name for name in frame.columns.tolist() if name not in known]:
        say(verbosity, f"Left out of new_data, as they were not treated: {quoted(others)}.")
    cross_fitted = "treated() of treat()" if plan.treated is None else "treated()"
    return treatment_frames.replay(plan, frame, "new_data", "apply_treatments()", cross_fitted)


@one_warning_per_cause()
def apply_decomp(decom: Decomposition, new_data: object, *, verbosity: int = 1) -> pd.DataFrame:
    """The components of new rows, by what the decomposition learned from its own.

    - `decom`: from `decomp()`, or a trained model's `decomposition`.
    - `new_data`: a table, a file's path or a dict of one case. If the config names its
      `features`, the other columns are kept, before the components.
    - `verbosity`: 0 silences the message.
    """
    instance(Decomposition, "the result of decomp()")("decom", decom)
    schema = Schema(tuple(map(Field, decom.features)))
    frame = new_rows(from_matrix(new_data), schema, "new_data")
    scores = decom.apply(to_table_like(frame, schema))
    if n_unscored := int(np.isnan(scores.numbers[0]).sum()):
        warn(
            UnscoredWarning,
            f"The components are missing in {counted(n_unscored, 'row')} with a missing or "
            "infinite feature. Fill those values first.",
        )
    result = mark_if_same(to_frame(scores, frame.index), decom.transformed)
    steps = estimated_steps(result)
    if decom.config.features is not None and frame.shape[1] > len(decom.features):
        kept = frame.drop(columns=list(decom.features))
        if clashes := [name for name in scores.names if name in kept]:
            raise DataError(f"new_data already has a column {quoted(clashes)}. Rename or drop it.")
        result = pd.concat([kept, result], axis=1)
    say(verbosity, what_it_did(decom, len(frame)))
    return mark(result, frame, steps)
