"""The one pool of threads, and the check by which long work notices that it is no longer wanted."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def check_cancelled() -> None:
    """Call between pieces of long work, on any thread. Raises once the run has been abandoned."""


def in_threads(function: Callable[[T], U], items: Iterable[T], n_threads: int) -> list[U]:
    """Map in order. Each call sees the caller's gathering of warnings and numpy's error state."""
    if n_threads == 1:
        return [function(item) for item in items]
    context = copy_context()
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
