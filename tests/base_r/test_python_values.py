"""How `pyrtemis.r` takes pandas and Python values, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pyrtemis import ConfigError, ConfigTypeError, DataError, DataTypeError, NamedList, SizeError, r
from pyrtemis.base_r.welch import welch


def test_a_series_keeps_its_index_and_name():
    x = pd.Series([3, None, 1], [9, 3, 3], "Int64", "dose")
    for result in r.factor(x), r.cut(x, 2), r.cut(x, 2, labels=False):
        assert (result.index.tolist(), result.name) == ([9, 3, 3], "dose")
        assert result.isna().tolist() == [False, True, False]
    assert sorted(r.sample(x).index) == [3, 3, 9]


def test_levels_sort_as_in_an_english_locale():
    assert r.factor(["Yes", "no"]).categories.tolist() == ["no", "Yes"]


def test_a_vector_of_one_number_is_sampled_as_a_vector():
    assert r.sample([7], 3, replace=True).tolist() == [7, 7, 7]


def test_rbind_matches_names_and_stays_a_matrix(capsys):
    matrix = r.rbind(center=pd.Series({"a": 1.0, "b": 2.0}), scale={"b": 4, "a": 3})
    assert matrix.loc["scale", "a"] == 3
    r.show(matrix.T)
    assert capsys.readouterr().out == "  center scale\na      1     3\nb      2     4\n"


def test_sapply_keeps_the_names_of_a_named_list():
    folds = NamedList.of([("Fold_1", [1, 2]), ("Fold_2", [3])])
    assert r.sapply(folds, sum).to_dict() == {"Fold_1": 3, "Fold_2": 3}


def test_welch_tests_many_pairs_at_once():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3, 9)), rng.normal(1, 3, size=(2, 3, 14))
    a[0, 1, :4] = np.nan
    ours, theirs = welch(a, b), stats.ttest_ind(a, b, axis=-1, equal_var=False, nan_policy="omit")
    assert_allclose([ours.statistic, ours.df, ours.p_value], [theirs[0], theirs.df, theirs[1]])


def test_welch_is_undefined_for_constant_or_single_values():
    a = np.array([[0.1, 0.1, 0.1], [1, np.nan, np.nan], [np.nan] * 3])
    b = np.array([[0.7, 0.7, 0.7], [1, 2, 3], [1, 2, 3]])
    assert np.isnan(welch(a, b).p_value).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: r.set_seed(1.5), ConfigError, "seed must be a whole number"),
        (lambda: r.runif(-1), ConfigError, "n must be"),
        (lambda: r.runif(1, 2, 1), ConfigError, "min must not be above max"),
        (lambda: r.rnorm(1, sd=-1), ConfigError, "sd must not be negative"),
        (lambda: r.rnorm(1, mean=np.nan), ConfigError, "mean must be finite"),
        (lambda: r.rnorm(10**9), SizeError, "limit is 500,000,000"),
        (lambda: r.sample(3, 4), ConfigError, "4 from 3 items.*replace=True"),
        (lambda: r.sample([], 1, True), ConfigError, "1 from 0 items"),
        (lambda: r.sample(3, prob=[1, 1, 0]), ConfigError, "2 items with a positive prob"),
        (lambda: r.sample(3, prob=[1, 1]), ConfigError, "one per item"),
        (lambda: r.sample(3, 1, prob=[1e308] * 3), ConfigError, "from 0 to"),
        (lambda: r.sample(pd.DataFrame({"a": [1]})), DataTypeError, r"x.iloc\[r.sample"),
        (lambda: r.cut(["a"], 2), DataTypeError, "must hold numbers"),
        (lambda: r.cut([1, np.inf], 2), DataError, "Give the breaks"),
        (lambda: r.cut([1], 1), ConfigError, "at least 2"),
        (lambda: r.cut([1], [0, 1, 1]), ConfigError, "different"),
        (lambda: r.factor([1, 2], labels=["a"]), ConfigError, "1 name for 2 levels"),
        (lambda: r.factor([1], [1, 1]), ConfigError, "twice"),
        (lambda: r.quantile([1, None]), DataError, "na_rm=True"),
        (lambda: r.quantile([1], 90), ConfigError, "give 0.9"),
        (lambda: r.t_test([1, None], [1, 2]), DataError, "x has 1 value"),
        (lambda: r.t_test([1, 2], [1, np.inf]), DataError, "y holds infinite"),
        (lambda: r.t_test([1, 1], [2, 2]), DataError, "constant"),
        (lambda: r.rbind([1, 2], [1, 2, 3]), DataError, "one length, not 2, 3"),
        (lambda: r.rbind({"a": 1}, {"b": 1}), DataError, "named 'a', 'b'"),
        (lambda: r.rbind(pd.DataFrame()), DataTypeError, "pd.concat"),
        (lambda: r.sapply([1], "mean"), ConfigTypeError, "fun must be a function"),
        (lambda: r.show(np.zeros((1, 1, 1))), DataTypeError, r"Use print\(\)"),
        (lambda: r.show(1, digits=0), ConfigError, "digits must be"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_unusual_name_in_a_list_gets_backticks(capsys):
    r.show({"a.1": [1], "b c": [2], "2x": [3]})
    assert capsys.readouterr().out == "$a.1\n[1] 1\n\n$`b c`\n[1] 2\n\n$`2x`\n[1] 3\n\n"


def test_rbind_makes_one_type_of_several_as_r_does(capsys):
    r.show(r.rbind([True, None], [1.5, 2]))
    r.show(r.rbind([True, False], [1e5, 1 / 3], ["a", None]))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [
        "     [,1] [,2]",
        "[1,]  1.0   NA",
        "[2,]  1.5    2",
        "     [,1]    [,2]",
        '[1,] "TRUE"  "FALSE"',
        '[2,] "1e+05" "0.333333333333333"',
        '[3,] "a"     NA',
    ]
