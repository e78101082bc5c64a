"""How results show in notebooks."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from pyrtemis import review, setup_GLM, setup_KFold, setup_LOOCV, train, treat, vtreat

MARKUP = "<b>a & b</b>"
PRICE = "$5 to $10"
LINE = pd.DataFrame({"x": [0.0, 1, 2, 3], "y": [0.0, 2, 1, 3]})


class Page(HTMLParser):
    """What a browser makes of a result: its tags, its text, and the cells of each table row."""

    def __init__(self, result):
        super().__init__()
        self.tags, self.text, self.rows = [], "", []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.text += data
        if self.tags[-1][0] in ("th", "td") and data.strip():
            self.rows[-1].append(data)


def fit(x, **arguments):
    return train(x, hyperparameters=setup_GLM(), verbosity=0, **arguments)


def awkward():
    rng = np.random.default_rng(0)
    columns = {MARKUP: rng.choice([MARKUP, PRICE, "c"], 90), "y": rng.choice([MARKUP, PRICE], 90)}
    return pd.DataFrame(columns)


def test_a_model_has_a_column_for_each_sample():
    # The line is 0.3 + 0.8 x, which misses by 0.3, 0.9, 0.9 and 0.3.
    rows = Page(fit(LINE, dat_test=pd.DataFrame({"x": [1.0], "y": [3.1]}))).rows
    assert rows[:2] == [["Training", "Test"], ["MAE", "0.600", "2.000"]]
    assert rows[-1] == ["R²", "0.640", "NA"]


def test_leave_one_out_shows_pooled_test_metrics():
    # Each residual is divided by 1 - leverage: 1, 9/7, 9/7 and 1.
    rows = Page(fit(LINE, outer_resampling_config=setup_LOOCV())).rows
    assert rows[0] == ["Training mean", "Training SD", "Test, pooled"]
    assert rows[1][-1] == "1.143"


def test_a_resampled_classifier_shows_what_it_prints():
    mod = fit(awkward(), outer_resampling_config=setup_KFold(n_resamples=3, seed=1))
    page = Page(mod)
    [(*_, mean, sd)] = [row for row in page.rows if row[0] == "AUC"]
    assert f"AUC: {mean} ({sd})" in str(mod.metrics_test)
    assert "Tested using 3 independent folds." in page.text
    assert f"(positive class: {mod.positive_class})" in page.text
    assert sum(int(cell) for row in page.rows[-2:] for cell in row[1:]) == 90


RESULTS = {
    "model": fit,
    "resampled": lambda x: fit(x, outer_resampling_config=setup_KFold(n_resamples=3, seed=1)),
    "review": lambda x: review(fit(x[:60], dat_test=x[60:], question=MARKUP)),
    "treatments": lambda x: treat(x, verbosity=0),
    "plan": lambda x: vtreat.designTreatmentsC(x, [MARKUP], "y", PRICE, verbose=False),
    "experiment": lambda x: vtreat.mkCrossFrameCExperiment(x, [MARKUP], "y", PRICE, verbose=False),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_names_stay_text(make):
    page = Page(make(awkward()))
    assert MARKUP in page.text
    assert "b" not in dict(page.tags)
    assert page.tags[0] == ("div", {"class": "tex2jax_ignore mathjax_ignore"})


def test_a_long_table_is_cut_and_says_so():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 501))).add_prefix("x")
    page = Page(treat(x, verbosity=0))
    assert len(page.rows) < 70
    assert "500 rows" in page.text
