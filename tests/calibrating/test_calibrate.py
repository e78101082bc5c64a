"""`calibrate()` against R, and where R is wrong."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyrtemis as rt
from tests.composing.risks import FOLDS, cohort, fit
from tests.printed import assert_confusion, assert_metrics, assert_named, assert_numbers
from tests.recorded import FIXTURES, as_dataframe, each_case
from tests.training.cases import setup


def learner_of(spec):
    return spec and setup(spec["algorithm"], spec["hyperparameters"])


def tables_of(case):
    return {name: as_dataframe(table) for name, table in case["tables"].items()}


def on(mod, rows, learner=None):
    return rt.calibrate(mod, rt.predict(mod, rows), rows["y"], learner, verbosity=0)


def single(**arguments):
    return fit(cohort(200), rt.setup_GLM(ifw=True), dat_test=cohort(100, 1), **arguments)


def resampled(x=None, outer=FOLDS, inner=None, **arguments):
    x = cohort(300) if x is None else x
    mod = fit(x, outer_resampling_config=outer, **arguments)
    return rt.calibrate(mod, resampler_config=inner, verbosity=0)


@each_case("rtemis/calibrate", lambda case: "calibration" in case["tables"])
def test_a_single_model_matches_r(case):
    tables, expected = tables_of(case), case["expected"]
    mod = fit(tables["data"], learner_of(case["model"]), dat_test=tables["dat_test"])
    cal = on(mod, tables["calibration"], learner_of(case["args"].get("hyperparameters")))
    assert (cal.calibrator, str(cal)) == (expected["calibrator"], expected["printed"])
    for sample in "training", "test":
        risks, metrics = f"predicted_prob_{sample}", f"metrics_{sample}"
        assert_numbers(cal[f"{risks}_calibrated"], expected[f"{risks}_calibrated"], 1e-6)
        assert_metrics(cal[f"{metrics}_calibrated"], expected[f"{metrics}_calibrated"], 1e-6)
        assert cal[risks].equals(mod[risks])
        assert cal[metrics] is mod[metrics]
    assert cal.predicted_test_calibrated.tolist() == expected["predicted_test_calibrated"]
    assert_numbers(rt.predict(cal, tables["new_data"]), expected["predicted_new"], 1e-6)


@each_case("rtemis/calibrate", lambda case: "resampler" in case["model"])
def test_a_resampled_model_matches_r_but_for_its_confusion_matrix(case):
    tables, expected = tables_of(case), case["expected"]
    outer, inner = case["model"]["resampler"], case["args"]["resampler_config"]
    cal = resampled(tables["data"], *(setup(r["type"], r["config"]) for r in (outer, inner)))
    assert (cal.calibrator, str(cal)) == (expected["calibrator"], expected["printed"])
    for name, own in cal.calibration_models.items():
        for split, rows in own.outer_resampler.resamples.items():
            assert (rows + 1).tolist() == expected["resamples"][name][split]
            risks = expected["predicted_prob_test_calibrated"][name][split]
            assert_numbers(cal.predicted_prob_test_calibrated[name][split], risks, 1e-6)
    for name in "metrics_training_calibrated", "metrics_test_calibrated":
        assert_named(cal[name].mean_metrics, expected[name]["mean"], 1e-6)
        assert_named(cal[name].sd_metrics, expected[name]["sd"], 1e-6)
    assert cal.metrics_test_calibrated.res_metrics.keys()[1] == "Fold_1.Fold_2"
    for metrics in cal.metrics_test_calibrated, cal.pooled().metrics:
        assert_confusion(metrics, expected["metrics_test_calibrated"]["confusion_matrix"])
    assert_numbers(rt.predict(cal, tables["new_data"]), expected["predicted_new"], 1e-6)


@pytest.mark.parametrize("given", ["in order", "shuffled", "among others"])
def test_the_models_own_test_rows_are_known_and_cross_fitted(given):
    aucs = []
    for seed in range(8):
        x = cohort(240, seed, intercept=0).assign(y=cohort(240, 50 + seed, intercept=0)["y"])
        mod, rows = (
            fit(x[:150], dat_test=x[150:210]),
            x[150 : 240 if given == "among others" else 210],
        )
        with pytest.warns(rt.LeakageWarning, match="own test rows"):
            cal = on(mod, rows if given == "in order" else rows.sample(frac=1, random_state=0))
        assert cal.calibrated_on == ("test",)
        aucs.append(cal.metrics_test_calibrated.scores["auc"])
    assert np.mean(aucs) < 0.52


def test_training_rows_get_a_warning_and_a_trees_ties_get_none():
    with pytest.warns(rt.LeakageWarning, match="own training rows"):
        on(single(), cohort(200))
    tree = fit(cohort(200), rt.setup_CART(maxdepth=2), dat_test=cohort(100, 1))
    assert on(tree, cohort(100, 2)).calibrated_on == ()


def test_labels_are_matched_by_name_and_missing_ones_left_out():
    mod, rows = single(), cohort(100, 2)
    expected = rt.predict(on(mod, rows[1:]), rows)
    flipped = rows["y"].cat.reorder_categories(["yes", "no"]).mask(rows.index == 0)
    with pytest.warns(rt.DataWarning, match="left out 1 case"):
        assert rt.predict(on(mod, rows.assign(y=flipped)), rows).equals(expected)


def test_a_calibrator_that_reverses_the_ranking_says_so():
    rows = cohort(100, 2).assign(a=lambda x: -x["a"], b=lambda x: -x["b"])
    with pytest.warns(rt.FitWarning, match="reverses the model's ranking"):
        on(single(), rows, rt.setup_GLM())


@pytest.mark.parametrize("outer", [rt.setup_KFold(seed=1), rt.setup_LOOCV()], ids=["10", "LOOCV"])
def test_by_default_small_resamples_have_metrics_and_repeat(outer):
    first, second = (resampled(cohort(60, intercept=0), outer) for _ in range(2))
    assert str(first) == str(second)
    assert first.metrics_test_calibrated.mean_metrics[["auc", "brier_score"]].notna().all()
    assert first.out_of_fold["prob_yes"].notna().sum() == 60


@pytest.mark.parametrize("outer", [FOLDS, rt.setup_Bootstrap(n_resamples=4, seed=1)])
def test_by_default_no_calibrator_sees_the_groups_that_it_is_tested_on(outer):
    x = cohort(300).assign(id=np.arange(300) // 3)[["id", "a", "b", "y"]]
    cal = resampled(x, outer, groups="id")
    for model, own in zip(cal.models, cal.calibration_models, strict=True):
        assert not {*own.y_training[0].index // 3} & {*model.y_test.index // 3}
        assert_allclose(model.predicted_prob_test, rt.predict(model, x.loc[model.y_test.index]))


def test_inner_splits_keep_groups_whole_and_follow_the_execution_seed():
    x = cohort(300).assign(id=np.arange(300) // 3)[["id", "a", "b", "y"]]
    first, second = (resampled(x, inner=rt.setup_KFold(n_resamples=3), groups="id") for _ in "12")
    assert str(first) == str(second)
    for model in first.calibration_models[0].models:
        assert not {*model.y_training.index // 3} & {*model.y_test.index // 3}


def test_the_calibrator_follows_the_case_weights():
    x = cohort(600)
    cal = resampled(x, weights=(weights := np.where(x["y"] == "yes", 5, 1)))
    weighted_rate = np.average(x["y"] == "yes", weights=weights)
    assert np.average(rt.predict(cal, x), weights=weights) == pytest.approx(weighted_rate, abs=0.02)


def test_a_chosen_threshold_moves_and_a_given_one_stays():
    rows, glm = cohort(300, 2), rt.setup_GLM()
    mod = single(threshold=rt.setup_Threshold())
    assert_array_equal(rt.predict_labels(on(mod, rows, glm), rows), rt.predict_labels(mod, rows))
    cal = on(single(threshold=0.2), rows, glm)
    assert cal.threshold == 0.2
    assert_array_equal(
        cal.predicted_test_calibrated == "yes", cal.predicted_prob_test_calibrated >= 0.2
    )


@pytest.mark.filterwarnings("ignore::pyrtemis.LeakageWarning")
@pytest.mark.parametrize("aim", [{}, {"min_specificity": 0.8}])
def test_isotonic_steps_change_no_label_at_a_chosen_threshold(aim):
    rows, threshold = cohort(300, 2), rt.setup_Threshold(**aim)
    cal = on(mod := single(threshold=threshold), rows)
    assert_array_equal(labels := rt.predict_labels(cal, rows), rt.predict_labels(mod, rows))
    assert_array_equal(labels == "yes", rt.predict(cal, rows) >= cal.threshold)
    for each in cal, on(mod, cohort(100, 1)):
        assert_array_equal(each.predicted_test_calibrated, mod.predicted_test)
    folded = resampled(threshold=threshold)
    for after, before in zip(folded.models, folded.uncalibrated.models, strict=True):
        assert_array_equal(after.predicted_test, before.predicted_test)


def test_other_verbs_take_the_calibrated_model():
    cal, test = on(single(), cohort(300, 2)), cohort(100, 1)
    assert_array_equal(rt.predict(cal, test), cal.samples["test"].prediction.values)
    assert_array_equal(rt.predict_labels(cal, test), cal.predicted_test_calibrated)
    after = cal.metrics_test_calibrated.scores
    assert (
        rt.review(cal).performance.set_index("metric")["test"]["brier_score"]
        == after["brier_score"]
    )
    external = rt.evaluate(cal, new := cohort(50, 3))
    assert external.predicted_prob_test.equals(rt.predict(cal, new))
    assert "<Test Classification Metrics>" in str(external)
    assert "<Training Classification Metrics (Pre" in str(external)
    with pytest.raises(rt.ConfigError, match=r"mod\.uncalibrated"):
        rt.parity.compare_with_r(cal, cohort(200), dat_test=test)


def test_a_resampled_one_is_reviewed_and_refitted_with_its_calibration():
    cal = resampled(x := cohort(300))
    reviewed = rt.review(cal).performance.set_index("metric")["test"]["brier_score"]
    assert reviewed == pytest.approx(cal.metrics_test_calibrated.mean_metrics["brier_score"])
    assert "Calibrated using isotonic" in str(rt.refit(cal, x))


def test_a_resampled_ones_metrics_stay_as_in_r_and_its_review_is_of_the_calibrated():
    cal = resampled()
    before, after = cal.uncalibrated.metrics_test, cal.metrics_test_calibrated
    assert str(cal.metrics_test) == str(before)
    reviewed = rt.review(cal).performance.set_index("metric")["test"]
    assert reviewed["brier_score"] == pytest.approx(after.mean_metrics["brier_score"])


def test_both_kinds_are_saved_without_rows_and_open_in_a_new_process(tmp_path):
    models = {tmp_path / "single": on(single(), cohort(300, 2)), tmp_path / "folds": resampled()}
    for path, cal in models.items():
        rt.save(cal, path, rows=False)
    script = "import sys, pyrtemis; [print(pyrtemis.load(path)) for path in sys.argv[1:]]"
    command = [sys.executable, "-X", "utf8", "-c", script, *models]
    printed = subprocess.check_output(command, cwd=FIXTURES.parents[1], encoding="utf-8")
    assert printed == "".join(f"{cal}\n" for cal in models.values())


P, Y = [0.2, 0.7], ["no", "yes"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((P, Y, rt.setup_GLM(ifw=True)), rt.ConfigError, "ifw=True would give probabilities"),
        ((P,), rt.ConfigError, "on predicted_probabilities and true_labels"),
        (([0.2, 7], Y), rt.DataError, "numbers from 0 to 1"),
        (([0.2], Y), rt.DataError, "lengths differ"),
        ((P, ["no", "no"]), rt.DataError, "No row to calibrate on has the class 'yes'"),
        ((P, ["no", "maybe"]), rt.DataError, "holds 'maybe'"),
        ((pd.Series(P, name="no"), Y), rt.DataError, "the positive class is 'yes'"),
    ],
)
def test_bad_input_is_refused_with_the_reason(arguments, error, message):
    with pytest.raises(error, match=message):
        rt.calibrate(single(), *arguments)


def test_no_column_is_left_to_stratify_by():
    with pytest.raises(rt.ConfigError, match="Leave stratify_var out"):
        resampled(inner=rt.setup_KFold(stratify_var="a"))


def test_more_than_two_classes_are_pointed_to_train():
    mod = fit(cohort(60).assign(y=list("uvw") * 20), rt.setup_KNN())
    with pytest.raises(rt.DataError, match=r"is for two classes.*calibration_config"):
        rt.calibrate(mod, P, Y)


def test_the_calibrators_are_listed(capsys):
    assert rt.available_calibration()["Isotonic"] == "Isotonic Regression"
    assert capsys.readouterr().out == "  Isotonic: Isotonic Regression\n"
