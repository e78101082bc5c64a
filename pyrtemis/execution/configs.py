"""Where resamples run: one by one, on threads, or in worker processes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache, lru_cache
from time import perf_counter, process_time
from typing import ClassVar, Self, TypeVar

from attrs import evolve, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.config import Config
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Rule, choice, integer, option, optional, random_seed
from pyrtemis.core.storage import stored
from pyrtemis.execution.workers import Receiver, Task, in_processes, on_threads

S = TypeVar("S")
T = TypeVar("T")
Size = tuple[int, int]
"""The rows and the cells of a table."""

_CELLS_WORTH_THREADS = 100_000
_ROWS_WORTH_THREADS = 1_000
_MOST_CELLS_IN_FLIGHT = 250_000_000
_SECONDS_TO_START_PROCESSES = 2.0
_SECONDS_TO_LOAD_A_LEARNER = 3.0


def seed_or_draw(value: object) -> int:
    # rtemis makes this same draw, so that later draws from R's stream stay in step with R's.
    seed: int | None = random_seed.parse(value)
    return int(stream(None).sample_int(2**31 - 1, 1)[0]) + 1 if seed is None else seed


@cache
def n_cores() -> int:
    """The cores that this process may use, within any container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


@frozen(kw_only=True)
class ExecutionConfig(Config, ABC):
    """How `train()` runs its resamples. The choice never changes a result."""

    refused: ClassVar[Mapping[str, str]] = {
        "device": "every learner runs on the processor.",
        "n_workers_outer": "n_workers goes to the outermost resamples.",
        "n_workers_tuning": "n_workers goes to the outermost resamples.",
    }
    inert: ClassVar[Mapping[str, object]] = {
        "device": "cpu",
        "future_plan": None,
        "shared_memory": "auto",
        "warm_workers": True,
    }

    n_workers_algorithm: int | None = option(
        None, "Threads for each fit of a learner that can use them.", optional(integer(1))
    )
    on_error: str = option(
        "stop",
        "What a failed resample does: stop the run, or be left out with a warning. "
        "`stop_outer` stops for an outer resample, but passes over a failed tuning candidate.",
        choice("stop", "continue", "stop_outer"),
    )
    seed: int | None = option(
        None,
        "Seeds every random step inside a resample; the outer resampler has its own seed. "
        "If unset, it is drawn from R's stream and recorded here.",
        Rule(random_seed.expects, seed_or_draw),
    )

    @abstractmethod
    def run(
        self, task: Task[S, T], shared: S, n_tasks: int, size: Size, receive: Receiver[T]
    ) -> None:
        """Run tasks 0 to `n_tasks` - 1, each on a table of about that `size`."""

    def n_threads(self) -> int:
        """The threads for a fit that runs alone."""
        return self._threads_each(1, n_cores())

    def inside_task(self, n_threads: int) -> "SerialExecutionConfig":
        """How one task runs resamples of its own."""
        return _serial(n_workers_algorithm=n_threads, on_error=self.on_error, seed=self.seed)

    def at_most(self, n_fits: int) -> Self:
        """Run no more than `n_fits` resamples at once, unless the caller chose how many."""
        return self

    def recorded(self) -> Self:
        """The config as a finished model keeps it."""
        return self

    def _threads_each(self, n_workers: int, n_available: int) -> int:
        share = max(n_available // n_workers, 1)
        return min(self.n_workers_algorithm or share, max(n_cores() // n_workers, 1))

    def __str__(self) -> str:
        return f"<{type(self).__name__}>\n{listing(self.options())}\n "


@stored("SerialExecutionConfig")
@frozen(kw_only=True)
class SerialExecutionConfig(ExecutionConfig):
    """Run one resample after another, in this process."""

    refused: ClassVar[Mapping[str, str]] = {
        **ExecutionConfig.refused,
        "n_workers": "several workers need setup_FutureExecution().",
    }
    inert: ClassVar[Mapping[str, object]] = {**ExecutionConfig.inert, "n_workers": 1}

    def n_threads(self) -> int:
        return self.n_workers_algorithm or 1

    def run(
        self, task: Task[S, T], shared: S, n_tasks: int, size: Size, receive: Receiver[T]
    ) -> None:
        on_threads(task, shared, range(n_tasks), 1, self.n_threads(), receive)


_serial = lru_cache(1)(SerialExecutionConfig)


@stored("FutureExecutionConfig")
@frozen(kw_only=True)
class FutureExecutionConfig(ExecutionConfig):
    """Run resamples in worker processes on this machine, through joblib."""

    n_workers: int | None = option(
        None, "The number of workers; by default, one per core.", optional(integer(1, 1024))
    )

    def n_threads(self) -> int:
        return self._threads_each(1, self.n_workers or n_cores())

    def run(
        self, task: Task[S, T], shared: S, n_tasks: int, size: Size, receive: Receiver[T]
    ) -> None:
        n_available = self.n_workers or n_cores()
        n_workers = min(n_available, n_tasks)
        n_threads = self._threads_each(n_workers, n_available)
        in_processes(task, shared, range(n_tasks), n_workers, n_threads, receive)


@stored("AutoExecutionConfig")
@frozen(kw_only=True)
class AutoExecutionConfig(ExecutionConfig):
    """Use the machine's cores where that pays. `train()` does this when given no execution config.

    A large table's resamples run on threads. A small table's run one by one, and move to worker
    processes only if that would save more time than it takes to start them.
    """

    def at_most(self, n_fits: int) -> Self:
        return evolve(self, n_workers_algorithm=self.n_workers_algorithm or -(-n_cores() // n_fits))

    def run(
        self, task: Task[S, T], shared: S, n_tasks: int, size: Size, receive: Receiver[T]
    ) -> None:
        n_rows, n_cells = size
        n_copies = _MOST_CELLS_IN_FLIGHT // max(n_cells, 1)
        n_workers = min(n_cores() // (self.n_workers_algorithm or 1), n_tasks, n_copies)
        n_threads = self._threads_each(max(n_workers, 1), n_cores())
        if n_workers > 1 and n_cells >= _CELLS_WORTH_THREADS and n_rows >= _ROWS_WORTH_THREADS:
            on_threads(task, shared, range(n_tasks), n_workers, n_threads, receive)
            return
        for i in range(n_tasks):
            # The first task may have had to import its learner, which those left need not.
            once = 0 if i else _SECONDS_TO_LOAD_A_LEARNER
            start, cpu_start = perf_counter() + once, process_time() + once
            on_threads(task, shared, [i], 1, self.n_threads(), receive)
            seconds, cpu_seconds = perf_counter() - start, process_time() - cpu_start
            left = range(i + 1, n_tasks)
            if _worth_processes(seconds, cpu_seconds, len(left), n_workers):
                in_processes(task, shared, left, n_workers, n_threads, receive)
                return


def _worth_processes(seconds: float, cpu_seconds: float, n_tasks: int, n_workers: int) -> bool:
    """For tasks that each take so long. Those whose own threads fill the cores gain nothing."""
    if (n_at_once := min(n_workers, n_tasks)) < 2:
        return False
    seconds_side_by_side = max(seconds / n_at_once, cpu_seconds / n_cores())
    return n_tasks * (seconds - seconds_side_by_side) > _SECONDS_TO_START_PROCESSES


setup_SerialExecution = SerialExecutionConfig
setup_FutureExecution = FutureExecutionConfig
setup_AutoExecution = AutoExecutionConfig
