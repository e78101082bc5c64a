"""What is particular to each wrapped learner."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import pyrtemis as rt
from pyrtemis import predict
from tests.learners.fitting import fit, planted
from tests.surprises import expects_surprises

TREES = [
    rt.setup_CART(),
    rt.setup_Ranger(num_trees=20, mtry=2),
    rt.setup_LightGBM(force_nrounds=30, learning_rate=0.2),
    rt.setup_LightRF(nrounds=10, feature_fraction=1),
]


def each(learners):
    return pytest.mark.parametrize("learner", learners, ids=lambda learner: learner.algorithm)


@each(TREES)
def test_a_refused_argument_is_named_with_its_reason(learner):
    for name, reason in learner.refused.items():
        with pytest.raises(rt.ConfigTypeError) as caught:
            type(learner)(**{name: 2})
        assert f"cannot honour {name}: {reason}" in str(caught.value)


@each(TREES[1:])
def test_trees_learn_from_what_is_missing(learner):
    x = planted("regression")[["signal", "flag"]]
    x["y"] = np.where(x.index % 3 == 0, 10.0, 0.0)
    x.loc[x["y"] > 0, "signal"] = np.nan
    new = pd.DataFrame({"signal": [np.nan, 0], "flag": True})
    assert_allclose(predict(fit(x, learner), new), [10, 0], atol=0.1)


@expects_surprises
@each(TREES)
def test_trees_take_a_huge_value_as_any_beyond_their_last_cut(learner):
    model, row = fit(planted("regression"), learner), planted("regression", 1).iloc[[0, 0]]
    huge = predict(model, row.assign(signal=[-np.inf, 1e308]))
    assert_array_equal(huge, predict(model, row.assign(signal=[-10, 10])))


@each(TREES)
def test_an_outcome_far_from_zero_keeps_its_signal(learner):
    x = planted("regression")
    shifted = predict(fit(x.assign(y=x["y"] + 1.7e9), learner), x) - 1.7e9
    assert np.abs(shifted - predict(fit(x, learner), x)).mean() < 0.1


@each(
    [
        *TREES,
        rt.setup_Ranger(num_trees=20, importance="permutation", replace=False),
        rt.setup_LinearSVM(),
        rt.setup_Sklearn(RandomForestRegressor(10)),
    ]
)
def test_importance_is_by_feature_and_finds_the_signal(learner):
    x = planted("regression")
    importance = fit(x, learner).model.varimp().abs()
    assert list(importance.index) == list(x.columns[:-1])
    assert list(importance.nlargest(2).index) == ["signal", "ward"]


def test_cart_importance_is_the_fall_in_squared_error():
    x = pd.DataFrame({"a": [1, 2, 3, 4], "b": 0, "y": [0.0, 0, 10, 10]})
    assert_allclose(fit(x, rt.setup_CART()).model.varimp(), [100, 0])


def test_cart_sends_a_value_on_the_threshold_up_as_rpart_does():
    model = fit(pd.DataFrame({"a": [1, 1, 3, 3], "y": [0.0, 0, 10, 10]}), rt.setup_CART())
    assert_allclose(predict(model, pd.DataFrame({"a": [1.999, 2]})), [0, 10])


@pytest.mark.parametrize("outcomes", [[0.0, 9.0, 0.0, 9.0], list("pqpq"), list("pqpqr")])
def test_cart_groups_levels_that_are_not_neighbours(outcomes):
    x = pd.DataFrame({"g": list("abcde")[: len(outcomes)], "y": outcomes})
    rows = x.loc[x.index.repeat([9, 9, 9, 9, 1][: len(x)])]
    predicted = predict(fit(rows, rt.setup_CART(maxdepth=1)), x).to_numpy()
    assert_array_equal(predicted[:2], predicted[2:4])
    assert np.abs(predicted[0] - predicted[1]).max() > 0.9


def test_a_forest_follows_its_own_seed_or_else_the_executions():
    x = planted("regression", 60)

    def predicted(own, execution):
        return predict(fit(x, rt.setup_Ranger(num_trees=3, seed=own), execution), x)

    assert predicted(7, 1).equals(predicted(7, 2))
    assert not predicted(None, 1).equals(predicted(None, 2))


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (rt.setup_Ranger(mtry=6), "mtry is 6, but the learner gets 5 features"),
        (rt.setup_Ranger(splitrule="gini"), "'gini' is not for regression"),
        (rt.setup_KNN(k=40), "below the 40 training cases"),
        (rt.setup_LightRF(objective="binary"), "'binary' does not suit"),
        (rt.setup_LightRF(monotone_constraints=[1, 0]), "has 2 values"),
        (rt.setup_Sklearn(LogisticRegression()), "LogisticRegression is no regressor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_that_do_not_suit_the_table_are_errors(learner, message):
    with pytest.raises(rt.ConfigError, match=message):
        fit(planted("regression", 40), learner)


def test_knn_ties_follow_neither_the_batch_nor_the_order_of_rows():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.integers(2, size=(600, 20)) / 10).add_prefix("x")
    x["y"] = np.arange(600.0)
    model = fit(x, rt.setup_KNN())
    alone = [predict(model, x.iloc[[i]]).item() for i in range(25)]
    assert_allclose(alone, predict(model, x)[:25], rtol=1e-12)
    sorted_by_class = pd.DataFrame({"g": "u", "y": ["no"] * 200 + ["yes"] * 200})
    model = fit(sorted_by_class, rt.setup_KNN(k=101, kernel="rectangular"))
    assert predict(model, sorted_by_class[:1]).item() == pytest.approx(0.5)


@pytest.mark.parametrize("kernel", ["optimal", "rectangular", "gaussian", "rank"])
def test_knn_gives_each_large_cell_its_own_rate(kernel):
    """The adults of the Titanic's first and third classes."""
    cells = pd.DataFrame({"deck": ["1st", "1st", "3rd", "3rd"], "sex": ["m", "f", "m", "f"]})
    saved, aboard = np.array([57, 140, 75, 76]), np.array([175, 144, 462, 165])
    x = cells.loc[cells.index.repeat(aboard)].reset_index(drop=True)
    x["y"] = np.concatenate([np.arange(n) < k for k, n in zip(saved, aboard, strict=True)])
    assert_allclose(predict(fit(x, rt.setup_KNN(kernel=kernel)), cells), saved / aboard)


@pytest.mark.parametrize("kernel", ["optimal", "rectangular", "triangular", "inv"])
def test_knn_is_the_mean_over_all_ways_to_break_ties(kernel):
    a, y = np.array([3.0, 2, 4, 4, 1, 5, 9]), 10.0 ** np.arange(7)
    learner, new = rt.setup_KNN(k=3, kernel=kernel), pd.DataFrame({"a": [3.0]})
    x = pd.DataFrame({"a": a / 10, "y": y})
    untied = [
        predict(fit(x.assign(a=(a + np.r_[0, nudges, 0, 0, 0] * 1e-10) / 10), learner), new / 10)
        for nudges in np.array(list(permutations([1, 2, 3]))) * [-1, 1, 1]
    ]
    assert_allclose(predict(fit(x, learner), new / 10), np.mean(untied), rtol=1e-6)


def test_knn_searches_one_copy_of_each_row():
    x = pd.DataFrame(np.random.default_rng(0).choice(["u", "v"], (20_000, 3))).add_prefix("x")
    x["y"] = (x == "u") @ [1.0, 2, 4]
    model = fit(x, rt.setup_KNN(k=7))
    assert len(model.model.rows) == 2**3
    assert_allclose(model.predicted_training, x["y"])


def test_an_svm_with_no_boundary_predicts_the_prevalence():
    x = planted("binary", 400).assign(y=np.arange(400) % 20 == 0)
    with pytest.warns(rt.FitWarning, match="found no boundary"):
        assert_allclose(predict(fit(x, rt.setup_LinearSVM()), x), 0.05, atol=0.001)


def test_svm_probabilities_are_not_learned_from_copies_of_a_row():
    """Each subject's rows are alike and its class is a coin toss, so new subjects get about 0.5."""
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(rng.normal(size=(100, 3))).add_prefix("x")
    subjects = subjects.assign(id=range(100), y=["no", "yes"] * 50)
    x, learner = subjects[:60].loc[np.arange(60).repeat(5)], rt.setup_RadialSVM(gamma=3, cost=100)
    assert predict(fit(x, learner, groups="id"), subjects[60:]).std() < 0.15
    assert predict(fit(x.drop(columns="id"), learner), subjects[60:]).std() > 0.25


def test_svm_probabilities_belong_to_their_class_whichever_comes_first():
    x = planted("binary").sort_values("y", ascending=False)
    assert predict(fit(x, rt.setup_LinearSVM()), x)[x["y"] == "yes"].mean() > 0.7


def test_svm_scales_the_other_features_when_one_is_constant():
    x = planted("regression")
    expected = predict(fit(x, rt.setup_RadialSVM()), x)
    x.insert(0, "constant", 0.1)
    assert_allclose(predict(fit(x, rt.setup_RadialSVM()), x), expected, atol=0.01)


@each([rt.setup_RadialSVM(), rt.setup_KNN()])
def test_the_units_of_weights_and_of_scaled_features_do_not_matter(learner):
    x, weights = planted("regression"), np.resize([1.0, 3.0], 240)
    huge = x.assign(signal=x["signal"] * 1e200)
    expected = predict(fit(x, learner, weights=weights), x)
    assert_allclose(predict(fit(huge, learner, weights=weights / 1e6), huge), expected, atol=0.01)


def test_svm_fits_a_class_of_one_row():
    x = planted("binary", 60)
    x.loc[0, "y"] = "rare"
    assert_allclose(predict(fit(x, rt.setup_RadialSVM()), x).sum(axis=1), 1)


def test_lightgbm_finds_its_rounds_without_the_test_rows():
    x, learner = planted("binary"), rt.setup_LightGBM(learning_rate=0.2)
    model = fit(x, learner, dat_test=planted("binary", 50, seed=1))
    assert 5 < model.hyperparameters.nrounds < 100
    assert model.model.booster.num_trees() == model.hyperparameters.nrounds
    assert fit(x, learner, dat_test=planted("binary", 50, seed=2)).model.text == model.model.text


def test_lightgbm_passes_its_options_on():
    x = planted("regression")
    options = {"force_nrounds": 60, "learning_rate": 0.2}
    upper = fit(x, rt.setup_LightGBM(objective="quantile", alpha=0.9, **options))
    assert 0.8 < (predict(upper, x) >= x["y"]).mean() < 0.97
    falling = fit(x, rt.setup_LightGBM(monotone_constraints=[-1, 0, 0, 0, 0], **options))
    line = x.iloc[[0] * 9].assign(signal=np.linspace(-2, 2, 9))
    assert predict(falling, line).is_monotonic_decreasing


@pytest.mark.parametrize("options", [{"alpha": 0.9}, {"drop_rate": 0.2}, {"top_rate": 0.2}])
def test_lightgbm_refuses_an_option_that_would_have_no_effect(options):
    with pytest.raises(rt.ConfigError, match="has no effect unless"):
        rt.setup_LightGBM(**options)


def test_an_estimator_predicts_as_it_does_alone_and_is_left_unfitted():
    x, ridge = planted("regression")[["signal", "y"]], Ridge(alpha=30)
    weights = np.arange(1.0, len(x) + 1) / 100
    predicted = predict(fit(x, rt.setup_Sklearn(ridge), weights=weights), x)
    assert not hasattr(ridge, "coef_")
    assert_allclose(predicted, ridge.fit(x[["signal"]], x["y"], weights).predict(x[["signal"]]))


@pytest.mark.parametrize(
    "estimator",
    [make_pipeline(StandardScaler(), Ridge()), GridSearchCV(Ridge(), {"alpha": [1e-3, 1e-2]})],
    ids=["pipeline", "search"],
)
def test_weights_reach_a_nested_estimator(estimator):
    x = pd.DataFrame({"a": 0.0, "y": [0.0, 4.0] * 10})
    model = fit(x, rt.setup_Sklearn(estimator), weights=[1, 3] * 10)
    assert_allclose(predict(model, x), 3)


def test_an_estimator_that_cannot_do_the_job_is_refused():
    with pytest.raises(rt.ConfigError, match="KNeighborsRegressor takes no case weights"):
        fit(planted("regression"), rt.setup_Sklearn(KNeighborsRegressor()), weights=[1, 2] * 120)
    with pytest.raises(rt.ConfigError, match="LinearSVC gives no probabilities"):
        fit(planted("binary"), rt.setup_Sklearn(LinearSVC()))
    with pytest.raises(rt.ConfigTypeError, match="must be a scikit-learn estimator"):
        rt.setup_Sklearn(Ridge)


@expects_surprises
def test_missing_values_go_to_an_estimator_that_takes_them():
    x = planted("regression")
    gappy = x.assign(signal=x["signal"].mask(x.index == 3))
    imputing = fit(x, rt.setup_Sklearn(make_pipeline(SimpleImputer(), Ridge())))
    assert predict(imputing, gappy).notna().all()
    with pytest.warns(rt.UnscoredWarning):
        assert predict(fit(x, rt.setup_Sklearn(Ridge())), gappy).isna().sum() == 1
    with pytest.raises(rt.FitError, match="'signal' has missing values"):
        fit(gappy, rt.setup_Sklearn(Ridge()))


def test_an_estimators_jobs_are_limited_and_its_own_seed_is_kept():
    forest = RandomForestRegressor(2, n_jobs=-1, random_state=5)
    fitted = fit(planted("regression"), rt.setup_Sklearn(forest)).model.estimator
    assert (fitted.n_jobs, fitted.random_state) == (1, 5)


def test_an_estimators_own_folds_keep_groups_together():
    x = planted("regression")[["signal", "y"]]
    x.insert(0, "id", x.index // 4)
    splits = list(fit(x, rt.setup_Sklearn(LassoCV(cv=3)), groups="id").model.estimator.cv.split())
    assert len(splits) == 3
    assert not any(set(inside // 4) & set(outside // 4) for inside, outside in splits)


def test_an_estimator_says_that_it_did_not_converge():
    learner, folds = rt.setup_Sklearn(LogisticRegression(max_iter=1)), rt.setup_KFold(n_resamples=3)
    with pytest.warns(ConvergenceWarning, match="failed to converge"):
        fit(planted("binary"), learner, outer_resampling_config=folds)


@each([rt.setup_LinearSVM(), rt.setup_RadialSVM()])
@pytest.mark.filterwarnings("ignore:The SVM found no boundary")
def test_svm_probabilities_never_run_against_the_machine(learner):
    """The trend turns in the last rows, which alone are held out. Over all rows, it rises."""
    a = np.tile([-1.0, 1], 100)
    x = pd.DataFrame({"t": range(200), "a": a, "y": (a > 0) == (np.arange(200) < 130)})
    low, high = predict(fit(x, learner, order_by="t"), x[:2])
    assert low <= high
