"""Holding BLAS to one thread, for as long as any call needs it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from pyrtemis.core.threads import SharedSetting, on_own_thread

_searching = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's sums depend on its number of threads, and the cores are better spent on resamples."""
    with _searching:
        _, of_thread = _libraries()
    with _limit_of_process(), _limited(of_thread):
        yield


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Those with one limit for the process, and those with one for each thread.

    The search is slow, and once is enough: every learner uses numpy's BLAS or scipy's.
    """
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    of_process: list[Any] = []
    of_thread: list[Any] = []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        (of_process if _is_shared(library) else of_thread).append(library)
    return of_process, of_thread


def _is_shared(library: Any) -> bool:
    """Whether a limit that another thread sets holds in this one."""
    usual = library.num_threads
    on_own_thread(lambda: library.set_num_threads(1 if usual > 1 else 2))
    is_shared: bool = library.num_threads != usual
    library.set_num_threads(usual)
    return is_shared


@contextmanager
def _limited(libraries: list[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for library in libraries:
            stack.callback(library.set_num_threads, library.num_threads)
            library.set_num_threads(1)
        yield


_limit_of_process = SharedSetting(lambda: _limited(_libraries()[0]))
