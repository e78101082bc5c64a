import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import coef, predict, setup_GLMNET, tune_over
from pyrtemis.data.frames import to_table
from pyrtemis.linear.design import Design
from pyrtemis.linear.elastic_net import ElasticNet
from pyrtemis.linear.lambda_search import CrossValidation, ScoredPath
from pyrtemis.linear.likelihood import likelihood_of
from pyrtemis.linear.standardized import Standardized
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.reading import as_outcome
from pyrtemis.resampling.context import Context
from tests.learners.fitting import TASKS, fit, planted
from tests.recorded import case_by_id, each_case, read_fixture, table


def rows_of(x, weights=1.0, family=None):
    """The design matrix and a function that gives the likelihood of some of its rows."""
    features, y = to_table(x.iloc[:, :-1]), as_outcome(to_table(x)[x.columns[-1]])
    family = family or {0: "gaussian", 2: "binomial"}.get(len(y.levels), "multinomial")
    matrix, weights = Design.learn(features).matrix(features), np.resize(weights, len(x))

    def take(rows=slice(None)):
        rows = np.arange(len(x))[rows]
        return matrix[:, rows], likelihood_of(family, y.take(rows), weights[rows]), weights[rows]

    return take


def net_of(rows, intercept=True, penalty_factor=None, **arguments):
    """glmnet itself, for checks that need to set what `train()` does not expose."""
    matrix, likelihood, _ = rows
    factors = np.array(penalty_factor or [1] * len(matrix), float)
    return ElasticNet(
        Standardized.of(matrix, likelihood, intercept=intercept), factors, **arguments
    )


def scored(net, lambdas, held_out):
    matrix, likelihood, weights = held_out
    return ScoredPath.of(net.path(lambdas), matrix, likelihood, weights.sum())


@each_case("rtemis/train", lambda case: "coefficients_converged" in case["expected"])
@pytest.mark.parametrize(
    ("name", "thresh", "tolerance"),
    [("coefficients", 1e-7, 1e-9), ("coefficients_converged", 1e-18, 1e-5)],
)
def test_it_stops_where_r_does_and_can_reach_rs_optimum(case, name, thresh, tolerance):
    x, options = table(case["data"]), dict(case["hyperparameters"])
    y, weights = x.iloc[:, -1], case.get("weights", 1.0)
    if options.pop("ifw", True) and y.dtype == "category":
        weights = 1 / y.value_counts()[y].to_numpy()
    options.pop("lambda", None)
    net = net_of(rows_of(x, weights)(), thresh=thresh, **options)
    expected = pd.DataFrame.from_dict(case["expected"][name], orient="index")
    actual = net.fit(case["expected"]["lambda"])
    np.testing.assert_allclose(actual.ravel(), expected.to_numpy().ravel(), atol=tolerance)


def test_on_rs_recorded_folds_the_search_picks_rs_lambda():
    """R interpolates coefficients between a fold's lambdas, and we losses: a step may differ."""
    case = case_by_id("rtemis/train", "glmnet_tuned_default")
    take = rows_of(table(case["data"]))
    for inner in case["expected"]["inner"]:
        rows, folds = np.array(inner["training"]) - 1, np.array(inner["foldid"])
        lambdas = net_of(take(rows)).lambdas(100)[: len(inner["lambda_path"])]
        np.testing.assert_allclose(lambdas, inner["lambda_path"], rtol=1e-9)
        nets = {fold: net_of(take(rows[folds != fold])) for fold in range(1, 11)}
        paths = [scored(net, net.lambdas(100), take(rows[folds == k])) for k, net in nets.items()]
        picked = CrossValidation.of(paths).best("lambda.1se")
        assert picked == pytest.approx(inner["lambda_1se"], rel=0.1)


@pytest.mark.parametrize(
    "case", read_fixture("rtemis/penalized")["cv_glmnet"], ids=lambda case: case["id"]
)
def test_weighted_cross_validation_matches_r_in_each_family(case):
    x = table(case["data"])[: case["rows"]]
    if case["family"] == "poisson":
        x = x[[*x.columns.drop("k"), "k"]]
    take, folds = rows_of(x, [0.5, 1, 3], case["family"]), np.arange(len(x)) % 10
    lambdas = net_of(take(), alpha=0.7).lambdas(20)[: len(case["lambda_path"])]
    np.testing.assert_allclose(lambdas, case["lambda_path"], rtol=1e-9)
    # The multinomial fits nearly separate the classes, and there R's have not quite converged.
    thresh, tolerance = (1e-20, 1e-5) if case["family"] == "multinomial" else (1e-24, 1e-8)
    nets = [net_of(take(folds != fold), alpha=0.7, thresh=thresh) for fold in range(10)]
    paths = [scored(net, lambdas, take(folds == fold)) for fold, net in enumerate(nets)]
    search, n = CrossValidation.of(paths), min(len(path.lambdas) for path in paths)
    np.testing.assert_allclose(search.cvm[:n], case["cvm"][:n], rtol=tolerance)
    assert search.error == pytest.approx(case["cvsd"][np.argmin(case["cvm"])], rel=10 * tolerance)
    for rule in "min", "1se":
        assert search.best(f"lambda.{rule}") == pytest.approx(case[f"lambda_{rule}"], rel=1e-9)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("alpha", [1, 0.2])
def test_on_a_wide_table_a_screened_path_meets_the_conditions_of_a_minimum(task, alpha):
    """A slope of 0 has a gradient of at most `alpha` * lambda; any other's balances its penalty."""
    x = planted(task, 60)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 850))).add_prefix("x")
    x = noise.add(x["signal"], axis=0).assign(
        y=x["y"] / x["y"].std(ddof=0) if task == "regression" else x["y"]
    )
    matrix, likelihood, _ = rows = rows_of(x)()
    net = net_of(rows, alpha=alpha, standardize=False, thresh=1e-14)
    lambdas, fits, _ = next(net.path(net.lambdas(20)))
    for lambda_, (own, *others) in zip(lambdas, fits, strict=True):
        eta = np.array([each[0] + each[1:] @ matrix for each in (own, *others)])
        pulls = matrix @ likelihood.derivatives(eta, 0)[0] / lambda_ - (1 - alpha) * own[1:]
        used = own[1:] != 0
        np.testing.assert_allclose(pulls[used], alpha * np.sign(own[1:][used]), atol=1e-3)
        assert np.abs(pulls).max() < alpha + 1e-3
    assert used.any()


def test_a_path_stops_once_it_has_clearly_overfitted():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 81))).add_prefix("x")
    take = rows_of(x.assign(x80=x["x80"] + x["x0"]))
    net = net_of(take(slice(100)))
    path = scored(net, net.lambdas(100), take(slice(100, None)))
    assert path.losses.argmin() + 5 < len(path.lambdas) < 40


def test_a_signal_that_needs_a_small_lambda_is_not_cut_off():
    """Only the difference of two near copies tells anything, and neither does alone."""
    rng = np.random.default_rng(0)
    common, gap, big, *noise = rng.normal(size=(9, 400))
    x = pd.DataFrame(noise).T.add_prefix("x").assign(big=big, a=common, b=common + gap / 20)
    x["y"] = 3 * big + gap + rng.normal(size=400) / 2
    assert ((predict(fit(x, setup_GLMNET()), x) - x["y"]) ** 2).mean() < 0.35


def test_a_fit_that_overshoots_from_a_cold_start_still_reaches_the_minimum():
    """Newton's first step from 1% takes the log odds of the small level to about 85."""
    y = [1] * 3 + [0] * 2997 + [1] * 27 + [0] * 3
    x = pd.DataFrame({"g": ["u"] * 3000 + ["v"] * 30, "y": pd.Categorical(y)})
    mod = fit(x, setup_GLMNET(lambda_=1e-7))
    assert predict(mod, x.iloc[[0, -1]]).tolist() == pytest.approx([0.001, 0.9], rel=1e-3)


def test_steps_that_go_round_in_a_circle_are_soon_halved(monkeypatch):
    """The risks are R's glmnet's, along a path down to this lambda, with `thresh = 1e-14`."""
    y = np.repeat(list("abcabc"), [0, 50, 100, 10, 1, 1])
    x = pd.DataFrame({"g": np.repeat([0.0, 1], [150, 12]), "y": y})
    rounds, recenter = [], ElasticNet._recenter
    monkeypatch.setattr(ElasticNet, "_recenter", lambda *given: rounds.append(recenter(*given)))
    risks = predict(fit(x, setup_GLMNET(lambda_=0.1)), x.iloc[[0, -1]])
    expected = [[0.028284, 0.326036, 0.645680], [0.479780, 0.174548, 0.345673]]
    assert risks.to_numpy() == pytest.approx(np.array(expected), abs=1e-3)
    # Whole steps are judged every 100 rounds. Left alone, they would take all 10,000.
    assert 200 <= len(rounds) < 1000


@each_case("rtemis/printed", lambda case: case["call"] == "setup_GLMNET")
def test_the_config_prints_in_rs_layout(case):
    """R cannot tune over `lambda`, and so counts it as fixed."""
    expected = case["expected"]["printed"].replace("<int> 2\n", "<int> 3\n")
    expected = expected.replace("<int> 9\n", "<int> 8\n")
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


def test_the_search_runs_once_on_the_tuning_splits_and_scores_the_lambda_it_picks():
    x, splits = planted("regression", 90), [range(60), range(30, 90)]
    tuner = rt.setup_GridSearch(rt.setup_Custom(resamples=splits))
    mod = fit(x, setup_GLMNET(alpha=tune_over(0, 1)), tuner_config=tuner)
    for row in mod.tuner.tuning_results.itertuples():
        errors = []
        for rows in map(list, splits):
            own = fit(x.iloc[rows], setup_GLMNET(alpha=row.alpha, lambda_=row.lambda_))
            errors.append(((predict(own, x) - x["y"]) ** 2).drop(rows).mean())
        # A split is scored at the nearest lambda of its path, which is within 5%.
        assert row.mse == pytest.approx(np.mean(errors), rel=0.03)
    assert mod.hyperparameters.lambda_ == mod.tuner.best_hyperparameters["lambda_"]


@pytest.mark.parametrize(
    "resampler", [rt.setup_LOOCV(), rt.setup_StratSub(n_resamples=1), rt.setup_Bootstrap()]
)
def test_any_tuning_splits_find_the_signal(resampler):
    mod = fit(
        planted("regression", 60), setup_GLMNET(), tuner_config=rt.setup_GridSearch(resampler)
    )
    assert 1.2 < coef(mod)["signal"] < 2.3


def test_with_no_tuner_around_it_a_fit_searches_on_folds_of_its_own():
    x = to_table(planted("regression"))
    cases = Cases(x.select(x.names[:-1]), as_outcome(x["y"]))
    assert 1.5 < setup_GLMNET().fit(cases, Context()).coef()["signal"] < 2.1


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


@pytest.mark.parametrize("task", TASKS)
def test_fitting_changes_none_of_its_inputs(task):
    matrix, likelihood, _ = rows = rows_of(planted(task), [1, 2])()
    for values in matrix, likelihood.y, likelihood.weights:
        values.flags.writeable = False
    assert net_of(rows).fit(0.1)[:, 1].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "binomial"}, "does not suit the outcome 'y', which holds numbers"),
        ({"family": "poisson"}, "'y' is negative in"),
        ({"family": "cox"}, "'cox' does not suit the outcome 'y'"),
        ({"family": "mgaussian"}, "family must be one of"),
        ({"penalty_factor": [1, 2]}, "2 values for 6 coefficients.*signal, wardmed"),
        ({"penalty_factor": [0, 0]}, "use lambda_=0"),
        ({"offset": 1}, "cannot honour offset"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        fit(planted("regression", 50), setup_GLMNET(**options))
