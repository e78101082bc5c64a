"""Warnings, gathered so that each cause is reported once per call, and messages."""

import math
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from traceback import walk_stack
from typing import TextIO

from attrs import field, frozen

from pyrtemis.core.errors import counted, listed
from pyrtemis.core.options import either, flag, number

_LEVEL = either(number(), flag)


class PyrtemisWarning(UserWarning):
    """Base of every warning that pyrtemis gives."""


class DataWarning(PyrtemisWarning):
    """Something in a table was handled in a way that the caller should know of."""


class UnseenLevelWarning(DataWarning):
    """New rows hold a level, or a gap, that the training rows did not."""


class UnscoredWarning(DataWarning):
    """Some rows could not be scored, and got a missing result."""


class FitWarning(PyrtemisWarning):
    """A fit returned, but did not converge or is otherwise in doubt."""


class SeparationWarning(FitWarning):
    """A term separates the classes, so its coefficient has no finite estimate."""


class LeakageWarning(PyrtemisWarning):
    """Rows are being scored by something that was estimated on them."""


@frozen
class Notices:
    """Warnings that wait for the end of a call: for each cause, its subjects and their cases."""

    causes: dict[tuple[type[Warning], str], Counter[str]] = field(factory=dict)

    def add(self, category: type[Warning], text: str, subjects: Mapping[str, int]) -> None:
        self.causes.setdefault((category, text), Counter()).update(subjects)

    def add_from_same_rows(self, other: "Notices") -> None:
        """Take in notices about the very same cases, whose counts must not be added up."""
        for cause, subjects in other.causes.items():
            known = self.causes.setdefault(cause, Counter())
            for name, n in subjects.items():
                known[name] = max(known[name], n)

    def subjects(self, category: type[Warning]) -> dict[str, int]:
        """Those of all the causes of one category."""
        own = (subjects for (kind, _), subjects in self.causes.items() if kind is category)
        return {name: n for subjects in own for name, n in subjects.items()}

    def relay(self, *, skip: tuple[type[Warning], ...] = ()) -> None:
        """Pass these on to the enclosing `gather_warnings`, or to the user if there is none."""
        for (category, text), subjects in self.causes.items():
            if not issubclass(category, skip):
                warn(category, text, subjects)


_gathering: ContextVar[Notices | None] = ContextVar("gathering", default=None)


def warn(
    category: type[Warning], text: str, subjects: Mapping[str, int] | Iterable[str] = ()
) -> None:
    """Warn, once for all calls with the same `text` inside `one_warning_per_cause`.

    `text` states the cause and the remedy. Its `{}` is replaced by the subjects of all those
    calls: either names, or a mapping from names to numbers of cases, which are added up.
    """
    counts = subjects if isinstance(subjects, Mapping) else dict.fromkeys(subjects, 0)
    if (notices := _gathering.get()) is not None:
        notices.add(category, text, counts)
        return
    if counts:
        named = (f"{name} ({counted(n, 'case')})" if n else name for name, n in counts.items())
        text = text.replace("{}", listed(named), 1)
    warnings.warn(text, category, stacklevel=_callers_level())


def _callers_level() -> int:
    """The `stacklevel` of the nearest frame that is the user's own code."""
    ours = (str(Path(__file__).parents[1] / "_")[:-1], contextmanager.__code__.co_filename)
    frames = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe(1)))
    return next((i for i, name in zip(count(1), frames) if not name.startswith(ours)), 1)


@contextmanager
def gather_warnings() -> Iterator[Notices]:
    """Hold back the block's warnings. They can cross to another process, to be relayed there."""
    notices = Notices()
    token = _gathering.set(notices)
    try:
        yield notices
    finally:
        _gathering.reset(token)


@contextmanager
def one_warning_per_cause() -> Iterator[None]:
    """Wrap a public verb, as a block or a decorator: its warnings come at its end, merged."""
    with gather_warnings() as notices:
        yield
    notices.relay()


_STAND_INS = dict(zip("▣▤▽◈⚙⟳⟋²", "*******2", strict=True))  # noqa: RUF001


def legible(text: str, stream: TextIO | None = None) -> str:
    """`text` with plain stand-ins for those of our own symbols that `stream`, or stdout, lacks.

    A summary that has any goes through this, so that the user's `print()` can write it.
    """
    encoding = _encoding(stream)
    lacked = {ord(s): plain for s, plain in _STAND_INS.items() if not s.encode(encoding, "ignore")}
    return text.translate(lacked)


def write_line(text: object, stream: TextIO | None = None) -> None:
    """Write a line to `stream`, or stdout. What its encoding lacks is escaped, never an error."""
    encoding = _encoding(stream)
    written = legible(str(text), stream).encode(encoding, "backslashreplace").decode(encoding)
    print(written, file=stream)


def _encoding(stream: TextIO | None) -> str:
    return getattr(stream or sys.stdout, "encoding", None) or "utf-8"


def level_of(verbosity: object) -> int:
    """A caller's `verbosity` as a whole number from 0."""
    return max(math.ceil(_LEVEL("verbosity", verbosity)), 0)


def say(verbosity: int, message: str) -> None:
    """Write a message to stderr, unless `verbosity` is below 1."""
    if level_of(verbosity):
        write_line(message, sys.stderr)
