import datetime

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import r
from pyrtemis.base_r.adjusting import ADJUSTMENTS, p_adjust
from tests.recorded import as_dataframe, case_by_id, floats, read_fixture

EDGES = read_fixture("rtemis/analyses_edges")
MIXED = pd.DataFrame(
    {
        "Sepal.Length": [1.5],
        "Sepal.Width": pd.array([1], "Int64"),
        "Petal.Width": pd.Categorical([1]),
        "flag": pd.Series([True], dtype=object),
        "note": ["a"],
        "day": [datetime.date(2020, 1, 1)],
        "time": pd.to_datetime(["2020-01-01 10:00"]),
        "wait": pd.to_timedelta([1], "D"),
    }
)


def test_class_imbalance_is_r_s_but_leaves_out_gaps():
    case = case_by_id("rtemis/analyses", "class_imbalance_by_column")
    ours = {name: rt.class_imbalance(x) for name, x in as_dataframe(case["data"]).items()}
    assert ours == pytest.approx(case["expected"])
    assert rt.class_imbalance(["a", "b", None, None]) == 0
    with pytest.raises(rt.DataTypeError, match="Categorical"):
        rt.class_imbalance([0.5, 1])


def test_random_matrices_are_r_s():
    normal = rt.rnormmat(4, 3, mean=[0, 10], sd=[1, 2, 0], seed=3)
    np.testing.assert_allclose(normal, EDGES["rnormmat"], 1e-12)
    np.testing.assert_allclose(rt.runifmat(4, 3, 2, 5, seed=3), EDGES["runifmat"], 1e-12)


def test_random_matrices_go_by_column_and_keep_their_shape():
    wide = rt.runifmat(9_000, 8, min=[0, 10, 20], max=[1, 11, 21], seed=1)
    r.set_seed(1)
    expected = r.runif(72_000).reshape(8, -1).T + np.resize([0, 10, 20], 8)
    np.testing.assert_allclose(wide, expected)
    row = rt.rnormmat(1, 3, return_df=True)
    assert (len(row), list(row)) == (1, ["V1", "V2", "V3"])
    with pytest.raises(rt.SizeError):
        rt.rnormmat(10**5, 10**5)


@pytest.mark.parametrize("method", ADJUSTMENTS)
def test_adjusted_p_values_are_r_s(method):
    case = EDGES["p_adjust"]
    np.testing.assert_allclose(
        p_adjust(floats(case["p"]), method), floats(case["adjusted"][method])
    )


def test_ddsci_is_r_s_but_tests_for_zero_at_its_own_decimals():
    values = floats(EDGES["ddSci"]["values"])
    assert rt.ddSci(values) == EDGES["ddSci"]["texts"]
    assert rt.ddSci(values, hi=1000) == EDGES["ddSci"]["high"]
    assert (rt.ddSci(0.006, 1), rt.ddSci(0.004, 3)) == ("6e-03", "0.004")
    assert (rt.ddSci(3), rt.ddSci("a"), rt.ddSci(None)) == (3, "a", "NULL")
    assert rt.ddSci(1.2035, as_numeric=True) == 1.2


def test_labels_and_clean_names_are_r_s():
    case = EDGES["labelify"]
    assert rt.labelify(case["texts"]) == case["labels"]
    assert rt.labelify(case["texts"], toLower=True, dotsToSpaces=False) == case["lower"]
    assert rt.clean_names(case["texts"]) == case["clean"]
    assert (rt.labelify("age_at.visit"), rt.labelify(None)) == ("Age at Visit", None)
    assert (rt.clean_names("2 h"), rt.clean_names("2 h", None)) == ("V_2_h", "2_h")
    assert rt.clean_colnames(MIXED)[:2] == ["Sepal_Length", "Sepal_Width"]


def test_size_prints_and_returns_dimensions(capsys):
    assert (rt.size(np.zeros((1500, 5))), rt.size([1, 2]), rt.size("ab", 0)) == (
        (1500, 5),
        (2,),
        (1,),
    )
    assert capsys.readouterr().out == "1,500 x 5 \n2 \n"


def test_a_tied_mode_is_the_last_to_appear_or_the_first_in_order():
    assert rt.get_mode([9, 3, 4, 4, 0, 2, 2, None]) == 2
    assert rt.get_mode([9, 3, 2, 2, 0, 4, 4]) == 4
    assert rt.get_mode([4, 4, 2, 2, 3, 3], getlast=False) == 2
    assert rt.get_mode(["B", "a", "c"], getlast=False) == "a"
    assert rt.get_mode(pd.Categorical([1, 2], [2, 1]), getlast=False) == 2
    assert rt.get_mode([None, None]) is None


def test_names_are_found_by_pattern():
    assert rt.getnames(MIXED, starts_with="sepal", ends_with="width") == ["Sepal.Width"]
    assert rt.getnames(["ab", "cb", "ca"], starts_with="a|b") == ["ab"]
    assert rt.getnames({"a": 1, "A": 2}, "A", ignore_case=False) == ["A"]
    assert rt.mgetnames(MIXED, ["petal", "width"], "no") == ["Petal.Width", "Sepal.Width", "note"]
    assert rt.mgetnames(MIXED, ends_with="Width", return_index=True) == [1, 2]
    with pytest.raises(rt.ConfigError, match="no regular expression"):
        rt.getnames(MIXED, "(")
    with pytest.raises(rt.DataTypeError):
        rt.getnames(3)


def test_names_are_found_by_type():
    assert rt.getnumericnames(MIXED) == ["Sepal.Length", "Sepal.Width"]
    assert rt.getfactornames(MIXED) == rt.get_factor_names(MIXED) == ["Petal.Width"]
    assert (rt.getlogicalnames(MIXED), rt.getcharacternames(MIXED)) == (["flag"], ["note"])
    assert rt.getdatenames(MIXED) == ["day", "time"]
    classes = ["numeric", "integer", "factor", "logical", "character", "Date", "POSIXct", None]
    assert rt.getnamesandtypes(MIXED).to_dict() == dict(zip(MIXED, classes, strict=True))


def test_every_drawing_is_listed(capsys):
    assert set(rt.available_draw().keys()) == {k for k in dir(rt) if k.startswith("draw_")}
    assert "draw_volcano: Volcano plot" in capsys.readouterr().out
