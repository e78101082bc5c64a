"""Survival curves, and the plots of risks at a horizon."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit, planted_survival


def followed(**options):
    return fit(planted_survival(), rt.setup_Cox(), followup="days", **{"horizon": 200} | options)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_a_curve_its_band_and_the_numbers_at_risk_by_hand():
    ax = rt.draw_survfit([1, 2, 2, 3, 5], [1, 1, 0, 1, 0], xlim=(0, 5))
    assert_allclose(ax.lines[0].get_xydata(), [[0, 1], [1, 0.8], [2, 0.6], [3, 0.3], [5, 0.3]])
    assert_allclose(ax.lines[1].get_xydata(), [[2, 0.6], [5, 0.3]])
    lowest = ax.collections[0].get_paths()[0].vertices[:, 1].min()
    assert lowest == pytest.approx(0.3 / np.exp(1.959964 * (1 / 20 + 1 / 12 + 1 / 2) ** 0.5))
    assert texts(ax) == ["At risk", "All", "5", "5", "4", "2", "1", "1"]


def test_risk_groups_count_each_case_once_and_are_in_order():
    ax = rt.plot_survival(
        followed(outer_resampling_config=rt.setup_KFold(n_resamples=3, n_repeats=2))
    )
    labels = texts(ax)
    assert [labels[labels.index(name) + 1] for name in ("Low", "Middle", "High")] == ["80"] * 3
    observed = [np.interp(200, *line.get_data()) for line in ax.lines[:6:2]]
    predicted = [line.get_ydata()[-1] for line in ax.lines[6:]]
    assert observed == sorted(observed, reverse=True)
    assert_allclose(predicted, observed, atol=0.1)


def test_plots_of_risks_undo_the_censoring():
    mod = followed()
    auc, brier = (mod.metrics_training.scores[name] for name in ("auc", "brier_score"))
    assert f"AUC {auc:.3f}" in rt.plot_roc(mod).get_legend().get_texts()[0].get_text()
    assert f"Brier {brier:.3f}" in rt.plot_calibration(mod).get_legend().get_texts()[0].get_text()
    x = planted_survival()
    kaplan_meier = rt.draw_survfit(x["days"], x["y"]).lines[0].get_xydata()
    risk = 1 - kaplan_meier[kaplan_meier[:, 0] <= 200][-1, 1]
    assert rt.plot_decision_curve(mod).lines[0].get_ydata()[0] == pytest.approx(risk)


def test_with_no_horizon_only_the_curves_can_be_drawn():
    mod = followed(horizon=None)
    assert "survival by predicted risk" in rt.plot_true_pred(mod).get_title()
    with pytest.raises(rt.ConfigError, match="has no horizon"):
        rt.plot_calibration(mod)
    with pytest.raises(rt.ConfigError, match="followup"):
        rt.plot_survival(fit(planted_survival(), rt.setup_GLM()))


@pytest.mark.parametrize(("n_times", "n_bands"), [(3, 3), (60, 0)])
def test_periods_get_no_bands_of_independent_rows(n_times, n_bands):
    x = planted_survival()
    x.insert(0, "entry", np.arange(len(x)) % n_times)
    mod = fit(x, rt.setup_Cox(), followup="days", order_by="entry")
    assert len(rt.plot_survival(mod).collections) == n_bands
