"""`explain()` beside the shap package, on one thread each."""

import numpy as np
import pandas as pd
import shap
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import pyrtemis as rt
from tests.benchmarks.harness import Race, job


def table(n_rows, n_features):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(n_rows, n_features))).add_prefix("x")
    return x.assign(y=x["x0"] * x["x1"] + 2 * x["x2"] + rng.normal(size=n_rows))


def fit(x, learner):
    serial = rt.setup_SerialExecution(seed=1, n_workers_algorithm=1)
    return rt.train(x, hyperparameters=learner, execution_config=serial, verbosity=0)


def same_values(tolerance):
    def agree(ours, theirs):
        assert np.abs(ours.phi[0].to_numpy() - theirs).mean() < tolerance

    return agree


def forest_race(n_rows, n_features, n_trees, n_new):
    x = table(n_rows, n_features)
    mod, features = (
        fit(x, rt.setup_Ranger(num_trees=n_trees, min_node_size=5)),
        x.to_numpy()[:, :-1],
    )
    # ranger counts a row once for each draw, and scikit-learn once; so they end up the same size.
    peer = RandomForestRegressor(n_trees, max_features="sqrt", min_samples_split=4, random_state=1)
    peer.fit(features, x["y"])
    n_leaves = sum(grove.n_leaves for grove in mod.model.trees.groves)
    assert 0.85 < n_leaves / sum(tree.get_n_leaves() for tree in peer) < 1.15
    explainer = shap.TreeExplainer(peer)
    return Race(
        ours=lambda: rt.explain(mod, x[:n_new]),
        peers={"shap": lambda: explainer.shap_values(features[:n_new], check_additivity=False)},
        agree=same_values(0.1),
    )


@job("TreeSHAP, 100 trees on 1,000 x 10, 200 rows")
def small_forest():
    return forest_race(1_000, 10, 100, 200)


@job("TreeSHAP, 20 trees on 10,000 x 50, 100 rows")
def deep_forest():
    return forest_race(10_000, 50, 20, 100)


@job("TreeSHAP, 100 trees on 1,000 x 10, 1 row")
def one_row():
    return forest_race(1_000, 10, 100, 1)


def kernel_race(n_features):
    x, config = table(100, n_features), rt.setup_SHAP(estimator="kernel")
    mod, features = fit(x, rt.setup_GLM()), x.to_numpy()[:, :-1]
    peer = shap.KernelExplainer(LinearRegression().fit(features, x["y"]).predict, features)
    options = {"nsamples": 1024 + 2 * n_features, "l1_reg": False, "silent": True}
    return Race(
        ours=lambda: rt.explain(mod, x[:10], x, config),
        peers={"shap": lambda: peer.shap_values(features[:10], **options)},
        agree=same_values(1e-8),
    )


@job("KernelSHAP, GLM, 10 features, 10 rows against 100")
def enumerated():
    return kernel_race(10)


@job("KernelSHAP, GLM, 30 features, 10 rows against 100")
def sampled():
    return kernel_race(30)
