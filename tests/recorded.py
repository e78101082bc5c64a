"""Reads the cases recorded from R in `fixtures/`, whose README describes them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIXTURES = Path(__file__).parent / "fixtures"


@cache
def read_fixture(name):
    return json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))


def each_case(name, keep=lambda case: True):
    """Parametrize a test's `case` over a file such as "rtemis/train"."""
    cases = [case for case in read_fixture(name) if keep(case)]
    return pytest.mark.parametrize("case", cases, ids=[case["id"] for case in cases])


def case_by_id(name, case_id):
    return next(case for case in read_fixture(name) if case["id"] == case_id)


def floats(values):
    return np.array([np.nan if value is None else float(value) for value in values])


def _series(column):
    kind, values = column["type"], column["values"]
    if kind == "double":
        return pd.Series(floats(values))
    if kind in ("factor", "ordered"):
        return pd.Series(pd.Categorical(values, column["levels"], ordered=kind == "ordered"))
    if kind == "date":
        return pd.Series(pd.to_datetime(values))
    if kind == "character":
        return pd.Series(values)
    complete, nullable = {"integer": ("int64", "Int64"), "logical": ("bool", "boolean")}[kind]
    return pd.Series(values, dtype=nullable if None in values else complete)


def as_dataframe(recorded):
    return pd.DataFrame({column["name"]: _series(column) for column in recorded["columns"]})


def table(name):
    """One of the synthetic tables, such as "rt_bin"."""
    return as_dataframe(read_fixture(f"data/{name}"))


def python_arguments(arguments):
    """R's argument names as pyrtemis spells them."""
    return {
        "lambda_" if name == "lambda" else name.replace(".", "_"): value
        for name, value in arguments.items()
    }


def r_type(series):
    if isinstance(series.dtype, pd.CategoricalDtype):
        return "ordered" if series.cat.ordered else "factor"
    kinds = {"f": "double", "i": "integer", "b": "logical", "M": "date"}
    return kinds.get(series.dtype.kind, "character")


def assert_table(frame, recorded, tolerance=1e-12):
    """Names, R types, levels and missing positions exactly; numbers within `tolerance`."""
    assert list(frame.columns) == [column["name"] for column in recorded["columns"]]
    for column in recorded["columns"]:
        name, actual, expected = column["name"], frame[column["name"]], _series(column)
        assert r_type(actual) == column["type"], name
        assert actual.isna().tolist() == expected.isna().tolist(), name
        if "levels" in column:
            assert list(actual.cat.categories) == column["levels"], name
        if column["type"] == "double":
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=name)
        else:
            assert actual.dropna().tolist() == expected.dropna().tolist(), name
