"""The verbs' arguments, results and marks, and what bad input gets."""

import pickle
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pytest

from pyrtemis import (
    ConfigError,
    ConfigTypeError,
    DataError,
    DataTypeError,
    DataWarning,
    SizeError,
    apply_preprocessor,
    fitted_config,
    preprocess,
    preprocessed,
    setup_Preprocessor,
    setup_SupervisedPreprocessor,
    tune_over,
)
from pyrtemis.data.frames import to_table
from pyrtemis.data.marks import estimated_steps
from pyrtemis.extend import Context
from pyrtemis.outcomes.cases import Cases

NA = np.nan
MEAN_MODE = {"impute": True, "impute_type": "meanMode"}


@pytest.fixture
def x():
    return pd.DataFrame(
        {"age": [40.0, 50, NA, 60], "same": 1, "g": pd.Categorical(list("uvuv"))},
        index=list("pqrs"),
    )


def test_validation_and_test_sets_are_transformed_as_new_rows(x):
    learned = preprocess(x[:2], center=True, dat_validation=x[2:3], dat_test=x[3:])
    tables = preprocessed(learned)
    assert tables.keys() == ("training", "validation", "test")
    assert tables["test"]["age"].to_dict() == {"s": 15}


def test_messages_go_to_stderr_and_can_be_silenced(x, capsys):
    preprocess(x, scale=True, remove_constants=True, verbosity=0)
    assert capsys.readouterr() == ("", "")
    preprocess(x, scale=True, remove_constants=True)
    assert capsys.readouterr() == (
        "",
        "Removed 1 feature: 'same'.\n"
        "Preprocessed using centering, scaling, constant-feature removal.\n",
    )


def test_excluded_columns_pass_through_whatever_their_dtype():
    others = {
        "lists": [[1], None, [2]],
        "id": np.array([2**60 + 1, 2, 3]),
        "wait": pd.to_timedelta([1, 2, 3], unit="D"),
        "small": np.float32([0.1, 0.2, 0.3]),
    }
    x = pd.DataFrame({**others, "a": [1, 2, 3]}, index=[7, 7, 1])
    learned = preprocess(x, scale=True, exclude=["lists", 1, "wait", 3])
    for result in preprocessed(learned), apply_preprocessor(learned, x):
        pd.testing.assert_frame_equal(result, x.assign(a=[-1.0, 0, 1])[["a", *others]])
    assert list(preprocessed(preprocess(x, remove_features=list(others)))) == ["a"]


def test_a_result_shares_no_memory_with_its_source(x):
    before = x.copy()
    result = preprocessed(preprocess(x, exclude="same"))
    result.iloc[0] = [0.0, "v", 0]
    pd.testing.assert_frame_equal(x, before)


def test_configs_that_hold_series_compare(x):
    fitted = fitted_config(preprocess(x, scale=True, one_hot=True))
    assert fitted.scale_centers.to_dict() == {"age": 50, "same": 1}
    assert fitted == pickle.loads(pickle.dumps(fitted))
    assert fitted != fitted_config(preprocess(x[:2], scale=True, one_hot=True))
    assert fitted != setup_Preprocessor(scale=True, one_hot=True)
    assert setup_Preprocessor(impute_type="meanMode") != setup_SupervisedPreprocessor()


def test_describe_has_rs_words_in_rs_order():
    config = setup_Preprocessor(one_hot=True, scale=True, logical2numeric=True, complete_cases=True)
    assert ", ".join(config.describe()) == (
        "complete-case filtering, type conversion, centering, scaling, one-hot encoding"
    )
    assert setup_SupervisedPreprocessor().describe() == []


def test_a_models_preprocessor_keeps_nothing_of_other_rows():
    x = pd.DataFrame({"id": [1, 2, 3], "g": ["u", "v", "held out"], "t": ["a", "b", "held out"]})
    config = setup_SupervisedPreprocessor(unique_len2factor=2, one_hot=True, exclude="id")
    learned, result = config.learn(Cases(to_table(x).take(np.array([0, 1]))), Context())
    assert result.names == ("g_u", "g_v", "t_a", "t_b", "id")
    assert b"held out" not in pickle.dumps(learned)
    assert apply_preprocessor(learned, x[1:2]).to_numpy().tolist() == [[0, 1, 0, 1, 2]]
    with pytest.raises(DataError, match="keeps no rows"):
        preprocessed(learned)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"scale": True}, ["centering", "scaling"]),
        ({"scale": True, "scale_centers": {"age": 0, "same": 0}}, ["scaling"]),
        ({"center": True, "scale_centers": {"age": 0}}, ["centering"]),
        ({"center": True, "scale_centers": {"age": 0, "same": 0}}, []),
        (MEAN_MODE, ["imputation"]),
        ({"exclude": "age", **MEAN_MODE}, []),
        ({"numeric_quant_n": 3}, ["binning"]),
        ({"remove_constants": True}, ["constant-feature removal"]),
        ({"remove_features_thres": 0.25}, ["high-missingness feature removal"]),
        ({"one_hot": True, "complete_cases": True, "integer2factor": True}, []),
        ({"remove_features": "age"}, []),
    ],
)
def test_the_training_table_is_marked_with_what_was_estimated_from_it(x, options, steps):
    learned = preprocess(x, dat_test=x, **options)
    tables = preprocessed(learned)
    marks = tuple(f"preprocess(): {step}" for step in steps)
    assert estimated_steps(tables.training) == marks
    assert estimated_steps(apply_preprocessor(learned, x)) == marks
    assert estimated_steps(tables.test) == estimated_steps(apply_preprocessor(learned, x[1:])) == ()


def test_marks_are_inherited(x):
    marked = preprocessed(preprocess(x, center=True))
    result = apply_preprocessor(preprocess(x, one_hot=True, exclude="age"), marked)
    assert estimated_steps(result) == ("preprocess(): centering",)


@pytest.mark.parametrize("empty", [NA, None])
@pytest.mark.parametrize(
    "options",
    [MEAN_MODE, {"impute": True, "impute_type": "micePMM"}, {"scale": True}, {"numeric_cut_n": 2}],
)
def test_an_empty_column_stays_and_is_reported(options, empty):
    with pytest.warns(DataWarning, match="no value in 'b'"):
        learned = preprocess(pd.DataFrame({"a": [1, 2, 3], "b": [empty] * 3}), **options)
    result = apply_preprocessor(learned, pd.DataFrame({"a": [1], "b": [7]}))
    assert list(result) == list(preprocessed(learned)) == ["a", "b"]
    assert result["b"].tolist() == [7]


def test_infinities_are_left_out_of_estimates_and_stay_infinite():
    x = pd.DataFrame({"a": [1, 3, np.inf, -np.inf, NA]})
    with pytest.warns(DataWarning, match="Infinite values in 'a'"):
        result = preprocessed(preprocess(x, scale=True, **MEAN_MODE))
    assert result["a"].tolist() == [-1, 1, np.inf, -np.inf, 0]
    assert preprocessed(preprocess(x, numeric_cut_n=2))["a"].cat.codes.tolist() == [0, 1, 1, 0, -1]


def test_no_new_rows_give_an_empty_table(x):
    learned = preprocess(x, scale=True, one_hot=True, missingness=True, **MEAN_MODE)
    assert apply_preprocessor(learned, x[:0]).shape == (0, 6)


def test_names_that_are_not_text_become_text():
    result = preprocessed(preprocess(pd.DataFrame([[1, 2], [3, 6]]), center=True, exclude=0))
    assert result.to_dict("list") == {"1": [-2, 2], "0": [1, 3]}


def test_a_huge_one_hot_table_is_refused():
    x = pd.DataFrame({"id": pd.Categorical(range(30_000))})
    with pytest.raises(SizeError, match="'id' alone gives 30,000 columns"):
        preprocess(x, one_hot=True)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": []}, {"scale": True}, "0 rows"),
        ({}, {"scale": True}, "0 columns"),
        ({"a": [NA, 1], "b": [1, NA]}, {"complete_cases": True}, "removed every case"),
        ({"a": [1, 1]}, {"remove_constants": True, "remove_duplicates": True}, "No column is left"),
        ({"a": [1, 2]}, {"exclude": "a"}, "No column is left"),
        ({"a": [1, NA], "a_missing": 1}, {"missingness": True}, "named 'a_missing'"),
        ({"g": pd.Categorical(["a"]), "g_a": 1}, {"one_hot": True}, "named 'g_a'"),
        ({"g": pd.Categorical(["a"]), "g_a": 1}, {"one_hot": True, "exclude": 1}, "named 'g_a'"),
        ({"d": [date(2020, 1, 1)], "d_year": 1}, {"add_date_features": True}, "named 'd_year'"),
        ({"a": [1e300, -1e300]}, {"scale": True}, "'a' holds numbers"),
        ({"a": [1e308, -1e308]}, {"numeric_quant_n": 3}, "'a' holds numbers"),
        ({"d": np.array(["9999-12-31"], "M8[s]")}, {"add_holidays": True}, "'d' has a date in"),
    ],
)
def test_a_table_that_cannot_be_preprocessed_gets_a_clear_error(columns, options, message):
    with pytest.raises(DataError, match=message):
        preprocess(pd.DataFrame(columns), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a config or its options"),
        ({"config": setup_Preprocessor(), "scale": True}, "either a config or its options"),
        ({"config": {"scale": True}}, "config must come from setup_Preprocessor"),
        ({"scael": True}, "Did you mean 'scale'"),
        ({"scale": tune_over(True, False)}, "cannot be tuned"),
        ({"exclude": "agee"}, "exclude names 'agee'.*Did you mean 'age'"),
        ({"exclude": 3}, "Positions count from 0"),
        ({"remove_features": ["agee"]}, "Did you mean 'age'"),
        ({"scale": True, "scale_centers": {"agee": 1}}, "Did you mean 'age'"),
        ({"scale": True, "scale_centers": {"g": 1}}, "'g' is not numeric"),
        ({"scale_coefficients": {"age": 0}}, "above 0"),
        ({"one_hot": True, "one_hot_levels": {"G": ["u"]}}, "Did you mean 'g'"),
        ({"one_hot_levels": {"g": ["u", "u"]}}, "distinct labels"),
        ({"numeric2factor_levels": ["low"]}, "distinct numbers"),
        ({"numeric_cut_n": 1}, "from 2 to 10,000"),
        ({"holidays": "Christmas"}, "Did you mean 'Christmas"),
        ({"impute_missRanger_params": {"trees": 5}}, "'num.trees'"),
    ],
)
def test_a_wrong_option_gets_a_clear_error(x, options, message):
    with pytest.raises((ConfigError, ConfigTypeError), match=message):
        preprocess(x, **options)


def test_a_supervised_config_says_why_it_drops_no_cases():
    with pytest.raises(ConfigTypeError, match="a prediction for every case"):
        setup_SupervisedPreprocessor(complete_cases=True)


def test_a_wrong_argument_gets_a_clear_error(x):
    with pytest.raises(ConfigTypeError, match="Expected a Preprocessor, not NoneType"):
        apply_preprocessor(None, x)
    with pytest.raises(DataTypeError, match="'age' was double in training but is now character"):
        apply_preprocessor(preprocess(x, scale=True), x.assign(age="old"))


def test_renaming_one_result_leaves_the_next_alone(x):
    learned = preprocess(x, scale=True)
    names = apply_preprocessor(learned, x).columns
    with suppress(ValueError):  # pandas 3 refuses this common way to rename.
        names.array[0] = "renamed"
    assert list(apply_preprocessor(learned, x)) == list(x)
