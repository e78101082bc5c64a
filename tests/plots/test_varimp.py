import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt


@pytest.fixture(scope="module")
def mod():
    x = pd.DataFrame(np.random.default_rng(1).normal(size=(90, 4)), columns=list("abcd"))
    folds = rt.setup_KFold(n_resamples=3, seed=1)
    x["y"] = x @ [1, 8, 4, 2]
    return rt.train(
        x, hyperparameters=rt.setup_CART(cp=0), outer_resampling_config=folds, verbosity=0
    )


@pytest.mark.parametrize(
    ("given", "n"),
    [({"plot_top": 3}, 3), ({"plot_top": 0.5}, 2), ({"plot_top": 1}, 4), ({"show_top": 1}, 1)],
)
def test_r_s_names_for_the_number_of_bars(mod, given, n):
    assert len(rt.plot_varimp(mod, **given).patches) == n


def test_standing_bars_at_the_median(mod):
    ax = rt.plot_varimp(mod, orientation="v", summarize_fn="median")
    medians = rt.get_varimp(mod).median(axis=1).sort_values(ascending=False)
    assert [label.get_text() for label in ax.get_xticklabels()] == list(medians.index)
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], medians)
    assert ax.get_ylabel() == rt.plot_varimp(mod).get_xlabel()
    assert set(ax.lines[-1].get_xdata()) == {0, 1, 2, 3}


def test_only_the_learner_s_own_measure_is_taken(mod):
    assert len(rt.plot_varimp(mod, measure=mod.models[0].varimp.name).patches) == 4
    with pytest.raises(rt.ConfigError, match="measure must be one of"):
        rt.plot_varimp(mod, measure="Cover")
