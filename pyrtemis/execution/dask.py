"""Running resamples on a Dask cluster."""

from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from attrs import evolve, frozen

from pyrtemis.core.errors import FitError, needs_extra
from pyrtemis.core.options import Rule, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.execution.configs import ExecutionConfig, Results, Size, Task, n_cores

S = TypeVar("S")
T = TypeVar("T")

_ATTEMPTS = 3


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

    def run(self, task: Task[S, T], shared: S, n_tasks: int, size: Size) -> Results[T]:
        with needs_extra("dask", "setup_DaskExecution()"):
            import distributed
        dask: Any = distributed
        n_threads, left = self.n_workers_algorithm or 1, set(range(n_tasks))
        with ExitStack() as cleanup:
            client = self.client or cleanup.enter_context(_local_client(dask, n_tasks, n_threads))
            # Dask reruns a dead worker's tasks, but cannot remake data that died with it.
            for _ in range(_ATTEMPTS):
                [data] = client.scatter([shared], hash=False)
                futures = {client.submit(task, data, i, n_threads, pure=False): i for i in left}
                cleanup.callback(client.cancel, list(futures))
                for future in dask.as_completed(futures, loop=client.loop):
                    try:
                        yield futures[future], future.result()
                    except (CancelledError, dask.KilledWorker):
                        continue
                    left.remove(futures[future])
                if not left:
                    return
        raise FitError(
            f"Dask's workers died {_ATTEMPTS} times before finishing {len(left)} of "
            f"{n_tasks} resamples. Check their logs, and give them more memory."
        )


def _local_client(dask: Any, n_tasks: int, n_threads: int) -> Any:
    return dask.Client(
        n_workers=max(min(n_cores() // n_threads, n_tasks), 1),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        set_as_default=False,
    )


setup_DaskExecution = DaskExecutionConfig
