import io
import runpy
import sys

import pytest

import pyrtemis as rt
from pyrtemis import r
from tests.recorded import table


def redirect(monkeypatch, encoding):
    """Make stdout a strict stream in `encoding`, and return a function that reads it."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    return lambda: stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(
    ("encoding", "mark", "rsq"), [("utf-8", "⟳", "R²"), ("cp1252", "*", "R²"), ("cp932", "*", "R2")]
)
def test_a_model_prints_in_any_encoding(encoding, mark, rsq, monkeypatch):
    written = redirect(monkeypatch, encoding)
    mod = rt.train(
        table("rt_reg"),
        preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True),
        hyperparameters=rt.setup_GLM(),
        outer_resampling_config=rt.setup_KFold(n_resamples=3, seed=1),
    )
    summary = written()
    assert f"{mark} Tested using 3 independent folds." in summary
    assert rsq in summary
    print(mod)
    assert written() == summary * 2
    print(mod.models[0], mod.metrics_test, rt.review(mod))


def test_the_users_own_text_is_escaped_where_it_cannot_be_written(monkeypatch):
    written = redirect(monkeypatch, "cp1252")
    x = table("rt_bin")
    x[x.columns[-1]] = x.iloc[:, -1].astype("category").cat.rename_categories(["bénin", "≥2"])
    rt.describe(rt.train(x, hyperparameters=rt.setup_GLM()))
    assert "bénin" in written()
    assert r"\u22652" in written()
    r.show(["≤"])
    assert r'[1] "\u2264"' in written()


def test_the_demonstration_runs_in_ascii(monkeypatch):
    written = redirect(monkeypatch, "ascii")
    runpy.run_module("pyrtemis", run_name="__main__")
    assert "* Tested using 10 independent folds." in written()
