"""The picture of a CART."""

import pandas as pd
import pytest

import pyrtemis as rt
from tests.learners.fitting import fit

X = pd.DataFrame({"$a": [1, 2, 3, 4], "y": [0.0, 0, 10, 30]})


def test_each_node_stands_under_its_rule_and_between_its_children():
    ax = rt.plot_tree(fit(X, rt.setup_CART()))
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert places["10\nn = 4"] == (1.25, 0)
    assert (places["0\nn = 2"], places["30\nn = 1"]) == ((0, 2), (2, 1))
    assert places[r"\$a ≥ 3.5"][0] == 2
    ax.figure.canvas.draw()


def test_a_deep_tree_is_cut_and_says_so():
    assert "3 highest of 5 nodes" in rt.plot_tree(fit(X, rt.setup_CART()), depth=1).get_title()


def test_a_bare_root_shows_its_class():
    x = pd.DataFrame({"a": 1, "y": [*"ppq"] * 4})
    assert [t.get_text() for t in rt.plot_tree(fit(x, rt.setup_CART())).texts] == ["p 67%\nn = 12"]


def test_another_learner_is_refused():
    with pytest.raises(rt.ConfigTypeError, match="setup_CART"):
        rt.plot_tree(fit(X, rt.setup_GLM()))
