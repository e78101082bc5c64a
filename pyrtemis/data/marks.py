"""A small mark, in `DataFrame.attrs`, on tables that were transformed by estimates from themselves.

pandas carries `attrs` through slicing and assignment, so `review()` can tell that a step saw rows
that were later tested. The mark is plain text, so it survives Parquet as well.
"""

from collections.abc import Iterable

import pandas as pd

_KEY = "pyrtemis_estimated"


def estimated_steps(frame: pd.DataFrame) -> tuple[str, ...]:
    """The steps estimated on this table's own rows, such as `preprocess(): scaling`."""
    return tuple(frame.attrs.get(_KEY, ()))


def mark(result: pd.DataFrame, source: pd.DataFrame, steps: Iterable[str] = ()) -> pd.DataFrame:
    """Give a new frame the marks of the frame that it came from, and those in `steps`."""
    if marks := list(dict.fromkeys([*estimated_steps(source), *steps])):
        result.attrs[_KEY] = marks
    return result


def mark_if_same(result: pd.DataFrame, training: pd.DataFrame | None) -> pd.DataFrame:
    """A step that is replayed on the very table it was learned on gives its training output."""
    if training is not None and len(result) == len(training) and result.equals(training):
        mark(result, result, estimated_steps(training))
    return result
