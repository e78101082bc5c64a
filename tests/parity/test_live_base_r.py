"""Base R, run now on a fresh seed. To repeat a failure, set PYRTEMIS_SEED to the seed it shows."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyrtemis import decomp, r, setup_GLM, setup_PCA, summary, train
from tests.parity.live import need_r
from tests.recorded import floats


@pytest.fixture(scope="module")
def reply():
    need_r()
    seed = int(os.environ.get("PYRTEMIS_SEED") or secrets.randbits(31))
    command = ["Rscript", "--vanilla", Path(__file__).with_name("base_r.R"), str(seed)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, f"PYRTEMIS_SEED={seed}: {result.stderr}"
    return json.loads(result.stdout) | {"seed": seed}


@pytest.fixture
def x(reply):
    return pd.DataFrame({name: floats(values) for name, values in reply["x"].items()})


@pytest.fixture(autouse=True)
def _show_seed(reply):
    print(f"PYRTEMIS_SEED={reply['seed']}")


def test_sample_and_rnorm(reply):
    draws = reply["draws"]
    r.set_seed(reply["seed"])
    [n] = r.sample(range(200, 401), 1)
    assert n == draws["n"]
    assert r.sample(n).tolist() == draws["permutation"]
    assert r.sample(10**6, 20).tolist() == draws["few"]
    assert r.sample(7, n, replace=True).tolist() == draws["replaced"]
    assert r.sample(9, 4, prob=range(1, 10)).tolist() == draws["weighted"]
    assert_allclose(r.rnorm(n, 3, 2), floats(draws["normal"]), 1e-12, 1e-12)


def test_cut(reply, x):
    bins = r.cut(x["b"], reply["n_bins"]).cat
    assert (bins.categories.tolist(), (bins.codes + 1).tolist()) == (
        reply["levels"],
        reply["codes"],
    )


def test_quantile(reply, x):
    assert_allclose(r.quantile(x["c"], floats(reply["probs"])), floats(reply["quantiles"]), 1e-12)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_glm(reply, x, family):
    y = floats(reply["y"])
    x = x.assign(g=reply["g"], y=y if family == "gaussian" else y > 0)
    ours = summary(train(x, hyperparameters=setup_GLM(), verbosity=0))
    assert_allclose(ours.to_numpy().ravel(order="F"), floats(reply[family]), 1e-6, 1e-6)


def test_prcomp(reply, x):
    ours = decomp(x, config=setup_PCA(k=4), verbosity=0).decom
    rotation = floats(reply["rotation"]).reshape(4, 4, order="F")
    signs = np.sign((ours.rotation.to_numpy() * rotation).sum(axis=0))
    assert_allclose(ours.sdev, floats(reply["sdev"]), 1e-9)
    assert_allclose(ours.rotation * signs, rotation, 1e-6, 1e-6)
