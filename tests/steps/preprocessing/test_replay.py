"""What training learned is replayed on new rows, also where R estimates from them again."""

import numpy as np
import pandas as pd
import pytest

from pyrtemis import (
    DataError,
    DataWarning,
    UnseenLevelWarning,
    apply_preprocessor,
    fitted_config,
    preprocess,
    preprocessed,
)
from tests.surprises import expects_surprises

NA = np.nan
MEAN_MODE = {"impute": True, "impute_type": "meanMode"}


def fit(columns, **options):
    return preprocess(pd.DataFrame(columns), verbosity=0, **options)


def trained(columns, **options):
    return preprocessed(fit(columns, **options))


def replay(training, new, **options):
    return apply_preprocessor(fit(training, **options), pd.DataFrame(new), verbosity=0)


def levels(column):
    return column.cat.categories.tolist()


@pytest.mark.parametrize(("new", "expected"), [([100, NA], [100, 2]), ([NA], [2]), ([None], [2])])
def test_fills_come_from_training(new, expected):
    assert replay({"a": [1, 2, 3, NA]}, {"a": new}, **MEAN_MODE)["a"].tolist() == expected


@expects_surprises
def test_a_first_gap_at_prediction_is_filled_with_no_new_column_or_level():
    training = {"ward": pd.Categorical(["icu", "icu", "med"]), "k": [1.0, 2.0, 6.0]}
    options = {"missingness": True, "factorNA2missing": True, **MEAN_MODE}
    result = replay(training, {"ward": [None], "k": [None]}, **options)
    assert result.to_dict("list") == {"ward": ["icu"], "k": [3.0]}
    assert levels(result["ward"]) == ["icu", "med"]


@expects_surprises
def test_a_fill_need_not_be_among_the_new_rows_labels():
    training = {"text": ["u", "u", "v"], "factor": pd.Categorical(["u", "u", "v"])}
    new = {"text": ["v", None], "factor": pd.Categorical(["v", None])}
    result = replay(training, new, **MEAN_MODE)
    assert result.to_dict("list") == {"text": ["v", "u"], "factor": ["v", "u"]}


@expects_surprises
@pytest.mark.parametrize(("values", "mode"), [([3, 1, 1, 3], 1), ([1, 3, 3, 1], 3)])
def test_a_tied_mode_is_the_value_that_first_appears_latest(values, mode):
    training = {"number": values, "text": list(map(str, values))}
    result = replay(training, {"number": [None], "text": [None]}, **MEAN_MODE)
    assert result.to_dict("list") == {"number": [mode], "text": [str(mode)]}


@expects_surprises
def test_a_statistic_of_integers_is_rounded():
    result = replay({"a": [1, 2, 2, 6]}, {"a": [None]}, impute_discrete="mean", **MEAN_MODE)
    assert result["a"].tolist() == [3]


def test_equal_bins_come_from_training_and_the_outer_ones_are_open():
    new = {"a": [0, 1, 5, -99, 99, np.inf, NA]}
    result = replay({"a": [0.0, 5, 10]}, new, numeric_cut_n=2)["a"]
    assert result.cat.codes.tolist() == [0, 0, 0, 0, 1, 1, -1]
    assert levels(result) == ["1", "2"]


def test_quantile_bins_come_from_training():
    result = replay({"a": [0, 5, 10]}, {"a": [0, 1]}, numeric_quant_n=3)
    assert result["a"].tolist() == ["(-0.2,5]", "(-0.2,5]"]


def test_a_bin_that_training_left_empty_is_shared_by_its_neighbours():
    result = replay({"a": [0.0, 1, 9]}, {"a": [4.4, 4.6]}, numeric_cut_n=3)["a"]
    assert result.tolist() == ["1", "3"]


def test_bins_can_be_labelled_by_interval():
    result = trained({"a": [0, 5, 10]}, numeric_cut_n=2, numeric_cut_labels=True)
    assert result["a"].tolist() == ["(-0.01,5]", "(-0.01,5]", "(5,10]"]


@pytest.mark.parametrize("option", ["numeric_cut_n", "numeric_quant_n"])
def test_a_constant_is_cut_into_one_bin(option):
    result = replay({"a": [5.0, 5, 5]}, {"a": [4, 5, 6]}, **{option: 3})["a"]
    assert result.cat.codes.tolist() == [0, 0, 0]


@pytest.mark.parametrize("n_rows", [1, 2])
def test_the_constants_dropped_are_those_of_training(n_rows):
    new = {"a": [1, 2][:n_rows], "b": [2, 2][:n_rows]}
    assert list(replay({"a": [7, 7, 7], "b": [1, 2, 3]}, new, remove_constants=True)) == ["b"]


def test_the_sparse_features_dropped_are_those_of_training():
    training, new = {"a": [1, NA, NA], "b": [1, 2, 3]}, {"a": [1, 2], "b": [NA, NA]}
    assert list(replay(training, new, remove_features_thres=0.5)) == ["b"]


def test_indicators_are_those_of_training():
    result = replay({"a": [1, NA], "b": [1, 2]}, {"a": [1], "b": [NA]}, missingness=True)
    assert list(result) == ["a", "b", "a_missing"]
    assert result["a_missing"].tolist() == ["0"]
    assert levels(result["a_missing"]) == ["0", "1"]


def test_few_values_are_counted_in_training():
    assert replay({"a": [1, 2, 3, 4]}, {"a": [1, 2]}, unique_len2factor=2)["a"].dtype == np.int64


def test_a_gap_is_not_counted_as_a_value():
    assert levels(trained({"a": [1, 2, NA, 1]}, unique_len2factor=2)["a"]) == ["1", "2"]


def test_a_batch_that_lacks_levels_gets_the_training_levels():
    days = pd.to_datetime(["2024-01-01", "2024-02-02", "2024-02-02"])
    training = {"f": pd.Categorical(["u", "v", None]), "t": ["b", "a", "b"], "d": days}
    new = {"f": pd.Categorical(["v"]), "t": ["b"], "d": days[:1]}
    options = {"factorNA2missing": True, "character2factor": True, "add_date_features": True}
    result = replay(training, new, **options)
    assert {name: levels(result[name]) for name in ["f", "t", "d_weekday", "d_month"]} == {
        "f": ["u", "v", "missing"],
        "t": ["a", "b"],
        "d_weekday": ["Friday", "Monday"],
        "d_month": ["February", "January"],
    }


def test_with_no_imputer_a_first_gap_still_gets_the_missing_level():
    result = replay({"f": pd.Categorical(["u", "v"])}, {"f": [None, "v"]}, factorNA2missing=True)
    assert result["f"].tolist() == ["missing", "v"]


def test_an_existing_missing_level_is_reused():
    result = trained({"f": pd.Categorical(["missing", "b", None])}, factorNA2missing=True)["f"]
    assert result.tolist() == ["missing", "b", "missing"]
    assert levels(result) == ["b", "missing"]


def test_a_new_value_keeps_its_label_in_a_converted_column():
    result = replay({"a": [2, 10]}, {"a": [10.0, 7.0, NA]}, integer2factor=True)["a"]
    assert levels(result) == ["2", "10", "7"]
    assert result.cat.codes.tolist() == [1, 2, -1]


def test_numbers_outside_the_given_levels_go_missing_with_a_warning():
    with pytest.warns(DataWarning, match=r"'a' \(1 case\) are not in numeric2factor_levels"):
        result = trained({"a": [1e5, 2, 3]}, numeric2factor=True, numeric2factor_levels=[100000, 2])
    assert result["a"].cat.codes.tolist() == [0, 1, -1]


def test_text_is_encoded_as_the_factor_that_it_was_in_training():
    result = replay({"g": pd.Categorical(["u", "v"])}, {"g": ["v"]}, one_hot=True)
    assert result.to_dict("list") == {"g_u": [0], "g_v": [1]}


def test_an_unseen_level_is_all_zeros_and_rows_keep_their_index():
    learned = fit({"g": pd.Categorical(list("uuvv"))}, one_hot=True)
    with pytest.warns(UnseenLevelWarning, match=r"g='w' \(2 cases\)"):
        result = apply_preprocessor(learned, pd.DataFrame({"g": list("uwvw")}, index=[9, 3, 3, 0]))
    assert result.to_numpy().tolist() == [[1, 0], [0, 0], [0, 1], [0, 0]]
    assert result.index.tolist() == [9, 3, 3, 0]


@pytest.mark.parametrize(
    "values",
    [pd.array(["red", None, "red"], "string"), ["red", NA, "red"], ["red", pd.NA, "red"]],
)
def test_every_spelling_of_missing_is_one(values):
    result = trained({"c": values}, character2factor=True, factorNA2missing=True, one_hot=True)
    assert result.to_dict("list") == {"c_red": [1, 0, 1], "c_missing": [0, 1, 0]}


def test_columns_are_matched_by_name():
    training, new = {"age": [40, 50, 60], "bp": [110, 130, 150]}, {"bp": [130], "age": [60]}
    assert list(replay(training, new, scale=True).iloc[0].items()) == [("age", 1), ("bp", 0)]
    assert list(replay(training, new, scale=True, exclude=0).iloc[0].items()) == [
        ("bp", 0),
        ("age", 60),
    ]
    with pytest.raises(DataError, match="new_data has no column 'bp'"):
        replay(training, {"age": [60]}, scale=True)


def test_new_rows_need_no_excluded_or_removed_column_and_others_are_left_out(capsys):
    training = {"a": [1, 3], "id": [1, 2], "same": [0, 0], "y": [0, 1]}
    learned = fit(training, center=True, exclude="y", remove_features="id", remove_constants=True)
    result = apply_preprocessor(learned, pd.DataFrame({"note": ["x"], "a": [5]}))
    assert result.to_dict("list") == {"a": [3]}
    assert "'note'" in capsys.readouterr().err


@pytest.mark.parametrize("value", [5.0, 0.1, 1e9 + 0.3, 0.0])
def test_a_constant_is_scaled_to_zeros(value):
    learned = fit({"a": [value] * 7}, scale=True)
    assert preprocessed(learned)["a"].tolist() == [0] * 7
    assert learned.values["scale_coefficients"]["a"] == 1


def test_a_small_spread_about_a_large_mean_is_found():
    assert trained({"a": 1e15 + np.array([1, 2, 3])}, scale=True)["a"].tolist() == [-1, 0, 1]


def test_centers_may_be_given_for_some_columns():
    result = trained({"a": [1, 3], "b": [1, 3]}, center=True, scale_centers={"b": 1})
    assert result.to_dict("list") == {"a": [-1, 1], "b": [0, 2]}


@pytest.mark.parametrize("option", [{"complete_cases": True}, {"remove_cases_thres": 0.5}])
def test_filters_of_gaps_apply_to_new_rows(option):
    result = replay({"a": [1, 2], "b": [1, 2]}, {"a": [NA, 1, 2], "b": [1, 1, NA]}, **option)
    assert result.index.tolist() == [1]


def test_duplicates_are_dropped_from_training_only():
    x = pd.DataFrame({"a": [1, 1, NA, NA]})
    tables = preprocessed(preprocess(x, remove_duplicates=True, dat_test=x, verbosity=0))
    assert tables.training.index.tolist() == [0, 2]
    assert tables.test.index.tolist() == [0, 1, 2, 3]


def test_duplicates_are_judged_without_the_constants():
    result = trained(
        {"a": [1, 1, 2], "b": [5, NA, 5]}, remove_duplicates=True, remove_constants=True
    )
    assert result.index.tolist() == [0, 2]


def test_a_fitted_config_replays_what_it_can_hold():
    training = {"a": [1, 2, 3], "same": [1, 1, 1], "g": pd.Categorical(list("uvv"))}
    learned = fit(training, scale=True, one_hot=True, remove_constants=True)
    new = pd.DataFrame({"a": [4], "same": [2], "g": ["v"]})
    result = preprocessed(preprocess(new, fitted_config(learned), verbosity=0))
    assert result.to_dict("list") == {"a": [2], "g_u": [0], "g_v": [1]}


def test_date_features_follow_the_wall_clock():
    times = pd.to_datetime(["2023-12-31 23:30", "1969-12-25 00:10", None])
    x = {"naive": times, "zoned": times.tz_localize("America/New_York")}
    result = trained(x, add_date_features=True, add_holidays=True).dropna()
    for name in x:
        assert result.filter(like=f"{name}_").to_numpy().tolist() == [
            ["Sunday", "December", 2023, "Not Holiday"],
            ["Thursday", "December", 1969, "Holiday"],
        ]
