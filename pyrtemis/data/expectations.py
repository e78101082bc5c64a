"""Values in new rows that training made unlikely: a misspelt level, or a gap where none ever was.

A step that fills gaps, or that takes a new level as an average one, would score them in silence.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, counted, listed
from pyrtemis.core.notices import UnscoredWarning, UnseenLevelWarning, gather_warnings, warn
from pyrtemis.core.options import choice
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, TIMES, Field, Kind
from pyrtemis.data.spellings import oddities
from pyrtemis.data.table import Table

_UNLIKELY = 0.01
ON_UNSEEN = choice("warn", "error")
FILL_ANY = "treatment_config=setup_Treatments()"


@stored("Expectations")
@frozen(eq=False)
class Expectations:
    """The columns in which a gap is no surprise, and the levels of those that seldom gain one."""

    gappy: tuple[str, ...]
    closed: tuple[Field, ...]
    empty: tuple[str, ...] = ()
    """Columns with no value at all, whose type therefore means nothing."""
    odd: tuple[Field, ...] = ()
    """Text that is not `closed`, with its `oddities` in place of its labels."""

    @classmethod
    def learn(cls, x: Table, ignored: Collection[str] = ()) -> "Expectations":
        closed, odd = [], []
        for column in (each for each in x.of_kind(LABELLED) if each.name not in ignored):
            # The share of rows whose level is theirs alone is the chance of a new one (Good, 1953).
            if np.count_nonzero(column.level_counts() == 1) <= _UNLIKELY * x.n_rows:
                closed.append(column.drop_unused().field)
            elif column.kind is Kind.CHARACTER and (marks := oddities(column.drop_unused().levels)):
                odd.append(Field(column.name, column.kind, marks))
        gaps = x.unusable(missing=True)
        gappy = tuple(sorted({*gaps, *ignored}))
        return cls(gappy, tuple(closed), empty_columns(x, gaps), tuple(odd))

    def surprises(self, x: Table) -> dict[str, int]:
        """Each such value, in words, with its rows."""
        found = {
            f"{field.name}={level!r}": n
            for field in self.closed
            if field.name in x
            for level, n in x[field.name].unseen_in(field).items()
        }
        gaps = x.unusable(missing=True).items()
        return found | {f"{name} missing": n for name, n in gaps if name not in self.gappy}


def empty_columns(x: Table, gaps: dict[str, int]) -> tuple[str, ...]:
    return tuple([name for name, n in gaps.items() if n == x.n_rows and x[name].is_missing().all()])


def how_to_fill(x: Table, gaps: Iterable[str]) -> str:
    """The argument of `train()` that mends these columns' missing and infinite values."""
    if any(x[name].kind in TIMES or np.isinf(x[name].values).any() for name in gaps):
        return f"{FILL_ANY}, since no imputer fills dates or infinite values"
    return f"preprocessor_config=setup_SupervisedPreprocessor(impute=True), or {FILL_ANY}"


def how_to_encode(fields: Iterable[Field]) -> str:
    """The preprocessor's options that turn these columns into numbers. None does so for dates."""
    kinds = {field.kind for field in fields}
    first = {Kind.CHARACTER: "character2factor=True, ", Kind.LOGICAL: "logical2factor=True, "}
    options = "".join(option for kind, option in first.items() if kind in kinds) + "one_hot=True"
    return options + ", with dates left out or made numbers" * bool(kinds & TIMES)


def how_to_complete(values: Floats) -> str:
    """The sentence for a method that runs outside `train()` too, and needs finite numbers."""
    first = "make infinite values missing and " * bool(np.isinf(values).any())
    return f"Drop those rows, or {first}fill the gaps with a preprocessor's impute=True."


def blanked(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """New rows, without their values in columns that were empty in training and taught nothing."""
    return frame.assign(**dict.fromkeys({*names} & {*frame.columns}, np.nan)) if names else frame


@contextmanager
def watching(
    expected: Expectations | None, x: Table, on_unseen: str = "warn", *, split_from: int = 0
) -> Iterator[None]:
    """Report the surprises in `x` that the block, which scores it, does not report itself.

    If `x` may be a random part of a table that left `split_from` rows for training, a value counts
    only if it has too many rows to have missed those by chance.
    """
    refuse = ON_UNSEEN("on_unseen", on_unseen) == "error"
    with gather_warnings() as notices:
        yield
    found = {} if expected is None else expected.surprises(x)
    if split_from and found:
        least = math.log(_UNLIKELY) / math.log(x.n_rows / (x.n_rows + split_from))
        found = {value: n for value, n in found.items() if n >= least}
    reported = notices.subjects(UnseenLevelWarning)
    if refuse and (found := reported | found):
        values = listed(f"{value} ({counted(n, 'case')})" for value, n in found.items())
        raise DataError(
            f"The new rows hold what the training rows never did: {values}. Mend those values, "
            'or score them all the same with on_unseen="warn".'
        )
    notices.relay()
    known = {*reported, *(f"{name} missing" for name in notices.subjects(UnscoredWarning))}
    if found := {value: n for value, n in found.items() if value not in known}:
        warn(
            UnseenLevelWarning,
            "New rows hold what the training rows never did: {}. They were taken as unknown, so "
            "their results may be far off. Check them for typing errors.",
            found,
        )
