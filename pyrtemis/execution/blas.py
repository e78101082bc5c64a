"""Holding BLAS to one thread, for as long as any call needs it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import local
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


@cache
def _libraries_of_process() -> Any:
    """Those whose limit one thread sets for all. Only for them can another thread lift it."""
    with ThreadPoolExecutor(1) as other:
        limit = other.submit(_libraries().limit, limits=1).result()
        paths = [each["filepath"] for each in _libraries().info() if each["num_threads"] == 1]
        other.submit(limit.restore_original_limits)
    return _libraries().select(filepath=paths)


_limit_of_process = SharedSetting(lambda: _libraries_of_process().limit(limits=1))
