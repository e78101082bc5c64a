"""The conditional super learner."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit, planted

GLM, STUMP = rt.setup_GLM(), rt.setup_CART(maxdepth=1)


def conditional(**options):
    usual = {
        "base_learners": [GLM, STUMP],
        "meta_learner": rt.setup_Ranger(num_trees=30),
        "inner_resampling_config": rt.setup_KFold(n_resamples=4, seed=1),
    }
    return rt.setup_ConditionalSuperLearner(**usual | options)


def two_lines(seed):
    side, a, error = np.random.default_rng(seed).normal(size=(3, 400))
    return pd.DataFrame({"side": side, "a": a, "y": np.where(side > 0, 3 * a, 2 - a) + error / 4})


@pytest.mark.parametrize("seed", [1, 2])
def test_two_lines_from_a_random_start_find_their_own_regions(seed):
    learner = conditional(base_learners=[GLM, GLM], init="random", n_iterations=8)
    mod = fit(two_lines(0), learner, seed, dat_test=two_lines(1))
    slopes = sorted(rt.coef(expert)["a"] for expert in mod.model.experts.values())
    assert_allclose(slopes, [-1, 3], atol=0.2)
    assert mod.metrics_test.scores["rsq"] > 0.85
    assert rt.get_varimp(mod).idxmax() == "side"


def test_each_row_is_predicted_by_the_expert_of_its_region():
    mod = fit(x := two_lines(0), conditional())
    assert mod.model.region_sizes.iloc[-1].equals(
        mod.model.assignments.value_counts(sort=False).set_axis(["GLM", "CART"])
    )
    for name, learner in {"GLM": GLM, "CART": STUMP}.items():
        own = x[mod.model.assignments == name]
        assert_allclose(rt.predict(mod, own), fit(own, learner).predicted_training)


@pytest.mark.parametrize(("task", "loss"), [("binary", None), ("multiclass", "log_loss")])
@pytest.mark.filterwarnings("ignore:The oracle gave too few rows")
def test_the_first_losses_are_those_of_a_stack_s_level_one(task, loss):
    x, learners = planted(task), [rt.setup_GLMNET(lambda_=0.01), STUMP]
    learner = conditional(base_learners=learners, loss=loss, n_iterations=1)
    folds = learner.inner_resampling_config
    stack = fit(x, rt.setup_SuperLearner(base_learners=learners, inner_resampling_config=folds))
    level_one, mod = stack.model.level_one_training, fit(x, learner)
    if loss:
        expected = [-np.log(level_one.at[i, f"GLMNET:{y}"]) for i, y in x["y"].items()]
    else:
        expected = (level_one["GLMNET"] - (x["y"] == "yes")) ** 2
    assert_allclose(mod.model.cv_loss["GLMNET"], expected)
    assert mod.metrics_training.scores["accuracy"] > 0.7


def test_the_loss_of_its_rounds_is_labelled_a_training_loss():
    """On noise it lies below the variance, which no model can reach on new rows."""
    x = two_lines(0).assign(y=np.random.default_rng(5).normal(size=400))
    model = fit(x, conditional()).model
    assert model.iteration_loss[-1] < x["y"].var()
    assert "training loss (squared_error)" in str(model)


@pytest.mark.filterwarnings("ignore:The oracle gave too few rows")
def test_the_default_oracle_does_not_sort_rows_by_their_noise():
    """On noise, it loses less than half of what R's fully grown forest loses against the mean."""
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(2_300, 4)), columns=[*"abcy"])
    ours, theirs = (
        fit(x[:300], conditional(meta_learner=oracle), dat_test=x[300:]).metrics_test.scores["rsq"]
        for oracle in (rt.setup_ConditionalSuperLearner().meta_learner, rt.setup_Ranger())
    )
    assert ours > theirs / 2


def test_an_expert_with_too_small_a_region_is_fitted_on_all_rows():
    x = two_lines(0).assign(y=lambda x: x["a"])
    with pytest.warns(rt.FitWarning, match="too few rows to CART"):
        model = fit(x, conditional()).model
    assert model.region_sizes.to_numpy().tolist() == [[400, 0]] * 4


def test_saved_without_rows_it_has_no_assignments_or_losses(tmp_path):
    mod = fit(x := two_lines(0), conditional(n_iterations=1))
    rt.save(mod, tmp_path / "model.pyrtemis", rows=False)
    loaded = rt.load(tmp_path / "model.pyrtemis")
    assert loaded.model.assignments is loaded.model.cv_loss is None
    assert rt.predict(loaded, x).equals(rt.predict(mod, x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "log_loss"}, "is for classes"),
        ({"base_learners": [GLM, GLM, STUMP], "meta_learner": GLM}, "choose among 3 experts"),
    ],
)
def test_an_unfit_loss_or_oracle_is_refused(options, message):
    with pytest.raises(rt.ConfigError, match=message):
        fit(two_lines(0), conditional(**options))
