"""Random draws, statistics and printed text against those recorded from base R."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from pyrtemis import r
from pyrtemis.base_r.matrices import Matrix
from pyrtemis.base_r.random import stream
from tests.recorded import each_case, floats, python_arguments, table


@each_case("base_r/rng", lambda case: "kind" not in case)
def test_draws_are_those_of_r(case):
    r.set_seed(case["seed"])
    for call, expected in zip(case["calls"], case["expected"], strict=True):
        drawn = getattr(r, call["fn"])(**call["args"])[-call.get("keep_last", 0) :]
        if call["fn"] == "sample":
            assert drawn.tolist() == expected
        else:
            assert_allclose(drawn, expected, 1e-12, 1e-12)


@each_case("base_r/stats", lambda case: case["fn"] == "cut")
def test_cut(case):
    bins = r.cut(**python_arguments(case["args"]))
    assert bins.categories.tolist() == case["expected"]["levels"]
    assert (bins.codes + 1).tolist() == [code or 0 for code in case["expected"]["codes"]]


@each_case("base_r/stats", lambda case: case["fn"] == "quantile")
def test_quantile(case):
    result = r.quantile(**python_arguments(case["args"]))
    assert result.index.tolist() == case["expected"]["names"]
    assert_allclose(result, case["expected"]["values"], 1e-12)


@each_case("base_r/stats", lambda case: case["fn"] == "t.test")
def test_t_test(case):
    result = r.t_test(**case["args"])
    for name, expected in python_arguments(case["expected"]).items():
        assert_allclose(result[name], expected, 1e-9, err_msg=name)


def value_of(case):
    if case["kind"] == "data.table":
        return table(case["data"])
    if case["kind"] == "matrix":
        cells = np.array([floats(row) for row in case["rows"]])
        named = "rownames" in case or "colnames" in case
        return Matrix(cells, case.get("rownames"), case.get("colnames")) if named else cells
    if "NaN" in case["values"]:
        values = [value and float(value) for value in case["values"]]
        return dict(zip(case["names"], values, strict=True))
    return pd.Series(floats(case["values"]), case["names"])


@each_case("base_r/print")
def test_show(case, capsys):
    r.show(value_of(case), case["digits"], case["width"])
    assert capsys.readouterr().out == case["expected"]["printed"] + "\n"


def digest(draws):
    """A number that any change of value or order alters, and then the stream's next draw."""
    positions = np.arange(1, len(draws) + 1)
    return np.r_[float(draws % 1009 @ (positions % 1013)), r.sample(1_000_000, 1)]


@each_case("base_r/edges")
def test_translated_code_prints_what_r_prints(case, capsys):
    r.set_seed(case["seed"])
    value = eval(case["python"], {"np": np, "pd": pd, "r": r, "stream": stream, "digest": digest})
    r.show(value, case["digits"], case["width"])
    assert capsys.readouterr().out == case["expected"]["printed"] + "\n"
