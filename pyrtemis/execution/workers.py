"""Running tasks on threads or in joblib's processes, and outliving a worker that dies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import TypeVar

from pyrtemis.core.threads import POLL_SECONDS, check_cancelled, in_threads

S = TypeVar("S")
T = TypeVar("T")


class WorkerDiedError(Exception):
    """A worker process ended while it had a task."""


Task = Callable[[S, int, int], T]
"""Called with the data that all tasks share, the task's position, and the threads it may use."""
Receiver = Callable[[int, T | WorkerDiedError], None]
"""Is given each task's position and result, in any order. An error in it abandons the rest."""

_joblib_in_use = RLock()


def on_threads(
    task: Task[S, T],
    shared: S,
    positions: Sequence[int],
    n_workers: int,
    n_threads: int,
    receive: Receiver[T],
) -> None:
    in_threads(lambda i: receive(i, task(shared, i, n_threads)), positions, n_workers)


def in_processes(
    task: Task[S, T],
    shared: S,
    positions: Sequence[int],
    n_workers: int,
    n_threads: int,
    receive: Receiver[T],
) -> None:
    from joblib import Parallel, delayed, parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    def run(positions: Sequence[int], receive: Receiver[T]) -> None:
        with parallel_config(backend="loky", inner_max_num_threads=n_threads):
            pool = Parallel(n_jobs=n_workers, return_as="generator_unordered")
        try:
            results = pool(delayed(_numbered)(task, shared, i, n_threads) for i in positions)
            try:
                for position, result in results:
                    receive(position, result)
                    check_cancelled()
            except BaseException as error:
                # This kills the workers. So would closing the generator, but with a warning.
                results.throw(error)
        except TerminatedWorkerError as error:
            raise WorkerDiedError from error

    with _turn_at_joblib():
        outliving_workers(run, positions, n_workers, receive)


def _numbered(task: Task[S, T], shared: S, position: int, n_threads: int) -> tuple[int, T]:
    return position, task(shared, position, n_threads)


@contextmanager
def _turn_at_joblib() -> Iterator[None]:
    """joblib has one set of workers, so a call that stopped would kill another's tasks."""
    while not _joblib_in_use.acquire(timeout=POLL_SECONDS):
        check_cancelled()
    try:
        yield
    finally:
        _joblib_in_use.release()


def outliving_workers(
    run: Callable[[Sequence[int], Receiver[T]], None],
    positions: Sequence[int],
    n_workers: int,
    receive: Receiver[T],
) -> None:
    """Have `run` start the tasks in order, and go on with those left when a worker dies.

    The tasks then under way run again one at a time. That gives each all the memory, and shows
    which is to blame: it gets the `WorkerDiedError` for its result.
    """
    left = dict.fromkeys(positions)

    def finish(position: int, result: T | WorkerDiedError) -> None:
        del left[position]
        receive(position, result)

    while left:
        try:
            run(list(left), finish)
        except WorkerDiedError:
            suspects = list(left)[:n_workers]
        else:
            return
        for position in suspects:
            try:
                run([position], finish)
            except WorkerDiedError as death:
                finish(position, death)
