"""What a journal's statistical reviewer looks for in a report."""

import re

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis.reporting.digits import p_values, with_intervals
from pyrtemis.reporting.tables import table_html
from tests.learners.fitting import fit, planted, planted_counts, planted_survival
from tests.reporting.test_report import FOLDS, GLM


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        ((0.001527, 0.001452, 0.001603), ("0.00153", "0.00145 to 0.00160")),
        ((0.8816, 0.7763, 1.0012), ("0.882", "0.776 to 1.001")),
        ((-0.0003, -0.091, 0.091), ("0.000", "-0.091 to 0.091")),
        ((15234.123, 14000.2, 16500.7), ("15,234", "14,000 to 16,501")),
        ((0.02, 0.00001, 40.0), ("0.02", "1e-05 to 40")),
        ((7.23, 2.42e-05, 2160000.0), ("7.23", "2.42e-05 to 2,160,000")),
        ((20.291, 3.483, 118.203), ("20.3", "3.5 to 118.2")),
        ((0.5, np.nan, np.nan), ("0.500", "")),
    ],
)
def test_an_interval_has_the_digits_that_tell_its_ends_apart(numbers, texts):
    assert list(with_intervals(pd.DataFrame([numbers]), "").values()) == [[each] for each in texts]


def test_p_values():
    assert p_values(pd.Series([4e-33, 0.0522, 1.0])) == ["<0.001", "0.052", ">0.999"]


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (
            {"hyperparameters": GLM, "treatment_config": rt.setup_Treatments(fill=0)},
            ["was logistic regression,", "missing number was replaced by 0", "probability of 0.5."],
        ),
        (
            {
                "hyperparameters": rt.setup_GLMNET(lambda_=0.01),
                "preprocessor_config": rt.setup_SupervisedPreprocessor(
                    impute=True, impute_continuous="median"
                ),
            },
            ["logistic regression under a lasso penalty", "imputed once, by the median"],
        ),
        ({"hyperparameters": rt.setup_CART()}, ["passed to the learner as they were"]),
    ],
)
def test_the_methods_name_the_model_and_what_became_of_gaps(run, words, written):
    x = planted("binary")[["signal", "y"]]
    x = x.assign(signal=x["signal"].mask(x.index % 9 == 0))
    made, _ = written(fit(x, **run), x)
    assert all(each in made.methods for each in words)
    whole = x.dropna()
    assert "issing" not in written(fit(whole, **run), whole)[0].methods


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_coefficients_say_their_references_their_errors_and_what_they_lack(written):
    rng = np.random.default_rng(1)
    x = pd.DataFrame({"id": np.arange(120) // 2, "sex": ["M", "M", "F"] * 40})
    x = x.assign(born=rng.integers(1950, 1953, 120), age=lambda x: 2020 - x["born"])
    x["y"] = rng.gamma(5, size=120)
    made, text = written(fit(x, rt.setup_GLM(family="gamma"), groups="id"), x)
    for words in (
        "sex: M against F",
        "Ratio of means",
        "robust, by id",
        "the other terms determine them: age.",
        "1951 (1950 to 1952)",
        "one id can count often",
    ):
        assert words in text
    assert "withheld" not in text
    slope = made.tables["The equation"].loc["sex = M", "Coefficient"]
    assert np.exp(slope) == pytest.approx(made.tables["Coefficients"].loc["sexM", "Estimate"])


def test_survival_has_its_events_its_rivals_and_its_assumption(written):
    x = planted_survival()
    folds = rt.setup_KFold(n_resamples=2, n_repeats=2, seed=1)
    run = {"followup": "days", "horizon": 200, "outer_resampling_config": folds}
    mod = rt.refit(fit(x, rt.setup_Cox(), **run), x)
    ridge = fit(x, rt.setup_GLMNET(alpha=0, lambda_=0.1), **run)
    made, text = written(mod, compare={"Ridge": ridge}, by=x["ward"].mask(x.index < 60))
    seen = x.iloc[:, -1].astype(bool)
    sizes = made.tables["Cases in each sample"].iloc[:, 0]
    assert sizes["Events by days = 200"] == (seen & (x["days"] <= 200)).sum()
    assert sizes["Censored before days = 200"] == (~seen & (x["days"] < 200)).sum()
    events = made.tables["Performance by ward"]["events"].xs("c_index", level="metric")
    assert list(events) == [*seen[60:].groupby(x["ward"][60:]).sum(), seen[:60].sum()]
    assert made.tables["Tests of proportional hazards"].equals(mod.model.proportional_hazards)
    assert "Ridge: Cox regression under a ridge penalty" in text
    assert "2 repeats of 2-fold cross-validation" in text
    assert "independent" not in text


def test_a_stack_shows_its_weights_and_a_learner_its_defaults(written):
    x = planted("regression")[["signal", "y"]]
    stack = fit(x, rt.setup_SuperLearner(base_learners=[GLM, rt.setup_CART()]))
    assert written(stack)[0].tables["The stack"].equals(stack.model.cv_risk)
    options = written(fit(x, rt.setup_CART()))[0].tables["The learner's options"]
    assert options.set_index("Option")["Value"]["cp"] == "0.01"


@pytest.mark.parametrize("threshold", [None, 0.02])
def test_a_moved_threshold_is_not_blamed_for_its_accuracy(threshold):
    x = planted("binary")[["signal", "y"]]
    x = x.assign(y=np.where(x.index % 8 == 0, "yes", "no"))
    mod = fit(x, GLM, threshold=threshold, outer_resampling_config=FOLDS)
    assert ("BASELINE_ACCURACY" in set(rt.review(mod).findings["code"])) == (threshold is None)


def test_an_exposure_is_no_predictor(written):
    x = planted_counts()[["signal", "days", "y"]]
    mod = fit(x, rt.setup_GLM(family="poisson"), exposure="days", outer_resampling_config=FOLDS)
    made, text = written(mod, x)
    assert list(made.tables["Importance"].index) == ["signal"]
    assert "None of the 1 predictor" in text
    assert "poisson_deviance" in made.tables["Performance"].index
    assert made.tables["Cases in each sample"].loc["Total y"].item() == x["y"].sum()
    assert f"days, came to {x['days'].sum():,.0f}" in text
    assert "estimated on training" not in made.methods
    assert "calibration" not in made.methods


def test_the_methods_tell_how_lambda_was_chosen_and_of_no_level_that_was_not_there(written):
    x = planted("regression")[["signal", "y"]]
    mod = fit(x, rt.setup_GLMNET(), treatment_config=rt.setup_Treatments())
    methods = written(mod)[0].methods
    assert "Tuning used 5-fold cross-validation within" in methods
    assert "within one standard error of the least held-out deviance" in methods
    assert "categorical" not in methods


def test_many_idle_predictors_do_not_bury_the_results(written):
    x = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 60))).add_prefix("x")
    x["y"] = 5 * x["x0"]
    made, text = written(mod := fit(x, rt.setup_GLMNET(lambda_=1)), x)
    assert "The 1 largest of 60. The others have none." in text
    assert list(made.tables).index("The equation") < list(made.tables).index("The training cases")
    advice = " ".join(rt.review(mod).findings["suggestion"])
    assert "selection_config" in advice
    assert "penalized" not in advice


def test_a_table_too_wide_for_paper_comes_in_equal_parts_that_repeat_its_labels():
    """A sheet holds 94 digits. Less 6 for the labels, that is seven columns of 10 and a gap."""
    cells = pd.DataFrame({"Term": ["a"]} | {f"c{k}": ["1234567890"] for k in range(8)})
    assert table_html(cells.iloc[:, :8], "T", "").count("<table>") == 1
    html = table_html(cells, "T", "A note.")
    heads = [re.findall(r">(\w+)</th>", part) for part in html.split("<table>")[1:]]
    assert heads == [["Term", "c0", "c1", "c2", "c3"], ["Term", "c4", "c5", "c6", "c7"]]
    assert "T (part 2 of 2)" in html
    assert html.count("A note.") == 1


def test_a_long_name_may_break_in_a_heading_too_and_stays_text():
    html = table_html(pd.DataFrame({"days_since_admission": ["<b>" + "x" * 20]}), "T", "")
    assert "days_<wbr>since_<wbr>admission" in html
    assert f"&lt;b&gt;{'x' * 9}<wbr>{'x' * 11}" in html


def test_a_name_without_a_level_takes_its_room():
    cells = pd.DataFrame({"Variable": ["age", "sex"], "Level": ["", "F"], "All": ["60", "9"]})
    assert re.findall(r'colspan="2">(\w+)', table_html(cells, "T", "")) == ["age"]


def test_pages_of_external_cases_follow_the_results(written):
    x = pd.DataFrame(np.random.default_rng(1).normal(size=(90, 53))).add_prefix("v")
    _, text = written(fit(x[:60], rt.setup_CART()), x[:60], x[60:])
    assert text.index("Performance: External") < text.index("The cases of each table")


def test_a_predictor_whose_shuffling_helps_is_the_least_important(written, monkeypatch):
    losses = pd.DataFrame({"importance": [0.1, -0.3]}, ["a", "b"])
    target = "pyrtemis.reporting.explanation.permutation_importance"
    monkeypatch.setattr(target, lambda *_, **__: losses)
    x = pd.DataFrame({"a": range(40), "b": np.arange(40) % 3, "y": np.arange(40) % 7})
    made, _ = written(fit(x, rt.setup_KNN()), x)
    assert made.tables["Importance"].index.tolist() == ["a", "b"]


def test_tables_and_subgroups_of_like_names_are_all_kept(written):
    x = planted("binary")
    mod, test = fit(x[:100], GLM, dat_test=x[100:160]), x[100:160]
    halves = [pd.Series(np.arange(60) // n % 2, test.index) for n in (1, 30)]
    made, _ = written(mod, x[:100], {"Test": x[160:190]}, by=halves)
    sizes = made.tables["Cases in each sample"].loc["Cases"].to_dict()
    assert sizes == {"Training": 100, "Test": 60, "Test (external)": 30}
    assert {"Performance by subgroup", "Performance by subgroup 2"} <= made.tables.keys()


def test_an_empty_column_has_no_level_and_a_time_before_1970_keeps_its_day(written):
    x = pd.DataFrame({"a": np.nan, "born": pd.Timestamp("1950-06-01 12:00"), "y": range(20)})
    table = written(fit(x, rt.setup_CART()), x)[0].tables["The training cases"]
    assert table["Level"].tolist() == ["", "", "(missing)", ""]
    assert table.iloc[-1, -1] == "1950-06-01 (1950-06-01 to 1950-06-01)"


def test_the_versions_include_the_backend_of_a_stacks_entry(written):
    stack = rt.setup_SuperLearner(base_learners=[GLM, rt.setup_LightRF(nrounds=2)])
    made, _ = written(fit(planted("regression"), stack))
    assert "lightgbm" in made.tables["Versions and seeds"]["Item"].tolist()


def test_the_review_names_no_group_that_was_left_out(written):
    x = pd.DataFrame({"id": [f"Quincy{k // 8}" for k in range(48)], "a": np.arange(48) % 5})
    x["y"] = (x.index % 2 == 0) & (x.index > 15)
    mod = fit(x, GLM, groups="id", outer_resampling_config=rt.setup_LOOCV())
    assert "Quincy0" in " ".join(rt.review(mod).findings["message"])
    _, text = written(rt.refit(mod, x), x)
    assert "Quincy" not in text
    assert "Fold_1, Fold_2" in text
    assert "of one id each" in text


def test_a_later_calibrator_is_not_said_to_come_from_the_training_cases(written):
    x = planted("binary")[["signal", "y"]]
    mod, aside = fit(x[:120], GLM), x[120:]
    made, _ = written(rt.calibrate(mod, rt.predict(mod, aside), aside["y"], verbosity=0))
    assert "training cases alone" not in made.methods
    assert "It was calibrated using Isotonic Regression. The calibrator" in made.methods


@pytest.mark.parametrize(("n_rows", "tolerance"), [(40, 1e-9), (1200, 0.25)])
@pytest.mark.parametrize("is_named", [True, False])
def test_importance_and_effects_follow_the_weights(written, n_rows, tolerance, is_named):
    """A tenth are children by weight, so a slope of 1 has a mean size of 2 * 0.1 * 0.9.

    Of a large table 300 rows are drawn, which gives that a standard error of 9%.
    """
    child, dose = np.arange(n_rows) % 2, np.arange(n_rows) // 2 % 2
    weights = np.where(child, 1, 9)
    x = pd.DataFrame({"w": weights, "child": child, "dose": dose, "y": child + 2.0 * dose})
    x = x if is_named else x.drop(columns="w")
    made, _ = written(fit(x, GLM, weights="w" if is_named else weights), x)
    importance = made.tables["Importance"]["importance"]
    assert importance.to_dict() == pytest.approx({"dose": 1, "child": 0.18}, rel=tolerance)
    curve = made.figures["Effect of dose"].axes[0].lines[0].get_ydata()
    assert list(curve) == pytest.approx([0.1, 2.1], rel=tolerance)


def test_a_selection_tells_how_many_it_kept():
    mod = fit(planted("binary"), GLM, selection_config=rt.setup_FeatureSelection(k=10))
    assert "Selection kept the top 5 features" in rt.describe(mod, 0)


def test_a_step_is_described_by_all_the_resamples():
    """x0 is constant in the first resample, which leaves out its one other value."""
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4))).add_prefix("x")
    x["x0"] = np.eye(20)[0]
    step = rt.setup_FeatureSelection()
    mod = fit(x, rt.setup_CART(), selection_config=step, outer_resampling_config=rt.setup_LOOCV())
    assert re.search(r"top 3 features [\w ]* in 19 of 20 resamples\.", rt.describe(mod, 0))


def test_few_cases_are_said_to_be_those_of_a_resample():
    """A resample has 39 rows for 5 columns, and the final model 40."""
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6))).add_prefix("x")
    mod = fit(x, GLM, outer_resampling_config=rt.setup_LOOCV())
    said = " ".join(rt.review(rt.refit(mod, x)).findings["message"])
    assert "7.8 training cases for each in the least favourable resample" in said


def test_a_calibration_of_several_classes_names_its_intercepts():
    mod = fit(planted("multiclass"), rt.setup_CART(), calibration_config=rt.setup_Calibration())
    assert "temperature scaling with class intercepts" in rt.describe(mod, 0)


def test_another_model_is_not_said_to_impute_by_forests(written):
    x = planted("binary")[["signal", "y"]]
    step = rt.setup_SupervisedPreprocessor(impute=True, impute_type="meanMode")
    mod, other = (
        fit(x, GLM, preprocessor_config=each, outer_resampling_config=FOLDS)
        for each in (None, step)
    )
    assert "missRanger" not in written(mod, compare={"Other": other})[1]


def test_external_cases_alone_do_not_cover_the_development_data(written, tmp_path):
    mod = fit(planted("binary"), GLM)
    rt.save(mod, tmp_path / "a.pyrtemis", rows=False)
    for model, counts in (mod, "covered"), (rt.load(tmp_path / "a.pyrtemis"), "to write"):
        made, _ = written(model, external=planted("binary", seed=1))
        status = made.tables["TRIPOD+AI"].set_index("Item")["Status"]
        assert list(status[["20c", "21"]]) == ["to write", counts]


def test_the_methods_of_resamples_are_not_those_of_the_first(written):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4))).add_prefix("x")
    x["x0"] = np.eye(20)[0]
    step = rt.setup_FeatureSelection()
    mod = fit(x, rt.setup_CART(), selection_config=step, outer_resampling_config=rt.setup_LOOCV())
    assert "in 19 of 20 resamples." in written(mod)[0].methods


def test_the_methods_tell_of_early_stopping(written):
    pytest.importorskip("lightgbm")
    assert "early stopping" in written(fit(planted("binary"), rt.setup_LightGBM()))[0].methods


def test_a_rival_is_told_with_its_calibration_and_threshold(written):
    x, run = planted("binary"), {"outer_resampling_config": FOLDS}
    other = fit(x, GLM, calibration_config=rt.setup_Calibration(), threshold=0.3, **run)
    _, text = written(fit(x, GLM, **run), compare={"Other": other})
    assert "; calibration = Calibration; threshold = 0.3." in text


def test_an_external_table_says_what_it_lacks(written):
    x, new = planted("multiclass"), planted("multiclass", seed=1).query("y != 'c'")
    x.insert(0, "w", 1.0 + x.index % 2)
    _, text = written(fit(x, rt.setup_CART(), weights="w"), external=new)
    assert "These cases came without weights" in text
    assert "NA, because no case is of class 'c'" in text
