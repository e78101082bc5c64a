import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import tune_over
from pyrtemis.steps.treatments import config as treatments
from pyrtemis.tuning import tuned
from tests.printed import assert_numbers
from tests.recorded import table
from tests.training import spies
from tests.training.spies import SpyHyperparameters as Spy

SERIAL = rt.setup_SerialExecution(seed=1)
INNER = rt.setup_KFold(n_resamples=3, seed=5)


def fit(x, **options):
    defaults = {"hyperparameters": rt.setup_GLM(), "execution_config": SERIAL, "verbosity": 0}
    return rt.train(x, **defaults | options)


@pytest.fixture
def seen():
    spies.SEEN.clear()
    return spies.SEEN


def test_the_grid_varies_its_first_option_fastest():
    grid = rt.tuning_grid(rt.setup_GLMNET(alpha=tune_over(0, 1), ifw=tune_over([True, False])))
    assert grid.to_numpy().tolist() == [[0, True], [1, True], [0, False], [1, False]]


def test_a_candidates_score_is_its_cross_validated_score():
    x = table("rt_reg")
    tuned = fit(
        x,
        selection_config=rt.setup_FeatureSelection(k=tune_over(1, 3, 6)),
        tuner_config=rt.setup_GridSearch(INNER),
    )
    plain = [
        fit(x, selection_config=rt.setup_FeatureSelection(k=k), outer_resampling_config=INNER)
        for k in (1, 3, 6)
    ]
    results = tuned.tuner.tuning_results
    assert_numbers(results["mse"], [mod.metrics_test.mean_metrics["mse"] for mod in plain], 1e-12)
    assert_numbers(results["mse_sd"], [mod.metrics_test.sd_metrics["mse"] for mod in plain], 1e-12)
    assert results["selected"].tolist() == [False, False, True]
    assert tuned.tuner.best_hyperparameters == {"selection_k": 6}
    assert len(tuned.xnames) == 6
    assert "⚙ Tuned using exhaustive grid search." in str(tuned)


@pytest.mark.parametrize("metric", ["auc", "brier_score", "accuracy", "f1", "npv"])
def test_each_metric_knows_its_direction(metric):
    mod = fit(
        table("rt_bin"),
        hyperparameters=rt.setup_GLMNET(lambda_=tune_over(50, 0.01), ifw=False),
        tuner_config=rt.setup_GridSearch(INNER, metric=metric),
    )
    assert mod.hyperparameters.lambda_ == 0.01


def test_a_step_is_fitted_once_for_all_candidates_that_share_it(seen):
    fit(
        table("rt_reg"),
        decomposition_config=rt.setup_PCA(k=tune_over(2, 3)),
        hyperparameters=Spy(level=tune_over(1, 2, 3, 4)),
        tuner_config=rt.setup_GridSearch(INNER),
    )
    assert len(seen) == 3 * 2 * 4 + 1
    assert len({id(cases.x) for cases, _ in seen}) == 3 * 2 + 1


def test_a_randomized_search_tries_a_share_of_the_grid():
    search = rt.setup_GridSearch(INNER, search_type="randomized", randomize_p=0.25)
    options = {"hyperparameters": Spy(level=tune_over(range(20))), "tuner_config": search}
    tried = fit(table("rt_reg"), **options).tuner.grid["level"]
    assert len(set(tried)) == 5
    assert tried == fit(table("rt_reg"), **options).tuner.grid["level"] != (0, 1, 2, 3, 4)


def test_a_failing_candidate_stops_the_run_unless_told_otherwise():
    x, learner = table("rt_reg"), Spy(level=tune_over(99, 10))
    with pytest.raises(rt.FitError, match=r"Tuning split Fold_1.*level=99.*ArithmeticError"):
        fit(x, hyperparameters=learner)
    lenient = rt.setup_SerialExecution(on_error="stop_outer")
    with pytest.warns(rt.FitWarning, match="level 99"):
        assert fit(x, hyperparameters=learner, execution_config=lenient).hyperparameters.level == 10


def test_a_metric_of_the_wrong_kind_is_refused():
    with pytest.raises(rt.ConfigError, match="'y' has no metric 'auc'"):
        fit(
            table("rt_reg"),
            hyperparameters=Spy(level=tune_over(1, 2)),
            tuner_config=rt.setup_GridSearch(metric="auc"),
        )


@pytest.mark.parametrize(
    ("outer", "groups"),
    [
        (rt.setup_KFold(n_resamples=3, seed=1), "patient"),
        (rt.setup_StratSub(n_resamples=2, id_strat="patient", seed=1), None),
        (rt.setup_StratBoot(n_resamples=2, seed=1), "patient"),
        (rt.setup_LOOCV(), "patient"),
        (rt.setup_Bootstrap(n_resamples=2, seed=1), None),
    ],
    ids=lambda value: getattr(value, "type", value),
)
def test_no_group_and_no_copy_of_a_row_is_on_both_sides_of_a_split(outer, groups, seen):
    grouped = groups or outer.id_column
    ids = np.tile(np.arange(12.0), 3) if grouped else np.arange(36.0)
    x = pd.DataFrame({"patient": ids, "who": ids, "y": np.random.default_rng(0).normal(size=36)})
    mod = fit(
        x,
        hyperparameters=Spy(level=tune_over(0, 1)),
        outer_resampling_config=outer,
        groups=groups,
    )
    assert ("patient" in mod.xnames) == (not grouped)
    fits_each = len(seen) // len(mod.models)
    for i, model in enumerate(mod.models):
        tested = set(ids[model.y_test.index])
        for training, validation in seen[i * fits_each : (i + 1) * fits_each]:
            who = training.x["who"].values
            held_out = set(validation.x["who"].values) if validation else set()
            assert not set(who) & (held_out | tested)
            assert not held_out & tested
            # Cross frames and the lambda search split by these groups.
            labels = range(len(who)) if training.groups is None else training.groups
            assert len(set(zip(who, labels, strict=True))) == len(set(who))


@pytest.mark.filterwarnings("ignore::pyrtemis.UnseenLevelWarning")
def test_no_patient_is_split_in_a_tuned_lasso_with_treatments(monkeypatch):
    splits = {"cross frame": [], "lambda search": []}

    def spy(owner, name, purpose, folds_of):
        original = getattr(owner, name)

        def recording(*arguments):
            [cases] = [each for each in arguments if hasattr(each, "groups")]
            result = original(*arguments)
            splits[purpose].append((cases.x["who"].values, folds_of(result)))
            return result

        monkeypatch.setattr(owner, name, recording)

    spy(treatments, "inner_folds", "cross frame", lambda folds: folds.of_row)
    spy(tuned, "inner_splits", "lambda search", lambda folds: folds.of_row)
    rng, patients = np.random.default_rng(0), np.tile(np.arange(12.0), 3)
    x = pd.DataFrame({"patient": patients, "who": patients, "ward": rng.choice(list("abcd"), 36)})
    mod = fit(
        x.assign(y=patients + rng.normal(size=36)),
        treatment_config=rt.setup_Treatments(),
        hyperparameters=rt.setup_GLMNET(),
        tuner_config=rt.setup_GridSearch(INNER),
        outer_resampling_config=rt.setup_KFold(n_resamples=3, seed=1),
        groups="patient",
    )
    splits["outer"] = [(patients, mod.out_of_fold["resample"])]
    assert [len(each) for each in splits.values()] == [3 * (3 + 1), 3, 1]
    for who, folds in (split for each in splits.values() for split in each):
        assert len(set(zip(who, folds, strict=True))) == len(set(who)) == len(who) / 3


def test_with_everything_tuned_on_noise_the_outer_auc_stays_near_a_half():
    aucs = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.normal(size=(300, 100))).assign(
            zip=rng.integers(80, size=300).astype(str), y=rng.choice(["No", "Yes"], 300)
        )
        mod = fit(
            x,
            preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True),
            treatment_config=rt.setup_Treatments(smoothing=tune_over(0.1, 10)),
            selection_config=rt.setup_FeatureSelection(k=tune_over(5, 20)),
            decomposition_config=rt.setup_PCA(k=tune_over(2, 4)),
            hyperparameters=rt.setup_GLM(ifw=tune_over(False, True)),
            tuner_config=rt.setup_GridSearch(INNER, metric="auc"),
            outer_resampling_config=rt.setup_KFold(n_resamples=3, seed=seed),
        )
        aucs.append(mod.metrics_test.mean_metrics["auc"])
    # Under the null, an AUC of 1,200 cases has a standard error of 0.017.
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)


def test_fewer_groups_than_folds_are_left_out_one_by_one():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"site": np.arange(60) % 3, "a": rng.normal(size=60), "y": rng.random(60)})
    run = {"groups": "site", "verbosity": 0}
    search = rt.train(x, hyperparameters=rt.setup_KNN(k=tune_over(3, 9)), **run).tuner
    each = rt.setup_LOOCV()
    alone = rt.train(x, hyperparameters=rt.setup_KNN(k=3), outer_resampling_config=each, **run)
    expected = np.mean([model.metrics_test.mse for model in alone.models])
    assert search.tuning_results["mse"][0] == pytest.approx(expected)


def mean_error(true, predicted):
    return (true - predicted).abs().mean()


def weighted_error(true, predicted, weights=None):
    return np.average((true - predicted).abs(), weights=weights)


@pytest.mark.parametrize("metric", ["mae", weighted_error, mean_error])
def test_candidates_are_scored_under_the_case_weights(metric):
    x = pd.DataFrame({"a": np.arange(40.0), "y": np.arange(40.0) % 7})
    w, halves = 1.0 + 9 * (x["y"] < 2), rt.setup_Custom([range(20)])
    tuner = rt.setup_GridSearch(halves, metric=metric, maximize=False)
    stumps = rt.setup_CART(cp=tune_over(1, 0.99))
    results = fit(x, hyperparameters=stumps, tuner_config=tuner, weights=w).tuner.tuning_results
    errors = (x["y"][20:] - np.average(x["y"][:20], weights=w[:20])).abs()
    expected = np.average(errors, weights=None if metric is mean_error else w[20:])
    assert results[getattr(metric, "__name__", metric)][0] == pytest.approx(expected)


def test_custom_tuning_splits_name_the_tables_rows_in_every_outer_resample():
    x = pd.DataFrame({"a": np.arange(30.0), "y": np.arange(30.0) ** 2})
    sites = rt.setup_Custom([np.flatnonzero(x.index // 10 != site) for site in range(3)])
    run = {"hyperparameters": rt.setup_CART(cp=tune_over(1, 0.99), minsplit=99)}
    tuner = rt.setup_GridSearch(sites, metric="mae")
    mod = fit(x, tuner_config=tuner, outer_resampling_config=sites, **run)
    # Each of the two sites that are left gets the other's mean. The means are 28.5, 218.5, 608.5.
    errors = [model.tuner.tuning_results["mae"][0] for model in mod.models]
    assert errors == pytest.approx([390, 580, 190])
    from_r = rt.setup_GridSearch(rt.setup_Custom([range(11, 31)]))
    with pytest.raises(rt.ConfigError, match="holds row 30, but the table has 30 rows"):
        fit(x, tuner_config=from_r, outer_resampling_config=sites, **run)
    first = rt.setup_GridSearch(rt.setup_Custom([range(10)]))
    with pytest.raises(rt.ConfigError, match="No inner resample"):
        fit(x, tuner_config=first, outer_resampling_config=sites, **run)
