import numpy as np
import pandas as pd
import pyarrow
import pytest

import pyrtemis
from pyrtemis import DataError, DataWarning, classification_metrics, regression_metrics
from pyrtemis.data.dtypes import label_of
from tests.printed import assert_metrics
from tests.recorded import each_case, table


def computed(case):
    return getattr(pyrtemis, case["call"])(**table(case["data"]), **case["args"])


@each_case("rtemis/metrics")
def test_metrics_match_r(case):
    assert_metrics(computed(case), case["expected"], 1e-12)


@each_case("rtemis/printed", lambda case: case["call"].endswith("_metrics"))
def test_metrics_print_as_in_r(case):
    metrics = computed(case)
    assert str(metrics) == repr(metrics) == case["expected"]["printed"]


def test_the_second_level_is_positive_and_can_be_seen():
    metrics = classification_metrics(["No", "No", "Yes", "Yes"], ["No", "No", "No", "Yes"])
    assert metrics.metrics["overall"][["sensitivity", "specificity"]].tolist() == [0.5, 1]
    assert metrics.positive_class == "Yes"
    assert str(metrics).endswith("Positive Class Yes")
    assert metrics.confusion_long.to_numpy().tolist() == [
        ["Yes", "Yes", 1],
        ["No", "Yes", 0],
        ["Yes", "No", 1],
        ["No", "No", 2],
    ]


def test_f1_is_zero_when_every_prediction_is_wrong():
    assert classification_metrics(list("aabb"), list("bbaa")).metrics["overall"]["f1"] == 0


def test_a_missing_value_leaves_every_regression_metric_defined():
    with pytest.warns(DataWarning, match=r"true \(1 case\)"):
        metrics = regression_metrics([1, 2, 3, np.nan], [1, 2, 4, 4]).metrics
    assert metrics[["mse", "rsq"]].tolist() == pytest.approx([1 / 3, 0.5])


def test_class_labels_print_as_given():
    labels = ["red", "green", "sky.blue"]
    assert str(classification_metrics(labels, labels)).count("green  red") == 2


def test_labels_are_matched_by_text_not_by_level_order():
    true = pd.Categorical(list("aab"), list("ab"))
    predicted = pd.Categorical(list("aab"), list("ba"))
    assert classification_metrics(true, predicted).metrics["overall"]["accuracy"] == 1


def test_a_class_that_is_only_predicted_counts():
    assert classification_metrics([0, 0], [0, 1]).metrics["overall"]["specificity"] == 0.5


def test_a_constant_outcome_has_no_r_squared():
    assert np.isnan(regression_metrics([0.1] * 3, [0.1, 0.2, 0.3]).metrics["rsq"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((list("ab"), list("a")), "lengths differ"),
        ((pd.Series(list("ab")), pd.Series(list("ab"), [1, 0])), "different indexes"),
        ((list("ab"), [0.2, 0.9]), "Pass labels, not probabilities"),
        ((list("ab"), list("ab"), [0.2, 9]), "outside 0 to 1"),
        ((list("aa"), list("aa")), "2 to 1,000 are needed"),
        (([], []), "nothing to score"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(DataError, match=message):
        classification_metrics(*arguments)


@pytest.mark.parametrize("binclasspos", [None, 1, 2])
@pytest.mark.parametrize("as_table", [False, True])
def test_probabilities_named_after_a_class_are_that_classs(binclasspos, as_table):
    true = pd.Series(["Died", "Died", "Survived", "Survived"])
    risk = pd.Series([0.9, 0.4, 0.5, 0.2], name="Died")
    given = pd.DataFrame({"Survived": 1 - risk, "Died": risk}) if as_table else risk
    metrics = classification_metrics(true, true, given, binclasspos=binclasspos)
    # Three of the four pairs are in order; the squared errors are .01, .36, .25 and .04.
    assert [metrics.scores["auc"], metrics.scores["brier_score"]] == pytest.approx([0.75, 0.165])
    second = binclasspos == 2 or (as_table and not binclasspos)
    assert metrics.positive_class == ("Survived" if second else "Died")


def test_the_entries_of_metrics_read_as_properties():
    assert regression_metrics([1, 2, 3], [1, 2, 6])["mse"] == 3
    metrics = classification_metrics([*"aabb"], [*"abbb"], [0.1, 0.6, 0.7, 0.8], calc_auc=False)
    assert metrics["overall"]["accuracy"] == metrics.overall.accuracy == 0.75
    assert metrics["class"]["level"].tolist() == metrics.class_["level"].tolist() == ["b", "a"]
    assert {"auc", "brier_score"} & {*metrics.overall.index} == {"brier_score"}


@pytest.mark.parametrize("classes", [(0, 1), (1, 2), (False, True), ("no", "yes")])
def test_a_table_of_probabilities_is_read_by_its_labels_and_an_array_by_position(classes):
    true, risks = [*classes, *classes], np.array([0.1, 0.9, 0.6, 0.8])
    turned = pd.DataFrame({classes[1]: risks, classes[0]: 1 - risks})
    arrow = pyarrow.table({label_of(name): column for name, column in turned.items()})
    for given in turned, arrow, np.column_stack([1 - risks, risks]):
        scores = classification_metrics(true, true, given).scores
        assert (scores["auc"], scores["brier_score"]) == pytest.approx((1, 0.42 / 4))
