"""From an assessment to one model, and on to other cases and to a file that can be shared."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrtemis as rt
from tests.learners.fitting import fit, planted

GLM = rt.setup_GLM()
FOLDS = rt.setup_KFold(n_resamples=3, seed=1)


def visits(n_rows=240, seed=0, first_id=0):
    x = planted("binary", n_rows, seed).set_axis([f"row{i}" for i in range(n_rows)])
    x.insert(0, "patient", [f"id{first_id + i // 3}" for i in range(n_rows)])
    return x


def test_the_first_repeat_is_rs_folds_and_each_tests_every_row():
    x = visits()
    once = rt.resample(x, rt.setup_KFold(n_resamples=4, id_strat="patient", seed=1))
    thrice = rt.resample(x, rt.setup_KFold(n_resamples=4, n_repeats=3, id_strat="patient", seed=1))
    assert all(map(np.array_equal, once.resamples, thrice.resamples[:4]))
    assert thrice.resamples.keys()[3:5] == ("Fold_4", "Fold_1_Repeat_2")
    assert thrice.describe() == "3 repeats of 4 independent folds"
    tests = [tuple(thrice.held_out(i)) for i in range(12)]
    assert len(set(tests)) == 12
    for start in 0, 4, 8:
        assert sorted(np.concatenate(tests[start : start + 4])) == list(range(240))


def test_repeats_are_written_to_a_config_only_when_set(tmp_path):
    for n in 1, 2:
        config = rt.setup_SuperConfig(outer_resampling_config=rt.setup_KFold(n_repeats=n))
        rt.write_config(config, path := tmp_path / f"{n}.json")
        assert ("n_repeats" in path.read_text()) == (n > 1)
        assert rt.read_config(path) == config


def test_leave_one_group_out_names_each_fold_after_its_group():
    x = visits().assign(patient=np.tile(["Oslo", "Bonn", "Graz"], 80))
    mod = fit(x, GLM, groups="patient", outer_resampling_config=rt.setup_LOOCV())
    assert mod.resample_ids == ["Oslo", "Bonn", "Graz"]
    assert (mod.out_of_fold["resample"] == x["patient"]).all()


def test_refit_is_the_procedure_run_once_on_all_rows():
    x, cart = visits(), rt.setup_CART(cp=rt.tune_over(0.001, 0.1))
    run = {"weights": 1 + np.arange(240) % 3, "treatment_config": rt.setup_Treatments()}
    by_patient = rt.setup_KFold(n_resamples=3, id_strat="patient", seed=1)
    final = rt.refit(assessed := fit(x, cart, outer_resampling_config=by_patient, **run), x)
    direct = fit(x, cart, groups="patient", **run)
    assert final.assessment is assessed
    pd.testing.assert_frame_equal(final.tuner.tuning_results, direct.tuner.tuning_results)
    assert_allclose(rt.predict(final, visits(seed=1)), rt.predict(direct, visits(seed=1)))
    assert str(final).endswith(assessed.metrics_test.text("  "))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: x[1:], "239 rows, not 240"),
        (lambda x: x.drop(columns="ward"), "its features are not 'signal'"),
        (lambda x: x[::-1], "its outcome 'y' differs, or the order"),
        (lambda x: x.assign(patient=np.arange(240)), "its groups differ"),
        (lambda x: x.assign(signal=x["signal"].mask(x.index == "row7", 0)), "at position 7"),
    ],
)
def test_refit_refuses_another_table(change, cause):
    assessed = fit(visits(), GLM, groups="patient", outer_resampling_config=FOLDS)
    with pytest.raises(rt.DataError, match=cause):
        rt.refit(assessed, change(visits()))


def test_evaluate_gives_what_a_test_table_would_have(tmp_path):
    x, new = visits(), visits(90, seed=1, first_id=100)
    new.to_csv(tmp_path / "new.csv", index=False)
    tested = fit(x, GLM, groups="patient", dat_test=new)
    for given in new, tmp_path / "new.csv":
        evaluated = rt.evaluate(fit(x, GLM, groups="patient"), given)
        assert str(evaluated) == str(tested)
        assert str(rt.review(evaluated)) == str(rt.review(tested))


def test_evaluate_knows_training_rows_and_subjects_again():
    x = visits()
    mixed = pd.concat([x[40:60][::-1], visits(60, seed=1)])
    with pytest.warns(rt.LeakageWarning, match="20 of the 80 rows of new"):
        evaluated = rt.evaluate(fit(x.drop(columns="patient"), GLM), mixed)
    assert "LEAK_DUPLICATE_CASES" in rt.review(evaluated).findings["code"].tolist()
    with pytest.raises(rt.DataError, match=r"20 groups that the model was trained on \('id0'"):
        rt.evaluate(fit(x, GLM, groups="patient"), visits(60, seed=1))
    coarse = ["ward", "flag", "y"]
    assert rt.evaluate(fit(x[coarse], GLM), visits(seed=1)[coarse]).metrics_test


def test_a_file_without_rows_predicts_and_keeps_its_metrics(tmp_path):
    sizes = []
    for n_rows in 240, 2400:
        x = visits(n_rows)
        final = rt.refit(fit(x, GLM, groups="patient", outer_resampling_config=FOLDS), x)
        rt.save(final, path := tmp_path / f"{n_rows}.pyrtemis", rows=False)
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] * 1.02
    assert zipfile.ZipFile(path).namelist() == ["pyrtemis.json", "arrays.bin"]
    assert b"row1" not in path.read_bytes()
    assert b"id1" not in path.read_bytes()
    loaded = rt.load(path)
    assert (str(loaded), rt.describe(loaded, 0)) == (str(final), rt.describe(final, 0))
    assert rt.predict(loaded, x).equals(rt.predict(final, x))
    assert loaded.y_training is None
    with pytest.raises(rt.DataError, match="saved with rows=False"):
        rt.plot_roc(loaded)
    new = visits(90, seed=1, first_id=1000)
    without, whole = rt.evaluate(loaded, new), rt.evaluate(final, new)
    assert str(without) == str(whole)
    assert rt.performance(without).equals(rt.performance(whole))
    same, more = str(rt.review(without)).split(str(rt.review(whole)))
    assert (same, "saved without its rows" in more) == ("", True)


@pytest.mark.parametrize(
    ("learner", "arguments", "cause"),
    [
        (rt.setup_KNN(), {}, "KNNModel is made of training rows"),
        (rt.setup_RadialSVM(), {}, "its SVMMachine"),
        (rt.setup_Sklearn(make_pipeline(StandardScaler(), KNeighborsClassifier())), {}, "Sklearn"),
        (
            GLM,
            {
                "preprocessor_config": rt.setup_SupervisedPreprocessor(
                    impute=True, impute_type="micePMM"
                )
            },
            "its ImputerDonors",
        ),
        (rt.setup_CART(), {"outer_resampling_config": rt.setup_LOOCV()}, "under leave-one-out"),
    ],
)
def test_what_is_made_of_rows_is_not_saved_without_them(learner, arguments, cause, tmp_path):
    mod = fit(planted("binary", 60)[["signal", "ward", "y"]], learner, **arguments)
    with pytest.raises(rt.ConfigError, match=cause):
        rt.save(mod, tmp_path / "model.pyrtemis", rows=False)
    assert list(tmp_path.iterdir()) == []


def noise(n_rows, n_features, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_features + 1))
    return pd.DataFrame(values).add_prefix("x")


def validated(x, n_bootstraps, learner=GLM, **arguments):
    run = {"execution_config": rt.setup_SerialExecution(seed=1), "verbosity": 0}
    return rt.validate(x, n_bootstraps, hyperparameters=learner, **run, **arguments)


def test_the_optimism_of_least_squares_is_mallows():
    x = noise(200, 9)
    table = validated(x, 400)
    assert list(table.columns) == ["apparent", "optimism", "corrected"]
    apparent = fit(x, GLM).metrics_training.scores["mse"]
    assert table.loc["mse", "apparent"] == pytest.approx(apparent)
    assert table.loc["mse", "optimism"] == pytest.approx(-2 * 10 / 200 * apparent, rel=0.2)
    assert_allclose(table["corrected"], table["apparent"] - table["optimism"])


def test_validation_reruns_selection_and_draws_whole_groups():
    selection = {"selection_config": rt.setup_FeatureSelection(k=3), "metrics": "rsq"}
    x = noise(100, 60)
    assert validated(x, 50, **selection).loc["rsq", "optimism"] > 0.15
    copied = x.iloc[np.arange(400) // 4].assign(id=np.arange(400) // 4)[["id", *x]]
    assert_allclose(validated(copied, 50, groups="id", **selection), validated(x, 50, **selection))


def test_validation_says_that_it_cannot_correct_a_learner_that_memorizes():
    with pytest.warns(rt.FitWarning, match="KNN fits its own rows too closely"):
        validated(noise(100, 3), 20, rt.setup_KNN(k=2))


def test_validation_does_not_warn_of_classes_that_only_a_sample_separates():
    x = planted("binary", 100)[["signal", "y"]]
    rare = x.groupby("y", observed=True).head(2).index
    table = validated(x.assign(rare=x.index.isin(rare))[["rare", *x]], 20, metrics="auc")
    assert table.loc["auc", "optimism"] > -0.02
