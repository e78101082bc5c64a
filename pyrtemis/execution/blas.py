"""Holding BLAS to one thread, for as long as any call needs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Event, Thread, local
from typing import Any

from pyrtemis.core.threads import SharedSetting

_thread = local()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's sums depend on its number of threads, and the cores are better spent on resamples."""
    # Some libraries have one limit for the process, and others one for each thread.
    if getattr(_thread, "is_limited", False):
        yield
        return
    with _limit_of_process(), _libraries().limit(limits=1):
        try:
            _thread.is_limited = True
            yield
        finally:
            _thread.is_limited = False


@cache
def _libraries() -> Any:
    """The search is slow, and once is enough: every learner uses numpy's BLAS or scipy's."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@SharedSetting
@contextmanager
def _limit_of_process() -> Iterator[None]:
    """Only the thread that set a limit can lift it, and the first caller may be first to leave."""
    libraries, held, released = _libraries(), Event(), Event()

    def hold() -> None:
        with libraries.limit(limits=1):
            held.set()
            released.wait()

    holder = Thread(target=hold, daemon=True)
    try:
        holder.start()
        held.wait()
        yield
    finally:
        released.set()
        if held.is_set():
            holder.join()
