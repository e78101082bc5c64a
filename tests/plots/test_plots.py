"""What each plot draws."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_curve

import pyrtemis as rt
from pyrtemis.assessing.permutation import PermutationTest
from tests.benchmarks.tables import mixed_table

FOLDS = {"outer_resampling_config": rt.setup_KFold(n_resamples=3, seed=1)}
SEEDED = rt.setup_SerialExecution(seed=1)
X = mixed_table(90, 4, 0)
NUMBERS = X.drop(columns="y")
TOWNS = pd.DataFrame({"town": ["a"] * 4 + ["b"] * 2 + [None] * 2, "y": [0.0, 2, 0, 2, 6, 8, 2, 4]})


def fit(x=X, learner=None, **arguments):
    learner = learner or rt.setup_GLM()
    return rt.train(x, hyperparameters=learner, execution_config=SEEDED, verbosity=0, **arguments)


def with_classes(n):
    return NUMBERS.assign(y=pd.qcut(X["x0"] + X["x1"], n, labels=[f"c{k}" for k in range(n)]))


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def bars(ax):
    return dict(zip(rows(ax), [bar.get_width() for bar in ax.patches], strict=True))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def roc(true, probabilities):
    return roc_curve(true, probabilities, drop_intermediate=False)[:2]


def test_roc_is_pooled_and_by_fold():
    mod = fit(**FOLDS)
    ax, every = rt.plot_roc(mod), mod.out_of_fold
    pooled, _diagonal, *thin = ax.lines
    assert_allclose(pooled.get_data(), roc(every["true"] == "Yes", every["prob_Yes"]))
    for line, true, p in zip(thin, mod.y_test, mod.predicted_prob_test, strict=True):
        assert_allclose(line.get_data(), roc(true == "Yes", p))
    assert "test sample" in ax.get_title()


def test_roc_has_a_curve_per_class():
    mod = fit(with_classes(3), rt.setup_KNN(), **FOLDS)
    ax, every = rt.plot_roc(mod), mod.out_of_fold
    for line, name in zip(ax.lines[:-1], ["c0", "c1", "c2"], strict=True):
        assert_allclose(line.get_data(), roc(every["true"] == name, every[f"prob_{name}"]))


def test_of_many_classes_seven_are_named():
    ax = rt.plot_roc(fit(with_classes(10), rt.setup_KNN()))
    assert len(ax.lines) == 11
    assert legend(ax)[7:] == ["3 more, which do better"]


def test_leave_one_out_is_pooled():
    mod = fit(X[["x0", "y"]][:30], outer_resampling_config=rt.setup_LOOCV())
    area = mod.metrics_test.mean_metrics["auc"]
    assert len((ax := rt.plot_roc(mod)).lines) == 2
    assert legend(ax) == [f"Yes (pooled AUC {area:.3f})"]
    overall, each = rt.present(mod, "auc").lines
    assert (list(overall.get_xdata()), list(each.get_xdata())) == ([area], [])


@pytest.mark.parametrize("plot", [rt.plot_roc, rt.plot_calibration, rt.plot_true_pred])
def test_the_title_names_the_sample_and_counts_unscored_rows(plot):
    with pytest.warns(rt.UnscoredWarning):
        mod = fit(X[:60], dat_test=X[60:].assign(x0=X["x0"][62:]))
    assert plot(mod).get_title().endswith("test sample\n28 predictions; 2 unscored")
    assert plot(mod, "training").get_title().endswith("training sample\n60 predictions")
    assert "training sample" in plot(fit()).get_title()


def test_calibration_has_bins_of_equal_size():
    mod = fit()
    truth, p = mod.y_training == "Yes", mod.predicted_prob_training
    shares, means = calibration_curve(truth, p, n_bins=5, strategy="quantile")
    assert_allclose(rt.plot_calibration(mod, n_bins=5).lines[0].get_data(), [means, shares])


def test_calibration_keeps_equal_probabilities_together():
    mod = fit(pd.DataFrame({"g": list("aaaabbbb"), "y": list("nnnynyyy")}))
    assert_allclose(rt.plot_calibration(mod).lines[0].get_data(), [[0.25, 0.75]] * 2, rtol=1e-6)


def test_the_confusion_matrix_has_the_truth_in_rows():
    mod = fit(**FOLDS)
    ax, every = rt.plot_true_pred(mod), mod.out_of_fold
    counts = confusion_matrix(every["true"], every["predicted"], labels=["Yes", "No"])
    assert rows(ax) == ["Yes", "No"]
    drawn = {text.get_position()[::-1]: int(text.get_text()) for text in ax.texts}
    assert drawn == dict(np.ndenumerate(counts))
    assert_allclose(ax.images[0].get_array(), counts / counts.sum(axis=1, keepdims=True))


def test_a_regression_is_a_scatter():
    ax = rt.plot_true_pred(fit(pd.DataFrame({"x": [0, 1, 2, 3], "y": [0, 2, 1, 3]})))
    assert_allclose(ax.collections[0].get_offsets(), [[0, 0.3], [2, 1.1], [1, 1.9], [3, 2.7]])


def test_a_huge_regression_is_a_density():
    [cells] = rt.plot_true_pred(fit(mixed_table(30_000, 2, 0).drop(columns="y"))).collections
    assert cells.get_array().sum() == 30_000


def test_importance_is_ranked_by_size_without_the_intercept():
    y = 100 + NUMBERS / NUMBERS.std(ddof=0) @ [1, -3, 2, 0.5]
    mod = fit(NUMBERS.assign(copy=X["x0"], y=y))
    drawn = bars(ax := rt.plot_varimp(mod, top=3))
    assert list(drawn) == ["x1", "x2", "x0"]
    assert_allclose(list(drawn.values()), [-3, 2, 1])
    assert "the 3 largest of 4 variables" in ax.get_title()


@pytest.mark.parametrize("weights", [None, np.resize([1.0, 9], 90)], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "learner",
    [
        rt.setup_GLM(),
        rt.setup_GLMNET(lambda_=0.001),
        rt.setup_Sklearn(LogisticRegression()),
    ],
    ids=lambda learner: learner.algorithm,
)
def test_coefficients_are_drawn_times_the_spread_of_their_columns(learner, weights):
    x = X.assign(x0=X["x0"] * 1000 + 1e7, x1=X["x1"] / 10)
    mod = fit(x, learner, weights=weights)
    spreads = np.sqrt(np.cov(x[list(NUMBERS)].T, aweights=weights, ddof=0).diagonal())
    expected = rt.get_varimp(mod)[list(NUMBERS)] * spreads
    drawn = bars(ax := rt.plot_varimp(mod))
    assert drawn == pytest.approx(expected.to_dict())
    assert list(drawn) == list(expected.abs().nlargest(4).index)
    assert ax.get_xlabel() == "Standardized coefficient"


def test_a_variable_that_a_resample_lacks_counts_as_zero():
    selection = rt.setup_FeatureSelection(k=3)
    mod = fit(mixed_table(60, 30, 0), rt.setup_CART(), selection_config=selection, **FOLDS)
    expected = rt.get_varimp(mod).sum(axis=1) / 3
    assert len(expected) > 3
    assert bars(rt.plot_varimp(mod)) == pytest.approx(expected.to_dict())
    assert bars(rt.plot_selection(mod)) == mod.selection_frequency.to_dict()


def test_long_names_are_shortened_but_stay_apart():
    names = [f"{'how often ' * 3}{word}{' last week' * 5}" for word in ("ran", "swam")]
    drawn = rows(rt.plot_varimp(fit(X[["x0", "x1", "y"]].set_axis([*names, "y"], axis=1))))
    assert len(set(drawn)) == 2


def test_selection_shows_p_values_or_scores():
    def method(x, y):
        return [1, 4, 2, 3], [0.1, 1e-4, 0.01, 1e-3]

    ax = rt.plot_selection(fit(selection_config=rt.setup_FeatureSelection(method=method, k=2)))
    assert bars(ax) == pytest.approx({"x1": 4, "x3": 3, "x2": 2, "x0": 1})
    colors = [bar.get_facecolor() for bar in ax.patches]
    assert colors[0] == colors[1] != colors[2] == colors[3]
    config = rt.setup_FeatureSelection(method=lambda x, y: [5, 8, 6, 7], k=2)
    assert bars(rt.plot_selection(fit(selection_config=config), top=2)) == {"x1": 8, "x3": 7}


def test_impacts_are_level_means_less_the_overall_mean():
    expected = {"b (2)": 4, "(missing) (2)": 0, "a (4)": -2}
    r_plan = rt.vtreat.designTreatmentsN(TOWNS, ["town"], "y", verbose=False)
    for plan in rt.treat(TOWNS, smoothing=0, seed=1, verbosity=0), r_plan:
        drawn = bars(rt.plot_impact(plan, "town"))
        assert drawn == pytest.approx(expected, abs=1e-9)
        assert list(drawn) == list(expected)
    assert rows(rt.plot_impact(plan, "town", top=1)) == ["a (4)"]


def test_impacts_are_averaged_over_resamples():
    config = rt.setup_Treatments(codes="impact", smoothing=1)
    mod = fit(mixed_table(90, 0, 1), treatment_config=config, **FOLDS)
    tables = pd.concat(model.treatments.impact_table("g0") for model in mod.models)
    drawn = {name.split()[0]: v for name, v in bars(rt.plot_impact(mod, "g0")).items()}
    assert drawn == pytest.approx(tables.groupby("level")["g0_catB"].mean().to_dict())


def test_impacts_of_several_classes():
    plan = rt.treat(mixed_table(90, 0, 2).drop(columns="y"), smoothing=1, verbosity=0)
    ax, table = rt.plot_impact(plan, "g0"), plan.impact_table("g0").set_index("level")
    table = table.loc[[row.split()[0] for row in rows(ax)]]
    for line, name in zip(ax.lines[:4], legend(ax), strict=True):
        assert_allclose(line.get_xdata(), table[f"{name}_g0_catB"])


@pytest.mark.filterwarnings("ignore::pyrtemis.FitWarning")
def test_tuning_has_a_line_for_each_value_of_the_other_option():
    mod = fit(learner=rt.setup_CART(cp=rt.tune_over(0.1, 0.001, 0.01), maxdepth=rt.tune_over(1, 4)))
    ax, results = rt.plot_tuning(mod), mod.tuner.tuning_results.sort_values("cp")
    parts = [*(part for _, part in results.groupby("maxdepth")), results[results["selected"]]]
    for line, part in zip(ax.lines, parts, strict=True):
        assert_allclose(line.get_xydata(), part[["cp", "balanced_accuracy"]])
    assert (legend(ax), ax.get_xscale()) == (["maxdepth=1", "maxdepth=4", "Chosen"], "log")


def test_tuning_ranks_options_that_are_no_numbers():
    config = rt.setup_Treatments(codes=rt.tune_over(["prevalence"], ["clean", "is_bad"]))
    x = mixed_table(90, 1, 1).drop(columns="y")
    mod = fit(x.assign(y=x["x0"] + X["x1"] / 10), treatment_config=config, **FOLDS)
    ax, scores = rt.plot_tuning(mod), [model.tuner.scores["mse"] for model in mod.models]
    assert rows(ax) == ["treatment_codes=clean+is_bad", "treatment_codes=prevalence"]
    assert_allclose(ax.lines[0].get_xdata(), np.mean(scores, axis=0)[::-1])
    assert_array_equal(ax.lines[1].get_ydata(), [0])


def test_present_shows_each_resample_and_the_mean():
    resampled, single = fit(**FOLDS), fit(X[:60], dat_test=X[60:])
    ax, each = rt.present([resampled, single], "auc"), resampled.metrics_test.by_resample["auc"]
    assert_allclose(ax.lines[0].get_xdata(), [each.mean(), single.metrics_test.scores["auc"]])
    assert_allclose(ax.lines[1].get_data(), [each, [0, 0, 0]])
    assert rows(ax) == ["GLM [0]", "GLM [1]"]
    assert rt.present({"a": fit(NUMBERS, **FOLDS)}).get_xlabel() == "R²"


@pytest.mark.parametrize(("null", "p"), [([0.4, 0.5, 0.5, 0.6, np.nan], 0.333), ([0.5] * 4, 0.2)])
def test_permutations_are_a_histogram(null, p):
    ax = rt.plot_permutation(PermutationTest("auc", 0.8, np.array(null), "rows", True))
    assert sum(bar.get_height() for bar in ax.patches) == 4
    assert_array_equal(ax.lines[0].get_xdata(), [0.8, 0.8])
    assert f"p = {p}" in ax.get_title()


NAME = r"_from $\bad to $5"


def awkward():
    x = mixed_table(60, 1, 1).rename(columns={"g0": NAME})
    return x.assign(y=x["y"].cat.rename_categories(["no", NAME]))


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: rt.plot_roc(fit(awkward()), ax=ax),
        lambda ax: rt.plot_calibration(fit(awkward()), ax=ax),
        lambda ax: rt.plot_true_pred(fit(awkward()), ax=ax),
        lambda ax: rt.plot_true_pred(fit(NUMBERS.rename(columns={"x3": NAME})), ax=ax),
        lambda ax: rt.plot_varimp(fit(awkward(), rt.setup_CART()), ax=ax),
        lambda ax: rt.plot_impact(rt.treat(awkward(), verbosity=0), NAME, ax=ax),
        lambda ax: rt.present({NAME: fit()}, ax=ax),
    ],
)
def test_on_the_callers_axes_names_stay_text_and_no_style_changes(draw):
    ax, style, svg = Figure().subplots(), dict(matplotlib.rcParams), io.BytesIO()
    assert draw(ax) is ax
    assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (style, [])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert NAME in "".join(ElementTree.fromstring(svg.getvalue()).itertext())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: rt.plot_roc(X), r"plot_roc\(\) takes a model"),
        (lambda: rt.plot_roc(fit(NUMBERS)), "'x3' is numeric"),
        (lambda: rt.plot_roc(fit(), "test"), "one of 'training'"),
        (lambda: rt.plot_roc(fit(), ax=[1]), "one matplotlib Axes"),
        (lambda: rt.plot_roc(fit(dat_test=X[X["y"] == "No"])), "is 'No' in every row"),
        (lambda: rt.plot_decision_curve(fit(NUMBERS)), "is for classification"),
        (lambda: rt.plot_varimp(fit(learner=rt.setup_KNN())), "KNN model has no measure"),
        (lambda: rt.plot_varimp(fit(), top=0), "top must be"),
        (lambda: rt.plot_tuning(fit()), "tune_over"),
        (lambda: rt.plot_selection(fit()), "selection_config"),
        (lambda: rt.plot_impact(fit(), "x0"), "treatment_config"),
        (lambda: rt.plot_impact(rt.treat(TOWNS, verbosity=0), "twn"), "Did you mean 'town'"),
        (lambda: rt.plot_permutation(fit()), "permutation_test"),
        (lambda: rt.present([]), "no models"),
        (lambda: rt.present([fit()], "rsq"), "has no metric 'rsq'"),
        (lambda: rt.present([fit(), fit(NUMBERS)]), "differ in their outcome"),
        (lambda: rt.present([fit(), fit(**FOLDS)]), "has training scores"),
    ],
)
def test_errors_say_why_and_leave_no_figure(draw, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        draw()
    assert not pyplot.get_fignums()


def test_means_of_rows_that_came_without_their_groups_get_no_intervals():
    x = pd.DataFrame({"a": np.arange(80.0), "id": np.arange(80) // 4, "y": np.arange(80) % 7})
    run = {"hyperparameters": rt.setup_GLM(), "groups": "id", "verbosity": 0}
    ax = rt.plot_calibration(rt.train(x[:40], dat_test=x[40:].drop(columns="id"), **run))
    assert "came without groups" in ax.get_title()
    assert not any(len(bar) for bars in ax.collections for bar in bars.get_segments())


def test_impact_codes_need_no_rows(tmp_path):
    x = pd.DataFrame({"g": list("abcd") * 30, "y": [0.0, 1, 5, 9] * 30})
    run = {"hyperparameters": rt.setup_CART(), "treatment_config": rt.setup_Treatments()}
    rt.save(rt.train(x, verbosity=0, **run), path := tmp_path / "a.pyrtemis", rows=False)
    labels = rt.plot_impact(rt.load(path), "g").get_yticklabels()
    assert [label.get_text() for label in labels] == [f"{level} (30)" for level in "dcba"]
