"""Isotonic regression, which takes one feature and so is outside the learners' contract."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.printed import assert_metrics, assert_numbers
from tests.recorded import as_dataframe, each_case


def fit(x, **arguments):
    return rt.train(x, hyperparameters=rt.setup_Isotonic(), verbosity=0, **arguments)


@each_case("rtemis/isotonic")
def test_matches_r(case):
    tables, expected = case["tables"], case["expected"]
    mod = fit(as_dataframe(tables["data"]), dat_test=as_dataframe(tables["dat_test"]))
    assert mod.model.knots.tolist() == expected["knots"]
    for sample in "training", "test":
        assert_numbers(mod[f"predicted_{sample}"], expected[f"predicted_{sample}"], 1e-6)
        assert_metrics(mod[f"metrics_{sample}"], expected[f"metrics_{sample}"], 1e-6)
    assert str(mod) == expected["printed"]


def test_classes_stay_half_a_case_from_0_and_1_and_a_gap_gets_no_prediction():
    mod = fit(pd.DataFrame({"a": [1, 2, 3, 4], "y": [False, True, False, True]}))
    with pytest.warns(rt.UnscoredWarning):
        predicted = rt.predict(mod, pd.DataFrame({"a": [0, 1.1, 9, np.nan]}))
    assert_allclose(predicted, [1 / 8, 0.5, 7 / 8, np.nan], rtol=0)


def test_weights_count():
    x = pd.DataFrame({"a": [1, 2, 3], "y": [4.0, 0.0, 5.0]})
    assert fit(x, weights=[3, 1, 1]).predicted_training.tolist() == [3, 3, 5]


def test_a_factor_needs_an_order():
    dose = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"])
    x = pd.DataFrame({"dose": dose, "y": [2.0, 0.0, 5.0]})
    with pytest.raises(rt.DataTypeError, match="needs a feature with an order, but 'dose'"):
        fit(x)
    mod = fit(x.assign(dose=dose.as_ordered()))
    assert rt.predict(mod, pd.DataFrame({"dose": ["high", "low"]})).tolist() == [5, 1]


def test_a_second_feature_is_refused():
    with pytest.raises(rt.DataError, match="takes one feature, but got 'a', 'b'"):
        fit(pd.DataFrame({"a": [1, 2], "b": [2, 1], "y": [2.0, 3.0]}))


def test_a_label_outside_the_order_is_not_taken_for_the_highest():
    grade = pd.Categorical(list("bc"), list("abc"), ordered=True)
    mod = fit(pd.DataFrame({"grade": grade, "y": [1.5, 4.0]}))
    with pytest.warns(rt.PyrtemisWarning) as warned:
        assert_numbers(rt.predict(mod, pd.DataFrame({"grade": list("acz")})), [1.5, 4, np.nan], 0)
    assert any("taken as missing: grade='z'" in str(each.message) for each in warned)
