"""Running a list of fits anywhere: thread limits, progress, and workers' warnings and errors."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from socket import gethostname
from threading import Lock
from typing import Generic, TypeVar

import numpy as np
from attrs import frozen

from pyrtemis.core.errors import FitError, MissingExtraError, PyrtemisError
from pyrtemis.core.notices import FitWarning, Notices, gather_warnings, warn
from pyrtemis.core.threads import SharedSetting
from pyrtemis.data.table import Table
from pyrtemis.execution.blas import one_blas_thread
from pyrtemis.execution.configs import ExecutionConfig
from pyrtemis.execution.workers import Task, WorkerDiedError

S = TypeVar("S")
T = TypeVar("T")

_SECONDS_BEFORE_PROGRESS = 2

_recorded_warnings = SharedSetting(lambda: warnings.catch_warnings(record=True))


def _keep_freed_memory() -> None:
    """glibc hands freed memory back, for the next fit to fault in again page by page, until it has
    seen so large a block freed. The block is never touched, and so costs nothing.
    """
    np.empty(30_000_000, np.uint8)


_keep_freed_memory()


@contextmanager
def failures_named(name: str | None) -> Iterator[None]:
    """Raise any error of the block as one of ours, saying where it happened."""
    try:
        yield
    except PyrtemisError as error:
        if name is None or isinstance(error, MissingExtraError):
            raise
        raise type(error)(f"{name} failed: {error}") from error.__cause__
    except Exception as error:
        raise FitError(f"{name or 'The fit'} failed: {type(error).__name__}: {error}") from error


@frozen
class _Attempt(Generic[T]):
    result: T | PyrtemisError
    notices: Notices


def _process() -> tuple[str, int]:
    return gethostname(), os.getpid()


def _attempt(
    task: Task[S, T], names: Sequence[str], home: object, shared: S, position: int, n_threads: int
) -> _Attempt[T]:
    with gather_warnings() as notices, one_blas_thread(), ExitStack() as stack:
        foreign = [] if _process() == home else stack.enter_context(_recorded_warnings())
        result: T | PyrtemisError
        try:
            with failures_named(names[position]):
                result = task(shared, position, n_threads)
        except PyrtemisError as error:
            result = error
        for caught in foreign:
            warn(caught.category, str(caught.message))
    return _Attempt(result, notices)


def run_tasks(
    execution: ExecutionConfig,
    task: Task[S, T],
    shared: S,
    names: Sequence[str],
    *,
    table: Table,
    progress: str | None,
    tolerant: bool,
) -> dict[int, T]:
    """Run one task per name, and return the results by position, in order.

    The failure of the first task to have one is raised, unless `tolerant`: then failed tasks are
    left out with a warning. `table` is the one that they work on. `progress` labels a bar that
    appears in a long run.
    """
    outcomes: dict[int, _Attempt[T]] = {}
    lock, n_checked = Lock(), 0

    def receive(position: int, outcome: _Attempt[T] | WorkerDiedError) -> None:
        nonlocal n_checked
        if isinstance(outcome, WorkerDiedError):
            outcome = _Attempt(_death_of(names[position]), Notices())
        with lock:
            outcomes[position] = outcome
            advance()
            # In order, so that every way of running raises the same error.
            while not tolerant and n_checked in outcomes:
                if isinstance(result := outcomes[n_checked].result, PyrtemisError):
                    raise result
                n_checked += 1

    attempt = partial(_attempt, task, names, _process())
    with one_blas_thread(), _progress(progress, len(names)) as advance:
        execution.run(attempt, shared, len(names), (table.n_rows, table.n_cells), receive)
    results, errors = {}, []
    for position, outcome in sorted(outcomes.items()):
        outcome.notices.relay()
        if isinstance(outcome.result, PyrtemisError):
            errors.append(outcome.result)
        else:
            results[position] = outcome.result
    if not results:
        raise errors[0]
    if errors:
        warn(FitWarning, "Failed resamples are left out of the results. {}", map(str, errors))
    return results


def _death_of(name: str) -> FitError:
    return FitError(
        f"{name} failed: its worker process died, and died again when it ran alone. Either the "
        "worker ran out of memory, and needs more, or the learner crashed: "
        "setup_SerialExecution() runs it in this process."
    )


@contextmanager
def _progress(label: str | None, total: int) -> Iterator[Callable[[], object]]:
    if label is None:
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=_SECONDS_BEFORE_PROGRESS, leave=False) as bar:
        yield bar.update
