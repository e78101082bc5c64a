"""What resampling promises beyond R's recorded cases, including where R is wrong."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyrtemis import (
    ConfigError,
    ConfigTypeError,
    DataError,
    DataTypeError,
    Resampler,
    SizeError,
    r,
    resample,
    setup_Bootstrap,
    setup_Custom,
    setup_KFold,
    setup_LOOCV,
    setup_StratBoot,
    setup_StratSub,
)
from pyrtemis.data.dtypes import as_column
from tests.dtype_forms import FORMS
from tests.recorded import table

DRAWN = [setup_KFold, setup_StratSub, setup_StratBoot, setup_Bootstrap]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def training(resampler):
    return [rows.tolist() for rows in resampler.resamples]


def held_out(resampler):
    return [resampler.held_out(name).tolist() for name, _ in resampler.resamples.items()]


def assert_partition(resampler, k):
    tests, everything = held_out(resampler), list(range(resampler.n_rows))
    assert len(tests) == k
    assert all(tests)
    assert sorted(np.concatenate(tests)) == everything
    for rows, test in zip(training(resampler), tests, strict=True):
        assert sorted(rows + test) == everything


def test_strata_smaller_than_k_still_give_k_folds():
    folds = resample(list("ababab"), setup_KFold(n_resamples=5, seed=1))
    assert_partition(folds, 5)
    assert sorted(map(len, held_out(folds))) == [1, 1, 1, 1, 2]


def test_a_row_with_a_missing_stratum_is_tested():
    assert_partition(resample([*range(1, 9), None], setup_KFold(n_resamples=3, seed=1)), 3)


@pytest.mark.parametrize("setup", [setup_Bootstrap, setup_StratBoot])
def test_an_id_drawn_twice_appears_twice(setup):
    x = pd.DataFrame({"id": list("aabbccdd"), "y": 1.0})
    for rows in resample(x, setup(id_strat="id", seed=1)).resamples:
        times = np.bincount(rows, minlength=8)
        assert len(rows) == 8
        assert times.max() > 1
        assert times[::2].tolist() == times[1::2].tolist()


def test_the_training_share_is_not_rounded_down_by_floating_point():
    subsamples = resample(["a", "b"] * 100, setup_StratSub(train_p=0.29, seed=1))
    assert {tuple(np.bincount(rows % 2)) for rows in subsamples.resamples} == {(29, 29)}


@pytest.mark.parametrize(("x", "n_bins"), [(np.arange(20.0), 1), (np.ones(20), 4)])
def test_one_stratum_gives_plain_folds(x, n_bins):
    r.set_seed(3)
    fold = r.cut(r.sample(20), 4, labels=False)
    folds = resample(x, setup_KFold(n_resamples=4, strat_n_bins=n_bins, seed=3))
    assert held_out(folds) == [np.flatnonzero(fold == k).tolist() for k in (1, 2, 3, 4)]


def test_each_level_present_is_a_stratum():
    y = pd.Categorical(list("abe") * 4, list("abcde"))
    for test in held_out(resample(y, setup_KFold(n_resamples=4, seed=1))):
        assert sorted(y[test]) == list("abe")


def test_a_seed_disturbs_no_other_generator():
    r.set_seed(5)
    expected = r.runif(1)
    r.set_seed(5)
    before = random.getstate(), pickle.dumps(np.random.get_bit_generator())
    resample(range(30), setup_KFold(seed=1))
    assert r.runif(1) == expected
    resample(range(30))
    assert (random.getstate(), pickle.dumps(np.random.get_bit_generator())) == before


def split(config, *arguments, **seed):
    return Resampler(config, config.draw(*arguments, **seed))


def test_the_seed_is_the_configs_then_the_callers_then_the_global_one():
    y = as_column("y", range(40))
    expected = training(split(setup_KFold(seed=7), y))
    assert training(split(setup_KFold(seed=7), y, seed=8)) == expected
    assert training(split(setup_KFold(), y, seed=7)) == expected
    r.set_seed(7)
    assert training(split(setup_KFold(), y)) == expected
    assert training(split(setup_KFold(), y)) != expected


def test_a_subsample_of_one_row_is_topped_up_from_that_row():
    y = ["a", "b", "c", "c"]
    for rows in training(resample(y, setup_StratBoot(seed=1))):
        assert rows in ([2] * 4, [3] * 4)


def test_every_bootstrap_leaves_a_row_to_test():
    assert all(held_out(resample([1, 2], setup_Bootstrap(n_resamples=50, seed=1))))


@seeded
@given(st.data(), st.lists(st.none() | st.integers(0, 9), min_size=2, max_size=50), st.booleans())
def test_folds_test_every_row_once(data, values, as_classes):
    k = data.draw(st.integers(2, len(values)))
    y = pd.Series(values, dtype="category" if as_classes else "Int64")
    assert_partition(resample(y, setup_KFold(n_resamples=k, seed=k)), k)


@seeded
@given(
    st.sampled_from([*(setup(n_resamples=3) for setup in DRAWN), setup_LOOCV()]),
    st.lists(st.sampled_from([0, 3, 17, 2**40, 5]), max_size=30),
    st.integers(0, 1000),
)
def test_no_group_is_on_both_sides(config, more, seed):
    groups = np.array([17, 0, 3, *more])
    resampler = split(config, as_column("y", np.ones(len(groups))), groups, seed=seed)
    for rows, test in zip(training(resampler), held_out(resampler), strict=True):
        assert rows
        assert test
        assert not set(groups[rows]) & set(groups[test])


def test_leave_one_out_leaves_out_one_group_at_a_time():
    folds = split(setup_LOOCV(), as_column("y", range(5)), np.array([9, 4, 9, 0, 4]))
    assert held_out(folds) == [[0, 2], [1, 4], [3]]
    assert folds.describe() == "3 leave-one-out folds"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("column", ["city", "smoker", None])
def test_dtypes_index_and_unused_columns_change_nothing(form, column):
    x, config = table("rt_mixed"), setup_KFold(n_resamples=3, stratify_var=column, seed=1)
    other = FORMS[form](x).set_axis([0] * len(x))
    other.insert(0, "unreadable", [[1]] * len(x))
    assert training(resample(other, config)) == training(resample(x, config))


def test_a_matrix_is_stratified_by_its_last_column():
    x, config = np.c_[np.zeros(30), np.arange(30) % 3], setup_KFold(seed=1)
    assert training(resample(x, config)) == training(resample(x[:, 1], config))


def test_a_resampler_reads_as_in_r_and_pickles():
    given_rows = np.array([2, 0])
    config = setup_Custom({"early": given_rows, "late": [1.0]})
    given_rows[0] = 1
    custom = pickle.loads(pickle.dumps(resample(range(3), config)))
    assert custom["early"].tolist() == custom[0].tolist() == [2, 0]
    assert (custom["type"], custom.describe()) == ("Custom", "2 custom resamples")
    assert held_out(custom) == [[1], [0, 2]]
    assert custom.config == config != setup_Custom({"early": [2, 0], "late": [2]})


def test_verbosity_2_writes_the_config(capsys):
    resample(range(3), setup_LOOCV())
    assert capsys.readouterr() == ("", "")
    resample(range(3), setup_LOOCV(), verbosity=2)
    assert capsys.readouterr() == ("", "<LOOCVConfig>\nn_resamples: NULL\n")


X = pd.DataFrame({"id": [1, 1, 2, 2], "gap": [1, None, 2, 3], "y": [0, 1, 2, np.inf]})


@pytest.mark.parametrize(
    ("x", "config", "error", "message"),
    [
        (X.iloc[:0], setup_KFold(), DataError, "Cannot resample 0 rows"),
        (X.iloc[:2], setup_Bootstrap(id_strat="id"), DataError, "Cannot resample 1 group"),
        (X[[]], setup_KFold(), DataError, "no columns"),
        (X, setup_KFold(id_strat="id"), DataError, "10 folds of 2 groups. Set n_resamples to 2"),
        (X, setup_KFold(n_resamples=2), DataError, "'y' holds infinite"),
        (X, setup_KFold(stratify_var="Gap"), DataError, "no column 'Gap'. Did you mean 'gap'"),
        (X, setup_KFold(id_strat="gap"), DataError, "'gap' is missing in 1 row"),
        ([1, 2], setup_KFold(id_strat="id"), ConfigError, "'id', but x has no column names"),
        (list("abc"), setup_StratSub(), DataError, "leaves no training rows"),
        (20, setup_KFold(), DataTypeError, "not int"),
        ({"y": [1, 2]}, setup_KFold(), DataTypeError, "not dict"),
        (X, "KFold", ConfigTypeError, r"such as setup_KFold\(\)"),
        (X, setup_Custom([[1, 4]]), ConfigError, "'Custom_1' holds row 4.*start at 0"),
        (X, setup_Custom([[0], range(4)]), ConfigError, "'Custom_2' trains on every row"),
        (np.zeros(10_001), setup_LOOCV(), SizeError, r"limit is 10,000. Use setup_KFold\(\)"),
        (np.zeros(50_000), setup_KFold(n_resamples=50_000), SizeError, "fewer"),
        (X, setup_Bootstrap(n_resamples=10**7), SizeError, "100,000 resamples"),
        (X, setup_StratBoot(target_length=10**9), SizeError, "1,000,000,000 rows"),
    ],
)
def test_bad_input_is_explained(x, config, error, message):
    with pytest.raises(error, match=message):
        resample(x, config)


def test_custom_resamples_may_not_split_a_group():
    y, groups = as_column("y", range(4)), np.array([7, 7, 3, 3])
    assert held_out(split(setup_Custom([[0, 1]]), y, groups)) == [[2, 3]]
    with pytest.raises(ConfigError, match="'Custom_1' would test row 3"):
        split(setup_Custom([[0, 1, 2]]), y, groups)


@pytest.mark.parametrize("rows", [None, [], [[]], [0, 1], [[-1]], [[0.5]], [[True]], "01"])
def test_custom_resamples_must_be_positions(rows):
    with pytest.raises((ConfigError, ConfigTypeError), match="0-based row positions"):
        setup_Custom(rows)
