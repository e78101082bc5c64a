"""Running one task on each split of some cases, for outer resampling and for every wrapper."""

from collections.abc import Callable
from typing import Any, TypeVar

from pyrtemis.execution.configs import ExecutionConfig, SerialExecutionConfig
from pyrtemis.execution.tasks import run_tasks
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits

S = TypeVar("S")
T = TypeVar("T")


def execution_of(context: Context) -> ExecutionConfig:
    if isinstance(context.execution, ExecutionConfig):
        return context.execution
    return SerialExecutionConfig(n_workers_algorithm=context.n_threads, seed=context.seed[0])


def context_within(context: Context, position: int, n_threads: int) -> Context:
    """The context of the task at `position`, which runs any splits of its own one by one."""
    execution = execution_of(context).inside_task(n_threads)
    return Context((*context.seed, position), n_threads, execution=execution)


def run_splits(
    task: Callable[[S, Cases, Cases, Context], T],
    shared: S,
    cases: Cases,
    splits: Splits,
    context: Context,
    *,
    name: str = "{}",
    progress: str | None = None,
    tolerant: bool = False,
) -> dict[int, T]:
    """Give `task` the training and test rows of each split.

    Returns the results by position. An error names its split by filling in `name`.
    """
    execution = execution_of(context)
    return run_tasks(
        execution,
        _run_split,
        # The recorded config holds no client, so it can be sent to workers.
        (task, shared, cases, splits, Context(context.seed, execution=execution.recorded())),
        list(map(name.format, splits.names)),
        table=cases.x,
        progress=progress if context.verbosity > 0 else None,
        tolerant=tolerant,
    )


def _run_split(given: tuple[Any, ...], i: int, n_threads: int) -> Any:
    task, shared, cases, splits, context = given
    train, test = splits[i]
    context = context_within(context, i, n_threads)
    return task(shared, cases.take(train), cases.take(test), context)
