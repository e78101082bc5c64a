"""Comparisons with R's printed text and recorded metrics."""

import re

import numpy as np

from tests.recorded import floats


def assert_numbers(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_named(series, expected, tolerance):
    assert list(series.index) == list(expected)
    assert_numbers(series, floats(expected.values()), tolerance)


def assert_confusion(metrics, expected):
    assert list(metrics.confusion_matrix.index) == expected["levels"]
    assert metrics.confusion_matrix.to_numpy().tolist() == expected["counts"]


def assert_metrics(metrics, expected, tolerance):
    if "class" not in expected:
        assert_named(metrics.metrics, expected["overall"], tolerance)
        return
    assert_named(metrics.metrics["overall"], expected["overall"], tolerance)
    assert_confusion(metrics, expected["confusion_matrix"])
    assert metrics.metrics["positive_class"] == expected.get("positive_class")
    by_class = metrics.metrics["class"]
    assert list(by_class.columns) == list(expected["class"])
    assert by_class["level"].tolist() == expected["class"]["level"]
    for name in by_class.columns[1:]:
        assert_numbers(by_class[name], floats(expected["class"][name]), tolerance)


def option_lines(text):
    """A printed config's options, each with what follows its colon."""
    return dict(re.findall(r"^ *(\S+): (.+)$", text, re.MULTILINE))
