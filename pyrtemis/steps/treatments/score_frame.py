"""vtreat's score frame."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Array, Ints
from pyrtemis.steps.treatments.scores import Scores
from pyrtemis.steps.treatments.variables import Variable


def score_frame(
    variables: Sequence[Variable],
    scores: Scores,
    rows: Ints,
    responses: Ints,
    classes: Sequence[str] | None,
) -> pd.DataFrame:
    """A row for each pair of a variable in `rows` and a response.

    `classes` are the responses' labels; None if there is no outcome, so nothing to recommend.
    """
    listed = [variables[row] for row in rows]
    codes, sig = [variable.code for variable in listed], scores.sig[rows, responses]
    columns = {
        "varName": _text([variable.name for variable in listed]),
        "varMoves": np.ones(len(rows), dtype=bool),
        "rsq": scores.rsq[rows, responses],
        "sig": sig,
    }
    if classes and len(classes) > 1:
        columns["outcome_level"] = _text([classes[response] for response in responses])
    columns |= {
        "needsSplit": scores.out_of_fold[rows],
        "extraModelDegrees": np.array(
            [max(variable.n_levels - 1, 0.0) for variable in listed], float
        ),
        "origName": _text([variable.source for variable in listed]),
        "code": _text(codes),
    }
    if classes is not None:
        # One false discovery is allowed in all, shared equally between the codes.
        counts = Counter(codes)
        columns["default_threshold"] = limit = 1 / np.array(
            [len(counts) * counts[c] for c in codes]
        )
        columns["recommended"] = (sig < limit) & ~scores.opposed[rows]
    return pd.DataFrame(columns)


def _text(values: list[str]) -> Array:
    return np.array(values, dtype=object)
