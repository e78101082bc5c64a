"""The fix that a message names exists, is allowed in that situation, and ends the trouble."""

import ast
import re
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import extend, parity, vtreat

PUBLIC = {
    name: getattr(face, name)
    for face in (vtreat, parity, extend, rt)
    for name in dir(face)
    if callable(getattr(face, name))
}
PASSES_ON = {
    "preprocess": rt.setup_Preprocessor,
    "treat": rt.setup_Treatments,
    **dict.fromkeys(["validate", "permutation_test", "bias_variance"], rt.train),
}
FOLDS = rt.setup_KFold(n_resamples=3, seed=1)

_draws = np.random.default_rng(1)
X = pd.DataFrame(_draws.normal(size=(90, 2)), columns=["a", "b"])
NUMBERS = X.assign(y=X["a"] + _draws.normal(size=90))
CLASSES = X.assign(y=np.where(NUMBERS["y"] > 0, "yes", "no"))
COUNTS = X.assign(days=_draws.uniform(1, 3, 90), y=_draws.poisson(2, 90))
IN_ORDER = NUMBERS.assign(day=range(90))[["day", *NUMBERS]]


def texts():
    """Every string of the package, with `_` for what is filled in."""
    for path in Path(rt.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.JoinedStr):
                parts = (p.value if isinstance(p, ast.Constant) else "_" for p in node.values)
                yield path.name, "".join(parts)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield path.name, node.value


def calls(text):
    """Each call's name and keywords, the innermost first."""
    while found := re.search(r"([\w.]*)\(([^()]*)\)", text):
        yield found[1], re.findall(r"\b([a-zA-Z]\w*)=", found[2])
        text = text[: found.start()] + text[found.end() :]


def test_every_setup_and_argument_that_a_text_names_exists():
    wrong, n_checked = [], 0
    for file, text in texts():
        for name, keywords in calls(text):
            if name in PUBLIC and (keywords := [key for key in keywords if "__" not in key]):
                own = PUBLIC[name], PASSES_ON.get(name, PUBLIC[name])
                known = {argument for each in own for argument in signature(each).parameters}
                wrong += [f"{file}: {name}({key}=)" for key in keywords if key not in known]
                n_checked += 1
            elif re.fullmatch(r"setup_[a-zA-Z]+", name) and name not in PUBLIC:
                wrong.append(f"{file}: {name}()")
    assert not wrong
    assert n_checked > 50


def train(x, hyperparameters=None, **arguments):
    seeded = rt.setup_SerialExecution(seed=1)
    learner = hyperparameters or rt.setup_GLM()
    return rt.train(x, hyperparameters=learner, execution_config=seeded, verbosity=0, **arguments)


def refusal(verb, *arguments, **keywords):
    with pytest.raises(rt.PyrtemisError) as caught:
        verb(*arguments, **keywords)
    return str(caught.value)


def advised(text):
    """The keyword arguments that a message spells out."""
    pairs = re.findall(r"(\w+)=(True|False|setup_\w+\([^)]*\))", text)
    assert pairs, text
    return {name: eval(value, dict(PUBLIC)) for name, value in pairs}


def suggestion(mod, code):
    return rt.review(mod).findings.set_index("code").loc[code, "suggestion"]


def without_rows(mod, folder):
    rt.save(mod, folder / "bare.pyrtemis", rows=False)
    return rt.load(folder / "bare.pyrtemis")


def test_rows_in_time_order_are_advised_splits_that_keep_it():
    mod = train(IN_ORDER, order_by="day")
    with pytest.warns(rt.LeakageWarning) as caught:
        rt.permutation_importance(mod, IN_ORDER)
    said = suggestion(mod, "NO_TEST_SET"), refusal(rt.performance, mod), str(caught[0].message)
    for text in said:
        assert len(rt.performance(train(IN_ORDER, order_by="day", **advised(text)), ["mse"]))
    assert "outer_resampling_config" not in refusal(rt.conformal, mod, X)
    assert "Use review()" in refusal(rt.permutation_test, IN_ORDER, order_by="day")


@pytest.mark.parametrize("dtype", ["category", "str", "bool"])
@pytest.mark.parametrize(
    ("verb", "setup"), [(rt.cluster, rt.setup_KMeans), (rt.decomp, rt.setup_PCA)]
)
def test_the_advised_options_encode_any_labels(dtype, verb, setup):
    x = X[["a"]].assign(f=(X["b"] > 0).astype(dtype))
    options = advised(refusal(verb, x, config=setup(k=2), verbosity=0))
    fitted = rt.preprocess(x, verbosity=0, **options)
    assert "preprocessed(x)" in refusal(verb, fitted, config=setup(k=2), verbosity=0)
    verb(rt.preprocessed(fitted), config=setup(k=2), verbosity=0)
    if verb is rt.decomp:
        steps = rt.setup_SupervisedPreprocessor(**options)
        train(x.join(NUMBERS["y"]), preprocessor_config=steps, decomposition_config=setup(k=2))


def test_infinite_values_are_not_left_to_an_imputer():
    x = NUMBERS.assign(a=X["a"].mask(X.index == 80, np.inf))
    for verb, setup in (rt.cluster, rt.setup_KMeans), (rt.decomp, rt.setup_PCA):
        assert "make infinite values missing" in refusal(verb, x, config=setup(k=2), verbosity=0)
    run = {"dat_test": x[60:], "preprocessor_config": rt.setup_SupervisedPreprocessor(impute=True)}
    with pytest.warns(rt.UnscoredWarning):
        fix = advised(suggestion(train(x[:60], **run), "UNSCORED_CASES"))
    assert train(x[:60], **run | fix).predicted_test.notna().all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_advised_code_drops_the_bad_outcomes(value):
    x = NUMBERS.assign(y=NUMBERS["y"].mask(X.index < 3, value))
    code = refusal(train, x).partition("for example with ")[2].removesuffix(".")
    assert len(train(eval(code, {"x": x, "np": np})).y_training) == 87


def test_counts_are_advised_a_penalized_learner_that_takes_them():
    run = {"exposure": "days", "outer_resampling_config": FOLDS}
    mod = train(COUNTS[:24], rt.setup_GLM(family="poisson"), **run)
    [setup] = re.findall(r"setup_\w+\(.*?\)", suggestion(mod, "FEW_CASES_PER_PREDICTOR"))
    train(COUNTS[:24], eval(setup, dict(PUBLIC)), **run)


def test_findings_do_not_advise_what_is_set_or_would_be_refused():
    run = {"outer_resampling_config": FOLDS}
    selected = train(NUMBERS[:20], selection_config=rt.setup_FeatureSelection(k=2), **run)
    assert "selection_config a lower k" in suggestion(selected, "FEW_CASES_PER_PREDICTOR")
    strict = train(CLASSES, threshold=0.9999, **run)
    assert "another threshold" in suggestion(strict, "CLASS_NEVER_PREDICTED")
    three = X.assign(y=pd.cut(NUMBERS["y"].rank(), [0, 42, 84, 90]))
    weighted = train(three, rt.setup_GLMNET(lambda_=0.1), weights=1 + X.index % 2, **run)
    assert "ifw" not in suggestion(weighted, "CLASS_NEVER_PREDICTED")
    copied = train(pd.concat([NUMBERS, NUMBERS]), **run)
    assert "threshold" not in suggestion(copied, "LEAK_DUPLICATE_CASES")


def test_counts_of_0_and_1_are_not_taken_for_classes():
    x = COUNTS.assign(y=COUNTS["y"] % 2)
    train(x, rt.setup_CART(), exposure="days")
    train(x, rt.setup_GLM(family="poisson"))
    with pytest.warns(rt.DataWarning, match="positive_class=1"):
        train(x)


def test_quantiles_are_not_advised_for_classes_or_counts():
    counts = train(COUNTS, rt.setup_GLM(family="poisson"), exposure="days")
    for mod in counts, train(CLASSES):
        assert "quantreg" not in refusal(rt.conformal, mod, COUNTS, config=rt.setup_CQR())


def test_a_resampled_model_without_rows_is_not_sent_in_a_circle(tmp_path):
    mod = without_rows(train(NUMBERS[:60], outer_resampling_config=FOLDS), tmp_path)
    assert "evaluate(mod.models[0], new)" in refusal(rt.performance, mod)
    for text in refusal(rt.evaluate, mod, NUMBERS[60:]), refusal(rt.summary, mod):
        assert "refit" not in text
    assert "evaluate" not in refusal(rt.refit, mod, NUMBERS[:60])
    assert len(rt.performance(rt.evaluate(mod.models[0], NUMBERS[60:]), ["mse"]))


def test_a_model_without_rows_serves_other_verbs_once_it_is_evaluated(tmp_path):
    whole, test, other = train(CLASSES[:40]), CLASSES[40:65], CLASSES[65:]
    bare = without_rows(whole, tmp_path)
    assert "evaluate(mod, new)" in refusal(rt.performance, bare)
    mod = rt.evaluate(bare, test)
    pd.testing.assert_series_equal(risks := rt.predict(mod, other), rt.predict(whole, other))
    rt.evaluate(mod, other)
    rt.permutation_importance(mod, other)
    rt.conformal(mod, other, verbosity=0)
    rt.report(mod, tmp_path / "report.html")
    for each in bare, mod:
        assert refusal(rt.calibrate, each, risks, other["y"]).endswith("the file that has them.")


def test_a_verb_that_a_learner_lacks_points_to_one_that_it_has():
    tree = train(NUMBERS, rt.setup_CART(), outer_resampling_config=FOLDS)
    assert refusal(rt.summary, tree).endswith("get_varimp().")
    assert refusal(rt.summary, train(NUMBERS, rt.setup_GLMNET(lambda_=0.1))).endswith("coef().")
    forest = train(NUMBERS, rt.setup_Ranger(num_trees=5, importance="none"))
    assert refusal(rt.coef, forest).endswith("permutation_importance().")


def test_train_says_that_the_advised_arguments_are_those_of_read(tmp_path):
    (path := tmp_path / "x.csv").write_bytes("a,y\né,1\nb,2\n".encode("cp1252"))
    assert "Those are arguments of read()" in refusal(train, path)


def test_matching_advises_only_what_is_not_yet_set():
    with pytest.warns(rt.DataWarning, match="larger pool, or pass norepeats=False.$"):
        rt.matchcases(X, X[:2], verbosity=0)
    with pytest.warns(rt.DataWarning, match="larger pool.$"):
        rt.matchcases(X, X[:2], 3, norepeats=False, ignore_na=True, verbosity=0)
