import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pyrtemis as rt
from pyrtemis import r
from pyrtemis.execution import configs as execution
from tests.benchmarks.harness import peak_megabytes
from tests.benchmarks.tables import mixed_table
from tests.recorded import table
from tests.training.spies import TroubledHyperparameters as Troubled

FOLDS = rt.setup_KFold(n_resamples=4, seed=1)
ROOT = Path(__file__).parents[2]
# Dask's workers and sockets are torn down in the background.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=1, **local) as client:
        yield client


def randomized(config, outer=FOLDS):
    """A run in which cross frames, tuning splits and the lambda search all draw numbers."""
    mod = rt.train(
        table("rt_bin"),
        treatment_config=rt.setup_Treatments(smoothing=rt.tune_over(1, 5)),
        hyperparameters=rt.setup_GLMNET(nlambda=10),
        tuner_config=rt.setup_GridSearch(rt.setup_KFold(n_resamples=2)),
        outer_resampling_config=outer,
        execution_config=config,
        verbosity=0,
    )
    return mod.out_of_fold if outer else mod.tuner.tuning_results


def troubled(config, **options):
    return rt.train(
        table("rt_bin"),
        hyperparameters=Troubled(**options),
        outer_resampling_config=FOLDS,
        execution_config=config,
        verbosity=0,
    ).out_of_fold


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@pytest.mark.parametrize("outer", [FOLDS, None], ids=["outer", "tuning"])
def test_every_way_of_running_gives_the_same_numbers(outer, client, monkeypatch):
    serial = randomized(rt.setup_SerialExecution(seed=7), outer)
    assert not serial.equals(randomized(rt.setup_SerialExecution(seed=8), outer))
    assert_same(randomized(rt.setup_FutureExecution(n_workers=2, seed=7), outer), serial)
    assert_same(randomized(rt.setup_DaskExecution(client, seed=7), outer), serial)
    monkeypatch.setattr(execution, "_ROWS_WORTH_THREADS", 0)
    for threshold in "_SECONDS_WORTH_PROCESSES", "_CELLS_WORTH_THREADS":
        monkeypatch.setattr(execution, threshold, 0)
        assert_same(randomized(rt.setup_AutoExecution(seed=7), outer), serial)


def test_no_other_generator_is_disturbed():
    states = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    r.set_seed(5)
    randomized(rt.setup_SerialExecution(seed=7))
    after = r.runif(1)
    r.set_seed(5)
    assert after == r.runif(1)
    assert states == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_an_unset_seed_is_drawn_as_in_r():
    r.set_seed(1)
    # R: set.seed(1); sample.int(.Machine$integer.max, 1)
    assert rt.setup_SerialExecution().seed == 1140350788


def test_a_small_job_starts_no_pool(monkeypatch):
    for name in "_in_processes", "_on_threads":
        monkeypatch.delattr(execution, name)
    assert len(troubled(None)) == 160


@pytest.mark.parametrize("n_tasks", [1, 2, 10])
@pytest.mark.parametrize("n_workers_algorithm", [None, 3, 64])
@pytest.mark.parametrize("setup", [rt.setup_FutureExecution, rt.setup_AutoExecution])
def test_threads_are_never_oversubscribed(setup, n_workers_algorithm, n_tasks, monkeypatch):
    def pool(task, shared, positions, n_workers, n_threads):
        return [(0, n_workers * n_threads)]

    monkeypatch.setattr(execution, "n_cores", lambda: 8)
    monkeypatch.setattr(execution, "_in_processes", pool)
    monkeypatch.setattr(execution, "_on_threads", pool)
    config = setup(n_workers_algorithm=n_workers_algorithm)
    runs = config.run(lambda shared, position, n_threads: n_threads, None, n_tasks, (10**5, 10**6))
    assert all(1 <= in_use <= 8 for _, in_use in runs)


def test_warnings_and_errors_of_workers_reach_the_caller(client):
    for config in rt.setup_FutureExecution(n_workers=2), rt.setup_DaskExecution(client):
        with pytest.warns(RuntimeWarning, match="a backend's own warning") as caught:
            troubled(config, trouble="warn")
        assert len(caught) == 1
        with pytest.raises(rt.FitError, match="Fold_2 failed: ArithmeticError"):
            troubled(config, trouble="fail")


def test_a_dask_worker_that_dies_mid_run_changes_nothing(client, tmp_path):
    result = troubled(rt.setup_DaskExecution(client), trouble="die", folder=str(tmp_path))
    assert (tmp_path / "died").exists()
    assert_same(result, troubled(None))


def test_dask_starts_a_cluster_if_given_none():
    assert_same(troubled(rt.setup_DaskExecution()), troubled(None))


INTERRUPTED = """
import sys
import pyrtemis as rt
from tests.recorded import table
from tests.training.spies import TroubledHyperparameters

rt.train(
    table("rt_bin"),
    hyperparameters=TroubledHyperparameters(trouble="sleep", folder=sys.argv[1]),
    outer_resampling_config=rt.setup_KFold(n_resamples=40),
    execution_config=rt.setup_FutureExecution(n_workers=2),
)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_parallel_run(tmp_path):
    # A shell that runs the tests in the background makes its children ignore the signal.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + INTERRUPTED
    command = [sys.executable, "-c", script, str(tmp_path)]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        # The pipe closes only when every worker has gone too.
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    assert len(list(tmp_path.iterdir())) < 20


def test_threads_within_one_glm_change_no_digit():
    x = mixed_table(20_000, 30, 5)
    first, second = (
        rt.train(x, hyperparameters=rt.setup_GLM(), execution_config=config, verbosity=0)
        for config in (rt.setup_SerialExecution(n_workers_algorithm=n) for n in (1, 3))
    )
    assert rt.coef(first).equals(rt.coef(second))


@pytest.mark.parametrize(("n_numeric", "n_factors"), [(40, 0), (30, 10)])
def test_a_resampled_glm_peaks_under_three_times_its_design_matrix(n_numeric, n_factors):
    x = mixed_table(40_000, n_numeric, n_factors, n_levels=5, missing=0.01)
    options = {
        "preprocessor_config": rt.setup_SupervisedPreprocessor(impute=True, scale=True),
        "hyperparameters": rt.setup_GLM(),
        "outer_resampling_config": rt.setup_KFold(seed=1),
        "verbosity": 0,
    }
    rt.train(x.head(500), **options)
    design_megabytes = len(x) * (1 + n_numeric + 4 * n_factors) * 8 / 1e6
    assert peak_megabytes(lambda: rt.train(x, **options)) < 3 * design_megabytes
