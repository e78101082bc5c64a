"""Replaying a preprocessor or treatments on new rows: a table, a file's path or one case."""

from typing import Any

import pandas as pd

from pyrtemis.core.errors import quoted
from pyrtemis.core.notices import one_warning_per_cause, say
from pyrtemis.core.records import NamedList
from pyrtemis.data.marks import mark_if_same
from pyrtemis.files.tables.read import new_rows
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
    - `new_data`: a table, a file's path or one case, with the training features in any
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
    - `new_data`: a table, a file's path or one case, with the training columns.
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
