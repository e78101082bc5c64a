"""Workers that die, come late, or are shared by overlapping calls."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from threadpoolctl import ThreadpoolController

import pyrtemis as rt
from pyrtemis.execution import configs, dask
from pyrtemis.execution.blas import one_blas_thread
from tests.execution import errands
from tests.execution.errands import LOOPBACK, count, run, wait_until

# Dask's workers and sockets are torn down in the background.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(params=["processes", "dask"])
def setup(request):
    if request.param == "processes":
        return rt.setup_FutureExecution(n_workers=2)
    return rt.setup_DaskExecution(request.getfixturevalue("client"))


def test_finished_tasks_are_kept_when_a_worker_dies(tmp_path):
    def receive(position, result):
        (tmp_path / f"received {result}").touch()

    rt.setup_FutureExecution(n_workers=2).run(errands.dying_late, tmp_path, 4, (1, 1), receive)
    assert [count(tmp_path, f"ran {i} *") for i in range(4)] == [1, 1, 1, 2]
    assert count(tmp_path, "received [0-3]") == 4


def test_a_task_that_always_kills_its_worker_is_the_only_one_lost(setup, tmp_path):
    with pytest.warns(rt.FitWarning, match="Task 3 failed: its worker process died"):
        results = run(setup, errands.dying, (tmp_path, 99), tolerant=True)
    assert list(results) == [0, 1, 2, 4, 5]


def test_a_second_death_stops_the_run(tmp_path):
    with pytest.raises(rt.FitError, match=r"Task 3 failed: its worker process died.*memory"):
        run(rt.setup_FutureExecution(n_workers=2), errands.dying, (tmp_path, 99))
    assert count(tmp_path, "ran 3 *") == 2


def test_the_error_raised_is_that_of_the_first_task(setup, tmp_path):
    with pytest.raises(rt.FitError, match="Task 0 failed"):
        run(setup, errands.failing_out_of_order, tmp_path, n_tasks=2)


def test_an_adaptive_cluster_is_asked_for_its_first_worker():
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=100)
        assert run(rt.setup_DaskExecution(client), errands.square, None, 3) == {0: 0, 1: 1, 2: 4}


UNGUARDED = """
import os
import pyrtemis as rt
from tests.recorded import table

print("started", flush=True)
mod = rt.train(
    table("rt_bin"),
    hyperparameters=rt.setup_GLM(),
    outer_resampling_config=rt.setup_KFold(n_resamples=2),
    execution_config=rt.setup_DaskExecution(),
    verbosity=0,
)
print(len(mod.models), os.environ.get("OMP_NUM_THREADS"))
"""


def test_a_script_without_a_main_guard_runs_once_and_keeps_its_environment(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    env.pop("OMP_NUM_THREADS", None)
    command = [sys.executable, script]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert result.stdout == "started\n2 None\n", result.stderr


def test_blas_is_held_until_the_last_of_overlapping_calls_ends(tmp_path):
    with one_blas_thread():
        blas = ThreadpoolController().select(user_api="blas")

    def limits():
        return {library["num_threads"] for library in blas.info()}

    def start(name):
        (folder := tmp_path / name).mkdir()
        call = pool.submit(run, rt.setup_SerialExecution(), errands.waiting, folder, 1)
        wait_until(lambda: count(folder, "started *"))
        return folder, call

    before = limits()
    if before == {1}:
        pytest.skip("BLAS has one thread to begin with")
    with ThreadPoolExecutor(2) as pool:
        seen = []
        for folder, call in [start("first"), start("second")]:
            seen.append(limits())
            (folder / "go").touch()
            call.result()
    assert [*seen, limits()] == [{1}, {1}, before]


@pytest.mark.parametrize(
    "config", [rt.setup_AutoExecution(), rt.setup_FutureExecution(n_workers=2)]
)
def test_a_call_that_fails_leaves_an_overlapping_one_alone(config, tmp_path, monkeypatch):
    monkeypatch.setattr(configs, "n_cores", lambda: 2)
    with ThreadPoolExecutor(2) as pool:
        good = pool.submit(run, config, errands.waiting, tmp_path)
        wait_until(lambda: count(tmp_path, "started *"))
        bad = pool.submit(run, config, errands.failing_out_of_order, tmp_path)
        if isinstance(config, rt.setup_AutoExecution):
            bad.exception()
        (tmp_path / "go").touch()
    assert isinstance(bad.exception(), rt.FitError)
    assert good.result() == {i: i for i in range(6)}
    assert count(tmp_path, "started *") == 6


def test_a_dask_worker_that_is_slow_to_stop_can_be_killed():
    with dask._local_settings():
        process = get_mp_context().Process(target=time.sleep, args=[60], daemon=True)
        process.start()
        process.kill()
        process.join(30)
    assert not process.is_alive()
