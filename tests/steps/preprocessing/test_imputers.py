"""The imputers that predict a missing value from the rest of its row."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pyrtemis import apply_preprocessor, preprocess, preprocessed, r
from pyrtemis.steps.preprocessing.chained import Donors
from tests.surprises import expects_surprises

NUMBERS = ["a", "b", "count"]
each_imputer = pytest.mark.parametrize("imputer", ["missRanger", "micePMM"])


def correlated(n_rows, seed):
    rng = np.random.default_rng(seed)
    a, b, count, group, flag = rng.normal(size=n_rows) + 0.25 * rng.normal(size=(5, n_rows))
    return pd.DataFrame(
        {
            "a": a,
            "b": 1e9 - 3 * b,
            "count": pd.array((20 + 5 * count).round(), "Int64"),
            "group": np.where(group > 0, "high", "low"),
            "flag": pd.array(flag > 0, "boolean"),
        }
    )


def with_gaps(x, seed):
    return x.mask(np.random.default_rng(seed).random(x.shape) < 0.15)


def fit(x, imputer, seed=1, **params):
    r.set_seed(seed)
    params = {"num.trees": 15, "maxiter": 3, **params}
    return preprocess(x, impute=True, impute_type=imputer, impute_missRanger_params=params)


def errors(learned, truth, new):
    """Per column, the squared error of numbers and the count of wrong labels."""
    result = apply_preprocessor(learned, new)
    assert not result.isna().any(axis=None)
    wrong = (result.drop(columns=NUMBERS) != truth.drop(columns=NUMBERS)).sum()
    return pd.concat([((result[NUMBERS] - truth[NUMBERS]) ** 2).sum(), wrong])


@expects_surprises
@each_imputer
@pytest.mark.parametrize("gaps_in_training", [True, False])
def test_they_beat_the_mean_and_mode_on_new_rows(imputer, gaps_in_training):
    x, truth = correlated(400, 0), correlated(600, 1)
    x, new = with_gaps(x, 2) if gaps_in_training else x, with_gaps(truth, 3)
    ratios = errors(fit(x, imputer), truth, new) / errors(fit(x, "meanMode"), truth, new)
    assert (ratios < 0.6).all(), ratios


def test_forests_follow_a_curve():
    a = np.linspace(-2, 2, 300)
    x = pd.DataFrame({"a": a, "square": np.where(np.arange(300) % 10, a**2, np.nan)})
    np.testing.assert_allclose(preprocessed(fit(x, "missRanger"))["square"], a**2, atol=0.4)


@each_imputer
def test_fills_are_training_values_and_known_values_stay(imputer):
    x = with_gaps(correlated(100, 0), 1)
    result = preprocessed(fit(x, imputer))
    for name, column in x.items():
        assert set(result[name]) == set(column.dropna())
        assert result.loc[column.notna(), name].tolist() == column.dropna().tolist()


def test_with_no_donors_the_fill_is_the_prediction():
    x = with_gaps(correlated(100, 0), 1)
    result = preprocessed(fit(x, "missRanger", pmm_k=0))
    assert not result.loc[x["a"].isna(), "a"].isin(x["a"]).any()
    assert result["count"].dtype == np.int64


def test_donors_with_the_same_prediction_all_take_part():
    donors = Donors(3, np.repeat([0.0, 1.0], 50), np.arange(100.0))
    assert set(donors.draw(np.zeros(150), np.arange(150))) == set(range(50))


@expects_surprises
@each_imputer
@pytest.mark.parametrize("gaps_in_training", [True, False])
@pytest.mark.parametrize("seed", [1, 2])
def test_rows_that_would_share_a_donor_get_their_groups_mean(imputer, gaps_in_training, seed):
    """The ages of one group are 10, 20 ... 50, and those of the other 40 more."""
    group = np.arange(400) % 2
    x = pd.DataFrame({"group": group == 1, "age": 10.0 + 10 * (np.arange(400) % 5) + 40 * group})
    gappy = x.assign(age=x["age"].mask(x.index < 100))
    filled = apply_preprocessor(fit(gappy if gaps_in_training else x, imputer, seed), gappy)
    assert filled["age"][:100].tolist() == [30, 70] * 50


@each_imputer
def test_a_row_gets_the_same_fills_alone_in_any_batch_and_after_pickling(imputer):
    x = with_gaps(correlated(60, 0), 1)
    learned = fit(x, imputer)
    expected, copy = preprocessed(learned), pickle.loads(pickle.dumps(learned))
    alone = pd.concat([apply_preprocessor(copy, x[i : i + 1]) for i in range(len(x))])
    pd.testing.assert_frame_equal(alone, expected, check_exact=True)
    pd.testing.assert_frame_equal(apply_preprocessor(learned, x[::-1])[::-1], expected)


@each_imputer
def test_the_seed_decides_the_fills(imputer):
    x = with_gaps(correlated(60, 0), 1)
    first, again, other = (preprocessed(fit(x, imputer, seed)) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_the_mean_and_mode_draw_no_random_number():
    r.set_seed(1)
    expected = r.runif(1)
    fit(with_gaps(correlated(20, 0), 1), "meanMode", seed=1)
    assert r.runif(1) == expected


@each_imputer
def test_what_no_model_can_predict_takes_the_mean_or_mode(imputer):
    assert preprocessed(fit(pd.DataFrame({"a": [1, 5, None]}), imputer))["a"].tolist() == [1, 5, 3]
    x = correlated(80, 0).assign(id=["twice", "twice", None, *map(str, range(77))])
    assert preprocessed(fit(x, imputer)).at[2, "id"] == "twice"


@each_imputer
def test_infinities_unseen_levels_and_empty_rows_are_borne(imputer):
    x = with_gaps(correlated(60, 0), 1)
    x.loc[0, "a"] = np.inf
    new = pd.DataFrame({"a": [np.inf, 1e300, None], "group": ["new", None, None]})
    result = apply_preprocessor(fit(x, imputer), new.assign(b=None, count=None, flag=None))
    assert not result.isna().any(axis=None)
    assert (result.at[0, "a"], result.at[0, "group"]) == (np.inf, "new")
    assert np.isfinite(result.at[2, "a"])
