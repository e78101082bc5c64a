import numpy as np
import pandas as pd
import polars as pl
import pytest

from pyrtemis import check_data
from tests.dtype_forms import FORMS
from tests.recorded import as_dataframe, each_case, table


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@each_case("rtemis/printed", lambda case: case["call"] == "check_data")
def test_prints_as_r_does_in_every_dtype(case, form):
    found = check_data(form(table(case["data"])), **case["args"])
    assert str(found) == repr(found) == case["expected"]["printed"]


@each_case("read/check_data")
def test_singulars_plurals_and_shares_match_r(case):
    x = as_dataframe(case["data"])
    found = check_data(x, "d", get_na_case_pct=True, get_na_feature_pct=True)
    assert str(found) == case["printed"]
    by_feature, by_case = case["na_feature_pct"], case["na_case_pct"]
    assert found.na_feature_pct["Feature"].tolist() == by_feature["Feature"]
    assert found.na_feature_pct["Pct_NA"].tolist() == pytest.approx(by_feature["Pct_NA"])
    assert (found.na_case_pct["Case"].head(6) + 1).tolist() == by_case["Case"]
    assert found.na_case_pct["Pct_NA"].head(6).tolist() == pytest.approx(by_case["Pct_NA"])


@pytest.mark.parametrize("seed", range(30))
def test_duplicates_are_those_that_pandas_finds(seed):
    rng = np.random.default_rng(seed)
    pools = [[0.0, -0.0, np.nan, 1.5], ["a", "b", None], [2**62, 2**62 + 1, -5], range(40), [7]]
    n_rows, chosen = rng.integers(1, 400), rng.choice(len(pools), rng.integers(1, 8))
    x = pd.DataFrame({j: rng.choice(np.array(pools[k]), n_rows) for j, k in enumerate(chosen)})
    assert check_data(x).n_duplicates == x.duplicated().sum()


def test_duplicates_can_be_left_out():
    found = check_data(pl.DataFrame({"a": [1, 1, 2]}), get_duplicates=False)
    assert found["n_duplicates"] is None
    assert "duplicate" not in str(found)


@pytest.mark.parametrize("x", [pd.DataFrame(), pd.DataFrame({"a": [], "b": []})])
def test_an_empty_table_has_no_issues(x):
    found = check_data(x, get_na_case_pct=True, get_na_feature_pct=True)
    assert (found.n_rows, found.n_constant, found.n_duplicates, found.n_na) == (0, 0, 0, 0)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_spellings_of_one_label_are_named(dtype):
    x = pd.DataFrame({"sex": ["MALE", "Male", "male ", "Female"], "k": list("abcd")}, dtype=dtype)
    found = check_data(x)
    assert found.spellings == {"sex": [["MALE", "Male", "male "]]}
    assert "only in case, spaces or Unicode form in 'sex' ('MALE' / 'Male' / 'male ')" in str(found)
    assert "Everything looks good" not in str(found)
