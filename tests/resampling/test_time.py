"""Rolling origins, explicit pairs, and the order that `train()` keeps in every inner split."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, model_selection, svm

import pyrtemis as rt
from pyrtemis.extend import Context, out_of_fold
from pyrtemis.parity import write_for_r
from pyrtemis.sklearn import ResamplerCV
from pyrtemis.training.data import training_set
from tests.learners.fitting import fit, planted

GLM, ROLLING = rt.setup_GLM(), rt.setup_RollingOrigin(order_by="day", n_resamples=3)


def pairs(times, **options):
    x = pd.DataFrame({"t": times, "y": 0})
    folds = rt.resample(x, rt.setup_RollingOrigin(order_by="t", **options))
    return [(train.tolist(), test.tolist()) for train, test in folds.splits]


def cases_of(x, groups=None):
    return training_set(x, weights=None, groups=groups, positive_class=None, order_by="day").cases


@pytest.mark.parametrize(
    "times",
    [
        np.arange(12),
        pd.date_range("2024-03-25", periods=12),
        pd.date_range("2024-01-01 09:10", periods=12, tz="Europe/Paris"),
    ],
)
def test_blocks_are_those_of_scikit_learn_and_spans_are_days(times):
    expected = model_selection.TimeSeriesSplit(3, max_train_size=4, gap=1).split(times)
    assert pairs(times, n_resamples=3, window=4, gap=1) == [
        (train.tolist(), test.tolist()) for train, test in expected
    ]


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_one_time_stay_together_in_any_order(seed):
    random = np.random.default_rng(seed)
    times = random.permutation([*range(6), *random.zipf(1.5, 60) % 6])
    found = pairs(times, n_resamples=(n := 1 + seed % 5))
    assert len(found) == n
    for train, test in found:
        assert_array_equal(train, np.flatnonzero(times < times[test].min()))
    assert sorted(found[0][0] + [row for _, test in found for row in test]) == list(range(66))


def test_a_group_is_tested_whole_when_it_is_new():
    x = pd.DataFrame({"id": list("aabbcc"), "day": [1, 5, 2, 9, 6, 7], "x": 0, "y": range(6)})
    two = evolve(ROLLING, n_resamples=2)
    mod = fit(x, rt.setup_CART(), groups="id", outer_resampling_config=two)
    found = [(train.tolist(), test.tolist()) for train, test in mod.outer_resampler.splits]
    assert found == [([0], [2, 3]), ([0, 1, 2], [4, 5])]
    with pytest.raises(rt.DataError, match=r"groups start at 1 distinct time\..*leave out groups"):
        fit(x.assign(day=[1, 2] * 3), GLM, groups="id", outer_resampling_config=two)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([1, 1, 2, 2], "Cannot make 5 splits in the order of 't': the rows have 2 distinct times"),
        ([1, None, 2, 3], "'t' is missing or infinite in 1 row"),
        (list("abcd"), "'t' must hold dates or numbers"),
    ],
)
def test_unusable_times_are_refused(times, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        pairs(times)


def test_explicit_pairs_leave_other_rows_out(tmp_path):
    given = {"a": {"test": range(100, 150), "train": range(60)}, "b": range(200)}
    config = rt.setup_SuperConfig(outer_resampling_config=rt.setup_Custom(given))
    rt.write_config(config, tmp_path / "run.json")
    folds = rt.read_config(tmp_path / "run.json").outer_resampling_config
    assert folds == rt.setup_Custom(given) != rt.setup_Custom(given | {"a": range(60)})
    mod = fit(x := planted("regression"), GLM, outer_resampling_config=folds)
    assert mod.out_of_fold.index.tolist() == [*range(100, 150), *range(200, 240)]
    assert_allclose(mod.predicted_test["a"], rt.predict(fit(x[:60], GLM), x[100:150]))
    with pytest.raises(rt.ConfigError, match="R cannot repeat these custom resamples"):
        write_for_r(mod, x, tmp_path)


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ({"train": [0, 1], "test": [1, 2]}, "both train and test on row 1"),
        ({"train": [0, 1], "test": [2, 2]}, "tests row 2 more than once"),
        ({"train": [0, 1], "test": [240]}, "holds row 240"),
        ({"train": [0, 1], "app": [2]}, '"test": rows'),
        ({"train": [0, 9], "test": [5]}, "would test row 5 and train on rows whose 'day'"),
    ],
)
def test_bad_pairs_are_refused(pair, message):
    x = planted("regression").assign(day=range(240))
    with pytest.raises(rt.ConfigError, match=message):
        fit(x, GLM, order_by="day", outer_resampling_config=rt.setup_Custom([pair]))


def test_out_of_fold_predicts_the_later_half_from_earlier_rows():
    x = planted("regression").assign(day=range(240))
    predicted = out_of_fold(GLM, cases_of(x), Context(), 2).values
    assert np.isnan(predicted[:120]).all()
    for start in 120, 180:
        model = fit(x[:start], GLM, order_by="day")
        assert_allclose(predicted[start:][:60], rt.predict(model, x[start:][:60]))


def test_inner_folds_wait_for_the_first_event_and_are_plain_at_one_time():
    x = planted("binary").assign(day=range(240))
    late = x.assign(y=x["y"].mask(x.index < 150, "no"))
    assert [len(train) for train, _ in Context().folds(cases_of(late), 4)] == [180, 210]
    assert len(Context().folds(cases_of(x.assign(day=1)), 4).tested) == 240


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("scale", [False, True])
def test_an_impact_code_comes_from_earlier_rows_alone(task, scale):
    x = planted(task).assign(day=range(240))[["ward", "day", "y"]]
    step = rt.setup_Treatments(codes=["impact"], n_folds=3, scale=scale)

    def coded(x):
        return step.learn(cases_of(x), Context())[1].numbers

    assert not coded(x)[:, :60].any()
    assert coded(x)[:, 60:].any(axis=0).all()
    for start in 60, 120, 180:
        y = x["y"].to_numpy(copy=True)
        y[start:][:60] = y[start:][:60][::-1]
        assert_allclose(coded(x.assign(y=y))[:, : start + 60], coded(x)[:, : start + 60])


def test_a_stack_weighs_its_entries_on_the_later_half():
    x = planted("regression").assign(day=range(240))
    stack = rt.setup_SuperLearner(base_learners=[GLM, rt.setup_CART()])
    model = fit(x, stack, order_by="day").model
    assert model.level_one_training[:120].isna().all(axis=None)
    errors = model.level_one_training[120:].sub(x["y"][120:], axis=0)
    assert_allclose(model.cv_risk["cv_risk"], (errors**2).mean())


def test_a_scikit_learn_search_gets_backward_splits():
    x = planted("regression")
    model = fit(x, rt.setup_Sklearn(linear_model.LassoCV()), order_by="day").model
    days = x["day"].to_numpy()
    assert len(model.estimator.cv) == 5
    assert all(days[train].max() < days[test].min() for train, test in model.estimator.cv)


@pytest.mark.parametrize(
    "arguments",
    [
        {"outer_resampling_config": rt.setup_KFold()},
        {"tuner_config": rt.setup_GridSearch(rt.setup_Bootstrap())},
        {"tuner_config": rt.setup_GridSearch(rt.setup_KFold(n_repeats=2))},
        {"hyperparameters": rt.setup_SuperLearner(inner_resampling_config=rt.setup_LOOCV())},
        {"hyperparameters": rt.setup_Sklearn(svm.SVC(probability=True))},
        {"hyperparameters": rt.setup_Sklearn(linear_model.SGDClassifier(early_stopping=True))},
        {"hyperparameters": rt.setup_Sklearn(ensemble.StackingClassifier([("a", svm.SVC())]))},
    ],
)
def test_splits_that_cannot_keep_the_order_are_refused(arguments):
    with pytest.raises(rt.ConfigError, match="order of 'day'"):
        rt.train(planted("binary"), order_by="day", verbosity=0, **arguments)


def test_a_whole_study(tmp_path):
    x = planted("binary").sort_values("day")
    past, future = x[x["day"] < "2024-11"], x[x["day"] >= "2024-11"]
    windowed = evolve(ROLLING, window=150)
    mod, tree = (
        fit(past, each, outer_resampling_config=windowed) for each in (GLM, rt.setup_CART())
    )
    assert "day" not in mod.xnames
    assert "Tested using 3 rolling origins" in str(mod)
    assert rt.performance(mod).loc["auc", "lower"] > 0.5
    assert "3 rolling origins" in str(rt.compare({"GLM": mod, "CART": tree}))
    assert "signal" in rt.permutation_importance(mod, past).index
    rt.save(mod, tmp_path / "mod.pyrtemis")
    final = rt.refit(rt.load(tmp_path / "mod.pyrtemis"), past)
    latest = past[past["day"] > past["day"].max() - pd.Timedelta(days=150)]
    assert final.config.order_by == "day"
    assert_allclose(rt.coef(final), rt.coef(fit(latest.drop(columns="day"), GLM)))
    assert rt.performance(rt.evaluate(final, future))["n"].max() == len(future)
    with pytest.warns(rt.LeakageWarning, match="In 30 rows of new, '?day'? is not after"):
        rt.evaluate(final, past[:30])
    with pytest.raises(rt.DataError, match="its times differ"):
        rt.refit(mod, past.assign(day=past["day"].to_numpy()[::-1]))
    rt.write_config(mod.config, tmp_path / "run.json")
    assert rt.read_config(tmp_path / "run.json").outer_resampling_config == windowed
    for ours, theirs in zip(
        mod.outer_resampler.splits, ResamplerCV(windowed).split(past), strict=True
    ):
        np.testing.assert_equal(tuple(ours), tuple(theirs))


def test_counts_keep_their_exposure():
    x = planted("regression").assign(y=lambda x: (x["y"] + 8).clip(0).round())
    x.insert(0, "years", 1.0 + x.index % 3)
    run = {"exposure": "years", "treatment_config": rt.setup_Treatments()}
    poisson = rt.setup_GLM(family="poisson")
    assert fit(x, poisson, outer_resampling_config=rt.setup_KFold(), **run).evidence.drift is None
    assert fit(x[::2], poisson, dat_test=x[1::2], **run).evidence.drift is None
    mod = fit(x, poisson, outer_resampling_config=ROLLING, **run)
    train, test = mod.outer_resampler.splits[-1]
    alone = fit(x.iloc[train], poisson, order_by="day", **run)
    assert_allclose(mod.predicted_test[-1], rt.predict(alone, x.iloc[test]))


def wandering(n=400, pace=15):
    random = np.random.default_rng(0)
    level = np.sin(np.arange(n) / pace) + random.normal(size=n) / 3
    return pd.DataFrame(
        {"day": pd.date_range("2024", periods=n), "x": random.normal(size=n), "y": level}
    )


def test_the_audit_sees_time_that_a_forest_has_learned():
    def is_found(x, **arguments):
        mod = fit(x, rt.setup_Ranger(num_trees=10, mtry=1), **arguments)
        return "LEAK_TIME" in set(rt.review(mod).findings["code"])

    x, folds = wandering(), rt.setup_KFold(n_resamples=3)
    assert is_found(x, outer_resampling_config=folds)
    assert is_found(x[::2], dat_test=x[1::2])
    assert not is_found(x[:300], dat_test=x[300:])
    assert not is_found(x, outer_resampling_config=ROLLING)
    assert not is_found(x.rename(columns={"day": "DOB"}), outer_resampling_config=folds)


def test_intervals_allow_for_errors_that_neighbours_share():
    x = wandering(700, pace=9)  # Too fast for any periods to be joined.
    period = x.assign(day=np.r_[-np.arange(1, 101), np.arange(600) // 40])
    timed, grouped = (
        fit(rows[:100], GLM, dat_test=rows[100:], **{declared: "day"})
        for rows, declared in [(x, "order_by"), (period, "groups")]
    )
    assert_allclose(rt.performance(timed), rt.performance(grouped))
    pd.testing.assert_frame_equal(rt.review(timed).baseline, rt.review(grouped).baseline)
    assert "in 15 periods" in str(rt.review(timed))
    pairs = x.assign(patient=x.index // 2)[["patient", *x]]
    both = fit(pairs[:100], GLM, dat_test=pairs[100:], order_by="day", groups="patient")
    assert_allclose(rt.performance(both), rt.performance(grouped))


def test_what_assumes_no_order_is_refused(tmp_path):
    x = planted("binary")
    mod = fit(x, GLM, outer_resampling_config=ROLLING)
    for call in [
        lambda: rt.conformal(mod, x),
        lambda: rt.calibrate(mod),
        lambda: rt.validate(x, order_by="day"),
        lambda: rt.permutation_test(x, outer_resampling_config=ROLLING),
        lambda: write_for_r(mod, x, tmp_path),
        lambda: fit(x[:200], GLM, order_by="day", dat_test=x[200:]),
    ]:
        with pytest.raises((rt.ConfigError, rt.DataError), match="'day'"):
            call()


def test_spans_in_tenths_give_the_rows_that_whole_numbers_do():
    def rows(unit):
        x = pd.DataFrame({"t": 2020 + np.arange(60) / unit})
        config = rt.setup_RollingOrigin(order_by="t", n_resamples=11, gap=1 / unit, window=3 / unit)
        return [each.tolist() for each in rt.resample(x, config).resamples]

    assert rows(10) == rows(1) == [[end - 4, end - 3, end - 2] for end in range(5, 60, 5)]
