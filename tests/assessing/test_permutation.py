import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis.assessing import permutation
from pyrtemis.extend import Metric
from tests.benchmarks.tables import mixed_table

FOLDS = rt.setup_KFold(n_resamples=3, seed=1)
CALL = {
    "hyperparameters": rt.setup_GLM(),
    "outer_resampling_config": FOLDS,
    "execution_config": rt.setup_SerialExecution(seed=1),
    "verbosity": 0,
}


def run(x, n_permutations=19, **arguments):
    return rt.permutation_test(x, n_permutations=n_permutations, **CALL | arguments)


@pytest.fixture
def outcomes(monkeypatch):
    """The outcome of each sample in each fit: the real one, then the shuffles."""
    seen, fit_and_test = [], permutation._score

    def spy(job, metric):
        seen.append([each.cases.outcome.values for each in (job.training, *job.held_out.values())])
        return fit_and_test(job, metric)

    monkeypatch.setattr(permutation, "_score", spy)
    return seen


@pytest.mark.parametrize("metric", ["auc", "brier_score"])
def test_a_real_signal_beats_every_shuffle(metric):
    x = mixed_table(200, 3, 1)
    test = run(x, metric=metric)
    assert test.observed == rt.train(x, **CALL).metrics_test.mean_metrics[metric]
    assert (test.metric, test.null.shape, test.p_value) == (metric, (19,), 1 / 20)
    assert "p-value: 0.050 (0 of 19 shuffles among rows did as well)" in repr(test)


def test_selection_is_redone_in_every_rerun():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 300)))
    x["y"] = ["No", "Yes"] * 45
    test = run(x, 40, metric="auc", selection_config=rt.setup_FeatureSelection(k=3))
    assert test.null.mean() == pytest.approx(0.5, abs=0.04)


def test_ties_and_undefined_shuffles_count_against_the_model():
    null = np.array([0.1 + 0.2, 0.2, np.nan, 0.4, 0.5])
    assert rt.PermutationTest("mse", 0.3, null, "rows", False).p_value == 4 / 6
    assert rt.PermutationTest("auc", 0.3, null, "rows", True).p_value == 5 / 6


def test_workers_change_nothing_even_with_unseeded_folds():
    x, results = mixed_table(80, 2, 0), []
    for execution in CALL["execution_config"], rt.setup_FutureExecution(n_workers=2, seed=1):
        rt.r.set_seed(5)
        test = run(
            x, 6, outer_resampling_config=rt.setup_KFold(n_resamples=3), execution_config=execution
        )
        results.append([test.observed, *test.null])
    assert results[0] == results[1]
    assert len(set(results[0])) > 3


@pytest.mark.parametrize("is_constant", [True, False])
def test_groups_are_respected_in_both_tables(outcomes, is_constant):
    rng = np.random.default_rng(0)
    ids = [
        rng.permutation(np.repeat(np.arange(12), np.arange(12) % 3 + 2)) + 12 * k for k in (0, 1)
    ]
    x, held_out = (
        pd.DataFrame(
            {"id": i, "a": rng.normal(size=36), "y": i + (not is_constant) * rng.random(36)}
        )
        for i in ids
    )
    test = run(x, 5, groups="id", dat_test=held_out, outer_resampling_config=None)
    assert test.shuffled == ("groups" if is_constant else "within groups")
    real, *shuffles = outcomes
    for shuffle in shuffles:
        for own, before, after in zip(ids, real, shuffle, strict=True):
            assert (before != after).any()
            assert set(before) == set(after)
            if is_constant:
                assert pd.Series(after).groupby(own).nunique().max() == 1
            else:
                assert (np.floor(after) == own).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"outer_resampling_config": None}, rt.ConfigError, "compares test results"),
        ({"metric": "mse"}, rt.ConfigError, "has no metric 'mse'"),
        ({"n_permutations": 0}, rt.ConfigError, "n_permutations must be"),
        ({"outdir": "run"}, rt.ConfigError, "saves no model"),
        ({"group": "id"}, rt.ConfigTypeError, "Did you mean 'groups'"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        run(mixed_table(60, 2, 0), **arguments)


def test_weights_that_balance_the_classes_do_not_pass_for_signal():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2))).assign(y=np.arange(200) < 30)
    # They are those of `ifw`, which follow whatever the outcomes are.

    def brier(true, risks):
        """It takes no weights, so both are scored alike."""
        return np.mean((true.astype(bool) - risks) ** 2)

    weighted = run(x, weights=np.where(x["y"], 170 / 30, 1), metric=Metric.of(brier, False))
    balanced = run(x, hyperparameters=rt.setup_GLM(ifw=True), metric=Metric.of(brier, False))
    assert weighted.null == pytest.approx(balanced.null, abs=0.003)


@pytest.mark.parametrize("metric", ["mcc", "auc"])
def test_folds_with_too_few_events_are_scored_together(metric):
    x = pd.DataFrame({"a": np.random.default_rng(0).normal(size=200)})
    x["y"] = (x["a"] + np.resize([0, 1], 200)).rank() > 192
    call = CALL | {"outer_resampling_config": rt.setup_KFold(seed=1), "threshold": 0.04}
    test = run(x, metric=metric, **call)
    assert test.observed == rt.performance(rt.train(x, **call), metric)["estimate"].item()
    assert test.p_value == 1 / 20
