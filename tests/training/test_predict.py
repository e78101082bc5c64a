import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyrtemis as rt
from tests.dtype_forms import FORMS
from tests.learners.fitting import fit, planted
from tests.printed import assert_numbers
from tests.recorded import table

FOLDS = rt.setup_KFold(n_resamples=3, seed=1)


def glm(x, **options):
    return rt.train(pd.DataFrame(x), hyperparameters=rt.setup_GLM(), verbosity=0, **options)


def test_a_row_that_cannot_be_scored_gets_na_and_a_warning():
    mod = glm({"x": [1.0, 2, 3], "y": [2.0, 4, 6]})
    with pytest.warns(rt.UnscoredWarning, match=r"x \(2 cases\)"):
        result = rt.predict(mod, pd.DataFrame({"x": [2, None, 4, np.inf]}, list("pqrs")))
    assert result.index.tolist() == list("pqrs")
    assert_numbers(result, [4, np.nan, 8, np.nan], 1e-9)


def test_an_unscored_row_has_no_label_and_enters_no_metric():
    test = table("rt_bin_test")
    gappy = test.assign(x1=test["x1"].mask(test.index == 0))
    with pytest.warns(rt.UnscoredWarning):
        mod = glm(table("rt_bin"), dat_test=gappy)
    assert mod.predicted_test.isna().tolist() == [True] + [False] * 59
    assert mod.metrics_test.scores == pytest.approx(
        glm(table("rt_bin"), dat_test=test.iloc[1:]).metrics_test.scores
    )


def test_a_missing_column_is_named():
    with pytest.raises(rt.DataError, match="newdata has no column 'x2'"):
        rt.predict(glm(table("rt_reg")), table("rt_reg").drop(columns="x2"))


def test_no_rows_give_no_predictions():
    x = table("rt_bin")
    assert rt.predict_labels(glm(x, outer_resampling_config=FOLDS), x.head(0)).tolist() == []


def test_a_resampled_model_predicts_in_three_forms():
    x = table("rt_bin")
    mod, new = glm(x, outer_resampling_config=FOLDS), x.iloc[[5, 2]]
    each = pd.concat({name: rt.predict(m, new) for name, m in mod.models.items()}, axis=1)
    pd.testing.assert_frame_equal(rt.predict(mod, new, type="all"), each)
    assert_numbers(rt.predict(mod, new, avg_fn="median"), each.median(axis=1), 1e-12)
    assert_numbers(rt.predict(mod, new, type="metrics")["sd"], each.std(axis=1), 1e-12)
    assert rt.coef(mod).columns.tolist() == rt.get_varimp(mod).columns.tolist() == list(each)


def test_a_resampled_model_counts_an_unseen_level_once():
    x = table("rt_bin")
    mod = glm(x, outer_resampling_config=FOLDS)
    with pytest.warns(rt.UnseenLevelWarning, match=r"g='z' \(2 cases\)") as caught:
        rt.predict(mod, x.head(2).assign(g="z"))
    assert len(caught) == 1


def gappy(name):
    x = table(name)
    outcome = x["height"] + x["weight"].fillna(75)
    return x.drop(columns="sparse").assign(y=outcome)


STEPS = st.fixed_dictionaries(
    {
        "preprocessor_config": st.builds(
            rt.setup_SupervisedPreprocessor,
            impute=st.just(True),
            scale=st.booleans(),
            one_hot=st.booleans(),
            missingness=st.booleans(),
            character2factor=st.booleans(),
        )
    },
    optional={
        "treatment_config": st.just(rt.setup_Treatments()),
        "selection_config": st.just(rt.setup_FeatureSelection(k=30)),
        "decomposition_config": st.just(rt.setup_PCA(k=2)),
    },
)
SEEDED = settings(max_examples=25, derandomize=True, database=None, deadline=None)
SERIAL = rt.setup_SerialExecution(seed=1)


@SEEDED
@given(STEPS, st.sampled_from(sorted(FORMS)), st.integers(0, 59))
def test_a_row_is_predicted_alike_alone_reordered_and_in_any_dtype(steps, form, row):
    x, new = gappy("rt_missing"), gappy("rt_missing_new")
    x_before, new_before = x.copy(), new.copy()
    expected = rt.predict(glm(x, execution_config=SERIAL, **steps), new).iloc[row]
    mod = glm(FORMS[form](x), execution_config=SERIAL, **steps)
    alone = FORMS[form](new.iloc[[row], ::-1])
    assert rt.predict(mod, alone).item() == pytest.approx(expected, rel=1e-9)
    pd.testing.assert_frame_equal(x, x_before)
    pd.testing.assert_frame_equal(new, new_before)


@SEEDED
@given(STEPS, st.integers(0, 2**16))
@pytest.mark.filterwarnings("ignore::pyrtemis.UnseenLevelWarning")
def test_changing_test_rows_changes_nothing_learned(steps, seed):
    x, new = gappy("rt_missing"), gappy("rt_missing_new")
    rows = np.random.default_rng(seed).permutation(len(x))
    changed = x.copy()
    changed.loc[rows[50:], ["weight", "height", "y"]] *= -1000
    changed.loc[rows[50:], "site"] = "a new site"
    split = rt.setup_Custom([np.sort(rows[:50])])
    first, second = (
        glm(each, outer_resampling_config=split, execution_config=SERIAL, **steps)
        for each in (x, changed)
    )
    assert_numbers(rt.predict(second, new), rt.predict(first, new), 1e-12)


def test_a_file_and_one_case_are_read_by_the_training_types(tmp_path):
    x = pd.DataFrame({"code": ["250.10", "250.1", "V45"] * 20, "dose": np.arange(60.0) % 7})
    x["y"] = x["dose"] + 5 * (x["code"] == "250.10") + np.sin(np.arange(60))
    new, path = x[:2], tmp_path / "new.csv"
    new.to_csv(path, index=False)
    mod = rt.train(x, hyperparameters=rt.setup_GLM(), dat_test=path, verbosity=0)
    expected = rt.predict(mod, new)
    assert expected[0] - expected[1] > 3
    assert rt.predict(mod, path).equals(expected)
    assert mod.predicted_test.equals(expected)
    assert rt.predict(mod, {"dose": "0", "code": "250.10"}).equals(expected[:1])
    assert rt.se(mod, path).equals(rt.se(mod, new))
    steps = {
        rt.apply_preprocessor: rt.preprocess(x, scale=True, verbosity=0),
        rt.apply_treatments: rt.treat(x, verbosity=0),
    }
    for apply, step in steps.items():
        pd.testing.assert_frame_equal(apply(step, path, 0), apply(step, new, 0))


def test_a_column_that_was_empty_in_training_may_hold_anything():
    x = pd.DataFrame({"note": [None] * 30, "a": np.arange(30.0), "y": np.arange(30.0) // 10})
    new = x[:3].assign(note=["text", None, "more"])
    mod = rt.train(x, hyperparameters=rt.setup_CART(), dat_test=new, verbosity=0)
    assert rt.predict(mod, new).tolist() == mod.predicted_test.tolist() == [0, 0, 0]


def test_a_row_of_a_table_is_one_case():
    x = planted("binary").set_axis(range(100, 340))
    mod = fit(x, rt.setup_GLM())
    pd.testing.assert_series_equal(rt.predict(mod, x.loc[107]), rt.predict(mod, x.loc[[107]]))


def test_an_absent_column_is_not_mistaken_for_a_misspelling_of_one_that_is_needed():
    mod = fit(planted("binary")[["signal", "ward", "y"]], rt.setup_GLM())
    with pytest.raises(rt.DataError, match=r"no column 'ward'\. Add it\.$"):
        rt.predict(mod, {"signal": 1})


def test_resamples_are_aligned_though_a_name_repeats():
    """Level 1 of `a` and the column `a1` share a name, and one resample lacks level 2."""
    x = pd.DataFrame({"a": list("0101010122"), "a1": [1.0, 2, 4, 3, 7, 5, 9, 8, 2, 6]})
    x["y"] = 1 + 2 * (x["a"] == "1") + 5 * (x["a"] == "2") + 3 * x["a1"]
    splits = rt.setup_Custom({"most": list(range(7)), "all": list(range(1, 10))})
    with pytest.warns(rt.UnseenLevelWarning):
        mod = glm(x, outer_resampling_config=splits)
    for result in rt.coef(mod), rt.get_varimp(mod):
        assert result.index.tolist() == ["(Intercept)", "a1", "a1", "a2"]
        assert_numbers(result["most"], [1, 2, 3, np.nan], 1e-9)
        assert_numbers(result["all"], [1, 2, 3, 5], 1e-9)


def test_a_verb_that_the_learner_lacks_is_named_as_it_was_called():
    with pytest.raises(rt.ConfigTypeError, match=r"^predict_quantiles\(\) is for .* conformal"):
        rt.predict_quantiles(glm({"x": [1.0, 2, 3], "y": [2.0, 4, 7]}), {"x": 1})


VISITS = pd.DataFrame({"id": ["1.1", "1.10", "2.10", "2.20"], "a": [1, 2, 4, 5], "y": [2, 3, 7, 9]})


def test_ids_in_a_file_are_read_as_they_were_trained(tmp_path):
    VISITS[2:].to_csv(file := tmp_path / "later.csv", index=False)
    with pytest.raises(rt.DataError, match="2 groups in both"):
        glm(VISITS, dat_test=file, groups="id")
    with pytest.raises(rt.DataError, match="2 groups that the model was trained on"):
        rt.evaluate(mod := glm(VISITS, groups="id"), file)
    for other in VISITS.drop(columns="id"), VISITS.assign(id=range(4)):
        other.to_parquet(file := tmp_path / "other.parquet")
        assert rt.predict(mod, file).equals(glm(VISITS, dat_test=file, groups="id").predicted_test)


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_a_column_that_was_empty_may_hold_text_in_a_test_file(tmp_path):
    VISITS.assign(id="seen").to_csv(file := tmp_path / "later.csv", index=False)
    mod = fit(VISITS.assign(id=np.nan), rt.setup_CART(), dat_test=file)
    assert mod.predicted_test.tolist() == VISITS["y"].tolist()


def test_dates_are_not_taken_to_follow_numbers():
    dated = VISITS.assign(id=pd.Timestamp("2001-01-01"))
    with pytest.raises(rt.DataError, match="dates in one of x and dat_test, and numbers"):
        glm(VISITS.assign(id=range(2020, 2024)), dat_test=dated, order_by="id")


def test_other_weights_do_not_make_a_feature_of_a_configs_weights():
    with pytest.raises(rt.ConfigError, match="column 'a', which other weights would turn"):
        rt.train(rt.setup_SuperConfig(weights="a"), weights=[1, 1, 2, 2])


@pytest.mark.parametrize(
    ("values", "gap"),
    [(np.arange(40.0) % 7, np.inf), (pd.date_range("2020-01-01", periods=40), pd.NaT)],
    ids=["infinite", "date"],
)
def test_what_no_imputer_fills_is_sent_to_treatments(values, gap):
    x = pd.DataFrame({"a": values, "y": np.sin(np.arange(40))})
    gappy = x.copy()
    gappy.loc[0, "a"] = gap
    run = {"hyperparameters": rt.setup_GLM(), "verbosity": 0}
    imputed = run | {"preprocessor_config": rt.setup_SupervisedPreprocessor(impute=True)}
    advice = r"with treatment_config=setup_Treatments\(\), since no imputer"
    with pytest.raises(rt.DataError, match=advice):
        rt.train(gappy, **imputed)
    with pytest.warns(rt.UnscoredWarning, match=advice):
        rt.predict(rt.train(x, **imputed), gappy)
    treated = rt.train(gappy, treatment_config=rt.setup_Treatments(), **run)
    assert np.isfinite(rt.predict(treated, gappy)).all()


@pytest.mark.parametrize("value", [1.5, "rare"])
def test_a_fold_with_nothing_to_impute_from_does_without_the_column(value):
    x = planted("regression")[["signal", "y"]]
    rare = pd.Series([value, *[None] * (len(x) - 1)], dtype=type(value) if value == 1.5 else object)
    imputed = rt.setup_SupervisedPreprocessor(impute=True)
    with pytest.warns(rt.DataWarning, match="no value in 'rare' to impute from"):
        mod = glm({"rare": rare, **x}, preprocessor_config=imputed, outer_resampling_config=FOLDS)
    (blind,) = (each for each in mod.models if 0 in each.y_test.index)
    training = x.loc[blind.y_training.index]
    line = np.polyfit(training["signal"], training["y"], 1)
    assert_numbers(blind.predicted_test, np.polyval(line, x["signal"][blind.y_test.index]), 1e-9)
