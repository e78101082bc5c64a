"""`treat`, `treated` and `apply_treatments`."""

import pickle
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit, logit
from sklearn.preprocessing import TargetEncoder

from pyrtemis import (
    ConfigError,
    DataError,
    LeakageWarning,
    SizeError,
    apply_treatments,
    r,
    setup_Treatments,
    treat,
    treated,
    tune_over,
)
from pyrtemis.data.marks import estimated_steps
from tests.dtype_forms import FORMS
from tests.recorded import table
from tests.surprises import expects_surprises

FEATURES = ["num", "skew", "int", "flag", "colour", "size", "pair", "zip", "constant", "empty"]
TINY = pd.DataFrame({"g": list("uuvv"), "y": [1, 3, 5, 7]})


def mixed(outcome="y_bin", name="vt_mixed"):
    return table(name)[[*FEATURES, outcome]]


def codes_of(x, **options):
    return treat(x, codes="impact", **options).impact_table("g").set_index("level").iloc[:, -1]


def test_empirical_bayes_by_hand():
    x = pd.DataFrame({"g": list("aaabbc"), "y": [1.0, 2, 6, 8, 10, 15]})
    variance = x["y"].var(ddof=0)
    # The one row of c shows no variance, so it is given that of all rows.
    m = np.array([14 / 3, 1, variance]) / variance
    n, means = np.array([3, 2, 1]), np.array([3, 9, 15])
    np.testing.assert_allclose(codes_of(x, smoothing="empirical_bayes"), n / (n + m) * (means - 7))


@pytest.mark.parametrize(
    ("options", "trust"),
    [
        ({"smoothing": 2}, lambda n: n / (n + 2)),
        ({"smoothing": "sigmoid"}, lambda n: expit((n - 20) / 10)),
        (
            {"smoothing": "sigmoid", "sigmoid_midpoint": 3, "sigmoid_width": 2},
            lambda n: expit((n - 3) / 2),
        ),
    ],
)
def test_classes_blend_towards_the_base_rate(options, trust):
    x = pd.DataFrame({"g": list("aaaaaabbbc"), "y": list("yynnnnynnn")})
    n, rates = np.array([6, 3, 1]), np.array([1 / 3, 1 / 3, 0])
    blended = trust(n) * rates + (1 - trust(n)) * 0.3
    np.testing.assert_allclose(codes_of(x, **options), logit(blended) - logit(0.3))


def test_empirical_bayes_is_scikit_learns_where_a_level_has_both_classes():
    x = table("vt_mixed")[["size", "y_bin"]].rename(columns={"size": "g"})
    encoder = TargetEncoder().fit(x[["g"]], x["y_bin"])
    expected = logit(encoder.encodings_[0]) - logit(encoder.target_mean_)
    codes = codes_of(x, smoothing="empirical_bayes")
    np.testing.assert_allclose(codes[encoder.categories_[0]], expected)


def test_a_level_of_one_class_gets_a_moderate_code():
    x = pd.DataFrame({"g": ["one"] + ["a"] * 99 + ["b"] * 100, "y": [False] * 190 + [True] * 10})
    halfway = logit(0.025) - logit(0.05)
    assert codes_of(x, smoothing="empirical_bayes")["one"] == pytest.approx(halfway)
    assert halfway < codes_of(x)["one"] < 0


def test_contingency_tests_are_pearsons_and_the_analysis_of_variance():
    x = table("vt_mixed")
    options = {"significance": "contingency", "codes": ["impact", "level"]}
    sig = treat(x[["zip", "y_bin"]], **options).score_frame.set_index("varName")["sig"]
    for name, levels in ("zip_catB", x["zip"]), ("zip_lev_x_z01", x["zip"] == "z01"):
        test = stats.chi2_contingency(pd.crosstab(levels, x["y_bin"]), correction=False)
        assert sig[name] == pytest.approx(test.pvalue)
    sig = treat(x[["zip", "y_num"]], **options).score_frame["sig"]
    assert sig[0] == pytest.approx(stats.f_oneway(*x.groupby("zip")["y_num"].agg(list)).pvalue)


def test_auto_prunes_at_one_over_the_number_of_variables():
    plan = treat(mixed("y_num"), prune_sig="auto", seed=1)
    scores = plan.score_frame[treat(mixed("y_num"), seed=1).score_frame["kept"]]
    kept = scores["varName"][scores["sig"] <= 1 / len(scores)].tolist()
    assert 0 < len(kept) < len(scores)
    assert list(treated(plan)) == [*kept, "y_num"]
    assert scores["varName"][scores["kept"]].tolist() == kept == list(plan.sources)
    assert f"p above {1 / len(scores):.3g}" in str(plan)


@expects_surprises
def test_hash_buckets_are_crc32_and_take_unseen_labels():
    x = pd.DataFrame({"g": [f"id{k}" for k in range(99)]})
    plan = treat(x, outcome=None, codes="hash", n_buckets=8)
    new = apply_treatments(plan, pd.DataFrame({"g": ["a", "b", None]}))
    assert new.sum(axis=1).tolist() == [1, 1, 1]
    keys = [b"x a", b"x b", b"NA"]
    assert new.idxmax(axis=1).tolist() == [f"g_hash_{crc32(key) % 8}" for key in keys]


@expects_surprises
def test_numeric_codes_are_levels_in_any_dtype():
    x = pd.DataFrame({"g": [100000, 2, 3] * 2, "y": [9.0, 0, 0] * 2})
    plan = treat(x, categorical="g", codes=["impact", "level"], smoothing=0)
    new = apply_treatments(plan, pd.DataFrame({"g": [100000.0, np.nan, 4]}))
    assert new["g_catN"].tolist() == [6, 0, 0]
    assert new["g_lev_x_100000"].tolist() == [1, 0, 0]


def test_a_nearly_binary_column_gets_indicators_alone():
    x = pd.DataFrame({"g": ["a"] * 150 + ["b"] * 47 + list("ccd"), "y": np.arange(200.0)})
    assert list(treat(x).sources) == ["g_lev_x_b"]
    assert list(treat(x, min_fraction=0.02).sources) == ["g_lev_x_a", "g_lev_x_b"]
    assert "g_catN" in treat(x, min_fraction=0.01).sources
    assert "g_catN" in treat(x, codes="impact").sources


@pytest.mark.parametrize("options", [{}, {"rare_count": 2, "rare_sig": 0.5}, {"codes": "impact"}])
def test_no_row_is_coded_by_its_own_outcome(options):
    x = mixed("y_num")
    # A larger maximum leaves the order of the outcome, and so the folds, as they were.
    row = x["y_num"].idxmax()
    changed = x.assign(y_num=x["y_num"].mask(x.index == row, 30))
    before, after = (treated(treat(data, seed=1, **options)).iloc[:, :-1] for data in (x, changed))
    names = before.columns.intersection(after.columns)
    assert before.loc[row, names].tolist() == after.loc[row, names].tolist()
    assert not before["zip_catN"].equals(after["zip_catN"])


def test_groups_stay_together():
    rng = np.random.default_rng(0)
    patient = np.arange(60).repeat(3)
    x = pd.DataFrame({"id": patient, "g": patient.astype(str), "y": rng.normal(size=60)[patient]})
    assert treated(treat(x.drop(columns="id"), seed=1))[["g_catN", "y"]].corr().iloc[0, 1] > 0.9
    plan = treat(x, groups="id", seed=1)
    assert plan.dropped["g_catN"] == "the same in every row once cross-fitted"
    assert "id" not in plan.schema


@expects_surprises
def test_design_rows_warn_in_any_order_and_are_marked():
    x = mixed()
    plan = treat(x)
    assert "treat(): impact codes" in estimated_steps(treated(plan))
    with pytest.warns(LeakageWarning, match=r"Use treated\(\)"):
        again = apply_treatments(plan, x.iloc[::-1, ::-1])
    assert "apply_treatments(): impact codes" in estimated_steps(again)
    new = mixed(name="vt_mixed_new")
    assert estimated_steps(apply_treatments(plan, new)) == ()
    new.attrs = treated(plan).attrs
    assert estimated_steps(apply_treatments(plan, new)) == estimated_steps(treated(plan))
    assert estimated_steps(treated(treat(x[["skew", "y_bin"]]))) == ()


@expects_surprises
@pytest.mark.parametrize("outcome", ["y_bin", "y_num", "y_multi"])
@pytest.mark.parametrize("form", FORMS)
def test_every_dtype_gives_the_same_result(form, outcome):
    x, new = mixed(outcome), mixed(outcome, "vt_mixed_new")[FEATURES]
    expected, plan = treat(x, seed=1), treat(FORMS[form](x), seed=1)
    assert_frame_equal(treated(plan).iloc[:, :-1], treated(expected).iloc[:, :-1])
    assert_frame_equal(apply_treatments(expected, FORMS[form](new)), apply_treatments(plan, new))


@expects_surprises
def test_a_row_is_treated_alike_alone_and_after_pickling():
    plan = treat(mixed(), scale=True, collar_prob=0.05, rare_count=2)
    new = mixed(name="vt_mixed_new")
    together, restored = apply_treatments(plan, new), pickle.loads(pickle.dumps(plan))
    alone = [apply_treatments(restored, new.iloc[[row], ::-1]) for row in range(0, 80, 8)]
    assert_frame_equal(pd.concat(alone), together[::8], check_exact=True)


def test_seeds():
    x, state = mixed(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert_frame_equal(treated(treat(x, seed=7)), treated(treat(x, setup_Treatments(seed=7))))
    assert not treated(treat(x, seed=7)).equals(treated(treat(x, seed=8)))
    r.set_seed(7)
    assert_frame_equal(treated(treat(x)), treated(treat(x, seed=7)))
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_the_summary_says_what_was_dropped():
    x = pd.DataFrame({"a": [1, 2, np.nan], "b": np.nan, "c": "k", "y": list("nyn")})
    plan = treat(x, codes=["clean", "is_bad", "level"])
    assert str(plan).splitlines() == [
        "<Treatments>",
        "  Outcome: y (positive class: y)",
        "  3 columns became 2 variables: 1 clean, 1 isBAD",
        "  Dropped, no values: b",
        "  Dropped, one value: c",
    ]
    new = pd.DataFrame({"b": [7], "a": [np.nan]})
    assert apply_treatments(plan, new).to_dict("list") == {"a": [1.5], "a_isBAD": [1]}


@expects_surprises
def test_a_first_missing_value_adds_no_column():
    x = pd.DataFrame({"ward": ["icu", "icu", "med"], "k": [1.0, 2, 6]})
    new = apply_treatments(treat(x, outcome=None), pd.DataFrame({"ward": [None], "k": [None]}))
    assert new.to_dict("list") == {"k": [3], "ward_lev_x_icu": [0], "ward_lev_x_med": [0]}


@expects_surprises
def test_an_unseen_level_has_no_impact_and_no_indicator():
    new = pd.DataFrame({"g": ["u", "w"]})
    impacts = apply_treatments(treat(TINY, codes="impact", smoothing=0), new)
    assert impacts["g_catN"].tolist() == [-2, 0]
    assert apply_treatments(treat(TINY, codes="level"), new).to_numpy().tolist() == [[1, 0], [0, 0]]


def test_all_spellings_of_missing_are_one_level():
    spellings = pd.Series(["red", None, np.nan, pd.NA, "blue"], dtype=object)
    frame = treated(treat(spellings.to_frame("g"), outcome=None))
    assert frame["g_lev_NA"].tolist() == [0, 1, 1, 1, 0]
    assert_frame_equal(
        frame, treated(treat(spellings.astype("string").to_frame("g"), outcome=None))
    )


def test_rows_keep_their_index_and_the_table_is_not_shared():
    x = TINY.set_axis([9, 3, 3, 0])
    frame = treated(treat(x, codes="impact", smoothing=0))
    assert frame.index.tolist() == [9, 3, 3, 0]
    np.testing.assert_allclose(frame["g_catN"], [-2, -10 / 3, 10 / 3, 2])
    frame.iloc[0, -1] = 99
    assert x["y"].tolist() == [1, 3, 5, 7]
    with pytest.raises(DataError, match="another index"):
        treat(x, weights=pd.Series([1, 1, 2, 2]))


@pytest.mark.parametrize("levels", ["uv", "uvuw"])
def test_the_three_frames_agree_on_names(levels):
    x = pd.DataFrame({"g": list(levels) * (12 // len(levels)), "y": list("abc") * 4})
    plan = treat(x, seed=1)
    names = [*plan.score_frame["varName"], "y"]
    assert list(treated(plan)) == names == list(apply_treatments(plan, x[:5]))


def test_scaling_a_variable_of_no_effect_gives_zeros():
    x = TINY.assign(y=[0, 1, 0, 1])
    plan = treat(x, scale=True)
    assert apply_treatments(plan, x[["g"]][1:]).to_numpy().tolist() == [[0]] * 3
    assert np.isfinite(treated(plan)).all(axis=None)


def test_impact_table_has_a_column_for_each_class():
    x = table("vt_mixed")[["colour", "y_multi"]]
    plan = treat(x, smoothing=0)
    impacts = plan.impact_table("colour")
    assert list(impacts)[2:] == ["low_colour_catB", "mid_range_colour_catB", "top_colour_catB"]
    assert impacts["n"].tolist() == x["colour"].value_counts(dropna=False).tolist()
    top = x["y_multi"] == "top"
    expected = logit(top[x["colour"].isna()].mean()) - logit(top.mean())
    assert impacts["top_colour_catB"][impacts["level"].isna()].item() == pytest.approx(expected)
    with pytest.raises(DataError, match="'color' has no impact code"):
        plan.impact_table("color")


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (TINY.assign(y=[1, None, 0, 1]), {}, DataError, "'y' is missing or infinite in 1 row"),
        (TINY.assign(y="a"), {}, DataError, "'y' is the same in every row"),
        (TINY.assign(y=TINY["y"] * 1e200), {}, DataError, "too far from 1"),
        (TINY[:0], {}, DataError, "at least 2 rows"),
        (TINY[["y"]], {}, DataError, "a column to treat"),
        (TINY, {"outcome": "z"}, DataError, "no column 'z'"),
        (TINY, {"categorical": "h"}, DataError, "no column 'h'"),
        (TINY.assign(id=1), {"groups": "id"}, DataError, "at least two groups"),
        (TINY, {"outcome": None, "prune_sig": "auto"}, ConfigError, "need an outcome"),
        (TINY, {"smoothing": tune_over(1, 2)}, ConfigError, r"Only train\(\) can tune"),
        (TINY, {"codes": "catB"}, ConfigError, "codes must be"),
        (TINY, {"config": setup_Treatments(), "seed": 1}, ConfigError, "either a config"),
    ],
)
def test_bad_input_is_refused_clearly(x, options, error, message):
    with pytest.raises(error, match=message):
        treat(x, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_fraction": 0}, "Column 'g' alone gives 30,000 columns"),
        ({"n_folds": 30_000}, "Use fewer folds"),
        ({"outcome": "g", "categorical": "y"}, "check that the outcome is not"),
    ],
)
def test_a_job_past_a_size_limit_is_refused(options, message):
    x = pd.DataFrame({"g": np.arange(30_000).astype(str), "y": np.arange(30_000.0)})
    with pytest.raises(SizeError, match=message):
        treat(x, **options)


ROW = st.tuples(
    st.sampled_from([np.nan, np.inf, 0, 1, 1e-200, -1e150]),
    st.sampled_from([None, "a", "b", "c", "d"]),
    st.sampled_from([0, 0.5, 1, 1e6]),
    st.integers(0, 2),
)


@expects_surprises
@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(
    rows=st.lists(ROW, min_size=2, max_size=9),
    classes=st.booleans(),
    options=st.fixed_dictionaries(
        {},
        optional={
            "scale": st.just(True),
            "rare_count": st.just(1),
            "rare_sig": st.just(0.6),
            "smoothing": st.sampled_from([0, "sigmoid"]),
            "significance": st.just("contingency"),
            "collar_prob": st.just(0.2),
            "codes": st.just(["impact", "deviation", "hash"]),
        },
    ),
)
def test_any_small_table_becomes_finite_numbers(rows, classes, options):
    x = pd.DataFrame([(0, "a", 1, 0), (2, "a", 1, 1), *rows], columns=["v", "g", "w", "y"])
    x = x.astype({"y": "category"}) if classes else x
    plan = treat(x, weights=x.pop("w"), n_folds=len(x), seed=1, **options)
    new = pd.DataFrame({"v": [np.nan, 3], "g": ["e", None]})
    assert np.isfinite(treated(plan).iloc[:, :-1].to_numpy(float)).all()
    assert np.isfinite(apply_treatments(plan, new).to_numpy(float)).all()
    assert plan.score_frame[["rsq", "sig"]].stack().between(0, 1).all()


def test_a_feature_of_whole_groups_is_tested_on_as_many_rows_as_groups():
    """Ten identical visits say no more than one. By chance R^2 is 1 / 59, as of 59 rows."""
    rng = np.random.default_rng(0)
    patients = pd.DataFrame({"id": range(60), "age": rng.normal(size=60)})
    patients["y"] = 0.3 * patients["age"] + rng.normal(size=60)
    visits = patients.loc[patients.index.repeat(10)]
    sig = treat(visits, groups="id", seed=1).score_frame["sig"].item()
    rsq = patients["age"].corr(patients["y"]) ** 2
    assert sig == pytest.approx(stats.f.sf(57 * rsq / (1 - rsq), 1, 57))


@pytest.mark.parametrize("option", ["prune_sig", "rare_sig"])
def test_noise_that_groups_share_passes_a_test_no_more_often_than_its_level(option):
    rng, site, kept = np.random.default_rng(0), np.repeat(np.arange(30), 20), []
    for _ in range(100):
        x = pd.DataFrame({"site": site, "dose": rng.normal(size=600)})
        x["kind"] = rng.choice(["a", "b"], 30)[site]
        x["y"] = x["dose"] + rng.normal(size=30)[site] + rng.normal(size=600) > 0
        plan = treat(x, groups="site", codes=["clean", "level"], seed=1, **{option: 0.05})
        kept.append({name: name in plan.sources.values() for name in ("dose", "kind")})
    assert pd.DataFrame(kept)["dose"].all()
    assert pd.DataFrame(kept)["kind"].mean() < 0.12
