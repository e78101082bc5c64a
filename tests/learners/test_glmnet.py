import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import pyrtemis as rt
from pyrtemis import coef, predict, setup_GLMNET, tune_over
from pyrtemis.data.frames import to_table
from pyrtemis.linear.design import Design
from pyrtemis.linear.elastic_net import ElasticNet, PathRows
from pyrtemis.outcomes.reading import as_outcome
from tests.learners.fitting import TASKS, fit, planted
from tests.recorded import case_by_id, each_case, read_fixture, table


def problem(x, weights=1.0, **arguments):
    """glmnet's arguments and data, for checks that need to set what `train()` does not expose."""
    features, y = to_table(x.iloc[:, :-1]), as_outcome(to_table(x)[x.columns[-1]])
    matrix, n_classes = Design.learn(features).matrix(features), len(y.levels)
    defaults = {"family": {0: "gaussian", 2: "binomial"}.get(n_classes, "multinomial")}
    arguments["penalty_factor"] = np.array(
        arguments.get("penalty_factor", [1] * len(matrix)), float
    )
    net = ElasticNet(n_classes=n_classes, **defaults | arguments)
    return net, PathRows(matrix, y.values, np.resize(weights, len(x)).astype(float))


def assert_search(search, expected):
    actual = {"lambda_path": search.path.lambdas, "cvm": search.cvm, "cvsd": search.cvsd}
    actual |= {"lambda_min": search.best("lambda.min"), "lambda_1se": search.best("lambda.1se")}
    for name, values in actual.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-9, err_msg=name)


@each_case("rtemis/train", lambda case: "coefficients_converged" in case["expected"])
def test_run_to_convergence_it_reaches_rs_optimum(case):
    x, options = table(case["data"]), dict(case["hyperparameters"])
    y, weights = x.iloc[:, -1], case.get("weights", 1.0)
    if options.pop("ifw", True) and y.dtype == "category":
        weights = 1 / y.value_counts()[y].to_numpy()
    options.pop("lambda", None)
    net, sample = problem(x, weights, thresh=1e-18, **options)
    expected = pd.DataFrame.from_dict(case["expected"]["coefficients_converged"], orient="index")
    actual = net.fit(sample, case["expected"]["lambda"]).coefficients
    np.testing.assert_allclose(actual.ravel(), expected.to_numpy().ravel(), atol=1e-5)


def test_the_default_search_matches_r_on_its_recorded_draws():
    case, picks = case_by_id("rtemis/train", "glmnet_tuned_default"), []
    net, sample = problem(table(case["data"]))
    for inner in case["expected"]["inner"]:
        rows, folds = np.array(inner["training"]) - 1, np.array(inner["foldid"]) - 1
        assert_search(search := net.cross_validate(sample.take(rows), folds), inner)
        picks.append(search.best("lambda.1se"))
    mod = fit(table(case["data"]), setup_GLMNET(lambda_=np.mean(picks)))
    assert coef(mod).to_dict() == pytest.approx(case["expected"]["coefficients"], abs=1e-9)


@pytest.mark.parametrize(
    "case", read_fixture("rtemis/penalized")["cv_glmnet"], ids=lambda case: case["id"]
)
def test_weighted_cross_validation_matches_r_in_each_family(case):
    x = table(case["data"])[: case["rows"]]
    if case["family"] == "poisson":
        x = x[[*x.columns.drop("k"), "k"]]
    net, sample = problem(x, [0.5, 1, 3], family=case["family"], alpha=0.7, nlambda=20)
    assert_search(net.cross_validate(sample, np.arange(len(x)) % 10), case)


@each_case("rtemis/printed", lambda case: case["call"] == "setup_GLMNET")
def test_the_config_prints_in_rs_layout(case):
    """R also lists two slots for the tuner's results, and cannot tune over `lambda`."""
    expected = case["expected"]["printed"].replace(", lambda.min, lambda.1se", "")
    expected = expected.replace("<int> 2\n", "<int> 3\n").replace("<int> 9\n", "<int> 6\n")
    arguments = {name.replace("lambda", "lambda_"): v for name, v in case["args"].items()}
    assert str(setup_GLMNET(**{"ifw": True} | arguments)) == expected


def test_levels_are_matched_by_label_and_a_gap_costs_only_its_row():
    x = pd.DataFrame({"g": ["u", "u", "v", "v"], "y": [1.0, 3, 5, 7]})
    mod = fit(x, setup_GLMNET(lambda_=0))
    reordered = pd.DataFrame({"g": pd.Categorical(["u", "v"], ["v", "u"])})
    assert predict(mod, reordered).tolist() == pytest.approx([2, 6])
    assert predict(mod, pd.DataFrame({"g": ["v"]})).tolist() == pytest.approx([6])
    with pytest.warns(rt.UnscoredWarning):
        scores = predict(mod, pd.DataFrame({"g": ["u", None, "v"]}))
    assert scores.tolist() == pytest.approx([2, np.nan, 6], nan_ok=True)
    with pytest.warns(rt.UnseenLevelWarning):
        assert predict(mod, pd.DataFrame({"g": ["w"]})).tolist() == pytest.approx([4])


def test_one_feature_gets_its_soft_thresholded_slope():
    x = pd.DataFrame({"x": [-1.0, -1, 1, 1], "y": [1.0, 3, 5, 7]})
    mod = fit(x, setup_GLMNET(lambda_=0.5))
    assert coef(mod).to_dict() == pytest.approx({"(Intercept)": 4, "x": 1.5})
    assert rt.get_varimp(mod).to_dict() == pytest.approx({"x": 1.5})


@pytest.mark.parametrize(
    ("family", "y", "expected"),
    [
        ("gaussian", [1.0, 2, 3, 4, 6, 8], [2, 6]),
        ("poisson", [1, 2, 3, 4, 6, 8], [2, 6]),
        ("binomial", list("aababb"), [1 / 3, 2 / 3]),
        ("multinomial", list("aababb"), [1 / 3, 2 / 3]),
    ],
)
def test_unpenalized_each_family_gives_the_group_means(family, y, expected):
    """glmnet stops when the deviance changes by 1e-7, so a mean is good to about 3e-4."""
    x = pd.DataFrame({"g": list("uuuvvv"), "y": y})
    mod = fit(x, setup_GLMNET(family=family, lambda_=0))
    assert predict(mod, x.iloc[[0, 3]]).tolist() == pytest.approx(expected, rel=1e-3)


def test_a_fixed_lambda_stays_while_alpha_is_tuned():
    x = planted("regression")
    mod = fit(x, setup_GLMNET(lambda_=0.3, alpha=tune_over(0, 1)))
    assert mod.model.lambda_ == 0.3
    assert coef(mod).equals(
        coef(fit(x, setup_GLMNET(lambda_=0.3, alpha=mod.hyperparameters.alpha)))
    )


def test_lambda_can_be_tuned_over_a_grid():
    assert (
        fit(planted("regression"), setup_GLMNET(lambda_=tune_over(9, 0.01))).model.lambda_ == 0.01
    )


def test_the_execution_seed_fixes_the_searched_lambda():
    x = planted("regression", 80)
    first, again, other = (fit(x, setup_GLMNET(), seed).model.lambda_ for seed in (1, 1, 2))
    assert first == again != other
    assert fit(x, setup_GLMNET(which_lambda_cv="lambda.min")).model.lambda_ < first


def test_the_search_never_splits_a_group(monkeypatch):
    seen, real = [], ElasticNet.cross_validate

    def spy(net, sample, folds):
        seen.append(pd.Series(folds).groupby(sample.x[0]).nunique().max())
        return real(net, sample, folds)

    monkeypatch.setattr(ElasticNet, "cross_validate", spy)
    patient = np.repeat(np.arange(12), 3)
    x = pd.DataFrame({"id": patient, "age": patient + 40.0, "y": np.sin(np.arange(36))})
    fit(x, setup_GLMNET(), groups="id")
    assert seen == [1] * 5


@pytest.mark.parametrize("task", TASKS)
def test_constant_features_leave_the_base_rates(task):
    x = planted(task, 60)[["y"]].assign(flat=0.1, one="u")[["flat", "one", "y"]]
    shares = x["y"].value_counts(normalize=True).sort_index().tolist()
    expected = x["y"].mean() if task == "regression" else shares[task == "binary" :]
    scores = predict(fit(x, setup_GLMNET(ifw=False)), x[:1])
    np.testing.assert_allclose(np.ravel(scores), expected)


def test_an_outcome_that_is_constant_in_a_fold_is_predicted():
    x = planted("regression", 40).assign(y=[9] + [2.5] * 39)
    mod = fit(x, setup_GLMNET(), outer_resampling_config=rt.setup_Custom(resamples=[range(1, 38)]))
    assert predict(mod, x).tolist() == [2.5] * 40


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.filterwarnings("ignore:GLMNET did not converge at its smallest")
def test_a_class_of_one_row_survives_the_folds_that_lack_it(task):
    x = planted(task, 60)
    rare = x["y"] == x["y"].max()
    x = x[~rare | (rare.cumsum() == 1)]
    assert np.isfinite(predict(fit(x, setup_GLMNET(nlambda=10)), x)).all(axis=None)


@pytest.mark.parametrize("task", TASKS)
def test_rows_of_weight_zero_do_not_count(task):
    x, config = planted(task), setup_GLMNET(lambda_=0.02, ifw=False)
    weighted = fit(x, config, weights=np.repeat([1.0, 0.0], [200, 40]))
    np.testing.assert_allclose(coef(weighted), coef(fit(x[:200], config)), atol=1e-12)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_penalty_factors_stay_with_their_levels_when_a_fold_lacks_one(dtype):
    x = pd.DataFrame({"g": pd.Series(list("bacdacdacd"), dtype=dtype), "y": [9.0, *[1, 2, 5] * 3]})
    config = setup_GLMNET(lambda_=100, penalty_factor=[1, 1, 0])
    folds = rt.setup_Custom(resamples=[range(1, 10)])
    with pytest.warns(rt.UnseenLevelWarning):
        mod = fit(x, config, outer_resampling_config=folds)
    assert coef(mod.models[0]).to_dict() == pytest.approx({"(Intercept)": 1.5, "gc": 0, "gd": 3.5})


def test_fitting_changes_none_of_its_inputs():
    for task in TASKS:
        net, sample = problem(planted(task), [1, 2])
        before = evolve(sample, x=sample.x.copy(), y=sample.y.copy(), weights=sample.weights.copy())
        evolve(net, penalty_factor=(factors := net.penalty_factor * 2)).fit(sample, 0.1)
        assert (factors == 2).all()
        for name in "x", "y", "weights":
            np.testing.assert_array_equal(getattr(sample, name), getattr(before, name))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "binomial"}, "does not suit the outcome 'y', which holds numbers"),
        ({"family": "poisson"}, "'y' is negative in"),
        ({"family": "cox"}, "family must be one of"),
        ({"penalty_factor": [1, 2]}, "2 values for 6 coefficients.*signal, wardmed"),
        ({"penalty_factor": [0, 0]}, "use lambda_=0"),
        ({"offset": 1}, "cannot honour offset"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        fit(planted("regression", 50), setup_GLMNET(**options))
