import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests

import pyrtemis as rt
from pyrtemis.extend import Metric
from tests.assessing.studies import DESIGNS, Study, median_error
from tests.recorded import floats, read_fixture, table

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
FOLDS = rt.setup_KFold(n_resamples=5, seed=1)
ENDS = ["lower", "upper"]
NEW = "log_loss pr_auc mcc kappa calibration_slope calibration_intercept oe_ratio ici".split()  # noqa: SIM905


def cases(outcome="50% events", n_rows=200, seed=0):
    x = Study("", outcome, n_rows, "").table(np.random.default_rng(seed), n_rows, 1)
    return x[["s", "a1", "a2", "y"]].set_axis([f"p{k}" for k in range(n_rows)])


def fit(x, learner=None, **arguments):
    if "dat_test" not in arguments:
        arguments.setdefault("outer_resampling_config", FOLDS)
    return rt.train(x, hyperparameters=learner or rt.setup_GLM(), verbosity=0, **arguments)


def widths(result):
    return (result["upper"] - result["lower"]).to_numpy()


def test_an_interval_of_observed_over_expected_stops_at_0():
    """With 5 events, the allowance for resampling would take this ratio of counts below 0."""
    a = np.random.default_rng(2).normal(size=60)
    x = pd.DataFrame({"a": a, "y": ["Yes"] * 5 + ["No"] * 55})
    row = rt.performance(fit(x, rt.setup_KNN()), "oe_ratio").loc["oe_ratio"]
    assert row["lower"] == 0 < row["estimate"] < row["upper"]


def test_one_test_set_gets_rs_intervals():
    case = read_fixture("base_r/review")[0]
    x, test = (table(case["data"] + suffix)[case["columns"]] for suffix in ("", "_test"))
    result = rt.performance(fit(x, dat_test=test), confidence_level=case["confidence_level"])
    for metric, ends in case["expected"]["intervals"].items():
        assert result.loc[metric, ENDS].tolist() == pytest.approx(floats(ends), 1e-6)
    assert result.columns.tolist() == ["estimate", "lower", "upper", "n"]
    assert (result["n"] == len(test)).all()


@pytest.mark.parametrize("design", [name for name, make in DESIGNS.items() if make])
@pytest.mark.parametrize("outcome", ["50% events", "3 classes", "normal"])
def test_estimates_are_the_printed_ones_and_lie_in_their_intervals(design, outcome):
    x = cases(outcome, 60)
    mod = fit(x, rt.setup_KNN(), outer_resampling_config=DESIGNS[design](1, len(x)))
    result, printed = rt.performance(mod), mod.metrics_test.mean_metrics
    assert result.index.tolist() == printed.index.tolist()
    assert result["estimate"][printed.notna()].tolist() == pytest.approx(printed.dropna().tolist())
    assert ((result["lower"] <= result["estimate"]) & (result["estimate"] <= result["upper"])).all()
    assert (result["n"] == mod.out_of_fold.index.nunique()).all()


def test_folds_without_an_event_are_scored_together():
    mod = fit(cases("5% events", 120, 1), outer_resampling_config=rt.setup_KFold(seed=1))
    assert math.isnan(mod.metrics_test.mean_metrics["auc"])
    rows = mod.out_of_fold
    [(estimate, lower, upper, _)] = rt.performance(mod, "auc").to_numpy()
    assert estimate == pytest.approx(sk.roc_auc_score(rows["true"] == "b", rows["prob_b"]))
    assert 0 < lower < estimate < upper <= 1


def test_a_function_that_fails_on_a_fold_without_an_event():
    def strict_auc(true, predicted):
        is_case, risks = (true == "b").to_numpy(), predicted.to_numpy()
        wins = risks[is_case, None] > risks[~is_case]
        return int(wins.sum()) / wins.size

    mod = fit(cases("5% events", 120, 1), outer_resampling_config=rt.setup_KFold(seed=1))
    ours, theirs = rt.performance(mod, ["auc", strict_auc]).to_numpy()
    assert theirs[0] == pytest.approx(ours[0])
    assert theirs[1] < theirs[0] < theirs[2]


def test_leaving_one_out_of_a_flat_model_does_not_prove_it_worse_than_chance():
    x = pd.DataFrame({"noise": np.tile([-2, -1, 1, 2], 15), "y": np.repeat(["a", "b"], [32, 28])})
    [(estimate, _, upper, _)] = rt.performance(
        fit(x, outer_resampling_config=rt.setup_LOOCV()), "auc"
    ).to_numpy()
    assert estimate == 0
    assert upper >= 0.5


def test_folds_double_the_variance_of_a_fixed_models_interval():
    mod = fit(cases())
    hits = (mod.out_of_fold["true"] == mod.out_of_fold["predicted"]).sum()
    exact = stats.binomtest(hits, 200).proportion_ci()
    expected = math.sqrt(2) * (exact.high - exact.low)
    assert widths(rt.performance(mod, "accuracy")) == pytest.approx(expected, 0.01)


def test_repeats_of_a_stable_learner_add_no_cases():
    repeated = rt.setup_KFold(n_resamples=5, n_repeats=8, seed=1)
    once, often = (
        rt.performance(fit(cases(), outer_resampling_config=config), ["auc", "log_loss", "mcc"])
        for config in (FOLDS, repeated)
    )
    assert widths(often) == pytest.approx(widths(once), 0.2)


def test_copies_in_a_group_add_no_cases():
    x, test = (cases(seed=k).assign(id=np.arange(200) + 200 * k) for k in (0, 1))
    x, test = (rt.set_outcome(each, "y") for each in (x, test))
    once, copied = (
        rt.performance(fit(x, dat_test=new, groups="id"), ["auc", *NEW])
        for new in (test, pd.concat([test] * 5))
    )
    assert widths(copied) == pytest.approx(widths(once), 0.15)


def test_test_rows_without_their_groups_get_no_intervals():
    x = rt.set_outcome(cases().assign(id=np.arange(200) // 2), "y")
    mod = fit(x, dat_test=cases(seed=1), groups="id")
    with pytest.warns(rt.DataWarning, match="without the group column"):
        assert rt.performance(mod)[ENDS].isna().all(axis=None)
    with pytest.raises(rt.DataError, match="without the column 'id'"):
        rt.compare({"a": mod, "b": mod})


def test_the_bootstrap_is_the_same_each_time_and_near_scipys():
    mod = fit(cases("normal"), dat_test=cases("normal", 400, 1))
    mean_error = Metric("mean_error", lambda rows: rows.mean(rows.errors), False)
    result = rt.performance(mod, [mean_error, median_error])
    assert result.equals(rt.performance(mod, [mean_error, median_error]))
    assert result["estimate"]["median_error"] == median_error(mod.y_test, mod.predicted_test)
    errors = mod.y_test - mod.predicted_test
    peer = stats.bootstrap((errors,), np.mean, random_state=0).confidence_interval
    assert result.loc["mean_error", ENDS].tolist() == pytest.approx(peer, abs=0.01)


def test_subgroups_are_matched_by_label():
    mod = fit(x := cases())
    sex = pd.Series(np.tile(["m", "f", "f", None], 50), x.index, name="sex")
    result = rt.performance(mod, ["auc", "mcc"], by=sex.sample(frac=1, random_state=0))
    assert result.index.names == ["sex", "metric"]
    assert result["n"].tolist() == [100, 100, 50, 50, 50, 50]
    men = mod.out_of_fold[sex == "m"]
    assert result["estimate"]["m", "auc"] == pytest.approx(
        sk.roc_auc_score(men["true"] == "b", men["prob_b"])
    )
    assert rt.performance(mod, by=sex.map(lambda _: 1)).loc[1].equals(rt.performance(mod))


def test_subgroups_of_one_case_or_one_class_give_no_error():
    x = cases(n_rows=40)
    by = x["y"].astype(str).mask(x.index == "p0", "alone")
    result = rt.performance(fit(x), ["auc", "f1", "brier_score", *NEW], by=by)
    assert result["estimate"].xs("auc", level="metric").isna().all()
    assert result["estimate"].xs("log_loss", level="metric").notna().all()


def test_a_subgroup_that_is_one_group_gets_no_interval():
    x = cases()
    x.insert(0, "site", np.arange(len(x)) % 4)
    mod = fit(x, groups="site", outer_resampling_config=rt.setup_LOOCV())
    table = rt.performance(mod, ["calibration_intercept", "oe_ratio"], by=x["site"])
    assert table["estimate"].notna().all()
    assert table[["lower", "upper"]].isna().all(axis=None)


def test_a_function_must_give_one_number():
    with pytest.raises(rt.ConfigTypeError, match=r"corrcoef\(\) must return one number"):
        rt.performance(fit(cases("normal"), dat_test=cases("normal", seed=1)), np.corrcoef)


def test_weights_count_in_estimates_and_never_as_cases():
    weights = np.tile([0, 1, 1, 6], 50)
    x, test = (rt.set_outcome(cases(seed=k).assign(w=weights), "y") for k in (0, 1))
    mod, names = fit(x, dat_test=test, weights="w"), ["auc", "accuracy", *NEW]
    result = rt.performance(mod, names, weights=True)
    auc = sk.roc_auc_score(mod.y_test == "b", mod.predicted_prob_test, sample_weight=weights)
    assert result.loc["auc", ["estimate", "n"]].tolist() == pytest.approx([auc, 150])
    pd.testing.assert_frame_equal(rt.performance(mod, names, weights=test["w"] * 1000), result)
    assert (widths(result) > widths(rt.performance(mod, names, weights=False))).all()
    with pytest.raises(rt.ConfigError, match="needs an argument `weights`"):
        rt.performance(mod, median_error, weights=True)


def test_finished_and_saved_models(tmp_path):
    mod, new = fit(x := cases()), cases(seed=1)
    final = rt.refit(mod, x)
    assert rt.performance(final).equals(rt.performance(mod))
    assert rt.performance(rt.evaluate(final, new)).equals(rt.performance(fit(x, dat_test=new)))
    rt.save(final, path := tmp_path / "risk.pyrtemis")
    assert rt.compare({"a": rt.load(path), "b": mod}, "auc").table["p_value"][0] == 1
    rt.save(final, path := tmp_path / "bare.pyrtemis", rows=False)
    with pytest.raises(rt.DataError, match="rows=False"):
        rt.performance(rt.load(path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": ["mse"]}, "has no metric 'mse'"),
        ({"metrics": ["auc", "auc"]}, "a name of its own"),
        ({"metrics": []}, "one or more"),
        ({"metrics": "AUROC"}, "must be one of"),
        ({"by": "s"}, "must be a Series"),
        ({"by": pd.Series(range(200))}, "no value for 200 test rows"),
        ({"by": cases()["s"].repeat(2)}, "repeated labels"),
        ({"weights": True}, "has none"),
        ({"weights": cases()["s"]}, "negative"),
        ({"confidence_level": 95}, "confidence_level"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        rt.performance(fit(cases()), **arguments)


def test_a_model_with_no_test_sample_is_refused():
    with pytest.raises(rt.ConfigError, match="needs a test sample"):
        rt.performance(fit(cases(), outer_resampling_config=None))


@pytest.mark.parametrize("metric", NEW[4:] + NEW[:1])
def test_tuning_finds_the_calibrated_candidate(metric):
    learner = rt.setup_GLM(ifw=rt.tune_over(True, False))
    if metric == "calibration_slope":
        learner = rt.setup_GLMNET(alpha=0, lambda_=rt.tune_over(1.0, 0.001))
    mod = fit(
        cases("10% events", 800),
        learner,
        tuner_config=rt.setup_GridSearch(metric=metric),
        outer_resampling_config=None,
    )
    assert list(mod.tuner.best_hyperparameters.values()) in ([False], [0.001])


def test_compare_ranks_models_and_adjusts_for_the_pairs():
    x = cases(n_rows=400)
    models = {"noise": fit(x.drop(columns="s")), "KNN": fit(x, rt.setup_KNN(k=3)), "GLM": fit(x)}
    result = rt.compare(models, "auc")
    assert result.ranking.index.tolist() == ["GLM", "KNN", "noise"]
    assert rt.compare(models, "brier_score").ranking.index[0] == "GLM"
    pairs = result.table
    assert pairs.columns.tolist() == ["first", "second", "difference", *ENDS, "p_value"]
    printed = pd.Series({k: mod.metrics_test.mean_metrics["auc"] for k, mod in models.items()})
    expected = printed[pairs["first"]].to_numpy() - printed[pairs["second"]].to_numpy()
    assert pairs["difference"].tolist() == pytest.approx(expected)
    alone = np.array(
        [
            rt.compare({name: models[name] for name in pair}, "auc").table["p_value"][0]
            for pair in pairs[["first", "second"]].to_numpy()
        ]
    )
    assert pairs["p_value"].tolist() == pytest.approx(multipletests(alone, method="holm")[1])
    assert ((alone < 0.05) == (pairs["lower"] * pairs["upper"] > 0)).all()
    assert str(result).splitlines()[1] == (
        "Tested on 400 cases, by 5 independent folds. Higher is better."
    )


def test_compare_by_a_function_and_by_a_distance():
    x = cases("normal")
    models = {"<b>": fit(x), "noise": fit(x.drop(columns="s"))}
    assert "Highest first" in str(result := rt.compare(models, median_error))
    assert result.table["upper"][0] < 0
    assert "<b>" not in result._repr_html_()
    assert rt.compare(models, median_error, maximize=False).ranking.index[0] == "<b>"
    x = cases("10% events", 400)
    result = rt.compare({"ifw": fit(x, rt.setup_GLM(ifw=True)), "plain": fit(x)}, "oe_ratio")
    assert (result.metric, result.ranking.index[0]) == ("oe_ratio_error", "plain")


@pytest.mark.parametrize("metric", ["auc", "accuracy", "balanced_accuracy", "f1", "log_loss"])
@pytest.mark.parametrize("design", [{}, {"dat_test": cases(n_rows=60, seed=1)}])
def test_a_model_does_not_differ_from_itself(metric, design):
    mod = fit(cases(n_rows=60), **design)
    [pair] = rt.compare({"a": mod, "b": mod}, metric).table.itertuples()
    assert (pair.difference, pair.p_value) == (0, 1)


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (lambda x: x, {"outer_resampling_config": rt.setup_KFold(n_resamples=5, seed=2)}, "splits"),
        (lambda x: x, {"dat_test": cases(seed=1)}, "one was resampled"),
        (lambda x: x[:150], {}, "200 and 150 rows"),
        (lambda x: x[::-1], {}, "the index"),
        (lambda x: x, {"positive_class": "a"}, "outcomes differ"),
        (lambda x: x.assign(y=x["y"].to_numpy()[::-1]), {}, "outcomes differ"),
        (lambda x: x.assign(s=x["s"].to_numpy()[::-1]), {}, "other values"),
    ],
)
def test_compare_refuses_what_is_not_paired(change, arguments, cause):
    with pytest.raises(rt.DataError, match=f"'a' and 'b' cannot be compared, as .*{cause}"):
        rt.compare({"a": fit(cases()), "b": fit(change(cases()), **arguments)})


def test_compare_uses_the_rows_that_all_models_scored():
    x, test = cases(), cases(seed=1)
    test.iloc[:20, 1] = np.nan
    models = {"all": fit(x, dat_test=test), "s": fit(x[["s", "y"]], dat_test=test[["s", "y"]])}
    with pytest.warns(rt.UnscoredWarning, match="left out for every model"):
        assert rt.compare(models).ranking["n"].tolist() == [180, 180]


@pytest.mark.parametrize(
    "study",
    [
        Study("10 folds", "50% events", 100, "GLM", shared=0.3),
        Study("one test set", "10% events", 100, "KNN", group_size=5),
    ],
    ids=str,
)
def test_intervals_cover_and_equal_procedures_are_seldom_told_apart(study):
    """A short run of tests/benchmarks/study_rates.py, over all its metrics together."""
    metrics = ["balanced_accuracy", "auc", "brier_score", "calibration_slope", "oe_ratio"]
    rates = study.rates(range(40), metrics, metrics[:3]).mean()
    assert rates["coverage"] >= 0.9
    assert rates["false_alarms"] <= 0.07


def test_compare_keeps_the_groups_of_one_model_and_the_order_of_another():
    x = cases(n_rows=400).assign(id=np.arange(400) // 2, day=np.arange(400))
    x = x[["id", "day", "s", "a1", "y"]]

    def tested(dropped, **declared):
        own = x.drop(columns=dropped)
        return fit(own[:200], dat_test=own[200:], **declared)

    both = tested([], groups="id", order_by="day")
    grouped, timed = tested(["day", "s"], groups="id"), tested(["id"], order_by="day")
    alone = rt.performance(both, "auc").loc["auc", ENDS]
    for other in both, timed:
        ranking = rt.compare({"first": grouped, "second": other}, "auc").ranking
        assert ranking.loc["second", ENDS].tolist() == pytest.approx(alone.tolist())
