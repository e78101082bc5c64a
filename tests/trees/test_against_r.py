"""CART equals rpart, and Ranger follows ranger, on tables with factors and gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit
from tests.recorded import each_case, table

N_TREES = 4000


def mixed(name, gaps):
    """As in `fixtures/generate/trees.R`."""
    x = table(name)
    y, rows = x.pop("y"), np.arange(1, len(x) + 1)
    x["h"] = pd.Categorical.from_codes((3 * (x["x1"] * 2).round() % 7).astype(int), [*"abcdefg"])
    bounds = [-np.inf, -1, 0, 1, np.inf]
    x["o"] = pd.cut(x["x2"] + x["x1"], bounds, labels=["low", "mid", "high", "top"])
    if gaps:
        x = x.mask(np.outer(rows, np.arange(1, x.shape[1] + 1)) % 13 < 2)
    return x.assign(y=y)


def tables(case):
    return mixed(case["data"], case["gaps"]), mixed(f"{case['data']}_test", case["gaps"])


def as_ours(predicted):
    predicted = np.array(predicted, dtype=float)
    return predicted[:, 1] if predicted.shape[1:] == (2,) else predicted


@each_case("rtemis/rpart")
def test_cart_equals_rpart(case):
    x, new = tables(case)
    weights = 1 + np.arange(1, len(x) + 1) % 4 / 4 if case["weighted"] else None
    mod = fit(x, rt.setup_CART(**dict(case["options"])), weights=weights)
    assert str(mod.model).split("\n") == case["text"]
    assert_allclose(rt.predict(mod, new), as_ours(case["predicted"]), rtol=1e-10)
    assert_allclose(mod.model.cptable(), case["cptable"], atol=1e-12)
    assert mod.varimp[mod.varimp > 0].to_dict() == pytest.approx(dict(case["importance"]))


@each_case("rtemis/ranger")
def test_ranger_follows_ranger(case):
    """A tree strays from its forest by under 1 SD, so two means of 4,000 differ by 0.02 at most."""
    (x, new), options = tables(case), dict(case["options"])
    mod = fit(x, rt.setup_Ranger(num_trees=N_TREES, **options))
    predicted = (rt.predict_quantiles if "quantreg" in options else rt.predict)(mod, new)
    spread = x["y"].std() if case["data"] == "rt_reg" else 0.5
    # A quantile jumps between outcomes, and gaps may be split from the rest only here.
    leeway = 2 if "quantreg" in options or case["gaps"] else 1
    assert np.abs(predicted - as_ours(case["predicted"])).to_numpy().mean() < 0.02 * spread * leeway
    assert mod.model.oob_error == pytest.approx(case["oob_error"], rel=0.03 * leeway)
    n_splits = sum(len(grove.left) for grove in mod.model.trees.groves)
    assert 2 * n_splits / N_TREES + 1 == pytest.approx(case["n_nodes"], rel=0.02 * leeway)
    assert_allclose(mod.varimp, case["importance"], atol=0.06 * leeway * max(case["importance"]))
