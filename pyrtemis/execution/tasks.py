"""Running a list of fits anywhere: thread limits, progress, and workers' warnings and errors."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

from attrs import frozen

from pyrtemis.core.errors import FitError, MissingExtraError, PyrtemisError
from pyrtemis.core.notices import FitWarning, Notices, gather_warnings, warn
from pyrtemis.data.table import Table
from pyrtemis.execution.configs import ExecutionConfig, Task

S = TypeVar("S")
T = TypeVar("T")

_SECONDS_BEFORE_PROGRESS = 2


@lru_cache(maxsize=1)
def _blas_libraries(n_modules: int) -> Any:
    """Finding the loaded libraries is slow, so it is redone only when modules have been added."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's sums depend on its number of threads, and the cores are better spent on resamples."""
    limits: AbstractContextManager[object] = _blas_libraries(len(sys.modules)).limit(limits=1)
    return limits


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


def _attempt(
    task: Task[S, T], names: Sequence[str], home: int, shared: S, position: int, n_threads: int
) -> _Attempt[T]:
    with gather_warnings() as notices, ExitStack() as stack:
        foreign: list[warnings.WarningMessage] = []
        if os.getpid() != home:
            foreign = stack.enter_context(warnings.catch_warnings(record=True))
            stack.enter_context(one_blas_thread())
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

    The first failure is raised, unless `tolerant`: then failed tasks are left out with a warning.
    `table` is the one that they work on. `progress` labels a bar that appears in a long run.
    """
    outcomes: dict[int, _Attempt[T]] = {}
    attempt = partial(_attempt, task, names, os.getpid())
    with (
        one_blas_thread(),
        _progress(progress, len(names)) as advance,
        closing(
            execution.run(attempt, shared, len(names), (table.n_rows, table.n_cells))
        ) as finished,
    ):
        for position, outcome in finished:
            if isinstance(outcome.result, PyrtemisError) and not tolerant:
                finished.throw(outcome.result)
            outcomes[position] = outcome
            advance()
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


@contextmanager
def _progress(label: str | None, total: int) -> Iterator[Callable[[], object]]:
    if label is None:
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=_SECONDS_BEFORE_PROGRESS, leave=False) as bar:
        yield bar.update
