import random

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import r
from pyrtemis.core import threads
from pyrtemis.execution import configs as execution
from tests.benchmarks.harness import peak_megabytes
from tests.benchmarks.tables import mixed_table
from tests.recorded import table
from tests.training.spies import TroubledHyperparameters as Troubled

FOLDS = rt.setup_KFold(n_resamples=4, seed=1)
HALVES = rt.setup_KFold(n_resamples=2, seed=1)
# Dask's workers and sockets are torn down in the background.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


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
    for threshold in "_SECONDS_TO_START_PROCESSES", "_CELLS_WORTH_THREADS":
        monkeypatch.setattr(execution, threshold, -np.inf)
        assert_same(randomized(rt.setup_AutoExecution(seed=7), outer), serial)


def stack_of(*members):
    return rt.setup_SuperLearner(base_learners=members, inner_resampling_config=HALVES)


TUNED_FOREST = rt.setup_Ranger(num_trees=4, min_node_size=rt.tune_over(3, 20))
STACKS = {
    "classes": {
        "hyperparameters": stack_of(rt.setup_GLM(), TUNED_FOREST),
        "calibration_config": rt.setup_Calibration(),
        "threshold": rt.setup_Threshold(),
    },
    "survival": {
        "hyperparameters": stack_of(rt.setup_Cox(), TUNED_FOREST),
        "followup": "days",
        "horizon": 0.5,
    },
}


@pytest.mark.parametrize("outer", [HALVES, None], ids=["outer", "inner"])
@pytest.mark.parametrize("outcome", STACKS)
def test_a_tuned_stack_gives_the_same_numbers_anywhere_and_once_saved(
    outcome, outer, client, monkeypatch, tmp_path
):
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(240, 3)), columns=["a", "b", "c"])
    days = rng.exponential(np.exp(x["a"] + x["b"].abs() - 1))
    x = x.assign(days=days.clip(max=1)) if outcome == "survival" else x
    x = x.assign(y=days < 1)

    def trained(config):
        mod = rt.train(
            x[:200],
            selection_config=rt.setup_FeatureSelection(k=rt.tune_over(2, 3)),
            tuner_config=rt.setup_GridSearch(HALVES),
            outer_resampling_config=outer,
            execution_config=config,
            verbosity=0,
            **STACKS[outcome],
        )
        assert all(each.tuner is not None for each in (mod.models if outer else [mod]))
        return mod

    def numbers(mod):
        risks = rt.predict(mod, x[200:], type="all")
        return pd.concat([risks, mod.out_of_fold]) if outer else risks

    expected = numbers(serial := trained(rt.setup_SerialExecution(seed=7)))
    assert not expected.equals(numbers(trained(rt.setup_SerialExecution(seed=8))))
    processes = trained(rt.setup_FutureExecution(n_workers=2, seed=7))
    on_dask = trained(rt.setup_DaskExecution(client, seed=7))
    monkeypatch.setattr(execution, "n_cores", lambda: 2)
    monkeypatch.setattr(execution, "_ROWS_WORTH_THREADS", 0)
    monkeypatch.setattr(execution, "_CELLS_WORTH_THREADS", 0)
    on_threads = trained(rt.setup_AutoExecution(seed=7))
    for mod in serial, on_threads, processes, on_dask:
        rt.save(mod, tmp_path / "stack", overwrite=True)
        for each in mod, rt.load(tmp_path / "stack"):
            assert_same(numbers(each), expected)
            assert rt.predict(each, x[200:]).equals(rt.predict(serial, x[200:]))
            assert str(each.metrics_training) == str(serial.metrics_training)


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
    monkeypatch.delattr(execution, "in_processes")
    monkeypatch.delattr(threads, "_Pool")
    assert len(troubled(None)) == 160


@pytest.mark.parametrize("n_tasks", [1, 2, 10])
@pytest.mark.parametrize("n_workers_algorithm", [None, 3, 64])
@pytest.mark.parametrize("setup", [rt.setup_FutureExecution, rt.setup_AutoExecution])
def test_threads_are_never_oversubscribed(setup, n_workers_algorithm, n_tasks, monkeypatch):
    def pool(task, shared, positions, n_workers, n_threads, receive):
        in_use.append(n_workers * n_threads)

    in_use = []
    monkeypatch.setattr(execution, "n_cores", lambda: 8)
    monkeypatch.setattr(execution, "in_processes", pool)
    monkeypatch.setattr(execution, "on_threads", pool)
    config = setup(n_workers_algorithm=n_workers_algorithm)
    config.run(None, None, n_tasks, (10**5, 10**6), None)
    assert 1 <= max(in_use) <= 8


def test_warnings_and_errors_of_workers_reach_the_caller(client):
    for config in rt.setup_FutureExecution(n_workers=2), rt.setup_DaskExecution(client):
        with pytest.warns(RuntimeWarning, match="a backend's own warning") as caught:
            troubled(config, trouble="warn")
        assert len(caught) == 1
        with pytest.raises(rt.FitError, match="Fold_2 failed: ArithmeticError"):
            troubled(config, trouble="fail")


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_worker_that_dies_mid_run_changes_nothing(on_dask, client, tmp_path):
    config = rt.setup_DaskExecution(client) if on_dask else rt.setup_FutureExecution(n_workers=2)
    result = troubled(config, trouble="die", folder=str(tmp_path))
    assert (tmp_path / "died").exists()
    assert_same(result, troubled(None))


@pytest.mark.parametrize(
    ("seconds", "cpu_seconds", "n_in_series"),
    [
        ([0.1] * 10, [0.1] * 10, 10),
        ([2.5] + [0.1] * 9, [2.5] + [0.1] * 9, 10),
        ([1] * 10, [1] * 10, 2),
        ([20] * 10, [20] * 10, 1),
        ([2] * 10, [7.9] * 10, 10),
    ],
    ids=["quick", "slow to import", "slow", "very slow", "slow on all cores"],
)
def test_processes_start_only_where_they_save_time(seconds, cpu_seconds, n_in_series, monkeypatch):
    done = []
    monkeypatch.setattr(execution, "n_cores", lambda: 4)
    monkeypatch.setattr(execution, "perf_counter", lambda: sum(seconds[: len(done)]))
    monkeypatch.setattr(execution, "process_time", lambda: sum(cpu_seconds[: len(done)]))
    monkeypatch.setattr(execution, "in_processes", lambda *_: None)
    rt.setup_AutoExecution().run(lambda *_: 0, None, 10, (99, 999), lambda i, _: done.append(i))
    assert done == list(range(n_in_series))


def test_threads_within_one_glm_change_no_digit():
    x = mixed_table(20_000, 30, 5)
    first, second = (
        rt.train(x, hyperparameters=rt.setup_GLM(), execution_config=config, verbosity=0)
        for config in (rt.setup_SerialExecution(n_workers_algorithm=n) for n in (1, 3))
    )
    assert rt.coef(first).equals(rt.coef(second))


@pytest.mark.parametrize(("n_numeric", "n_factors"), [(40, 0), (30, 10)])
def test_a_resampled_glm_peaks_under_three_times_its_design_matrix(n_numeric, n_factors):
    n_rows = 90_000_000 // (8 * (1 + n_numeric + 4 * n_factors))  # Or 250 MB would be allowed.
    x = mixed_table(n_rows, n_numeric, n_factors, n_levels=5, missing=0.01)
    options = {
        "preprocessor_config": rt.setup_SupervisedPreprocessor(impute=True, scale=True),
        "hyperparameters": rt.setup_GLM(),
        "outer_resampling_config": rt.setup_KFold(seed=1),
        "verbosity": 0,
    }
    rt.train(x.head(500), **options)
    design_megabytes = len(x) * (1 + n_numeric + 4 * n_factors) * 8 / 1e6
    assert peak_megabytes(lambda: rt.train(x, **options)) < 3 * design_megabytes
