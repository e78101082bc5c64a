"""The errors that pyrtemis raises. Each message names the column, the cause and the fix."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class PyrtemisError(Exception):
    """Base of every error that pyrtemis raises."""


class DataError(PyrtemisError, ValueError):
    """A table holds values that the call cannot use."""


class DataTypeError(PyrtemisError, TypeError):
    """A table or column has the wrong type."""


class ConfigError(PyrtemisError, ValueError):
    """An option has a value that is not allowed."""


class ConfigTypeError(PyrtemisError, TypeError):
    """An option is unknown, or has the wrong type."""


class SizeError(PyrtemisError, ValueError):
    """A job is past a stated size limit."""


class FitError(PyrtemisError, ValueError):
    """A step or a learner could not be fitted."""


class FileError(PyrtemisError, ValueError):
    """A file is absent, damaged or not what the call expects."""


class MissingExtraError(PyrtemisError, ImportError):
    """A feature needs an optional dependency that is not installed."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs the {extra!r} extra ({error}). "
            f'In your clone of pyrtemis, run: pip install ".[{extra}]"'
        ) from error


def listed(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, and count those past `limit`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def quoted(names: Iterable[object], limit: int = 8) -> str:
    """Like `listed`, with each name in quotes."""
    return listed((repr(name) for name in names), limit)


def counted(n: int, noun: str) -> str:
    """`1 case`, `2 cases`."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def suggestion(name: object, known: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that offers the known name closest to `name`, or `otherwise` lists them."""
    by_lower = {option.lower(): option for option in known}
    if close := get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    every = f"Choose from {quoted(by_lower.values(), 12)}." if by_lower else "There are none."
    return otherwise or every


def in_words(items: Sequence[str]) -> str:
    """As rtemis lists them: `a`, `a and b`, `a, b, and c`."""
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])}, and {items[-1]}"
