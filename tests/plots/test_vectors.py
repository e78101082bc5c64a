"""The `draw_` functions draw from vectors what the `plot_` functions draw from a model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyrtemis as rt
from tests.learners.fitting import fit, planted


def drawn(ax):
    return np.vstack([line.get_xydata() for line in ax.lines])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    ("plot", "draw"), [(rt.plot_roc, rt.draw_roc), (rt.plot_calibration, rt.draw_calibration)]
)
def test_curves_are_those_of_the_model(task, plot, draw):
    mod = fit(planted(task), rt.setup_KNN(k=9))
    risks, bins = mod.predicted_prob_training, {"n_bins": 5} if draw is not rt.draw_roc else {}
    expected = drawn(plot(mod, **bins))
    for given in risks, risks.to_numpy(), pd.DataFrame(risks).iloc[:, ::-1]:
        assert_array_equal(drawn(draw(mod.y_training, given, **bins)), expected)


def test_a_dict_gives_a_curve_for_each_name():
    labels, risks = ["a", "b", "a", "b"], [0.1, 0.4, 0.5, 0.8]
    ax = rt.draw_roc(labels, {"$x$": risks, "sure": [0, 1, 0, 1]}, main="Two")
    assert (legend(ax), ax.get_title()) == ([r"\$x\$ (AUC 0.750)", "sure (AUC 1.000)"], "Two")
    assert legend(rt.draw_roc([labels] * 2, [risks] * 2)) == ["1 (AUC 0.750)", "2 (AUC 0.750)"]
    with pytest.raises(rt.DataError, match="needs a column for each class"):
        rt.draw_roc(["a", "b", "c", "c"], risks)
    with pytest.raises(rt.DataError, match="outside 0 to 1"):
        rt.draw_roc(labels, [1, 2, 3, 4])


def test_bins_of_equal_width_by_hand():
    ax = rt.draw_calibration(list("aabab"), [0.1, 0.2, 0.3, 0.4, 0.9], 2, "equidistant")
    assert_allclose(ax.lines[0].get_xydata(), [[0.25, 0.25], [0.9, 1]])


def test_a_confusion_matrix_shows_its_counts():
    metrics = rt.classification_metrics(list("aaabb"), list("abbbb"))
    assert [text.get_text() for text in rt.draw_confusion(metrics).texts] == ["2", "0", "2", "1"]
    mod = fit(
        planted("binary"), rt.setup_GLM(), outer_resampling_config=rt.setup_KFold(n_resamples=2)
    )
    assert sum(int(text.get_text()) for text in rt.draw_confusion(mod.metrics_test).texts) == 240


def test_each_group_gets_its_own_line():
    x = pd.Series([0.0, 1, 2, 0, 1, 2], name="dose")
    ax = rt.draw_scatter(x, [0, 1, 2, 3, 1, 2], fit="GLM", se_fit=True, group=list("aaabbb"))
    assert_allclose(
        [line.get_ydata()[[0, -1]] for line in ax.lines], [[0, 2], [2.5, 1.5]], atol=1e-9
    )
    assert legend(ax) == ["a: GLM, R² 1.000", "b: GLM, R² 0.250"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "y")
    with pytest.raises(rt.DataError, match="only 7 colours"):
        rt.draw_scatter(range(8), range(8), group=range(8))


def test_a_fit_has_the_points_and_limits_of_the_model_s_plot():
    mod = fit(planted("regression"), rt.setup_GLM())
    ours, theirs = rt.draw_fit(mod.y_training, mod.predicted_training), rt.plot_true_pred(mod)
    assert_array_equal(*(ax.collections[0].get_offsets() for ax in (ours, theirs)))
    assert (ours.get_xlim(), ours.get_xlabel()) == (theirs.get_xlim(), "True")


def test_bars_are_those_of_the_model_and_take_names():
    mod = fit(planted("binary"), rt.setup_CART())
    ours, theirs = rt.draw_varimp(mod.varimp, orientation="h"), rt.plot_varimp(mod)
    assert [bar.get_width() for bar in ours.patches] == [bar.get_width() for bar in theirs.patches]
    ax = rt.draw_varimp([1, -3, 2], ["a", "age_at_visit", "dose"], plot_top=2)
    assert [bar.get_height() for bar in ax.patches] == [-3, 2]
    assert [text.get_text() for text in ax.get_xticklabels()] == ["Age at Visit", "Dose"]


def test_numbers_are_calibrated_by_their_means_in_bins():
    x = pd.DataFrame({"dose": np.repeat([0.0, 1.0], 10), "y": np.arange(20.0)})
    ax = rt.plot_calibration(fit(x, rt.setup_GLM()))
    assert_allclose([line.get_xydata()[0] for line in ax.lines[:2]], [[4.5, 4.5], [14.5, 14.5]])
    reach = 2.262157 * np.arange(10).std(ddof=1) / 10**0.5
    assert_allclose(ax.collections[0].get_segments()[0][:, 1], [4.5 - reach, 4.5 + reach], 1e-6)


@pytest.mark.parametrize(
    "name", ["roc", "calibration", "confusion", "scatter", "fit", "varimp", "survfit", "volcano"]
)
@pytest.mark.parametrize(
    ("argument", "fix"),
    [("theme", "plt.style.use"), ("filename", "savefig"), ("legend_xy", "for style, change the")],
)
def test_an_argument_that_only_r_has_is_refused_with_what_to_do(name, argument, fix):
    vectors = [[0, 1]] * (1 + (name != "confusion"))
    with pytest.raises(rt.ConfigTypeError, match=f"no argument '{argument}'.*{fix}"):
        getattr(rt, f"draw_{name}")(*vectors, **{argument: None})


def test_so_is_one_of_a_models_plot_a_misspelt_one_and_one_too_many():
    for plot in rt.plot_roc, rt.plot_true_pred, rt.plot_varimp, rt.plot_manhattan, rt.present:
        with pytest.raises(rt.ConfigTypeError, match=f"{plot.__name__}.. has no argument 'theme'"):
            plot(None, theme="dark")
    with pytest.raises(rt.ConfigTypeError, match="Did you mean 'n_bins'"):
        rt.draw_calibration([0, 1], [0.2, 0.7], nbins=2)
    with pytest.raises(rt.ConfigTypeError, match="takes 2 arguments by position"):
        rt.draw_roc([0, 1], [0.2, 0.7], "A title")


def test_a_learner_with_no_standard_errors_and_a_group_of_one_are_drawn_without():
    x, y = np.arange(40.0), np.repeat([0.0, 10], 20)
    ax = rt.draw_fit(x, y, fit=rt.setup_CART())
    assert set(ax.lines[-1].get_ydata()) == {0, 10}
    ax = rt.draw_scatter(x, 2 * x, "glm", group=["one"] + ["rest"] * 39)
    assert legend(ax) == ["one", "rest: GLM, R² 1.000"]


def test_empty_parts_and_half_a_span_are_refused():
    with pytest.raises(rt.DataError, match="predicted_prob is empty"):
        rt.draw_roc({}, {})
    with pytest.raises(rt.ConfigError, match="xlim must be a lower and a higher time"):
        rt.draw_survfit([1, 2], [1, 0], xlim=[5])
