"""The engine's parts, against plain calculations."""

from itertools import product

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyrtemis as rt
from pyrtemis.files.models.format1 import _least_double
from pyrtemis.trees.bagging import Bagging
from pyrtemis.trees.paths import BY_LEVEL
from tests.learners.fitting import TASKS, fit, planted

WHOLE = {"replace": False, "fraction": 1.0, "node_size": 1}


def impurity(y, n_classes):
    scores = np.eye(n_classes)[y] if n_classes else y[:, None]
    return np.square(scores - scores.mean(axis=0)).sum()


def best_gain(y, n_classes, partitions):
    real = (left for left in partitions if 0 < left.sum() < len(y))
    return impurity(y, n_classes) - min(
        impurity(y[left], n_classes) + impurity(y[~left], n_classes) for left in real
    )


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize(("n_rows", "n_drawn"), [(200, 200), (200, 20), (200, 60), (20_000, 60)])
def test_a_stump_takes_the_best_cut_and_side_for_gaps(n_classes, n_rows, n_drawn):
    """The sizes reach each way in which a tally finds its slots."""
    rng = np.random.default_rng(n_drawn)
    x = np.where(rng.random(n_rows) < 0.2, np.nan, rng.integers(2 * n_rows, size=n_rows))
    y = rng.integers(n_classes, size=n_rows) if n_classes else rng.normal(size=n_rows)
    for seed in range(5):
        bagging = Bagging(n_trees=1, depth=1, **WHOLE | {"fraction": (n_drawn + 0.5) / n_rows})
        grown = bagging.fit(x[None], y, n_classes, seed, 1)
        own, outcomes = x[(drawn := grown.bags[0][0] > 0)], y[drawn]
        cuts = [each for cut in own for each in (own <= cut, ~(own > cut))]
        expected = best_gain(outcomes, n_classes, cuts)
        assert grown.impurity[0] == pytest.approx(expected)
        leaves = grown.trees.groves[0].leaves(grown.trees.thresholds.code(own[None]))[0]
        assert best_gain(outcomes, n_classes, [leaves == 0]) == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_partition_finds_the_best_grouping_of_levels_and_gaps(n_classes):
    rng = np.random.default_rng(0)
    levels = rng.integers(7, size=300)
    y = rng.integers(2, size=300) if n_classes else rng.normal(size=300)
    x = np.where(levels < 6, levels, np.nan)[None]
    grown = Bagging(n_trees=1, depth=1, grouped=[0], **WHOLE).fit(x, y, n_classes, 1, 1)
    expected = best_gain(
        y, n_classes, (np.take(s, levels) for s in product([False, True], repeat=7))
    )
    [grove] = grown.trees.groves
    assert grove.way[0] & BY_LEVEL
    leaves = grove.leaves(grown.trees.thresholds.code(x))[0]
    assert best_gain(y, n_classes, [leaves == 0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{}, {"n_random_cuts": 1}, {"n_random_cuts": 2, "grouped": [1]}]
)
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_rows_that_grew_a_leaf_are_those_that_reach_it(n_classes, options):
    rng = np.random.default_rng(0)
    x = np.array(
        [1 + rng.integers(9, size=400) * 2.0**-52, *rng.integers([[6], [300]], size=(2, 400))]
    )
    x[rng.random(x.shape) < 0.2] = np.nan
    y = rng.integers(n_classes, size=400) if n_classes else rng.normal(size=400)
    trees = Bagging(n_trees=5, **WHOLE, **options).fit(x, y, n_classes, 1, 1).trees
    [grove] = trees.groves
    assert_array_equal(np.bincount(grove.leaves(trees.thresholds.code(x)).ravel()), grove.weights)


def test_an_outlier_does_not_blur_the_other_outcomes():
    y = np.append(np.arange(63) // 21 * 1e-9, 1e9)
    x = np.arange(64.0)[None]
    trees = Bagging(n_trees=1, depth=3, **WHOLE).fit(x, y, 0, 1, 1).trees
    assert_allclose(trees.mean(x)[:, 0], y)


@pytest.mark.parametrize("task", TASKS)
def test_threads_change_nothing_in_a_forest_of_many_groves(task):
    x, learner = planted(task, 1200), rt.setup_Ranger(num_trees=200, importance="permutation")
    one, three = (fit(x, learner, n_threads=n) for n in (1, 3))
    assert len(one.model.trees.groves) > 2
    assert rt.predict(one, x).equals(rt.predict(three, x))
    assert one.varimp.equals(three.varimp)
    assert one.model.oob_error == three.model.oob_error


def test_ctrl_c_stops_a_forest_between_groves(monkeypatch):
    grown, grow = [], Bagging._grove

    def check():
        if grown:
            raise KeyboardInterrupt

    monkeypatch.setattr(Bagging, "_grove", lambda *given: grown.append(grow(*given)))
    monkeypatch.setattr("pyrtemis.core.threads.check_cancelled", check)
    with pytest.raises(KeyboardInterrupt):
        fit(planted("binary"), rt.setup_Ranger(num_trees=5000))
    assert len(grown) == 1


def test_many_classes_take_no_more_room_than_the_rows_drawn():
    x = np.random.default_rng(0).normal(size=(2, 1000))
    [grove] = Bagging(n_trees=3, node_size=10).fit(x, np.arange(1000) % 200, 200, 1, 1).trees.groves
    assert len(grove.scores.values) < 3 * 700


def test_corrected_importance_does_not_favour_a_feature_of_many_values():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"noise": rng.normal(size=600), "flag": rng.integers(2, size=600)})
    x["y"] = 0.4 * x["flag"] + rng.normal(size=600)
    plain = fit(x, rt.setup_Ranger(num_trees=100))
    corrected = fit(x, rt.setup_Ranger(num_trees=100, importance="impurity_corrected"))
    assert plain.varimp.idxmax() == "noise"
    assert abs(corrected.varimp["noise"]) < corrected.varimp["flag"] / 2
    assert rt.predict(plain, x).equals(rt.predict(corrected, x))


def test_no_out_of_bag_error_is_claimed_for_groups():
    x = planted("regression").assign(id=np.arange(240) // 4).pipe(rt.set_outcome, "y")
    assert fit(x, rt.setup_Ranger(num_trees=9), groups="id").model.oob_error is None


def test_na_omit_leaves_incomplete_rows_out():
    x = planted("regression").assign(signal=lambda x: x["signal"].mask(x.index < 40))
    omitted = fit(x, rt.setup_Ranger(num_trees=5, na_action="na.omit"))
    assert rt.predict(omitted, x[40:]).equals(
        rt.predict(fit(x[40:], rt.setup_Ranger(num_trees=5)), x[40:])
    )
    with pytest.raises(rt.DataError, match=r"40 training rows of 240 lack a value in 'signal'"):
        fit(x, rt.setup_Ranger(na_action="na.fail"))


@pytest.mark.parametrize(
    ("task", "learner", "message"),
    [
        ("binary", rt.setup_Ranger(quantreg=True), "quantreg is for numbers"),
        ("multiclass", rt.setup_Ranger(class_weights=[1, 2]), "each of the 3 classes"),
        ("binary", rt.setup_Ranger(always_split_variables="signl"), "Did you mean 'signal'"),
        ("binary", rt.setup_Ranger(mtry=5, always_split_variables="ward"), "4 can be drawn"),
        ("binary", rt.setup_Ranger(split_select_weights=[0] * 5), "0 can be drawn"),
        ("binary", rt.setup_CART(cost=[1, 2]), "cost has 2 values"),
    ],
)
def test_options_that_do_not_suit_the_table_are_errors(task, learner, message):
    with pytest.raises(rt.ConfigError, match=message):
        fit(planted(task, 40), learner)


def test_weights_of_two_classes_are_said_to_cancel_out():
    with pytest.warns(rt.FitWarning, match="cancel out"):
        fit(planted("binary", 40), rt.setup_Ranger(num_trees=2, class_weights=[1, 9]))


def test_only_a_quantile_forest_holds_rows_and_gives_quantiles():
    x = planted("regression", 40)
    assert fit(x, rt.setup_Ranger(num_trees=2, quantreg=True)).model.holds_rows
    mod = fit(x, rt.setup_Ranger(num_trees=2))
    assert not getattr(mod.model, "holds_rows", False)
    with pytest.raises(rt.ConfigTypeError, match="quantreg=True"):
        rt.predict_quantiles(mod, x)


def test_cart_groups_hundreds_of_levels_for_many_classes():
    levels = np.arange(900) % 300
    x = pd.DataFrame({"g": levels.astype(str), "y": np.array([*"abc"])[levels % 3]})
    mod = fit(x, rt.setup_CART(maxdepth=2))
    assert rt.predict_labels(mod, x).tolist() == x["y"].tolist()


@pytest.mark.parametrize("change", [{"left": [0]}, {"right": [-9]}, {"feature": [7]}, {"way": [2]}])
def test_trees_that_point_astray_are_refused_before_any_kernel_runs(change):
    trees = Bagging(n_trees=1, depth=1, **WHOLE).fit(np.eye(2), np.arange(2.0), 0, 1, 1).trees
    altered = attrs.evolve(trees.groves[0], **{k: np.array(v) for k, v in change.items()})
    with pytest.raises(ValueError, match="out of bounds"):
        attrs.evolve(trees, groves=(altered,))


def test_a_threshold_of_format_1_becomes_the_very_double_that_crosses_it():
    limits = np.array([-1e300, -1.5, 0, 1e-320, 0.1, np.inf])
    found = _least_double(lambda values: values > limits, len(limits))
    assert_array_equal(found, [*np.nextafter(limits[:-1], np.inf), np.nan])


def test_a_stump_takes_the_best_of_many_indicators():
    """They fill more than one word. Whichever is best, it is found, with its gaps."""
    rng = np.random.default_rng(0)
    x = np.where(rng.random((70, 90)) < 0.1, np.nan, rng.integers(2, size=(70, 90)))
    for feature, own in enumerate(x):
        y = 5 * (own == feature % 2) + rng.normal(size=90)
        gains = Bagging(n_trees=1, depth=1, mtry=70, **WHOLE).fit(x, y, 0, 1, 1).impurity
        assert gains[feature] == pytest.approx(best_gain(y, 0, [own == 0, own == 1]))


def test_a_feature_that_is_constant_in_one_node_still_splits_the_others():
    x = np.array([[0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 0, 1.0]])
    y = [100, 10, 1] @ x
    trees = Bagging(n_trees=3, mtry=3, **WHOLE).fit(x, y, 0, 1, 1).trees
    assert_allclose(trees.mean(x)[:, 0], y)


def test_a_random_cut_is_uniform_over_the_values_and_credited_with_its_gain():
    x, y = np.array([[0, 1, 3, 6, 10.0]]), np.array([2, 7, 1, 8, 3.0])
    grown = Bagging(n_trees=4000, depth=1, n_random_cuts=1, **WHOLE).fit(x, y, 0, 1, 1)
    [grove] = grown.trees.groves
    shares = np.bincount(grove.weights[::2])[1:] / 4000
    assert_allclose(shares, np.diff(x[0]) / 10, atol=0.025)
    gains = [best_gain(y, 0, [x[0] <= cut]) for cut in x[0, :-1]]
    assert grown.impurity[0] == pytest.approx(shares @ gains)


@pytest.mark.parametrize("dtype", [float, "category"])
def test_cart_splits_rightly_beside_a_weight_that_rounding_loses(dtype):
    x = pd.DataFrame({"a": np.arange(40) // 4, "y": (np.arange(40) >= 12) + np.arange(40) / 300})
    weights = np.where(x["a"] == 9, 1e-19, 1)
    x = x.astype({"a": dtype})
    learner = rt.setup_CART(maxdepth=1, minbucket=1)
    assert_array_equal(rt.predict(fit(x, learner, weights=weights), x) > 0.5, x["y"] > 0.5)
