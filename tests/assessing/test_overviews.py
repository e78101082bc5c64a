import pandas as pd
import pytest

import pyrtemis as rt
from tests.recorded import read_fixture

R = read_fixture("rtemis/setups")
i = pd.Series(range(1, 41))
CASES = pd.DataFrame({"a": i % 7, "b": i % 5, "y": 2 * (i % 7) + (i % 5) ** 2 + i % 3})
LABELS = pd.Categorical(list("mississippi"), list("impsz"))


def fit(learner, **more):
    return rt.train(CASES[:30], hyperparameters=learner, verbosity=0, **more)


@pytest.fixture(scope="module")
def models():
    learners = {"line": rt.setup_GLM(), "tree": rt.setup_CART(), "stump": rt.setup_CART(maxdepth=1)}
    return {name: fit(learner, dat_test=CASES[30:]) for name, learner in learners.items()}


def test_models_are_ranked_as_in_r(models):
    assert rt.describe([models["line"], models["tree"]]) == R["two"]
    assert rt.describe(models, decimal_places=2) == R["three"]


def test_the_least_error_comes_first_where_r_puts_it_last(models):
    best = min(models, key=lambda name: models[name].metrics_test.mae)
    assert f"top-performing model was {best} " in rt.describe(models, metric="mae")


def test_a_refitted_model_is_ranked_by_its_assessment():
    folds = rt.setup_KFold(n_resamples=3, seed=1)
    tested = [fit(each, outer_resampling_config=folds) for each in (rt.setup_GLM(), rt.setup_KNN())]
    assert rt.describe([rt.refit(tested[0], CASES[:30]), tested[1]]) == rt.describe(tested)


def test_a_metric_that_needs_more_rows_than_a_fold_has_is_pooled():
    x, folds = CASES.assign(y=i % 7 + i % 3 > 4), rt.setup_KFold(seed=1)
    mod = rt.train(x, hyperparameters=rt.setup_GLM(), outer_resampling_config=folds, verbosity=0)
    observed, expected = x["y"].sum(), sum(each.predicted_prob_test.sum() for each in mod.models)
    text = rt.describe([mod, mod], metric="oe_ratio")
    assert f"of {abs(observed / expected - 1):.1e}," in text


def test_what_cannot_be_ranked_is_refused(models):
    resampled = fit(rt.setup_GLM(), outer_resampling_config=rt.setup_KFold(n_resamples=3))
    for other, message in (fit(rt.setup_GLM()), "no test results"), (resampled, "all resampled"):
        with pytest.raises(rt.DataError, match=message):
            rt.describe([models["tree"], other])
    other = CASES[["y", "a", "b"]]
    of_b = rt.train(other[:30], dat_test=other[30:], hyperparameters=rt.setup_GLM(), verbosity=0)
    with pytest.raises(rt.DataError, match="one outcome, but that of 'GLM' differs"):
        rt.describe([models["tree"], of_b])
    with pytest.raises(rt.ConfigError, match="two or more"):
        rt.describe([resampled])


@pytest.mark.parametrize("labels", [LABELS, pd.Series([*"mississippi", None])])
def test_a_factor_is_counted_as_in_r(labels):
    assert rt.describe(labels) == R["factor"]["all"]
    assert rt.describe(labels, max_n=2) == R["factor"]["top"]
    assert rt.describe(labels, max_n=2, return_ordered=False) == R["factor"]["first"]


def test_numbers_are_no_factor():
    with pytest.raises(rt.DataTypeError, match="counts a factor's levels"):
        rt.describe(pd.Series([0.5, 1.5]))
