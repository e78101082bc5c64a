"""`plot_effect` draws what `effects` gives."""

import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit, planted


@pytest.mark.parametrize("feature", ["signal", "day", "ward", "flag"])
def test_each_class_gets_its_curve_or_its_dots(feature):
    x = planted("multiclass")
    mod = fit(x, rt.setup_CART())
    ax = rt.plot_effect(mod, x, feature, n_points=5)
    table = rt.effects(mod, x, feature, n_points=5)["estimate"]
    for line, name in zip(ax.lines, "abc", strict=False):
        assert_allclose(line.get_data()[feature in ("signal", "day")], table[name])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list("abc")


def test_a_smooth_has_its_band():
    x = planted("binary")
    mod = fit(x, rt.setup_GAM())
    ax = rt.plot_effect(mod, x, "signal", "smooth", n_points=5)
    table = rt.effects(mod, x, "signal", "smooth", n_points=5)
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*table.lower, *table.upper}
    assert ax.get_ylabel() == "Change in log odds of yes"
