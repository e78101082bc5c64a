"""The plots of predicted risks: what they draw, with weights, groups and several models."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, precision_recall_curve
from statsmodels.nonparametric.smoothers_lowess import lowess

import pyrtemis as rt
from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.plots import cuts
from pyrtemis.plots.calibration import calibration_curves
from tests.plots.test_plots import FOLDS, NAME, X, fit, legend, roc, with_classes

SEVERAL = [rt.plot_roc, rt.plot_calibration, rt.plot_precision_recall, rt.plot_decision_curve]
QUARTERS = pd.DataFrame({"g": list("aaaabbbb"), "y": list("nnnynyyy")})
"""A GLM gives the first four a risk of 1/4, and the others 3/4."""


def at(line, x):
    return np.interp(x, *line.get_data())


def test_net_benefit_by_hand():
    model, everyone, _ = rt.plot_decision_curve(fit(QUARTERS)).lines
    assert_allclose(at(model, [0.2, 0.5, 0.8]), [4 / 8 - 4 / 8 / 4, 3 / 8 - 1 / 8, 0], atol=1e-12)
    assert_allclose(at(everyone, [0.2, 0.5, 0.8]), [0.375, 0, -1.5], atol=1e-12)


def test_rates_at_the_models_threshold_are_its_metrics():
    mod = fit(X[:50], dat_test=X[50:], threshold=0.3)
    *rates, mark = (ax := rt.plot_threshold(mod, limits=(0, 1))).lines
    expected = mod.metrics_test.scores
    for line, name in zip(rates, legend(ax), strict=False):
        assert at(line, 0.3) == pytest.approx(expected[name.lower()])
    assert (mark.get_xdata()[0], legend(ax)[-1]) == (0.3, "Threshold 0.3")


def test_precision_and_recall_are_scikit_learns():
    mod = fit(**FOLDS)
    given = mod.out_of_fold["true"] == "Yes", mod.out_of_fold["prob_Yes"]
    precision, recall, _ = precision_recall_curve(*given)
    curve, chance = (ax := rt.plot_precision_recall(mod)).lines
    assert_allclose(curve.get_xydata()[1:].T, [recall[-2::-1], precision[-2::-1]])
    assert chance.get_ydata()[0] == pytest.approx(given[0].mean())
    assert legend(ax)[0] == f"Yes (PR AUC {average_precision_score(*given):.3f})"


def test_the_smooth_curve_is_lowess_above_the_risks_of_each_class():
    mod = fit()
    y, p = (mod.y_training == "Yes").to_numpy(), mod.predicted_prob_training.to_numpy()
    ax = rt.plot_calibration(mod, n_bins=0, limits=(0, 1))
    risks, expected = lowess(y * 1.0, p, it=0).T
    assert_allclose(at(ax.lines[0], risks), expected.clip(0, 1), atol=0.01)
    for strip, own in zip(ax.patches[1:], (p[y], p[~y]), strict=True):
        tops, edges, floor = strip.get_data()
        counts = np.histogram(own, edges)[0]
        assert_allclose((tops - floor) / (tops - floor).max(), counts / counts.max())


def test_copies_of_a_row_do_not_narrow_the_band_if_they_are_a_group():
    def width(mod):
        [band] = rt.plot_calibration(mod).collections
        x, y = band.get_paths()[0].vertices.T
        return np.ptp(y[x == x[np.abs(x - 0.5).argmin()]])

    copies = X.assign(id=range(len(X)))[["id", *X]].iloc[np.arange(len(X)).repeat(9)]
    assert width(fit(copies, groups="id")) > 0.7 * width(fit())
    assert width(fit(copies.drop(columns="id"))) < 0.45 * width(fit())
    ax = rt.plot_calibration(fit(copies, groups="id", dat_test=X))
    assert (len(ax.collections), "no band" in ax.get_title()) == (0, True)


@pytest.mark.parametrize("plot", [rt.plot_calibration, rt.plot_decision_curve, rt.plot_threshold])
def test_axes_suit_a_rare_outcome(plot):
    a, chance = np.random.default_rng(0).random((2, 4000))
    assert 0.02 < plot(fit(pd.DataFrame({"a": a, "y": chance < a / 30}))).get_xlim()[1] < 0.1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rows: cuts.roc_curves({"": rows}, None),
        lambda rows: cuts.precision_recall_curves({"": rows}, None),
        lambda rows: cuts.decision_curves({"": rows}, None, limits=(0, 1)),
        lambda rows: cuts.threshold_curves(rows, None, limits=(0, 1)),
        lambda rows: calibration_curves({"": rows}, None, limits=(0, 1), n_bins=0),
    ],
)
def test_a_weight_counts_as_that_many_rows(draw):
    rows, weights = scoring_of(fit().samples["training"]), np.resize([1, 3, 2], len(X))
    copied = np.arange(len(X)).repeat(weights)
    weighted = draw(Scoring(rows.y, rows.prediction, weights * 1.0))
    repeated = draw(Scoring(rows.y.take(copied), rows.prediction.take(copied)))
    assert legend(weighted) == legend(repeated)
    for one, other in zip(weighted.lines, repeated.lines, strict=True):
        assert_allclose(one.get_xydata(), other.get_xydata(), atol=0.005)


@pytest.mark.parametrize("plot", SEVERAL)
def test_several_models_share_a_plot(plot):
    models = {"All": fit(**FOLDS), NAME: fit(X[["x0", "y"]], **FOLDS)}
    options = {"n_bins": 0} if plot is rt.plot_calibration else {}
    options |= {"limits": (0, 1)} if plot is rt.plot_decision_curve else {}
    ax = plot(models, **options)
    for line, mod in zip(ax.lines, models.values(), strict=False):
        assert_allclose(line.get_xydata(), plot(mod, **options).lines[0].get_xydata())
    assert [text.split(" (")[0] for text in legend(ax)[:2]] == ["All", NAME.replace("$", r"\$")]
    assert ax.get_title().startswith("2 models")
    assert legend(plot(list(models.values())))[1].startswith("GLM [1]")


def test_one_class_of_several():
    mod = fit(with_classes(3), rt.setup_KNN(), **FOLDS)
    every, ax = mod.out_of_fold, rt.plot_roc([mod, mod], class_="c1")
    assert_allclose(ax.lines[1].get_data(), roc(every["true"] == "c1", every["prob_c1"]))
    assert legend(rt.plot_roc({"A": mod, "B": mod}))[4].startswith("B: c1")
    assert rt.plot_decision_curve(mod, class_="c2").lines[0].get_ydata()[0] == pytest.approx(1 / 3)


def test_a_refitted_model_shows_its_assessment():
    final = rt.refit(mod := fit(**FOLDS), X)
    assert rt.plot_roc(final).get_title() == rt.plot_roc(mod).get_title()
    assert "training sample\n90 predictions" in rt.plot_roc(final, "training").get_title()


@pytest.mark.parametrize("metric", ["auc", "calibration_slope"])
def test_present_draws_the_intervals_of_performance(metric):
    models = [fit(**FOLDS), fit(X[:45], dat_test=X[45:])]
    ax = rt.present(models, metric, confidence_level=0.8)
    table = pd.concat(rt.performance(mod, [metric], confidence_level=0.8) for mod in models)
    assert_allclose(ax.lines[0].get_xdata(), table["estimate"])
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], table[["lower", "upper"]])
    assert "intervals" not in rt.present(fit(), metric).get_title()


@pytest.mark.parametrize("plot", [*SEVERAL, rt.plot_threshold])
def test_a_model_that_predicts_one_risk_can_be_drawn(plot):
    ax = plot(fit(learner=rt.setup_CART(cp=1)))
    ax.figure.canvas.draw()
    assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: rt.plot_roc({}), r"plot_roc\(\) got no models"),
        (lambda: rt.plot_roc([fit(), fit(**FOLDS)]), "has training scores"),
        (lambda: rt.plot_roc(fit(), class_="No"), "class_ must be one of 'Yes'"),
        (lambda: rt.plot_threshold([fit()]), "takes a model"),
        (lambda: rt.plot_threshold(fit(with_classes(3), rt.setup_KNN())), "Name it as class_"),
        (lambda: rt.plot_decision_curve(fit(), limits=(0.5, 0.1)), "a lower and a higher"),
        (lambda: rt.plot_calibration(fit(), confidence_level=95), "confidence_level must be"),
    ],
)
def test_errors_say_why_and_leave_no_figure(draw, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        draw()
    assert not pyplot.get_fignums()
