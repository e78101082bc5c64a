"""Lists of setups, the race, Optuna and the one-standard-error rule."""

import sys

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen

import pyrtemis as rt
from pyrtemis import tune_over, tune_range
from pyrtemis.extend import Hyperparameters, number, option
from pyrtemis.tuning.race import _is_futile
from tests.printed import assert_numbers
from tests.recorded import assert_table, read_fixture, table
from tests.training import spies
from tests.training.spies import SpyHyperparameters as Spy
from tests.tuning.test_tuning import INNER, fit

R = read_fixture("rtemis/variants")
SETUPS = {
    "near": rt.setup_KNN(k=tune_over(3, 5), kernel=tune_over("rectangular", "triangular")),
    "variant_2": rt.setup_KNN(k=9, distance=tune_over(1, 2)),
    "far": rt.setup_KNN(k=20),
}
TUNERS = [rt.setup_GridSearch(), rt.setup_RaceSearch(), rt.setup_OptunaSearch(n_trials=14)]
each_tuner = pytest.mark.parametrize("tuner", TUNERS, ids=lambda tuner: tuner.type)
# The best constant is 20, and a constant's error grows with its square distance from that.
AROUND_20 = pd.DataFrame({"a": np.arange(100.0), "y": 20 + np.sin(np.arange(100))})


@frozen(kw_only=True)
class LevelHyperparameters(Hyperparameters):
    level: float = option(0.0, "The constant that it predicts.", number(), tunable=True)

    def estimate(self, cases, context):
        return spies.Constant(self.level)


def test_the_grids_of_listed_setups_are_stacked_as_in_r():
    assert_table(rt.tuning_grid(SETUPS), R["grid"])
    assert str(rt.setup_SuperConfig(hyperparameters=SETUPS).hyperparameters) == R["printed"]
    assert rt.tuning_grid([rt.setup_GLM()] * 2)[".variant"].tolist() == ["variant_1", "variant_2"]


def test_each_listed_candidate_gets_its_own_cross_validated_score():
    x = table("rt_reg")
    mod = fit(x, hyperparameters=SETUPS, tuner_config=rt.setup_GridSearch(INNER))
    grid = rt.tuning_grid(SETUPS)
    alone = [rt.setup_KNN(**row) for row in grid.drop(columns=".variant").to_dict("records")]
    tested = [fit(x, hyperparameters=each, outer_resampling_config=INNER) for each in alone]
    errors = [each.metrics_test.mean_metrics["mse"] for each in tested]
    assert_numbers(mod.tuner.tuning_results["mse"], errors, 1e-12)
    best = np.argmin(errors)
    assert mod.hyperparameters == alone[best]
    assert mod.hyperparameters.variant == mod.tuner.best_variant == grid[".variant"][best]
    assert mod.hyperparameters.tuned == 1


def test_a_list_of_one_names_a_setup_and_tunes_nothing(tmp_path):
    rt.save(fit(table("rt_reg"), hyperparameters={"baseline": rt.setup_GLM()}), tmp_path / "m")
    mod, plain = rt.load(tmp_path / "m"), fit(table("rt_reg"))
    assert (mod.hyperparameters.variant, mod.tuner) == ("baseline", None)
    assert plain.hyperparameters.variant is None
    assert str(mod) == str(plain)
    assert rt.coef(mod).equals(rt.coef(plain))


def test_a_listed_setup_finds_its_own_lambda_beside_one_that_lists_it():
    setups = [rt.setup_GLMNET(lambda_=tune_over(50, 60)), rt.setup_GLMNET()]
    mod = fit(table("rt_reg"), hyperparameters=setups, tuner_config=rt.setup_GridSearch(INNER))
    alone = fit(table("rt_reg"), hyperparameters=setups[1], tuner_config=rt.setup_GridSearch(INNER))
    assert mod.tuner.grid["lambda_"] == (50, 60, alone.hyperparameters.lambda_)
    assert mod.hyperparameters == alone.hyperparameters


def test_listed_setups_share_their_steps():
    spies.SEEN.clear()
    fit(
        table("rt_reg"),
        decomposition_config=rt.setup_PCA(k=tune_over(2, 3)),
        hyperparameters=[Spy(level=tune_over(1, 2)), Spy(level=3)],
        tuner_config=rt.setup_GridSearch(INNER),
    )
    assert len(spies.SEEN) == 3 * 2 * 3 + 1
    assert len({id(cases.x) for cases, _ in spies.SEEN}) == 3 * 2 + 1


def test_a_setup_tells_of_its_tuning_as_in_r():
    given = rt.setup_KNN(k=tune_over(3, 500))
    smooth = pd.DataFrame({"a": np.arange(700.0), "y": np.arange(700.0)})
    chosen = fit(smooth, hyperparameters=given).hyperparameters
    for name, setup in {"plain": rt.setup_KNN(), "open": given, "chosen": chosen}.items():
        assert setup.tuned == R[name]["tuned"]
        assert setup.tunable_hyperparameters == R[name]["tunable"]
        assert setup.fixed_hyperparameters == R[name]["fixed"]
    assert str(chosen).rstrip() == R["chosen"]["printed"]
    assert given.hyperparameters["k"].candidates == [3, 500]
    pca = rt.setup_PCA(k=tune_over(1, 2))
    assert fit(table("rt_reg"), decomposition_config=pca).hyperparameters.tuned == -1


def test_futility_of_two_candidates_is_the_paired_t_test():
    # The gaps 1, 2, 3 have t = 2 sqrt(3) on 2 degrees of freedom, so a one-sided p of 0.0371.
    losses = np.array([[5.0, 9, 1], [6, 11, 4]])
    assert _is_futile(losses, 0.038).tolist() == [False, True]
    assert not _is_futile(losses, 0.037).any()


@pytest.mark.parametrize("n_splits", [5, 10])
def test_a_race_finds_the_grids_best_with_under_a_third_of_its_fits(n_splits):
    spies.SEEN.clear()
    race = rt.setup_RaceSearch(rt.setup_KFold(n_resamples=n_splits))
    mod = fit(AROUND_20, hyperparameters=Spy(level=tune_over(range(50))), tuner_config=race)
    results = mod.tuner.tuning_results
    assert mod.hyperparameters.level == 20
    assert results["n_splits"].sum() + 1 == len(spies.SEEN) < 50 * n_splits / 3
    assert results["mse"].notna().equals(results["n_splits"] == n_splits)
    assert_numbers(results["mse"][20], np.mean(np.sin(np.arange(100)) ** 2), 1e-2)


@pytest.mark.parametrize("tuner", TUNERS[1:], ids=lambda tuner: tuner.type)
def test_a_winner_finds_the_lambda_and_the_score_that_it_would_in_a_grid(tuner):
    lasso = rt.setup_GLMNET(alpha=tune_over(np.linspace(0.05, 1, 20)))
    mod, grid = (fit(table("rt_reg"), hyperparameters=lasso, tuner_config=k) for k in (tuner, None))
    ours, all_tried = (each.tuner.tuning_results.set_index("alpha") for each in (mod, grid))
    place = mod.hyperparameters.alpha, ["lambda_", "mse"]
    assert_numbers(ours.loc[place].astype(float), all_tried.loc[place].astype(float), 1e-12)


def test_a_candidate_that_is_best_on_every_split_wins_wherever_it_stands():
    for place in range(0, 50, 7):
        levels = [*range(30, 30 + place), 20, *range(30 + place, 79)]
        learner = LevelHyperparameters(level=tune_over(levels))
        mod = fit(AROUND_20, hyperparameters=learner, tuner_config=rt.setup_RaceSearch())
        assert mod.hyperparameters.level == 20


def test_one_odd_split_does_not_decide_who_goes_on():
    """The first split alone asks for 40, and the five together for 24."""
    x = AROUND_20.assign(y=np.where(AROUND_20.index < 20, 40.0, 20.0))
    blocks = rt.setup_Custom([np.flatnonzero(x.index // 20 != block) for block in range(5)])
    learner = LevelHyperparameters(level=tune_over(range(50)))
    mod = fit(x, hyperparameters=learner, tuner_config=rt.setup_RaceSearch(blocks))
    assert mod.hyperparameters.level == pytest.approx(24, abs=3)


def test_without_a_cap_only_the_test_drops_candidates():
    learner = LevelHyperparameters(level=tune_over([20] * 12 + [30]))
    mod = fit(AROUND_20, hyperparameters=learner, tuner_config=rt.setup_RaceSearch(keep=None))
    assert mod.tuner.tuning_results["n_splits"].tolist() == [5] * 12 + [2]


def test_optuna_closes_in_on_the_best_value_in_silence(capfd):
    learner = LevelHyperparameters(level=tune_range(0.1, 1000, log=True))
    mod = fit(AROUND_20, hyperparameters=learner, tuner_config=rt.setup_OptunaSearch())
    assert mod.hyperparameters.level == pytest.approx(20, abs=2)
    assert set(mod.tuner.tuning_results["n_splits"]) == {1, 5}
    assert capfd.readouterr() == ("", "")


def test_a_range_of_a_whole_option_gives_whole_values_and_none_is_fitted_twice():
    spies.SEEN.clear()
    optuna = rt.setup_OptunaSearch(n_trials=20, prune=False)
    mod = fit(AROUND_20, hyperparameters=Spy(level=tune_range(19, 21)), tuner_config=optuna)
    assert sorted(mod.tuner.grid["level"]) == [19, 20, 21]
    assert len(spies.SEEN) == 3 * 5 + 1


@each_tuner
def test_failing_candidates_are_passed_over_if_asked(tuner):
    lenient = rt.setup_SerialExecution(on_error="stop_outer", seed=1)
    options = {"tuner_config": tuner, "execution_config": lenient}
    with pytest.warns(rt.FitWarning, match="level 99"):
        mod = fit(AROUND_20, hyperparameters=Spy(level=tune_over(99, 20, 5)), **options)
    assert mod.hyperparameters.level == 20


@each_tuner
def test_one_se_takes_the_simplest_within_a_standard_error(tuner):
    levels = [20, 19.9, 19.8, 19.7, 18]
    learner, folds = LevelHyperparameters(level=tune_over(levels)), rt.setup_KFold(n_resamples=5)
    x = AROUND_20.assign(y=20 + np.random.default_rng(1).normal(size=100))
    tests = [
        x["y"].drop(rows) for rows in rt.resample(x, evolve(folds, seed=3), verbosity=0).resamples
    ]
    errors = np.array([[np.mean((y - level) ** 2) for y in tests] for level in levels])
    best = errors[errors.mean(axis=1).argmin()]
    near = np.array(levels)[errors.mean(axis=1) <= best.mean() + best.std(ddof=1) / np.sqrt(5)]
    assert 1 < len(near) < len(levels)
    for end, expected in {"smallest": min(near), "last": min(near), "largest": 20}.items():
        rule = evolve(tuner, resampler_config=evolve(folds, seed=3), one_se={"level": end})
        mod = fit(x, hyperparameters=learner, tuner_config=rule)
        assert mod.hyperparameters.level == expected
    assert "and the one-standard-error rule" in str(mod)


def test_one_se_reaches_a_candidate_that_the_race_dropped():
    learner = LevelHyperparameters(level=tune_over(np.linspace(19.99, 20.01, 50)))
    for end, expected in {"smallest": 19.99, "largest": 20.01}.items():
        race = rt.setup_RaceSearch(one_se={"level": end})
        mod = fit(AROUND_20, hyperparameters=learner, tuner_config=race)
        assert mod.hyperparameters.level == expected


@pytest.mark.parametrize("tuner", TUNERS[1:], ids=lambda tuner: tuner.type)
def test_a_whole_study_is_the_same_on_any_workers_and_after_saving(tuner, tmp_path):
    x = table("rt_bin")
    x.insert(0, "patient", np.arange(len(x)) // 2)
    study = {
        "groups": "patient",
        "weights": np.arange(len(x)) % 3,
        "selection_config": rt.setup_FeatureSelection(k=tune_over(2, 3, 4, 5, 6)),
        "hyperparameters": [
            rt.setup_GLMNET(lambda_=tune_over(0.01, 0.1)),
            rt.setup_GLMNET(lambda_=1),
        ],
        "tuner_config": tuner,
    }
    serial = fit(x, **study)
    shared = fit(x, **study, execution_config=rt.setup_FutureExecution(n_workers=2, seed=1))
    pd.testing.assert_frame_equal(serial.tuner.tuning_results, shared.tuner.tuning_results)
    outer = rt.setup_KFold(n_resamples=2, seed=1)
    study["tuner_config"] = evolve(tuner, resampler_config=rt.setup_KFold(n_resamples=2))
    mod = fit(x, **study, calibration_config=rt.setup_Calibration(), outer_resampling_config=outer)
    rt.save(mod, tmp_path / "m")
    again = rt.load(tmp_path / "m")
    assert rt.predict(again, x).equals(rt.predict(mod, x))
    assert again.models[0].hyperparameters.variant == mod.models[0].tuner.best_variant
    assert "selection_k" in str(rt.review(again))


@each_tuner
def test_a_config_file_holds_listed_setups_ranges_and_any_tuner(tuner, tmp_path):
    config = rt.setup_SuperConfig(
        hyperparameters=SETUPS | {"any": rt.setup_KNN(k=tune_range(1, 30, log=True))},
        tuner_config=evolve(tuner, one_se={"k": "largest"}),
    )
    rt.write_config(config, tmp_path / "config.json")
    assert rt.read_config(tmp_path / "config.json") == config


def test_review_notes_a_choice_at_the_end_of_a_range():
    for high, is_noted in (10, True), (40, False):
        mod = fit(
            AROUND_20,
            hyperparameters=LevelHyperparameters(level=tune_range(1, high)),
            tuner_config=rt.setup_OptunaSearch(rt.setup_KFold(n_resamples=2), n_trials=30),
            outer_resampling_config=rt.setup_KFold(n_resamples=2, seed=1),
        )
        assert ("TUNING_GRID_EDGE" in set(rt.review(mod).findings["code"])) == is_noted


RANGE = {"hyperparameters": rt.setup_KNN(k=tune_range(1, 9))}
KERNELS = rt.setup_KNN(kernel=tune_over("rectangular", "triangular"))


def one_se(**ends):
    return {"hyperparameters": KERNELS, "tuner_config": rt.setup_GridSearch(one_se=ends)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hyperparameters": []}, "one algorithm, but this has none"),
        ({"hyperparameters": [rt.setup_GLM(), rt.setup_KNN()]}, "this has GLM and KNN"),
        ({"hyperparameters": [[rt.setup_GLM()]]}, "a list or dict of such"),
        (RANGE, "k has tune_range.*setup_OptunaSearch"),
        (RANGE | {"tuner_config": rt.setup_RaceSearch()}, "k has tune_range.*tune_over"),
        (one_se(kernal="first"), "'kernal', which has no tune_over.*kernel"),
        (one_se(kernel="smallest"), "not all its candidates are numbers"),
    ],
)
def test_what_cannot_be_searched_is_refused(options, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        fit(table("rt_reg"), **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tune_range(2, 1), "low below high"),
        (lambda: tune_range(0, 1, log=True), "low above 0"),
        (lambda: rt.setup_KNN(k=tune_range(1.5, 3)), "k must be a whole number"),
        (lambda: rt.setup_KNN(kernel=tune_range(1, 3)), "kernel must be one of"),
        (lambda: rt.setup_KNN(scale=tune_range(0, 1)), "scale cannot be tuned"),
    ],
)
def test_a_range_must_suit_its_option(make, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        make()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(rt.MissingExtraError, match=r"\.\[optuna\]"):
        fit(table("rt_reg"), **RANGE, tuner_config=rt.setup_OptunaSearch())
