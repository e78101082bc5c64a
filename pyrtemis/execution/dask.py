"""Running resamples on a Dask cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from math import inf
from queue import Empty, SimpleQueue
from time import monotonic, sleep
from typing import Any, Self, TypeVar

from attrs import evolve, frozen

from pyrtemis.core.errors import needs_extra
from pyrtemis.core.notices import say
from pyrtemis.core.options import Rule, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import POLL_SECONDS, SharedSetting, check_cancelled, on_own_thread
from pyrtemis.execution.configs import ExecutionConfig, Size, n_cores
from pyrtemis.execution.workers import Receiver, Task, WorkerDiedError, outliving_workers

S = TypeVar("S")
T = TypeVar("T")

_SECONDS_BEFORE_NOTICE = 10


def _client(value: object) -> object:
    if not hasattr(value, "scatter"):
        raise TypeError
    return value


@stored("DaskExecutionConfig")
@frozen
class DaskExecutionConfig(ExecutionConfig):
    """Run resamples on a Dask cluster, which gets the data once. Needs the `dask` extra."""

    client: Any = option(
        None,
        "The cluster's client. With none, a local cluster is started and closed again.",
        optional(Rule("a dask.distributed.Client", _client)),
    )

    def recorded(self) -> Self:
        return evolve(self, client=None)

    def run(
        self, task: Task[S, T], shared: S, n_tasks: int, size: Size, receive: Receiver[T]
    ) -> None:
        with needs_extra("dask", "setup_DaskExecution()"):
            import distributed  # noqa: F401
        n_threads = self.n_workers_algorithm or 1
        with ExitStack() as cleanup:
            client = self.client or cleanup.enter_context(_local_client(n_tasks, n_threads))
            _wait_for_a_worker(client)
            n_workers = max(sum(client.nthreads().values()), 1)
            run = partial(_on_cluster, client, task, shared, n_threads)
            outliving_workers(run, range(n_tasks), n_workers, receive)


def _on_cluster(
    client: Any,
    task: Task[S, T],
    shared: S,
    n_threads: int,
    positions: Sequence[int],
    receive: Receiver[T],
) -> None:
    from distributed import KilledWorker

    data = _scatter(client, shared)
    futures: dict[Any, int] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    try:
        for i in positions:
            future = client.submit(_on_worker, task, data, i, n_threads, pure=False, priority=-i)
            futures[future] = i
            future.add_done_callback(finished.put)
        while futures:
            check_cancelled()
            try:
                future = finished.get(timeout=POLL_SECONDS)
                result = future.result()
            except Empty:
                continue
            except (CancelledError, KilledWorker) as error:
                # Dask reruns a dead worker's tasks, but cannot remake data that died with it.
                raise WorkerDiedError from error
            receive(futures.pop(future), result)
    finally:
        client.cancel([*futures, data])


def _on_worker(task: Task[S, T], shared: S, position: int, n_threads: int) -> T:
    """Dask only marks a running task as cancelled. This one watches for that, and stops."""
    from distributed import get_worker

    worker = get_worker()
    own = worker.state.tasks[worker.get_current_task()]

    def check() -> None:
        if own.state == "cancelled":
            raise CancelledError

    return on_own_thread(lambda: task(shared, position, n_threads), check)


def _scatter(client: Any, shared: object) -> Any:
    while True:
        _wait_for_a_worker(client)
        try:
            return client.scatter([shared], hash=False)[0]
        except TimeoutError:
            # An adaptive cluster may have retired its last worker meanwhile.
            if client.nthreads():
                raise


def _wait_for_a_worker(client: Any) -> None:
    """Data can be sent only to a worker, and an adaptive cluster starts one only for a task."""
    if client.nthreads():
        return
    errand, notice_at = client.submit(int, pure=False), monotonic() + _SECONDS_BEFORE_NOTICE
    while not errand.done():
        check_cancelled()
        sleep(POLL_SECONDS)
        if monotonic() > notice_at:
            say(1, "The Dask cluster has no worker yet. Waiting for one.")
            notice_at = inf


@contextmanager
def _local_client(n_tasks: int, n_threads: int) -> Iterator[Any]:
    import distributed

    dask: Any = distributed
    # Apart, since a client that is interrupted while it makes its own cluster never closes.
    with (
        _local_settings(),
        dask.LocalCluster(
            n_workers=max(min(n_cores() // n_threads, n_tasks), 1),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            # A terminal's Ctrl-C reaches workers too. Restarting them can hang the cluster's close.
            preload="import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)",
        ) as cluster,
        dask.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@SharedSetting
def _local_settings() -> AbstractContextManager[object]:
    import dask.config
    from joblib.externals.loky.backend.process import LokyProcess

    # Dask kills a worker that is slow to stop, and joblib's processes know only how to terminate.
    LokyProcess.kill = LokyProcess.terminate
    return dask.config.set(
        {
            # joblib's way to start a process. Python's own runs the user's script again in each.
            "distributed.worker.multiprocessing-method": "loky",
            # Dask would leave these limits on threads in the caller's environment.
            "distributed.nanny.pre-spawn-environ": {},
        }
    )


setup_DaskExecution = DaskExecutionConfig
