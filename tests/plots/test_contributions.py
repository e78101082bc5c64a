"""The plots of Shapley values show the values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit, planted

X = planted("binary", 60)
X = X.assign(signal=X["signal"].mask(X.index < 4)).rename(columns={"ward": "$ward^$"})


@pytest.fixture(scope="module")
def explanation():
    return rt.explain(fit(X, rt.setup_Ranger(num_trees=5)), X)


def test_a_beeswarm_has_every_case_of_the_largest_features(explanation):
    ax = rt.plot_beeswarm(explanation, top=2)
    largest = explanation.phi["yes"][rt.get_varimp(explanation)["yes"].nlargest(2).index]
    across, up = np.asarray(ax.collections[0].get_offsets()).T
    assert_allclose(across, largest.T.to_numpy().ravel())
    assert_allclose(up, np.repeat([0, 1], 60), atol=0.401)
    assert "the 2 largest of 5 features" in ax.get_title()


def test_a_waterfall_leads_from_the_baseline_to_the_prediction(explanation):
    ax = rt.plot_waterfall(explanation, 1, top=3)
    first, *_, last = ax.patches
    assert first.get_x() == pytest.approx(explanation.baseline["yes"][1])
    assert last.get_x() + last.get_width() == pytest.approx(explanation.predicted["yes"][1])
    assert ax.get_yticklabels()[-1].get_text() == "2 other features"


def test_dependence_shows_numbers_gaps_and_levels(explanation):
    phi, ax = explanation.phi["yes"], rt.plot_dependence(explanation, "signal")
    assert_allclose(ax.collections[0].get_offsets(), np.c_[X["signal"], phi["signal"]][4:])
    assert_allclose(ax.lines[0].get_ydata(), phi["signal"][:4])
    ax = rt.plot_dependence(explanation, "$ward^$")
    assert_allclose(ax.collections[1].get_offsets()[:, 0], phi["$ward^$"][X["$ward^$"] == "med"])
    ax.figure.canvas.draw()
