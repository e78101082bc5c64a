"""Which variables the default codes make, and that new rows are coded as the cross frame is."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import logit
from scipy.stats import chi2
from sklearn.ensemble import RandomForestClassifier

import pyrtemis as rt
from pyrtemis import (
    apply_treatments,
    setup_CART,
    setup_Cox,
    setup_Treatments,
    train,
    treat,
    treated,
)
from pyrtemis.steps.treatments.pairs import _p_values
from tests.surprises import expects_surprises


def wards(n_rows, seed=0):
    """An outcome that depends on four wards of unequal size, and a sex that it ignores."""
    rng = np.random.default_rng(seed)
    ward = np.resize([0, 0, 0, 0, 1, 1, 1, 2, 2, 3], n_rows)
    x = {"ward": np.array(list("abcd"))[ward], "sex": np.resize(list("FFM"), n_rows)}
    return pd.DataFrame(x).assign(y=ward + rng.normal(size=n_rows))


def names(x, **options):
    return list(treat(x, seed=1, verbosity=0, **options).sources)


def test_indicators_take_the_place_of_an_impact_code_at_50_cases_for_each_variable():
    assert names(wards(199)) == ["ward_catN", "sex_lev_x_M"]
    assert names(wards(200)) == ["ward_lev_x_b", "ward_lev_x_c", "ward_lev_x_d", "sex_lev_x_M"]


def test_an_impact_code_that_is_not_written_can_still_be_read():
    x = wards(200)
    plan = treat(x, seed=1, prune_sig=1)
    assert plan.dropped == {"ward_catN": "another code serves better"}
    assert "ward_catN" not in treated(plan)
    assert_frame_equal(plan.impact_table("ward"), treat(x, codes="impact").impact_table("ward"))


def test_the_cases_are_the_rows_of_the_rarer_class_whatever_their_weights():
    x = wards(2000)
    rare, common = (x.assign(y=x["y"].rank(ascending=False) <= n) for n in (150, 400))
    assert names(rare) == names(rare, weights=np.full(2000, 100)) == ["ward_catB", "sex_lev_x_M"]
    assert len(names(common)) == 4


def test_codes_or_min_fraction_are_made_whatever_the_cases():
    levels = [*(f"ward_lev_x_{label}" for label in "abcd"), "sex_lev_x_F", "sex_lev_x_M"]
    assert names(wards(60), codes="level") == levels
    assert names(wards(60), min_fraction=0.02) == ["ward_catP", "ward_catN", "ward_catD", *levels]


def test_a_flag_of_missing_values_is_kept_if_it_is_affordable_matters_or_stands_alone():
    def gaps(n_rows):
        y, rows = np.resize([0.0, 0, 1, 1], n_rows), np.arange(n_rows)
        x = {"idle": rows % 8 % 3 == 2, "telling": rows % 4 == 2}
        x = pd.DataFrame({name: np.where(gap, np.nan, rows) for name, gap in x.items()})
        return x.assign(tick=np.where(rows == 0, 1, np.nan), y=y)

    assert names(gaps(80)) == ["idle", "telling", "telling_isBAD", "tick_isBAD"]
    assert "idle_isBAD" in names(gaps(400))


@expects_surprises
def test_a_column_with_no_effect_is_ranked():
    labels = np.repeat(list("dcbaxy"), [30, 20, 20, 10, 2, 2])
    plan = treat(pd.DataFrame({"g": labels, "y": np.resize([0.5, 2], 84)}), seed=1)
    new = apply_treatments(plan, pd.DataFrame({"g": [*"dbcax", "new"]}))
    assert new.to_dict("list") == {"g_rank": [1, 2, 3, 4, 5, 5]}


def with_idle_column(n_rows):
    """The same patients on each of three days."""
    x = wards(n_rows // 3)
    return pd.concat([x.assign(day=day)[["day", *x]] for day in "pqr"], ignore_index=True)


def test_a_column_with_no_effect_is_left_out_only_if_the_cases_cannot_afford_it():
    plan = treat(with_idle_column(147), seed=1)
    assert list(plan.sources) == ["ward_catN", "sex_lev_x_M"]
    assert plan.dropped["day_rank"] == "no effect found, and too few cases"
    assert names(with_idle_column(150)) == ["day_rank", "ward_catN", "sex_lev_x_M"]


def test_a_column_of_two_levels_is_left_out_as_others_are():
    def two_days(n_rows):
        return with_idle_column(n_rows).replace({"day": {"r": "q"}})

    assert "day_lev_x_p" not in names(two_days(147))
    assert "day_lev_x_p" in names(two_days(150))
    x = two_days(147)
    assert "day_lev_x_p" in names(x.assign(y=x["y"] + (x["day"] == "p") / 2))


@pytest.mark.parametrize("seed", range(8))
def test_a_level_of_one_row_gets_no_code_that_the_cross_frame_lacks(seed):
    x = wards(500, seed)
    x.insert(0, "supply", ["well", "tank", "tank", *["mains"] * 497])
    x.loc[:2, "y"] = [40, 3, 3]
    plan = treat(x, seed=seed)
    training, new = treated(plan).iloc[:, :-1], apply_treatments(plan, x[:4]).iloc[:, :-1]
    assert ((training.min() <= new) & (new <= training.max())).all(axis=None)


@pytest.mark.parametrize(
    ("n_rows", "options", "n_folds"), [(5000, {}, 10), (5001, {}, 5), (99, {"codes": "impact"}, 5)]
)
def test_the_default_codes_of_a_small_table_get_ten_folds(n_rows, options, n_folds):
    x = wards(n_rows).assign(ward=lambda x: (x["y"] * 30).round().astype(str))
    default, given = (treated(treat(x, seed=1, n_folds=k, **options)) for k in (None, n_folds))
    assert_frame_equal(default, given)


def test_a_column_with_no_effect_stays_if_it_is_the_only_one():
    assert names(with_idle_column(30)[["day", "y"]]) == ["day_rank"]


def test_a_column_with_no_effect_stays_if_the_search_for_pairs_skipped_rows(monkeypatch):
    monkeypatch.setattr("pyrtemis.steps.treatments.pairs._MOST_CELLS", 400)
    assert "day_rank" in names(with_idle_column(147))


@expects_surprises
def test_an_unseen_label_is_the_average_level_where_indicators_stand_alone():
    new = pd.DataFrame({"ward": ["new", None, "a"], "sex": ["X", None, "F"]})
    codes = apply_treatments(treat(wards(300), seed=1), new)
    np.testing.assert_allclose(codes, [[0.3, 0.2, 0.1, 1 / 3]] * 2 + [[0, 0, 0, 0]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_levels", "partner"), [(2, str), (4, str), (4, float)])
def test_a_forest_learns_columns_that_matter_only_together(n_levels, partner, seed):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.integers(n_levels, size=(3, 700))
    x = pd.DataFrame({"a": a.astype(str), "b": b.astype(partner), "noise": noise.astype(str)})
    x["y"] = (a % 2 == 1) ^ (b >= n_levels / 2)
    plan = treat(x[:200], seed=1)
    training, test = treated(plan), apply_treatments(plan, x[200:])
    forest = RandomForestClassifier(20, random_state=0).fit(training.iloc[:, :-1], training["y"])
    assert forest.score(test.iloc[:, :-1], test["y"]) > 0.95
    assert list(plan.sources.values()).count("noise") <= 1


def test_the_search_for_pairs_sums_the_chi_squared_of_each_part_of_the_partner():
    rng = np.random.default_rng(0)
    parts, y = rng.integers([[1], [2], [5]], size=(3, 90)), rng.normal(size=90)
    found = _p_values(parts, parts, y, rows_per_case=1)
    for (i, column), (j, partner) in product(enumerate(parts), repeat=2):
        cells, strata = pd.Series(y).groupby([column, partner]), pd.Series(y).groupby(partner)
        squares = ((cells.transform("mean") - strata.transform("mean")) ** 2).sum()
        expected = chi2.sf(squares / y.var(), max(cells.ngroups - strata.ngroups, 1))
        assert found[i, j] == pytest.approx(expected)


def test_random_effects_by_hand():
    x = pd.DataFrame({"g": list("aaabbc"), "y": [1.0, 2, 6, 8, 10, 15]})
    n, shifts = np.array([3, 2, 1]), np.array([-4, 2, 8])
    # The squares are 16 within levels and 120 between them.
    within = (16 + 136 / 6) / (6 - 3 + 1)
    between = (120 - 2 * within) / (6 - 14 / 6)
    codes = treat(x, codes="impact").impact_table("g")["g_catN"]
    np.testing.assert_allclose(codes, n / (n + within / between) * shifts)


def test_random_effects_take_the_pooled_levels_for_one():
    x = pd.DataFrame({"g": list("aaabbbcde"), "y": [1.0, 2, 6, 8, 10, 9, 15, 12, 17]})
    merged = x.replace({"g": {"d": "c", "e": "c"}})
    pooled = treat(x, codes="impact", rare_count=1).impact_table("g")["g_catN"]
    np.testing.assert_allclose(
        pooled[:3], treat(merged, codes="impact").impact_table("g")["g_catN"]
    )


@pytest.mark.parametrize("scale", [0.003, 7, 25_000])
@pytest.mark.parametrize("classes", [False, True])
def test_the_scale_of_the_weights_does_not_change_the_default_codes(scale, classes):
    rng = np.random.default_rng(0)
    x = wards(600).assign(bed=rng.integers(150, size=600).astype(str))
    x["team"] = (x["y"] * 4 + rng.normal(0, 8, 600)).round().astype(str)
    x["y"] = x.pop("y") > 1 if classes else x.pop("y")
    weights = rng.uniform(0.5, 3, 600)
    plain, scaled = (treated(treat(x, weights=weights * by, seed=4)) for by in (1, scale))
    assert {"bed_rank", "team_catB" if classes else "team_catN"} <= set(plain)
    assert_frame_equal(scaled, plain, rtol=1e-9)


def test_weights_that_sum_to_one_are_no_fractions_of_a_row():
    x = wards(100)
    plain, weighted = treat(x, seed=1), treat(x, seed=1, weights=np.full(100, 0.01))
    assert_frame_equal(treated(weighted), treated(plain))
    assert_frame_equal(weighted.score_frame, plain.score_frame)


@pytest.mark.parametrize(
    "options",
    [
        {"rare_count": 100},
        {"smoothing": "sigmoid", "sigmoid_midpoint": 100, "sigmoid_width": 1},
    ],
)
def test_a_level_just_above_a_count_is_above_it_in_every_fold(options):
    g = np.repeat(["edge", "big", *(f"small{k}" for k in range(30))], [110, 990, *[30] * 30])
    y = np.where(g == "edge", np.arange(2000) % 10 > 1, np.arange(2000) % 10 < 2)
    x = pd.DataFrame({"g": g, "y": y})
    plan = treat(x, codes=["impact", "level"], seed=1, **options)
    frame, new = treated(plan)[:110], apply_treatments(plan, x[:1])
    expected = logit(0.8) - logit(y.mean())
    np.testing.assert_allclose(new["g_catB"], expected, atol=0.15)
    np.testing.assert_allclose(frame["g_catB"], expected, atol=0.4)
    assert (frame.filter(like="_lev_") == new.filter(like="_lev_").iloc[0]).all(axis=None)


def test_fills_and_collars_are_the_same_in_the_cross_frame_and_for_new_rows():
    x = pd.DataFrame({"v": [*np.arange(96.0) ** 2, *[np.nan] * 4], "y": np.arange(100.0) % 7})
    plan = treat(x, collar_prob=0.05, seed=1)
    assert_frame_equal(apply_treatments(plan, x[1:]), treated(plan)[1:])


@pytest.mark.parametrize(("n_events", "width"), [(199, 2), (200, 4)])
@pytest.mark.parametrize("role", ["followup", "exposure"])
def test_the_cases_of_survival_and_of_rare_counts_are_the_events(role, n_events, width):
    x = wards(2000)
    risk = x.pop("y") + np.random.default_rng(1).normal(0, 2, 2000)
    events = (risk.rank(ascending=False) <= n_events) * (1 if role == "followup" else 2)
    mod = train(
        x.assign(days=np.resize(np.arange(1.0, 8), 2000), y=events),
        treatment_config=setup_Treatments(seed=1),
        hyperparameters=setup_Cox() if role == "followup" else setup_CART(),
        verbosity=0,
        **{role: "days"},
    )
    assert len(mod.treatments.sources) == width


@pytest.mark.parametrize(("n_each", "n_levels", "shared"), [(200, 8, 0.3), (50, 30, 0.9)])
def test_a_code_does_not_come_to_stand_for_one_of_two_groups(n_each, n_levels, shared):
    """The factor has no effect. All its levels but one are nested in groups, which differ."""
    for seed in range(12):
        rng, group = np.random.default_rng(seed), np.arange(2).repeat(n_each)
        own = group * n_levels + rng.integers(n_levels, size=len(group))
        x = pd.DataFrame({"f": np.where(rng.random(len(group)) < shared, -1, own).astype(str)})
        x = x.assign(a=rng.normal(size=len(x)), g=group, y=4 * group + rng.normal(size=len(x)))
        mod = rt.train(
            x,
            groups="g",
            treatment_config=rt.setup_Treatments(seed=1),
            hyperparameters=rt.setup_GLM(),
            verbosity=0,
        )
        assert np.mean((rt.predict(mod, x) - x["y"]) ** 2) < 1.01 * x["y"].var()


@pytest.mark.parametrize("unit", [1, 365])
def test_a_table_of_large_counts_is_coded_as_its_events_allow(unit):
    """64 cells hold thousands of events, so the fit is that of a GLM on the factors themselves."""
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(product(range(4), repeat=3), columns=["district", "car", "age"])
    rates = np.exp(0.2 * (cells["district"] == 3) + 0.15 * (cells["car"] - cells["age"])) / 7
    x = cells.astype(str).assign(years=rng.uniform(200, 500, 64))
    x = x.assign(years=x["years"] * unit, y=rng.poisson(x["years"] * rates))
    run = {"exposure": "years", "hyperparameters": rt.setup_GLM(family="poisson"), "verbosity": 0}
    mod = train(x, treatment_config=setup_Treatments(seed=1), **run)
    np.testing.assert_allclose(rt.predict(mod, x), rt.predict(train(x, **run), x), rtol=1e-6)
