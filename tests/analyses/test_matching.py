from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from pyrtemis import DataWarning, PyrtemisError, matchcases
from tests.recorded import as_dataframe, assert_table, each_case, read_fixture


def matches(target, pool, **arguments):
    found = matchcases(pd.DataFrame(target), pd.DataFrame(pool), verbosity=0, **arguments)
    return [None if pd.isna(each) else each for each in found.iloc[:, 1:].to_numpy().ravel()]


@each_case("rtemis/analyses", lambda case: case["call"] == "matchcases")
def test_it_finds_r_s_matches(case):
    found = matchcases(as_dataframe(case["target"]), as_dataframe(case["pool"]), **case["args"])
    assert_table(found if "pool_id" in case["args"] else found + 1, case["expected"]["table"])


@pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="R's sums were those of x86")
def test_equal_gaps_in_whole_years_are_settled_as_in_r():
    case = read_fixture("rtemis/analyses_edges")["matchcases"]
    found = matchcases(as_dataframe(case["target"]), as_dataframe(case["pool"]), 3, verbosity=0)
    assert (found + 1).to_numpy().tolist() == case["rows"]


def test_a_target_with_no_candidate_left_keeps_its_id():
    target = pd.DataFrame({"id": ["p", "q"], "age": [30, 31]}, ["x", "y"])
    with pytest.warns(DataWarning, match="for 1 target"):
        found = matchcases(target, pd.DataFrame({"age": [40]}), target_id="id", verbosity=0)
    expected = {"targetID": ["p", "q"], "match": pd.array([0, None], "Int64")}
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, target.index))


def test_a_constant_is_ignored_and_text_is_matched_exactly():
    assert matches({"age": [50], "k": 0.1}, {"age": [20, 30, 49], "k": 0.1}) == [2]
    assert matches({"age": [50], "s": "f"}, {"age": [20, 30, 49], "s": ["f", "f", "m"]}) == [1]


def test_a_gap_gives_no_match_unless_it_is_ignored():
    target = {"age": [np.nan, 41, 20], "bmi": [30, 20, 20], "s": ["f", "f", None]}
    pool = {"age": [20, 40, 60, np.nan], "bmi": [20, 21, 30, 20], "s": ["m", "f", "f", "f"]}
    with pytest.warns(DataWarning, match="2 targets"):
        assert matches(target, pool) == [None, 1, None]
    assert matches(target, pool, ignore_na=True) == [2, 3, 0]


def test_a_factor_of_ids_gives_labels_and_each_id_is_used_once():
    pool = {"id": pd.Categorical(["z", "z", "y", "x"]), "age": [30, 31, 35, 60]}
    assert matches({"age": [30]}, pool, pool_id="id", n_matches=2) == ["z", "y"]
    assert matches({"age": [30, 31]}, pool, pool_id="id") == ["z", "y"]


def test_a_factor_s_distance_is_by_shared_levels():
    pool = {"grade": pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], True)}
    target = {"grade": pd.Categorical(["high"], ordered=True)}
    assert matches(target, pool, exactmatch_factors=False, n_matches=3) == [2, 1, 0]


@pytest.mark.parametrize("levels", list(permutations("abc")))
@pytest.mark.parametrize(("other", "expected"), [(10, [0, 1, 3]), (30, [2, 0, 1])])
def test_unordered_levels_are_equally_far_apart(levels, other, expected):
    """Of 20 ordered pairs of rows, 16 differ in site, so another site counts 2 * 20 / 16 = 2.5.

    The ages' variance is 80 or 200, so the same site, 20 years off, counts 5 or 2, and the last
    row 2.5 + 100 / 80 or 2.5 + 900 / 200.
    """
    sites = pd.Categorical(["a", "b", "c", "a", "c"], levels)
    x = pd.DataFrame({"sex": "f", "site": sites, "age": [0, 0, 0, 20, other]})
    assert matches(x[:1], x[1:], exactmatch_cols="sex", n_matches=3) == expected


def test_one_column_and_arrow_tables_are_taken():
    import pyarrow

    target, pool = pyarrow.table({"s": ["b", "a"]}), pyarrow.table({"s": ["a", "b", "b"]})
    assert matchcases(target, pool, verbosity=0)["match"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("pool", "arguments", "message"),
    [
        ({"age": [1]}, {"exactmatch_cols": "Age"}, "Did you mean 'age'"),
        ({"age": [1]}, {"pool_id": "id"}, "pool has no column 'id'"),
        ({"years": [1]}, {}, "no column to match on"),
        ({"age": ["old"]}, {}, "same dtype"),
        ({"age": [np.inf]}, {}, "'age'"),
        ({"age": []}, {}, "pool has no rows"),
        ({"age": np.zeros(100_001)}, {}, "pairs to compare"),
    ],
)
def test_bad_input_is_refused(pool, arguments, message):
    with pytest.raises(PyrtemisError, match=message):
        matches({"age": np.zeros(100_000)}, pool, **arguments)
