"""Results that a default could get wrong in silence."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import pyrtemis as rt
from tests.learners.fitting import fit, planted

GLM = rt.setup_GLM()
FOLDS = rt.setup_KFold(n_resamples=3, seed=1)
IMPUTE = rt.setup_SupervisedPreprocessor(impute=True)


def rare(n=2000, seed=0):
    """About 6% die, more so with age and among men."""
    rng = np.random.default_rng(seed)
    age, sex = rng.normal(60, 10, n), rng.choice(["F", "M"], n)
    died = rng.random(n) < 1 / (1 + np.exp(3.9 - (age - 60) / 9 - (sex == "M")))
    return pd.DataFrame({"age": age, "sex": sex, "y": np.where(died, "Died", "Survived")})


def test_a_rare_class_is_tuned_by_brier_score():
    mod = fit(rare(), rt.setup_KNN(k=rt.tune_over(3, 25, 150)), positive_class="Died")
    assert (mod.tuner.metric, mod.hyperparameters.k) == ("brier_score", 150)
    assert "grid search, by Brier Score as a class is under 15%." in str(mod)


@pytest.mark.parametrize(
    ("x", "ifw", "metric"),
    [
        (rare(400), True, None),
        (rare(400), False, "balanced_accuracy"),
        (planted("binary"), False, None),
    ],
)
def test_otherwise_tuning_is_by_balanced_accuracy_as_in_r(x, ifw, metric):
    learner = rt.setup_KNN(k=rt.tune_over(3, 25), ifw=ifw)
    mod = fit(x, learner, tuner_config=rt.setup_GridSearch(metric=metric))
    assert mod.tuner.metric == "balanced_accuracy"
    assert "⚙ Tuned using exhaustive grid search.\n" in str(mod)


def test_one_rare_class_among_several_is_tuned_by_brier_score():
    x = planted("multiclass").assign(y=lambda x: x["y"].mask(x["signal"] > 1.5, "d"))
    assert fit(x, rt.setup_KNN(k=rt.tune_over(3, 25))).tuner.metric == "brier_score"


def test_the_verbs_agree_with_the_model_when_the_first_class_is_positive():
    x, new = rare(), rare(seed=1)
    mod = fit(x, GLM, positive_class="Died", dat_test=new)
    metrics = rt.classification_metrics(new["y"], rt.predict_labels(mod, new), rt.predict(mod, new))
    assert metrics.scores == pytest.approx(mod.metrics_test.scores, nan_ok=True)
    assert metrics.scores["auc"] > 0.75


OWN_VALUES = {
    "bool": lambda y: y,
    "nullable": lambda y: y.astype("boolean"),
    "bool categories": lambda y: y.astype("category"),
    "integer categories": lambda y: (y + 1).astype("category"),
    "ordered": lambda y: pd.Categorical.from_codes(y * 1, ["lo", "hi"], ordered=True),
    "unused level": lambda y: pd.Categorical.from_codes(y * 2, ["a", "b", "c"]),
}


@pytest.mark.parametrize("form", OWN_VALUES)
def test_labels_are_the_outcomes_own_values(form, tmp_path):
    x = pd.DataFrame({"a": np.arange(20)}).assign(y=lambda x: OWN_VALUES[form](x["a"] > 9))
    mod = fit(x, rt.setup_CART(), dat_test=x)
    rt.save(mod, tmp_path / "mod")
    assert (rt.predict_labels(rt.load(tmp_path / "mod"), x) == x["y"]).all()
    assert (mod.predicted_test == mod.y_test).all()
    assert ("Positive Class TRUE" in str(mod)) == (form in ("bool", "nullable", "bool categories"))


@pytest.mark.parametrize(("values", "positive"), [((0, 1), 1), ((0.0, 1.0), 0), ((1, 2), 2)])
def test_naming_a_positive_number_makes_a_classification(values, positive):
    x = planted("binary")
    numbered = x.assign(y=np.where(x["y"] == "yes", *values[::-1]))
    mod = fit(numbered, GLM, positive_class=positive, dat_test=numbered)
    risks = rt.predict(fit(x, GLM), x)
    assert_allclose(rt.predict(mod, x), risks if positive == values[1] else 1 - risks)
    assert (rt.predict_labels(mod, x) == numbered["y"]).mean() == mod.metrics_test.scores[
        "accuracy"
    ]


def test_rows_of_weight_0_choose_nothing():
    good = planted("regression", 200)
    corrupt = planted("regression", 100, seed=1).assign(signal=lambda x: -9 * x["signal"])
    x = pd.concat([corrupt[:50], good, corrupt[50:]], ignore_index=True)
    steps = {
        "preprocessor_config": rt.setup_SupervisedPreprocessor(scale=True),
        "treatment_config": rt.setup_Treatments(),
        "selection_config": rt.setup_FeatureSelection(k=3),
    }
    cart = rt.setup_CART(cp=rt.tune_over(0.001, 0.95))
    mod = fit(x, cart, weights=np.repeat([0, 1, 0], [50, 200, 50]), **steps)
    alone = fit(good, cart, weights=np.ones(200), **steps)
    assert mod.hyperparameters.cp == 0.001
    pd.testing.assert_frame_equal(mod.tuner.tuning_results, alone.tuner.tuning_results)
    assert_allclose(mod.predicted_training[50:250], alone.predicted_training)
    assert_allclose(mod.predicted_training[:50], rt.predict(alone, corrupt[:50]))


ABSORBING = {
    "treatments": {"hyperparameters": GLM, "treatment_config": rt.setup_Treatments()},
    "imputer": {"hyperparameters": GLM, "preprocessor_config": IMPUTE},
    "trees": {"hyperparameters": rt.setup_CART()},
    "resamples": {"hyperparameters": rt.setup_CART(), "outer_resampling_config": FOLDS},
}


@pytest.mark.parametrize("how", ABSORBING)
@pytest.mark.parametrize(
    ("case", "words"),
    [({"age": 70, "sex": "f"}, "sex='f'"), ({"age": None, "sex": "F"}, "age missing")],
)
def test_a_miscoded_value_is_named_or_refused(how, case, words):
    mod = rt.train(rare(500), verbosity=0, **ABSORBING[how])
    for verb in rt.predict, rt.predict_labels:
        with pytest.warns(rt.UnseenLevelWarning, match=rf"{words} \(1 case\)") as caught:
            assert verb(mod, case).notna().all()
        assert len(caught) == 1
        with pytest.raises(rt.DataError, match=words):
            verb(mod, case, on_unseen="error")


def test_what_training_makes_likely_or_never_reads_is_scored_in_silence():
    x = rare(500)
    x.insert(0, "town", [f"t{i % 400}" for i in range(500)])
    x.insert(0, "note", "none")
    x.loc[:3, "age"] = np.nan
    steps = {"preprocessor_config": rt.setup_SupervisedPreprocessor(remove_features="note")}
    mod = fit(x, GLM, treatment_config=rt.setup_Treatments(), **steps)
    case = {"note": "new", "town": "elsewhere", "age": None, "sex": "F"}
    assert rt.predict(mod, case, on_unseen="error").notna().all()


def test_a_test_table_is_watched_for_more_than_a_random_split_would_give():
    x, new = rare(500), rare(200, seed=1)
    fit(x, GLM, preprocessor_config=IMPUTE, dat_test=new.assign(age=new["age"].mask(new.index < 2)))
    with pytest.warns(rt.UnseenLevelWarning, match=r"age missing \(20 cases\)"):
        fit(x, rt.setup_CART(), dat_test=new.assign(age=new["age"].mask(new.index < 20)))


def test_steps_alone_name_a_miscoded_value_too():
    x = rare(500)
    with pytest.warns(rt.UnseenLevelWarning, match="sex='f'"):
        rt.apply_treatments(rt.treat(x, verbosity=0), {"age": 70, "sex": "f"}, verbosity=0)
    imputer = rt.preprocess(x[["age"]], impute=True, impute_type="meanMode", verbosity=0)
    with pytest.warns(rt.UnseenLevelWarning, match="age missing"):
        rt.apply_preprocessor(imputer, {"age": None}, verbosity=0)


@pytest.mark.parametrize("resampling", [{}, {"outer_resampling_config": FOLDS}])
def test_an_estimators_own_rule_gives_the_labels(resampling):
    x = rare().assign(y=lambda x: x["y"] == "Died")
    estimator = FixedThresholdClassifier(LogisticRegression(max_iter=500), threshold=0.06)
    mod = fit(x, rt.setup_Sklearn(estimator), **resampling)
    flagged = (rt.predict(mod, x, type="all") >= 0.06).mean(axis=1) > 0.5
    assert flagged.sum() > 400
    assert (rt.predict_labels(mod, x) == flagged).all()
    assert mod.metrics_training.confusion_matrix["TRUE"].sum() > 400


def test_medians_of_several_classes_add_up():
    x = planted("multiclass")
    mod = fit(x, rt.setup_CART(cp=0), outer_resampling_config=FOLDS)
    assert_allclose(rt.predict(mod, x, avg_fn="median").sum(axis=1), 1)


def test_averaging_many_models_holds_few_of_their_predictions():
    x = planted("regression")[["signal", "y"]]
    mod = fit(x, GLM, outer_resampling_config=rt.setup_Bootstrap(n_resamples=200, seed=1))
    new = pd.DataFrame({"signal": np.linspace(-1, 1, 20_000)})
    tracemalloc.start()
    predicted = rt.predict(mod, new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * new["signal"].nbytes
    intercept, slope = rt.coef(mod).mean(axis=1)
    assert_allclose(predicted, intercept + slope * new["signal"], atol=1e-12)
