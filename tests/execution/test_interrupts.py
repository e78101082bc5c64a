"""Ctrl-C stops the work under way, and starts no more."""

import signal
from _thread import interrupt_main
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import psutil
import pytest
from attrs import frozen

import pyrtemis as rt
from pyrtemis.core.options import flag, integer, option, text
from pyrtemis.core.threads import in_threads
from pyrtemis.execution import configs
from pyrtemis.extend import Hyperparameters
from tests.execution.errands import count, run, wait_until, waiting
from tests.recorded import table

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@contextmanager
def interrupted(folder, n_started):
    """Press Ctrl-C once so many tasks are under way, and see that each of them is cut short."""

    def press():
        wait_until(lambda: count(folder, "started *") == n_started)
        interrupt_main()

    def has_ended(started):
        _, position, pid = started.name.split()
        return (folder / f"ended {position}").exists() or not psutil.pid_exists(int(pid))

    # A shell that runs the tests in the background makes them ignore the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        yield
    signal.signal(signal.SIGINT, handler)
    wait_until(lambda: all(map(has_ended, folder.glob("started *"))))
    assert (count(folder, "started *"), count(folder, "finished *")) == (n_started, 0)


@pytest.mark.parametrize("way", ["serial", "threads", "processes", "dask"])
def test_ctrl_c_stops_every_way_of_running(way, tmp_path, monkeypatch, request):
    monkeypatch.setattr(configs, "n_cores", lambda: 2)
    config = {
        "serial": rt.setup_SerialExecution,
        "threads": rt.setup_AutoExecution,
        "processes": lambda: rt.setup_FutureExecution(n_workers=2),
        "dask": lambda: rt.setup_DaskExecution(request.getfixturevalue("client")),
    }[way]()
    if way == "dask":
        config.client.wait_for_workers(2)
    with interrupted(tmp_path, 1 if way == "serial" else 2):
        run(config, waiting, tmp_path, n_tasks=20, tolerant=True)
    (tmp_path / "go").touch()
    assert run(config, waiting, tmp_path, n_tasks=2) == {0: 0, 1: 1}


@frozen(kw_only=True)
class EndlessHyperparameters(Hyperparameters):
    """A learner with threads of its own, whose first pieces of work never end."""

    description = "Endless"
    ifw: bool = option(False, "", flag)
    level: int = option(0, "", integer(), tunable=True)
    folder: str = option("", "", text)

    def estimate(self, cases, context):
        in_threads(lambda i: waiting(Path(self.folder), f"{id(cases)}-{i}", 1), range(9), 2)


@pytest.mark.parametrize(
    ("level", "outer", "n_started"),
    [(0, None, 2), (rt.tune_over(1, 2), None, 4), (rt.tune_over(1, 2), rt.setup_KFold(), 4)],
    ids=["one fit", "tuning", "tuning in resamples"],
)
def test_ctrl_c_reaches_a_learners_own_threads(level, outer, n_started, tmp_path, monkeypatch):
    monkeypatch.setattr(configs, "n_cores", lambda: 2)
    monkeypatch.setattr(configs, "_ROWS_WORTH_THREADS", 0)
    monkeypatch.setattr(configs, "_CELLS_WORTH_THREADS", 0)
    with interrupted(tmp_path, n_started):
        rt.train(
            table("rt_bin"),
            hyperparameters=EndlessHyperparameters(level=level, folder=str(tmp_path)),
            outer_resampling_config=outer,
            execution_config=rt.setup_AutoExecution(on_error="continue"),
            verbosity=0,
        )
