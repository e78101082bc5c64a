"""`report()`: what its file holds, and what it must never hold."""

import re
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import pyrtemis as rt
from tests.learners.fitting import fit, planted, planted_counts, planted_survival

FOLDS = rt.setup_KFold(n_resamples=3, seed=7)
GLM = rt.setup_GLM()
TABLES = {
    "numbers": lambda **k: planted("regression", **k),
    "binary": lambda **k: planted("binary", **k),
    "classes": lambda **k: planted("multiclass", **k),
    "counts": planted_counts,
    "survival": planted_survival,
    "scores": planted_survival,
}
RUNS = {
    "numbers": {"hyperparameters": GLM},
    "binary": {"hyperparameters": GLM, "calibration_config": rt.setup_Calibration()},
    "classes": {"hyperparameters": rt.setup_GLMNET(lambda_=0.01)},
    "counts": {"hyperparameters": rt.setup_GLM(family="poisson"), "exposure": "days"},
    "survival": {
        "hyperparameters": rt.setup_Cox(strata="flag"),
        "followup": "days",
        "horizon": 200,
    },
    "scores": {"hyperparameters": rt.setup_Cox(), "followup": "days"},
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.words = set(), [], []
        self.feed(path.read_text(encoding="utf-8").replace("<wbr>", ""))
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.words.append(data)


@cache
def studied(kind):
    x = TABLES[kind]()
    x = x.assign(signal=x["signal"].mask(x.index % 20 == 3), ward=x["ward"].mask(x.index % 30 == 1))
    run = RUNS[kind] | {"treatment_config": rt.setup_Treatments()}
    return x, rt.refit(fit(x, **run, outer_resampling_config=FOLDS), x)


@pytest.fixture(scope="module", params=RUNS)
def whole(request, tmp_path_factory):
    x, mod = studied(request.param)
    other = evolved(x, RUNS[request.param])
    given = {"external": TABLES[request.param](seed=1), "compare": {"Other": other}, "by": "flag"}
    return x, mod, rt.report(mod, tmp_path_factory.mktemp("report") / "study.html", x, **given)


def evolved(x, run):
    return fit(x.drop(columns="ward").fillna({"signal": 0}), **run, outer_resampling_config=FOLDS)


def test_every_outcome_gets_every_part(whole):
    _, mod, made = whole
    page = Page(made.path)
    assert not page.tags & {"script", "link", "iframe", "object", "svg"}
    assert all(link.startswith(("#s", "data:image/svg+xml;base64,")) for link in page.links)
    assert {"The training cases", "Performance by flag", "Importance"} <= made.tables.keys()
    assert {"Performance: External", "The cases of each table", "TRIPOD+AI"} <= made.tables.keys()
    assert any(title.startswith("Differences in test") for title in made.tables)
    assert all(f"{title}" in page.text for title in [*made.tables, *made.figures])
    table = made.tables["Performance"]
    pd.testing.assert_frame_equal(table, rt.performance(mod, list(table.index)))
    ends = re.search(r"Table \d+\. Performance\s.*?([\d.]+) to ([\d.]+)", page.text, re.DOTALL)
    for text, end in zip(ends.groups(), table[["lower", "upper"]].iloc[0], strict=True):
        assert text == f"{end:.{len(text.partition('.')[2])}f}"
    assert made.tables["The review's findings"].equals(rt.review(mod).findings)
    assert made.tables["Importance"].index[0] == "signal"
    assert ("Decision curve" in made.figures) == ("oe_ratio" in table.index)
    seeds = made.tables["Versions and seeds"].set_index("Item")["Value"]
    assert list(seeds.filter(like="Seed")) == ["1", "7"]


def test_the_printed_equation_gives_the_predictions(whole):
    x, mod, made = whole
    text, equation = Page(made.path).text, made.tables["The equation"]
    terms = {"(Intercept)": np.ones(len(x))}
    for name, column in x.iloc[:, :-1].items():
        terms[f"{name} is missing"] = column.isna()
        if name == "day":
            terms["day (days since 1970)"] = (column - pd.Timestamp(0)).dt.days
        elif name in ("signal", "days"):
            terms[name] = column.fillna(0)
        else:
            terms |= {
                f"{name} = {str(v).upper() if name == 'flag' else v}": column == v for v in column
            }
    scores = pd.DataFrame(terms).astype(float)[equation.index].to_numpy() @ equation.to_numpy()
    if line := re.search(r"multiply the score by (\S+), and add (\S+)\.(\s|$)", text):
        scores = scores * float(line[1]) + float(line[2])
    inverses = {
        "is 1 / (1 + exp(-score))": expit,
        "is exp(score) times days": lambda s: np.exp(s) * x[["days"]].to_numpy(),
        "is 1 - exp(-exp(score))": lambda s: -np.expm1(-np.exp(s)),
        "exp(score) over the sum": lambda s: softmax(s, axis=1),
        "is the score.": lambda s: s,
        "log of the case's hazard ratio": lambda s: s,
    }
    [inverse] = [each for words, each in inverses.items() if words in text]
    assert_allclose(inverse(scores).squeeze(), rt.predict(mod, x), rtol=1e-6, atol=1e-9)


def test_where_steps_bend_a_feature_the_equation_says_what_it_lacks(tmp_path):
    x = planted("regression")[["signal", "y"]]
    steps = {"preprocessor_config": rt.setup_SupervisedPreprocessor(numeric_cut_n=3)}
    made = rt.report(mod := fit(x, GLM, **steps), tmp_path / "a.html", x)
    assert_allclose(made.tables["The equation"]["Coefficient"], rt.coef(mod))
    assert "predicting needs the saved model too" in Page(made.path).text
    plain = rt.report(mod := fit(x, GLM), tmp_path / "a.html").tables["The equation"].to_numpy()
    assert_allclose(plain[0] + plain[1] * x["signal"], rt.predict(mod, x))


def test_table_1_by_hand(tmp_path):
    x = pd.DataFrame(
        {
            "age": [*range(1, 13), np.nan, np.nan] * 2,
            "ward": ["icu"] * 20 + ["med"] * 6 + ["eye", "ear"],
            "y": ["no"] * 14 + ["yes"] * 14,
        }
    )
    table = rt.report(fit(x, rt.setup_CART()), tmp_path / "a.html", x).tables["The training cases"]
    assert list(table.columns[2:]) == ["All (n = 28)", "y: no (n = 14)", "y: yes (n = 14)"]
    assert table.to_numpy().tolist() == [
        ["age", "", *["6.5 (3.75 to 9.25)"] * 3],
        ["", "(missing)", "<5", "<5", "<5"],
        ["ward", "icu", "20 (71.4%)", "14 (100.0%)", "6 (42.9%)"],
        ["", "med", "6 (21.4%)", "0 (0.0%)", "6 (42.9%)"],
        ["", "(2 others)", "<5", "0 (0.0%)", "<5"],
    ]


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("learner", [GLM, rt.setup_CART(minbucket=1)], ids=["GLM", "CART"])
def test_no_single_case_is_shown(learner, given, tmp_path):
    x = planted("regression").set_axis([f"case-{k}" for k in range(240)])
    x.loc["case-9", ["ward", "signal", "y"]] = "Quincy's room", 7.654321, 98.7654
    mod = rt.refit(fit(x, learner, outer_resampling_config=FOLDS), x)
    made = rt.report(mod, tmp_path / "a.html", x if given else None, by=x["ward"])
    labels = [
        t.get_text()
        for f in made.figures.values()
        for t in f.findobj(lambda a: hasattr(a, "get_text"))
    ]
    assert not re.search(r"Quincy|case-|7\.65|98\.[78]", " ".join([Page(made.path).text, *labels]))


def test_users_text_stays_text(tmp_path):
    sly = '<script>alert("x")</script>&amp;$\\frac$'
    x = planted("binary").rename(columns={"signal": sly}).replace({"icu": sly, "yes": f"z{sly}"})
    mod = fit(x[:150], GLM, dat_test=x[150:], question=sly)
    page = Page(rt.report(mod, tmp_path / "a.html", x[:150], external={sly: x[150:]}).path)
    assert "script" not in page.tags
    assert page.words.count(sly) >= 4


def test_states_only_what_was_computed(tmp_path):
    x, mod = studied("binary")
    rt.save(mod, tmp_path / "model.pyrtemis", rows=False)
    for model, words in [
        (fit(x.dropna(), rt.setup_KNN()), "The model had no test sample"),
        (rt.load(tmp_path / "model.pyrtemis"), "saved without its rows"),
    ]:
        made = rt.report(model, tmp_path / "a.html")
        status = made.tables["TRIPOD+AI"].set_index("Item")["Status"]
        assert words in Page(made.path).text
        assert "95%" not in made.methods
        assert not {"Performance", "The training cases"} & made.tables.keys()
        assert list(status[["12a", "20b", "23a"]]) == ["covered", "to write", "to write"]


def test_the_methods_follow_the_config(tmp_path):
    x = planted("binary").assign(id=lambda x: x.index // 2)[["id", "signal", "ward", "y"]]
    learner = rt.setup_KNN(k=rt.tune_over(5, 25))
    mod = fit(x, learner, groups="id", threshold=0.3, outer_resampling_config=FOLDS)
    made = rt.report(final := rt.refit(mod, x), tmp_path / "a.html", x)
    for words in (
        "the probability of y = yes from 2 predictors",
        "with k tuned over [5, 25].",
        f"Tuning chose k = {final.hyperparameters.k}.",
        "judged its candidates by Brier score",
        "positive from a probability of 0.3.",
        "Rows with the same id were kept together",
        "tested using 3-fold cross-validation",
    ):
        assert words in made.methods
    assert "of held-out cases gets if a predictor is shuffled" in Page(made.path).text


def test_replaces_only_a_report_and_writes_the_same_one_again(tmp_path):
    x, path = planted("regression")[["signal", "y"]], tmp_path / "a.html"
    mod = fit(x[:100], GLM, dat_test=x[100:])
    first = rt.report(mod, path).path.read_bytes()
    assert rt.report(mod, path).path.read_bytes() == first
    path.write_text("my notes")
    with pytest.raises(rt.FileError, match="exists already"):
        rt.report(mod, path)
    assert path.read_text() == "my notes"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: {"x": x[::-1]}, "not the table that the model was trained on"),
        (lambda x: {"x": x, "by": "ward"}, "Give a Series of the tested table"),
        (lambda x: {"external": fit(x, rt.setup_CART(), dat_test=x)}, "evaluate.. of this model"),
        (lambda x: {"compare": [1]}, "takes a dict of models"),
    ],
)
def test_refuses_what_is_not_of_this_study(arguments, message, tmp_path):
    x = planted("regression")
    mod = fit(x, GLM, dat_test=planted("regression", seed=1))
    with pytest.raises(rt.PyrtemisError, match=message):
        rt.report(mod, tmp_path / "a.html", **arguments(x))
    assert not list(tmp_path.iterdir())


def test_the_methods_claim_no_order_or_groups_that_the_test_cases_lack(written):
    x = planted("regression", 120)
    x.insert(0, "week", np.arange(120))
    early, late, bare = x[:60], x[60:], x[60:].drop(columns="week")
    claim, mod = "tested on later rows", fit(early, GLM, order_by="week")
    assert claim in written(rt.evaluate(mod, late))[1]
    with pytest.warns(rt.DataWarning, match="new lacks the time column week"):
        blind = rt.evaluate(mod, bare)
    with pytest.warns(rt.LeakageWarning, match="not after the last"):
        backwards = rt.evaluate(mod, late.assign(week=late["week"] - 100))
    assert claim not in written(backwards)[1]
    assert claim not in written(blind)[1]
    assert "no account of their order" in written(mod, external=blind)[1]
    with pytest.warns(rt.DataWarning, match="without the group column"):
        assert "kept together" not in written(fit(early, GLM, groups="week", dat_test=bare))[1]
