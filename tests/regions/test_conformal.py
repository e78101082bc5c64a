"""Conformal regions against R, against their definitions, and where R is wrong."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from pyrtemis.base_r.random import Stream
from pyrtemis.regions.yardstick import Yardstick
from tests.recorded import as_dataframe, each_case
from tests.training.cases import setup

FOLDS = rt.setup_KFold(n_resamples=5, seed=1)


def fit(x, learner=None, **arguments):
    seeded = rt.setup_SerialExecution(seed=1)
    learner = learner or rt.setup_GLM()
    return rt.train(x, hyperparameters=learner, execution_config=seeded, verbosity=0, **arguments)


def regions(*arguments, **options):
    return rt.conformal(*arguments, verbosity=0, **options)


def numbers(n, seed=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, n))
    return pd.DataFrame({"a": a, "b": b, "y": a - b + noise}, [f"{seed}:{i}" for i in range(n)])


def classes(n, seed=0):
    x = numbers(n, seed)
    return x.assign(y=np.where(x["y"] > 0, "yes", "no"))


def coverage(region, new):
    return rt.conformal_metrics(region, new["y"])["coverage"].item()


@each_case("rtemis/conformal")
def test_regions_match_rtemis(case, monkeypatch):
    def draws_of_r(digests, held_out, seed):
        """R draws for a new row by its place in the batch, which we do not."""
        return Stream(seed).runif(expected["n_calibration"] + len(digests))[-len(digests) :]

    monkeypatch.setattr("pyrtemis.regions.verbs.new_draws", draws_of_r)
    tables = {name: as_dataframe(table) for name, table in case["tables"].items()}
    model, config, expected = case["model"], case["args"]["config"], case["expected"]
    outer = model.get("resampler")
    mod = fit(
        tables["data"],
        setup(model["algorithm"], model["hyperparameters"]),
        dat_test=tables.get("dat_test"),
        outer_resampling_config=outer and setup(outer["type"], outer["config"]),
    )
    new, config = tables["new_data"], setup(config["type"], config["config"])
    region = regions(mod, new, tables.get("calibration"), config)
    tolerance = 5e-3 if model["algorithm"] == "GLMNET" else 1e-6
    for name in {"type", "method", "score", "n_calibration", "classes"} & {*expected}:
        assert region[name] == expected[name]
    for name in {"q", "coverage", "predicted", "lower", "upper", "predicted_prob"} & {*expected}:
        assert_allclose(region[name], expected[name], atol=tolerance)
    assert (region.q is None) == ("q" not in expected)
    assert str(region) == expected["printed"]
    assert "sets" not in expected or region.sets.tolist() == expected["sets"]
    [metrics] = rt.conformal_metrics(region, new["y"]).to_dict("records")
    assert list(metrics) == list(expected["conformal_metrics"])
    assert metrics == pytest.approx(expected["conformal_metrics"])


@pytest.mark.parametrize("seed", range(30))
def test_ends_and_sets_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    n, n_models, alpha = 60, rng.choice([1, 4, 60]), Fraction(int(rng.integers(2, 16)), 20)
    scores = rng.exponential(size=n).round(rng.choice([0, 6]))
    units = np.arange(n) if seed % 2 else np.append(np.arange(20), rng.integers(5, size=40))
    models, sizes = np.arange(n) % n_models, np.bincount(units)
    centers = (rng.normal(size=(25, n_models)) * rng.choice([0, 0.1, 3], (25, 1))).round(1)
    by_unit = np.array([Fraction(1, int(size)) for size in sizes[units]])
    rows_needed = min((1 - alpha) * (n + Fraction(int(sizes @ sizes), n)), n)
    units_needed = (1 - alpha) * (len(sizes) + 1)

    def enough(chosen):
        return int(chosen.sum()) >= rows_needed and by_unit[chosen].sum() >= units_needed

    yardstick = Yardstick.of(scores, models, units, "row", float(alpha))
    ends = [min(v for v in row if enough(row <= v)) for row in centers[:5, models] + scores]
    assert_allclose(yardstick.upper_ends(centers)[:5], ends, atol=1e-12)
    kept = [not enough(scores < row[models]) for row in centers + 1]
    assert yardstick.admits(centers.T + 1).tolist() == kept


@pytest.mark.parametrize("table", [numbers, classes])
@pytest.mark.parametrize("resampled", [False, True])
def test_a_row_gets_the_same_region_alone_and_in_any_batch(table, resampled):
    held_out = {"outer_resampling_config": FOLDS} if resampled else {"dat_test": table(80, 1)}
    mod, new = fit(table(80), **held_out), table(30, 2)

    def read(rows):
        region = regions(mod, rows)
        return region.upper.round(9) if table is numbers else region.sets

    batch = read(new)
    assert batch.index.equals(new.index)
    assert read(new[::-1][["b", "a"]]).tolist() == batch[::-1].tolist()
    assert [read(row).item() for row in new.to_dict("records")] == batch.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_aps_covers_under_every_seed_where_rows_are_equal(seed):
    def table(n, seed):
        a, chance = np.random.default_rng(seed).random((2, n))
        return pd.DataFrame({"a": a > 0.5, "y": chance < np.where(a > 0.5, 0.3, 0.6)})

    mod, new = fit(table(300, 0), dat_test=table(300, 1)), table(2000, 2)
    assert coverage(regions(mod, new, config=rt.setup_SplitConformal(seed=seed)), new) >= 0.9


def test_aps_sets_stay_small_where_rows_are_equal():
    def table(n, seed):
        return classes(n, seed).round(0)

    mod, new = fit(table(1000, 0), outer_resampling_config=FOLDS), table(4000, 1)
    assert 0.89 < coverage(regions(mod, new), new) < 0.95


def test_aps_covers_where_only_the_rows_of_a_group_are_equal():
    x = classes(1000).assign(id=range(1000))[["id", "a", "b", "y"]]
    mod, new = fit(pd.concat([x, x]), groups="id", outer_resampling_config=FOLDS), classes(4000, 1)
    rates = [coverage(regions(mod, new, config=rt.setup_CVPlus(seed=k)), new) for k in range(10)]
    assert np.mean(rates) == pytest.approx(0.9, abs=0.025)


def test_aps_covers_at_its_rate():
    mod, new = fit(classes(300), dat_test=classes(4000, 1)), classes(4000, 2)
    assert coverage(regions(mod, new), new) == pytest.approx(0.9, abs=0.02)


def test_an_outcome_that_ties_with_the_quantile_is_covered():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame({"a": rng.integers(2, size=300), "y": rng.integers(3, size=300) * 0.7})
        assert coverage(regions(fit(x[:100], dat_test=x[100:]), x[100:]), x[100:]) >= 0.9


def test_the_rank_is_exact_and_the_guarantee_is_not_negative():
    mod = fit(numbers(50), dat_test=numbers(99, 1))
    errors = np.sort(abs(mod.y_test - mod.predicted_test))
    for percent in range(1, 100):
        region = regions(mod, numbers(1), config=rt.setup_SplitConformal(alpha=percent / 100))
        assert region.q == errors[100 - percent - 1]
    mod = fit(numbers(50), outer_resampling_config=FOLDS)
    region = regions(mod, numbers(1), config=rt.setup_CVPlus(alpha=0.6))
    assert "1 case, 0% guaranteed (40% nominal)" in str(region)


@pytest.mark.parametrize("table", [numbers, classes])
def test_training_rows_are_refused_in_any_order(table):
    mod, x = fit(table(100)), table(100)
    mixed = pd.concat([x[:30], table(70, 1)])
    for seen in x, x.sample(frac=0.4, random_state=1).reset_index(drop=True), mixed:
        with pytest.raises(rt.DataError, match="rows that the model was trained on"):
            regions(mod, x, seen)
    with pytest.raises(rt.DataError, match="The test sample holds 100 rows"):
        regions(fit(x, dat_test=x), x)


def test_training_rows_are_found_among_many_more_new_ones():
    x = numbers(50)
    with pytest.raises(rt.DataError, match="holds 50 rows that the model was trained on"):
        regions(fit(x), x, pd.concat([x, numbers(2000, 1)]))


def test_calibration_rows_without_outcome_or_prediction_are_dropped():
    mod, rows = fit(numbers(50)), numbers(60, 1)
    expected = regions(mod, rows, rows[20:])
    with pytest.warns(rt.DataWarning, match=r"missing outcome.*y \(20 cases\)"):
        assert regions(mod, rows, rows.assign(y=rows["y"][20:])).q == pytest.approx(expected.q)
    with pytest.warns(rt.DataWarning) as caught:
        region = regions(mod, rows, rows.assign(a=rows["a"][20:]))
    assert any("no prediction were left out" in str(each.message) for each in caught)
    assert (region.q, region.n_calibration) == (pytest.approx(expected.q), 40)


@pytest.mark.parametrize("table", [numbers, classes])
def test_a_row_with_a_missing_feature_gets_no_region(table):
    mod, new = fit(table(60), outer_resampling_config=FOLDS), table(5, 1)
    with pytest.warns(rt.UnscoredWarning, match=r"a \(1 case\)"):
        region = regions(mod, new.assign(a=new["a"][1:]))
    assert region.sizes.isna().tolist() == [True, False, False, False, False]
    assert str(region).endswith(", 1 unscored")
    with pytest.warns(rt.DataWarning, match="no region"):
        metrics = rt.conformal_metrics(region, new["y"])
    assert_allclose(metrics, rt.conformal_metrics(regions(mod, new[1:]), new["y"][1:]))
    assert "for 0 cases" in str(regions(mod, new[:0]))


def test_sets_hold_the_outcomes_own_values_and_tables_may_be_files(tmp_path):
    x = numbers(200).assign(y=lambda x: (x["y"] > 0).astype(int))
    mod = fit(x[:100], positive_class=1)
    x[100:].to_csv(path := tmp_path / "rows.csv", index=False)
    config = rt.setup_SplitConformal(score="LAC")
    region = regions(mod, path, path, config)
    assert region.classes == [0, 1]
    assert region.sets.tolist() == regions(mod, x[100:], x[100:], config).sets.tolist()
    # On the 100 calibration rows themselves, the rank of the quantile.
    assert rt.conformal_metrics(region, x["y"][100:].to_numpy())["coverage"].item() == 0.91


def test_groups_count_once_each():
    # The 10th smallest error of 19 patients, however many rows the best of them has.
    errors = np.arange(1.0, 20).repeat([30, *[1] * 18])
    ids = errors.astype(int) + 100
    training = pd.DataFrame({"id": range(20), "a": range(20), "y": np.arange(20.0)})
    rows = pd.DataFrame({"id": ids, "a": 0, "y": errors})
    mod = fit(training, groups="id")
    assert regions(mod, rows, rows, rt.setup_SplitConformal(alpha=0.5)).q == pytest.approx(10)
    with pytest.raises(rt.DataError, match="at least 39 groups to calibrate on, but there are 19"):
        regions(mod, rows, rows, rt.setup_SplitConformal(alpha=0.025))
    with pytest.raises(rt.DataError, match="has no ids of 'id'"):
        regions(mod, rows, rows.drop(columns="id"))
    with pytest.raises(rt.DataError, match="1 group in both x and calibration"):
        regions(mod, rows, rows.assign(id=ids - 82))


def test_regions_cover_the_population_that_sampling_weights_stand_for():
    def sample(n, share):
        is_hard = rng.random(n) < share
        x = pd.DataFrame({"a": rng.normal(size=n), "w": np.where(is_hard, 9, 1)})
        return x.assign(y=x["a"] + rng.normal(size=n) * np.where(is_hard, 2, 0.7))

    rng = np.random.default_rng(0)
    mod, new = (
        fit(sample(3000, 0.2), weights="w", outer_resampling_config=FOLDS),
        sample(3000, 9 / 13),
    )
    assert coverage(regions(mod, new), new) == pytest.approx(0.9, abs=0.03)


def test_counts_are_covered_at_short_and_long_exposures_alike():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=4000), "years": np.resize([5, 200], 4000)})
    x["y"] = rng.poisson(x["years"] * np.exp(x["a"] / 4))
    learner = rt.setup_GLM(family="poisson")
    mod = fit(x[:2000], learner, exposure="years", outer_resampling_config=FOLDS)
    for _, new in x[2000:].groupby("years"):
        assert coverage(regions(mod, new), new) == pytest.approx(0.9, abs=0.04)


def test_rows_of_weight_0_do_not_calibrate():
    x, weights = numbers(60), np.resize([0, 5, 5.0], 60)
    mod = fit(x, weights=weights, outer_resampling_config=FOLDS)
    region, every = regions(mod, x[:1]), mod.out_of_fold[weights > 0]
    centers = rt.predict(mod, x[:1], type="all").iloc[0][every["resample"]].to_numpy()
    sums = np.sort(centers + abs(every["true"] - every["predicted"]))
    assert region.n_calibration == 40
    assert region.upper.item() == pytest.approx(sums[math.ceil(41 * 0.9) - 1])


def test_rows_of_weight_0_in_a_calibration_table_are_left_out():
    x, aside = (numbers(60, k).assign(w=np.resize([0, 5, 5], 60))[[*"abwy"]] for k in (0, 1))
    mod, kept = fit(x, weights="w"), aside[aside["w"] > 0]
    errors = np.sort(abs(kept["y"] - rt.predict(mod, kept)))
    assert regions(mod, x[:1], aside).q == pytest.approx(errors[math.ceil(41 * 0.9) - 1])


def test_memory_does_not_grow_as_new_rows_times_training_rows():
    mod, new = fit(numbers(4000), outer_resampling_config=FOLDS), numbers(10_000, 1)
    tracemalloc.start()
    regions(mod, new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 10_000 * 8 / 20


X, NEW = numbers(40), numbers(12, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: regions(X, NEW), "takes a model"),
        (lambda: regions(fit(X), NEW), "never saw"),
        (lambda: regions(fit(X), NEW, config=FOLDS), "a conformal config"),
        (lambda: regions(fit(X), NEW, NEW[:8]), "at least 9 rows to calibrate on, but there are 8"),
        (lambda: regions(fit(X), NEW, NEW[["a", "b"]]), "calibration has no column 'y'"),
        (lambda: regions(fit(X), NEW, NEW[["a", "y"]]), "calibration has no column 'b'"),
        (lambda: regions(fit(X), NEW, NEW, rt.setup_CVPlus()), "needs a model with outer"),
        (lambda: regions(fit(X), NEW, NEW, rt.setup_CQR()), "quantreg=True"),
        (lambda: regions(fit(X), NEW, NEW, rt.setup_SplitConformal(score="LAC")), "'absolute'"),
        (lambda: regions(fit(X, outer_resampling_config=FOLDS), NEW, NEW), "own folds"),
        (
            lambda: regions(fit(X, outer_resampling_config=FOLDS), NEW, None, rt.setup_CQR()),
            "is for one model",
        ),
        (
            lambda: regions(fit(X, outer_resampling_config=rt.setup_StratSub(seed=1)), NEW),
            "every row equally often",
        ),
        (lambda: rt.setup_CVPlus(alpha=1), "alpha must be"),
        (lambda: rt.conformal_metrics(NEW, NEW["y"]), "result of conformal"),
        (lambda: coverage(regions(fit(X), NEW, NEW), NEW[1:]), "11 values for 12 regions"),
        (lambda: coverage(regions(fit(X), NEW, NEW), NEW[::-1]), "another index"),
        (lambda: coverage(regions(fit(X), NEW, NEW), NEW.astype("category")), "must be numbers"),
        (
            lambda: coverage(regions(fit(classes(40)), NEW, classes(12, 1)), (NEW > 0) * 1),
            "holds '0', '1', but the classes are 'no', 'yes'",
        ),
    ],
)
def test_errors_say_why(call, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        call()


def test_repeated_folds_count_each_row_once_and_serve_a_refitted_model(tmp_path):
    folds = rt.setup_KFold(n_resamples=4, n_repeats=3, seed=1)
    mod = fit(X, outer_resampling_config=folds)
    region, every = regions(mod, NEW), mod.out_of_fold
    centers = rt.predict(mod, NEW, type="all")[every["resample"]].to_numpy()
    sums = np.sort(centers + abs(every["true"] - every["predicted"]).to_numpy())
    assert region.n_calibration == 40
    assert_allclose(region.upper, sums[:, math.ceil(3 * 41 * 0.9) - 1])
    assert_allclose(region.predicted, rt.predict(mod, NEW))
    final = rt.refit(mod, X)
    assert_allclose(regions(final, NEW).upper, region.upper)
    assert regions(rt.evaluate(final, NEW), NEW).q == regions(final, NEW, NEW).q
    for bare in mod, final:
        rt.save(bare, path := tmp_path / "model.pyrtemis", overwrite=True, rows=False)
        with pytest.raises(rt.DataError, match="rows=False"):
            regions(rt.load(path), NEW)
    assert regions(rt.load(path), NEW, NEW).q == regions(final, NEW, NEW).q


def calibrated(mod, rows):
    return rt.calibrate(mod, rt.predict(mod, rows), rows["y"], verbosity=0)


@pytest.mark.parametrize("score", ["LAC", "APS"])
def test_a_calibrated_model_is_calibrated_on_both_sides(score):
    x, test, new = classes(300), classes(2000, 1), classes(3000, 2)
    skewed = fit(x, dat_test=test, weights=np.where(x["y"] == "yes", 30, 1))
    config = rt.setup_SplitConformal(score=score, seed=2)
    region = regions(mod := calibrated(skewed, classes(500, 3)), new, config=config)
    assert region.q == pytest.approx(regions(mod, new, test, config).q)
    assert_allclose(region.predicted_prob["yes"], rt.predict(mod, new))
    assert coverage(region, new) >= 0.88


def test_the_calibrators_rows_are_refused_in_any_order():
    test, rows = classes(200, 1), classes(200, 2)
    mod = fit(classes(100), dat_test=test)
    with pytest.warns(rt.LeakageWarning):
        on_test = calibrated(mod, test.sample(frac=1, random_state=1))
    on_rows = calibrated(mod, rows)
    for call in [
        lambda: regions(on_test, NEW),
        lambda: regions(on_rows, NEW, rows.sample(frac=0.5, random_state=1)),
        lambda: regions(rt.evaluate(on_rows, rows[::-1]), NEW),
    ]:
        with pytest.raises(rt.DataError, match="calibrator was fitted on"):
            call()
    assert regions(rt.evaluate(on_test, rows), NEW).q == regions(on_test, NEW, rows).q
    with pytest.raises(rt.ConfigError, match="calibration_config"):
        regions(rt.calibrate(fit(rows, outer_resampling_config=FOLDS), verbosity=0), NEW)


@pytest.mark.parametrize(
    ("learner", "exposure"), [(rt.setup_GLM(family="poisson"), None), (rt.setup_CART(), "years")]
)
def test_intervals_of_counts_stop_at_0(learner, exposure):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=400), "years": rng.uniform(1, 2, 400)})
    x["y"] = rng.poisson(x["years"] * np.exp(x["a"] - 1))
    mod = fit(x[:200], learner, exposure=exposure, dat_test=x[200:])
    region = regions(mod, x)
    roots = (rt.predict(mod, x) + 3 / 8) ** 0.5
    assert_allclose(region.upper, (roots + region.q) ** 2 - 3 / 8)
    assert region.lower.min() == 0
    region = regions(mod, x, config=rt.setup_SplitConformal(score="absolute"))
    assert_allclose(region.lower, (rt.predict(mod, x) - region.q).clip(0), atol=1e-12)
    assert region.lower.min() == 0
