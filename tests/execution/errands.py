"""Tasks that leave files to show what they did, in whichever process they ran."""

import os
import time
from types import SimpleNamespace
from uuid import uuid4

from pyrtemis.execution.tasks import run_tasks

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
PATIENCE = 60


def run(config, task, shared, n_tasks=6, tolerant=False):
    names = [f"Task {i}" for i in range(n_tasks)]
    large = SimpleNamespace(n_rows=10**5, n_cells=10**6)
    return run_tasks(config, task, shared, names, table=large, progress=None, tolerant=tolerant)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def count(folder, pattern):
    return len(list(folder.glob(pattern)))


def square(shared, position, n_threads):
    return position**2


def dying(shared, position, n_threads):
    """Task 3 ends its process on its first `n_deaths` runs."""
    folder, n_deaths = shared
    (folder / f"ran {position} {uuid4()}").touch()
    if position == 3 and count(folder, "ran 3 *") <= n_deaths:
        os._exit(1)
    return position


def dying_late(folder, position, n_threads):
    if position == 3:
        wait_until(lambda: count(folder, "received [012]") == 3)
    return dying((folder, 1), position, n_threads)


def waiting(folder, position, n_threads):
    """Goes on until there is a file `go`, and never checks whether it is still wanted."""
    try:
        (folder / f"started {position} {os.getpid()}").touch()
        wait_until((folder / "go").exists)
        (folder / f"finished {position}").touch()
    finally:
        (folder / f"ended {position}").touch()
    return position


def failing_out_of_order(folder, position, n_threads):
    if position == 0:
        wait_until((folder / "failed").exists)
    (folder / "failed").touch()
    raise ArithmeticError
