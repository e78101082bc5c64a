import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import pyrtemis as rt
from tests.dtype_forms import FORMS


@pytest.fixture
def x():
    frame = pd.DataFrame(
        {"age": [40, 50, 60], "age_2": [1.5, 2.5, 3.5], "y": ["no", "Yes", None]}, index=[9, 3, 3]
    )
    frame.attrs["source"] = "clinic"
    return frame


def test_the_outcome_is_the_last_column(x):
    assert rt.feature_names(x) == ["age", "age_2"]
    assert rt.outcome_name(x) == "y"
    assert rt.outcome(x).equals(x["y"])


@pytest.mark.parametrize(
    ("pick", "names"),
    [
        (rt.features, ["age", "age_2"]),
        (lambda x: rt.inc(x, "y"), ["y"]),
        (lambda x: rt.inc(x, [2, "age"]), ["y", "age"]),
        (lambda x: rt.inc(x, np.array([1, 0, 1])), ["age_2", "age"]),
        (lambda x: rt.exc(x, range(2)), ["y"]),
        (lambda x: rt.exc(x, []), ["age", "age_2", "y"]),
        # R matches a pattern, and so moves age_2 to the end as well.
        (lambda x: rt.set_outcome(x, "age"), ["age_2", "y", "age"]),
        (lambda x: rt.set_outcome(x, 1), ["age", "y", "age_2"]),
    ],
)
def test_picked_columns_keep_index_and_attrs_and_are_a_copy(x, pick, names):
    before, picked = x.copy(), pick(x)
    assert_frame_equal(picked, x[names])
    assert picked.attrs == {"source": "clinic"}
    picked.iloc[0, 0] = picked.iloc[1, 0]
    assert_frame_equal(x, before)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_polars_and_arrow_tables_are_taken(make):
    x = make({"a": [1, 2], "y": ["u", "v"]})
    assert rt.features(x)["a"].tolist() == [1, 2]
    assert rt.outcome(rt.set_positive_class(x, "u")).cat.categories.tolist() == ["v", "u"]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("levels", [["no", "Yes"], ["Yes", "no"]])
def test_the_positive_class_becomes_the_second_level(x, form, levels):
    given = form(x)
    result = rt.set_positive_class(given, levels[1])
    expected = pd.Categorical(["no", "Yes", None], levels)
    assert_frame_equal(result, given.assign(y=expected))
    assert result.attrs == given.attrs
    assert_frame_equal(given, form(x))


@pytest.mark.parametrize(
    ("y", "positive", "expected"),
    [
        ([True, False], False, pd.Categorical(["TRUE", "FALSE"], ["TRUE", "FALSE"])),
        (pd.Categorical([0, 1]), 0, pd.Categorical([0, 1], [1, 0])),
        (pd.Categorical(["a", "c"], ["a", "b", "c"]), "a", pd.Categorical(["a", "c"], ["c", "a"])),
        (pd.Categorical(["a", "a"], ["a", "b"]), "a", pd.Categorical(["a", "a"], ["b", "a"])),
    ],
)
def test_other_outcomes_with_two_classes(y, positive, expected):
    result = rt.set_positive_class(pd.DataFrame({"y": y}), positive)
    assert_frame_equal(result, pd.DataFrame({"y": expected}))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: rt.exc(x, "agee"), "no column 'agee'. Did you mean 'age'"),
        (lambda x: rt.inc(x, 3), "3 columns, and so none at position 3"),
        (lambda x: rt.inc(x, -1), "idx must be .*at least 0"),
        (lambda x: rt.inc(x, [True, False, True]), "idx must be"),
        (lambda x: rt.features(x[["y"]]), "x has 1 column, but needs"),
        (lambda x: rt.outcome(x[[]]), "no columns"),
        (lambda x: rt.features(x.to_numpy()), "must be a pandas, polars or Arrow table"),
        (lambda x: rt.set_positive_class(x, "yes"), "the outcome 'y' has 'no', 'Yes'"),
        (lambda x: rt.set_positive_class(x.assign(y=list("abc")), "a"), "exactly two classes"),
        (lambda x: rt.set_positive_class(x[["age"]], 40), r"astype\('category'\)"),
    ],
)
def test_mistakes_are_explained(x, call, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        call(x)


def test_numeric_features_are_those_of_r():
    x = pd.DataFrame({"a": [1], "b": 0.5, "l": True, "f": pd.Categorical([1]), "s": "a"})
    x = x.assign(d=pd.Timestamp("2026-01-01"), stay=pd.Timedelta(days=1), y=1.0)
    assert_frame_equal(rt.numeric_features(x), x[["a", "b"]])
    assert rt.numeric_features(x[["s", "y"]]).shape == (1, 0)
