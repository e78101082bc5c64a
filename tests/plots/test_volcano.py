import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis.plots.canvas import BLUE, RED

ESTIMATES = pd.Series([-2, 0.1, 3, np.nan], ["down", "flat", "$\\up$", "none"])
P = [0.001, 0.5, 0.0, 0.01]


def points(ax, color):
    [line] = [line for line in ax.lines if line.get_color() == color]
    return line.get_xydata().tolist()


def labels(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def mass(k):
    y = rt.rnormmat(60, k, return_df=True, seed=1)
    return rt.massGLM(pd.DataFrame({"dose": y["V1"] - y["V3"]}), y, verbosity=0)


def test_a_volcano_shows_adjusted_p_values_by_side_and_names_the_significant():
    ax = rt.draw_volcano(ESTIMATES, P)
    # Holm's factor for the second least of three is 2.
    np.testing.assert_allclose(points(ax, BLUE), [[-2, -np.log10(0.002)]])
    assert 300 < points(ax, RED)[0][1] < np.inf
    assert labels(ax) == ["Low (1)", "NS (1)", "High (1)", "Threshold"]
    assert [text.get_text() for text in ax.texts] == ["down", "\\$\\up\\$"]
    assert ax.get_title() == "2 of 3 tests significant; 1 more not drawn"


def test_groups_and_a_transform_replace_the_defaults():
    group = ["a", None, "b", "b"]
    ax = rt.draw_volcano(
        ESTIMATES, P, None, group, 0, 0.05, "none", lambda p: 1 - p, annotate=False
    )
    assert points(ax, BLUE) == [[-2, 0.999]]
    assert labels(ax) == ["a (1)", "b (1)", "NA (1)", "Threshold"]
    assert not ax.texts


@pytest.mark.parametrize("k", [6, 60])
def test_the_volcano_and_the_manhattan_plot_agree(k):
    mod = mass(k)
    volcano, manhattan = rt.plot_volcano(mod), rt.plot_manhattan(mod)
    for color, row in (RED, 0), (BLUE, 2):
        [[estimate, height]] = points(volcano, color)
        assert estimate == mod.summary["Coefficient_dose"][row]
        assert points(manhattan, color) == [[row + 1, height]]
    assert "V3" in [text.get_text() for text in [*manhattan.texts, *manhattan.get_xticklabels()]]


def test_an_endless_coefficient_does_not_stretch_the_axis():
    y = rt.rnormmat(60, 3, return_df=True, seed=1)
    with pytest.warns(rt.SeparationWarning):
        mod = rt.massGLM(pd.DataFrame({"dose": y["V1"]}), y > 0, verbosity=0)
    ax = rt.plot_volcano(mod)
    assert ax.get_xlim()[1] < 2
    assert "1 more not drawn" in ax.get_title()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rt.draw_volcano([1, 2], [0.1]), "one value for each test"),
        (lambda: rt.draw_volcano([1], [3]), "from 0 to 1"),
        (lambda: rt.draw_volcano([1], [np.nan]), "No test"),
        (lambda: rt.draw_volcano([1], [0.1], group=["a", "b"]), "a label for each"),
        (lambda: rt.draw_volcano([1], [0.1], p_adjust_method="sidak"), "p_adjust_method"),
        (lambda: rt.plot_manhattan(mass(4), "age"), "dose"),
        (lambda: rt.plot_volcano(ESTIMATES), "massGLM"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        call()
