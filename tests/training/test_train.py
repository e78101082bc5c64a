"""What `train()` accepts and refuses, and what its models hold."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from tests.printed import assert_numbers
from tests.recorded import table
from tests.training.spies import TroubledHyperparameters

FOLDS = rt.setup_KFold(n_resamples=4, seed=1)


def glm(x, **options):
    return rt.train(x, **{"hyperparameters": rt.setup_GLM(), "verbosity": 0} | options)


@pytest.fixture
def binary():
    return table("rt_bin")


def test_text_logical_and_date_columns_need_no_conversion(binary):
    days = pd.Timestamp("1970-01-01") + pd.to_timedelta(binary["k"], "D")
    raw = binary.assign(g=binary["g"].astype(str), s=binary["s"] == "Yes", k=days)
    expected = glm(binary).predicted_prob_training.to_numpy()
    for y in binary["y"].astype(str), binary["y"] == "Yes":
        assert_numbers(glm(raw.assign(y=y)).predicted_prob_training, expected, 1e-9)
    assert glm(raw.assign(y=y)).positive_class == "TRUE"


def test_case_does_not_decide_the_positive_class(binary):
    assert glm(binary.assign(y=np.where(binary["y"] == "Yes", "Yes", "no"))).positive_class == "Yes"


def test_an_unused_outcome_level_leaves_a_binary_fit(binary):
    padded = binary.assign(y=binary["y"].cat.set_categories(["No", "Maybe", "Yes"]))
    assert str(glm(padded)) == str(glm(binary))


def test_the_positive_class_applies_to_every_sample(binary):
    sets = {"dat_validation": binary.head(40), "dat_test": table("rt_bin_test")}
    usual, turned = glm(binary, **sets), glm(binary, positive_class="No", **sets)
    assert turned.predicted_prob_test.name == "No"
    assert_numbers(turned.predicted_prob_test, 1 - usual.predicted_prob_test, 1e-9)
    for name in "metrics_validation", "metrics_test":
        assert turned[name].scores["sensitivity"] == usual[name].scores["specificity"]


def test_numeric_categories_come_back_as_they_were(binary):
    coded = binary.assign(y=(binary["y"] == "Yes").astype(int).astype("category"))
    mod = glm(coded, positive_class=1)
    accuracy = (rt.predict_labels(mod, coded) == coded["y"]).mean()
    assert accuracy == mod.metrics_training.scores["accuracy"] > 0.7


def test_a_numeric_outcome_of_zeros_and_ones_is_a_regression_and_says_so(binary):
    with pytest.warns(rt.DataWarning, match=r"only 0 and 1.*astype\('category'\)"):
        assert glm(binary.assign(y=binary["y"].cat.codes)).type == "Regression"


def test_results_keep_the_callers_index(binary):
    binary.index = np.arange(len(binary))[::-1] // 2
    mod = glm(binary, outer_resampling_config=FOLDS)
    out_of_fold = mod.out_of_fold
    assert out_of_fold.columns.tolist() == ["resample", "true", "predicted", "prob_Yes"]
    assert out_of_fold.index.equals(binary.index)
    assert out_of_fold["true"].tolist() == binary["y"].tolist()
    second = (out_of_fold["resample"] == "Fold_2").to_numpy()
    expected = rt.predict(mod.models["Fold_2"], binary[second])
    assert_numbers(out_of_fold["prob_Yes"][second], expected, 1e-12)
    assert mod.y_test["Fold_2"].index.equals(expected.index)


def test_weights_may_be_a_column(binary):
    weights = np.linspace(1, 2, len(binary))
    named = glm(binary.assign(w=weights)[["w", *binary]], weights="w")
    assert rt.coef(named).equals(rt.coef(glm(binary, weights=weights)))


@pytest.mark.filterwarnings("ignore::pyrtemis.SeparationWarning")
def test_a_level_seen_once_loses_no_fold():
    x = table("rt_reg").head(40).assign(g=["once"] + ["u", "v", "w"] * 13)
    with pytest.warns(rt.UnseenLevelWarning, match=r"g='once' \(1 case\)") as caught:
        mod = glm(x, outer_resampling_config=FOLDS)
    assert mod.out_of_fold["predicted"].notna().sum() == 40
    assert [warning.filename for warning in caught] == [__file__]


def test_a_cause_is_warned_of_once_not_once_per_fold(binary):
    x = binary.assign(g=np.where((binary["y"] == "Yes") & (binary["k"] > 3), "pure", "mixed"))
    with pytest.warns(rt.SeparationWarning, match="g=pure") as caught:
        glm(x, outer_resampling_config=FOLDS)
    assert len(caught) == 1


def test_leave_one_out_gives_the_metrics_of_the_pooled_predictions():
    x = table("rt_reg")[["x1", "x2", "y"]]
    design, y = np.c_[np.ones(len(x)), x[["x1", "x2"]]], x["y"].to_numpy()
    hat = design @ np.linalg.pinv(design)
    press = np.square((y - hat @ y) / (1 - hat.diagonal())).mean()
    mod = glm(x, outer_resampling_config=rt.setup_LOOCV())
    metrics = mod.metrics_test.mean_metrics
    assert_numbers(metrics[["rmse", "rsq"]], [press**0.5, 1 - press / y.var()], 1e-9)
    assert "Showing metrics of the pooled predictions." in str(mod)


def test_leave_one_out_has_an_auc(binary):
    mod = glm(binary[["x1", "y"]], outer_resampling_config=rt.setup_LOOCV())
    p, positive = mod.out_of_fold["prob_Yes"].to_numpy(), (binary["y"] == "Yes").to_numpy()
    wins = (p[positive, None] > p[~positive]).mean()
    assert mod.metrics_test.mean_metrics["auc"] == pytest.approx(wins)


def test_a_failed_resample_stops_the_run(binary):
    troubled = TroubledHyperparameters(trouble="fail")
    with pytest.raises(rt.FitError, match="Fold_2 failed: ArithmeticError: no luck"):
        glm(binary, hyperparameters=troubled, outer_resampling_config=FOLDS)


def test_a_lost_resample_is_stated(binary):
    with pytest.warns(rt.FitWarning, match="Fold_2 failed"):
        mod = glm(
            binary,
            hyperparameters=TroubledHyperparameters(trouble="fail"),
            outer_resampling_config=FOLDS,
            execution_config=rt.setup_SerialExecution(on_error="continue"),
        )
    assert mod.resample_ids == ["Fold_1", "Fold_3", "Fold_4"]
    assert "4 independent folds, less 1 that failed: Fold_2." in str(mod)


def test_verbosity_decides_what_is_printed(binary, capsys):
    mod = glm(binary, outer_resampling_config=FOLDS)
    assert capsys.readouterr() == ("", "")
    glm(binary, outer_resampling_config=FOLDS, verbosity=1)
    assert capsys.readouterr().out == f"{mod}\n"


def test_a_long_run_shows_its_progress(binary, capsys, monkeypatch):
    monkeypatch.setattr("pyrtemis.execution.tasks._SECONDS_BEFORE_PROGRESS", 0)
    glm(binary, outer_resampling_config=FOLDS, verbosity=1)
    assert "Outer resamples" in capsys.readouterr().err


def test_a_model_holds_no_copy_of_the_features():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 101)))
    mod = glm(x, outer_resampling_config=rt.setup_KFold(n_resamples=2))
    assert len(pickle.dumps(mod)) < x.to_numpy().nbytes / 4


def test_properties_read_as_in_r(binary):
    mod = glm(binary, outer_resampling_config=FOLDS, question="Why?")
    assert mod["models"]["Fold_1"] is mod.models[0] is mod.models.Fold_1
    assert (mod.algorithm, mod.question, mod.xnames) == ("GLM", "Why?", list(binary)[:-1])
    assert mod.models[0].metrics_validation is None
    with pytest.raises(KeyError, match="Did you mean 'metrics_test'"):
        mod["metric_test"]


def with_cell(name, value):
    return lambda x: x.assign(**{name: x[name].mask(x.index == 3, value)})


def unchanged(x):
    return x


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        (lambda x: x.head(0), {}, rt.DataError, "x has 0 rows"),
        (lambda x: pd.DataFrame(), {}, rt.DataError, "x has 0 rows and 0 columns"),
        (lambda x: x[["y"]], {}, rt.DataError, "no feature"),
        (lambda x: x[["x1", "x1", "y"]], {}, rt.DataError, "more than one column named 'x1'"),
        (lambda x: x.to_numpy(), {}, rt.DataTypeError, "must be a pandas"),
        (lambda x: None, {}, rt.DataTypeError, "must be a pandas"),
        (with_cell("y", None), {}, rt.DataError, "outcome 'y' is missing in 1 row"),
        (with_cell("x2", np.inf), {}, rt.DataError, r"infinite values, found in 'x2' \(1 case\)"),
        (with_cell("g", None), {}, rt.DataError, r"found in 'g' \(1 case\).*impute=True"),
        (with_cell("x2", 1e200), {}, rt.FitError, "too large"),
        (lambda x: x[x["y"] == "No"], {}, rt.DataError, "'y' is 'No' in every row"),
        (lambda x: x.assign(y=pd.Timestamp(0)), {}, rt.DataTypeError, "'y' is of type date"),
        (unchanged, {"positive_class": "yes"}, rt.ConfigError, "Did you mean 'Yes'"),
        (unchanged, {"groups": "gg"}, rt.DataError, "no column 'gg'. Did you mean 'g'"),
        (unchanged, {"groups": "y"}, rt.DataError, "it is the outcome"),
        (
            unchanged,
            {"groups": "k", "outer_resampling_config": rt.setup_KFold(stratify_var="k")},
            rt.ConfigError,
            "'k', which holds the groups or the weights",
        ),
        (unchanged, {"weights": [1, 2]}, rt.DataError, "2 values for 160 rows"),
        (unchanged, {"weights": -np.ones(160)}, rt.DataError, "negative in 160 rows"),
        (unchanged, {"weights": pd.Series(1, range(1, 161))}, rt.DataError, "another index"),
        (
            unchanged,
            {"weights": np.ones(160), "hyperparameters": rt.setup_GLM(ifw=True)},
            rt.ConfigError,
            r"setup_GLM\(ifw=False\)",
        ),
        (unchanged, {"hyperparameters": rt.setup_GLM}, rt.ConfigTypeError, r"setup_GLM\(\)"),
        (
            unchanged,
            {"preprocessor_config": rt.setup_Preprocessor(scale=True)},
            rt.ConfigTypeError,
            r"setup_SupervisedPreprocessor\(\).*must return a prediction for each",
        ),
        (
            unchanged,
            {"dat_test": table("rt_bin_test"), "outer_resampling_config": FOLDS},
            rt.ConfigError,
            "makes its own test sets",
        ),
        (unchanged, {"dat_test": table("rt_reg_test")}, rt.DataTypeError, "'y' was factor"),
        (unchanged, {"dat_test": table("rt_imbalanced_test")}, rt.DataError, "'survived', 'died'"),
        (unchanged, {"dat_test": table("rt_bin"), "groups": "k"}, rt.DataError, "in both x and"),
    ],
)
def test_bad_input_names_its_cause(binary, change, options, error, message):
    with pytest.raises(error, match=message):
        glm(change(binary), **options)


@pytest.mark.parametrize("dtype", [str, float, "category"])
def test_a_group_in_both_tables_is_found_in_any_dtype(binary, dtype):
    x = binary.assign(id=np.arange(160) // 4)[["id", *binary]]
    with pytest.raises(rt.DataError, match=r"1 group in both x and dat_test \('25'\)"):
        glm(x.iloc[:102], dat_test=x.iloc[102:].astype({"id": dtype}), groups="id")


@pytest.mark.parametrize("role", ["groups", "weights"])
def test_positions_in_exclude_count_the_column_of_groups_or_weights(binary, role):
    x = binary.assign(first=np.arange(160) // 4)[["first", "x1", "x2", "y"]]
    step = rt.setup_SupervisedPreprocessor(scale=True, exclude=1)
    mod = glm(x, preprocessor_config=step, **{role: "first"})
    assert mod.preprocessor.values["scale_centers"].index.tolist() == ["x2"]
