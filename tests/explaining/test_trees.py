"""TreeSHAP against the definition of Shapley values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyrtemis as rt
from pyrtemis.data.frames import to_table_like
from pyrtemis.trees.paths import descend
from pyrtemis.trees.shapley import shapley_values
from tests.explaining.sums import added_up, by_definition
from tests.learners.fitting import TASKS, fit, planted

TREES = {
    "surrogates": rt.setup_CART(cp=0, maxdepth=6),
    "rows that stay": rt.setup_CART(cp=0, maxdepth=5, usesurrogate=0),
    "root alone": rt.setup_CART(cp=1),
    "forest": rt.setup_Ranger(num_trees=3, max_depth=7, min_node_size=2),
    "grouped levels": rt.setup_Ranger(num_trees=2, respect_unordered_factors="partition"),
}


def gappy(task, n_rows, seed):
    x, rng = planted(task, n_rows, seed).drop(columns="flag"), np.random.default_rng(seed)
    return x.assign(**{n: x[n].mask(rng.random(n_rows) < 0.2) for n in ("signal", "ward")})


def expectation(grove, tree, codes, known):
    """A tree's mean scores, given only some features (Lundberg and others, 2020, algorithm 1)."""
    scores = np.zeros(grove.scores.shape)
    grove.scores.add(np.arange(len(scores), dtype=np.int32)[None], scores)

    def children(split):
        own = [~(grove.n_leaves + split)] * (len(scores) > grove.n_leaves)
        return [int(grove.left[split]), int(grove.right[split]), *own]

    def weight(node):
        return float(grove.weights[~node]) if node < 0 else sum(map(weight, children(node)))

    def taken(split):
        """The child under which lies the leaf that the row reaches from this split."""
        rules = grove.splitting()._replace(roots=np.array([split], np.int32))
        descend(rules, codes, np.zeros((1, 1), bool), leaf := np.empty((1, 1), np.int32))
        return next(child for child in children(split) if holds(child, ~leaf.item()))

    def holds(node, leaf):
        return node == leaf if node < 0 else any(holds(child, leaf) for child in children(node))

    def mean(node):
        if node < 0:
            return scores[~node]
        if grove.feature[node] in known:
            return mean(taken(node))
        return sum(weight(child) * mean(child) for child in children(node)) / weight(node)

    return mean(int(grove.roots[tree]))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", TREES)
def test_equals_brute_force_with_factors_gaps_and_weights(name, task):
    x = gappy(task, 70, 0)
    x.insert(0, "w", 1.0 + np.arange(70) % 3)
    mod = fit(x, TREES[name], weights="w")
    new = gappy(task, 3, 1).assign(signal=[np.nan, 0.3, -1], ward=["icu", None, "surg"])
    trees = mod.model.trees
    matrix = mod.model.coding.matrix(to_table_like(new, mod.predictor.schema))
    values, baseline = shapley_values(trees, matrix)
    for row, own in enumerate(values):
        codes = trees.thresholds.code(matrix[:, [row]])

        def worth(known, codes=codes):
            each = [(grove, tree) for grove in trees.groves for tree in range(len(grove.roots))]
            return np.mean([expectation(*tree, codes, known) for tree in each], axis=0)

        assert_allclose(own, by_definition(worth, range(4)), atol=1e-13)
        assert_allclose(baseline, worth(()), atol=1e-13)
    assert_allclose(added_up(rt.explain(mod, new)), rt.predict(mod, new), atol=1e-12)


def test_a_hand_calculation():
    """Lundberg and others' tree for fever and cough: 80 if both, so each gets (80 - 20) / 2."""
    x = pd.DataFrame({"fever": [0, 0, 1, 1], "cough": [0, 1, 0, 1], "y": [0, 0, 0, 80.0]})
    explanation = rt.explain(fit(x, rt.setup_CART()), x)
    assert_allclose(explanation.phi["outcome"], [[-10, -10], [-30, 10], [10, -30], [30, 30]])
    assert_allclose(explanation.baseline, 20)


def test_deep_trees_on_many_features_add_up_in_any_batch_and_on_any_threads():
    x = pd.DataFrame(np.random.default_rng(0).exponential(size=(300, 41)) ** 3).add_prefix("x")
    one, two = (fit(x, rt.setup_Ranger(num_trees=4, min_node_size=1), n_threads=n) for n in (1, 2))
    phi = (explanation := rt.explain(one, x)).phi[0]
    assert_allclose(added_up(explanation), rt.predict(one, x), atol=1e-10)
    assert_array_equal(rt.explain(two, x).phi[0], phi)
    assert_allclose(rt.explain(one, x[200:201]).phi[0], phi[200:201], atol=1e-12)


@pytest.mark.parametrize(
    ("task", "options", "link"),
    [
        ("regression", {"objective": "poisson"}, "log"),
        ("binary", {"sigmoid": 2.0}, "logit"),
        ("binary", {"objective": "multiclass"}, "logit"),
        ("regression", {"reg_sqrt": True}, None),
        ("regression", {"linear_tree": True}, None),
        ("multiclass", {"objective": "multiclassova"}, None),
    ],
)
def test_lightgbm_adds_up_under_each_objective(task, options, link):
    x = planted(task)
    x = x.assign(y=x["y"].abs()) if task == "regression" else x
    mod = fit(x, rt.setup_LightGBM(force_nrounds=5, learning_rate=0.3, **options))
    explanation = rt.explain(mod, x[:3], x[:5])
    assert explanation.estimator == ("TreeSHAP" if link else "KernelSHAP")
    assert explanation.link == (link or "identity")
    assert_allclose(added_up(explanation), rt.predict(mod, x[:3]))
