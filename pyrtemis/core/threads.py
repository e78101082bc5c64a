"""The one pool of threads, and the check by which long work notices that it is no longer wanted."""

import ctypes
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from math import inf
from queue import Empty, SimpleQueue
from threading import Lock, Thread, current_thread
from time import monotonic
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")

POLL_SECONDS = 0.05
"""The longest that any wait blocks at a time: Ctrl-C cannot reach a thread that is blocked."""
_SECONDS_TO_NOTICE = 0.2
_SECONDS_TO_UNWIND = 0.8


class _Cancelled(BaseException):
    """Not an `Exception`, so that nothing takes it for a failed fit and carries on."""


_abandoned: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=lambda: False)


def check_cancelled() -> None:
    """Call between pieces of long work, on any thread. Raises once the run has been abandoned."""
    if _abandoned.get()():
        raise _Cancelled


def in_threads(function: Callable[[T], U], items: Iterable[T], n_threads: int) -> list[U]:
    """Map in order. Each call sees the caller's gathering of warnings and numpy's error state.

    As in a plain loop, the error raised is that of the first item to have one. The items after it
    are cancelled, as all are by Ctrl-C, and so is whatever they run on threads of their own.
    """
    items = list(items)
    if min(n_threads, len(items)) > 1:
        return _Pool(function, items).run(n_threads, check=lambda: None)
    results = []
    for item in items:
        check_cancelled()
        results.append(function(item))
    return results


def on_own_thread(work: Callable[[], U], check: Callable[[], object] = lambda: None) -> U:
    """Wait for `work` while calling `check`, whose error interrupts it as Ctrl-C does.

    The caller stays free to answer Ctrl-C even if the work is one long call into compiled code.
    """
    return _Pool(lambda _: work(), [None]).run(1, check)[0]


class _Pool(Generic[T, U]):
    """Threads that last for one map, and take its items from one queue.

    Being nobody else's, they can be interrupted. Being daemons, they cannot keep Python alive.
    """

    def __init__(self, function: Callable[[T], U], items: list[T]) -> None:
        self._function, self._queue = function, deque(enumerate(items))
        self._results: dict[int, U] = {}
        self._errors: dict[int, BaseException] = {}
        self._running: set[Thread] = set()
        self._endings: SimpleQueue[None] = SimpleQueue()

    def run(self, n_threads: int, check: Callable[[], object]) -> list[U]:
        try:
            while self._queue and len(self._running) < n_threads and not self._errors:
                thread = Thread(target=copy_context().run, args=[self._work], daemon=True)
                self._running.add(thread)
                thread.start()
            self._wait(inf, check)
        except BaseException as interruption:
            self._errors[-1] = interruption
            self._interrupt()
            raise
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[position] for position in range(len(self._results))]

    def _work(self) -> None:
        position, outer = 0, _abandoned.get()
        try:
            _abandoned.set(lambda: min(self._errors, default=inf) < position or outer())
            while True:
                try:
                    position, item = self._queue.popleft()
                except IndexError:
                    return
                check_cancelled()
                self._results[position] = self._function(item)
        except BaseException as error:
            self._errors[position] = error
        finally:
            self._running.discard(current_thread())
            self._endings.put(None)

    def _wait(self, seconds: float, check: Callable[[], object] = lambda: None) -> None:
        # Not `Thread.join`: once interrupted, it takes a running thread for ended.
        deadline = monotonic() + seconds
        while self._running and monotonic() < deadline:
            with suppress(Empty):
                self._endings.get(timeout=POLL_SECONDS)
            check()

    def _interrupt(self) -> None:
        """Python gives Ctrl-C to the main thread alone. Pass it on to work that never checks.

        A thread that is inside compiled code gets it on coming out, and is not waited for.
        """
        self._wait(_SECONDS_TO_NOTICE)
        for thread in self._running.copy():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(_Cancelled)
            )
        self._wait(_SECONDS_TO_UNWIND)


class SharedSetting(Generic[T]):
    """A change to the whole process, which the first block to start makes and the last undoes.

    Blocks on several threads that each saved and restored the setting would undo one another.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[T]]) -> None:
        self._change, self._lock, self._undo = change, Lock(), ExitStack()
        self._blocks: set[object] = set()

    @contextmanager
    def __call__(self) -> Iterator[T]:
        block = object()
        try:
            with self._lock:
                if not self._blocks:
                    self._value = self._undo.enter_context(self._change())
                self._blocks.add(block)
            yield self._value
        finally:
            with self._lock:
                self._blocks.discard(block)
                if not self._blocks:
                    self._undo.close()
