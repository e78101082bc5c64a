import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pyrtemis import (
    ConfigError,
    DataError,
    DataTypeError,
    DataWarning,
    FitWarning,
    SeparationWarning,
    SizeError,
    massGLM,
    summary,
)
from pyrtemis.core.notices import gather_warnings
from tests.recorded import as_dataframe, assert_table, each_case, read_fixture

EDGES = read_fixture("rtemis/analyses_edges")


def fit(x, y, **arguments):
    with gather_warnings():
        return massGLM(x, y, verbosity=0, **arguments)


def study(n=90, k=3, binary=False):
    rng = np.random.default_rng(1)
    x = pd.DataFrame({"dose": rng.normal(size=n), "site": np.resize(["a", "b", "c"], n)})
    y = pd.DataFrame(rng.logistic(size=(n, k))).add(x["dose"], axis=0).add_prefix("g")
    return x, (y > 0).astype("boolean") if binary else y


def alone(x, y):
    """statsmodels' fit of one outcome."""
    rows = y.notna()
    design = sm.add_constant(pd.get_dummies(x[rows], drop_first=True, prefix_sep="").astype(float))
    if y.dtype.kind == "b":
        return sm.Logit(y[rows].astype(float), design).fit(disp=0)
    return sm.OLS(y[rows], design).fit()


def assert_as_alone(mod, x, y, name, terms):
    theirs, ours = alone(x, y[name]), mod.summary.set_index("Variable").loc[name]
    for term in terms:
        assert ours[f"Coefficient_{term}"] == pytest.approx(theirs.params[term], rel=1e-6)
        # R's standard errors, and ours, are of the last step but one.
        assert ours[f"SE_{term}"] == pytest.approx(theirs.bse[term], rel=1e-3)


@each_case("rtemis/analyses", lambda case: case["call"] == "massGLM")
def test_it_gives_r_s_table_and_text(case):
    mod, expected = fit(*map(as_dataframe, case["tables"].values())), case["expected"]
    assert_table(summary(mod), expected["summary"], 1e-9)
    for name in "family", "xnames", "ynames", "coefnames":
        assert mod[name] == expected[name]
    assert str(mod) == expected["printed"]


@pytest.mark.parametrize("case", EDGES["massGLM"])
def test_gaps_scales_collinear_years_and_separation_are_as_in_r(case):
    mod = fit(as_dataframe(EDGES["x"]), as_dataframe(case["y"]), **case["args"] or {})
    assert_table(mod.summary, case["summary"], 1e-6)
    assert mod.separated == (["quasi"] if mod.family == "binomial" else [])


def test_names_are_not_formulas():
    x, y = study(k=4)
    named = y.set_axis(["HLA-A", "HLA", "A", "gene 1"], axis=1)
    mod = fit(x, named, scale_y=False)
    for name in named:
        assert_as_alone(mod, x, named, name, mod.coefnames)


@pytest.mark.parametrize("binary", [False, True])
def test_gaps_that_take_a_level_away_leave_missing_what_has_lost_its_meaning(binary):
    x, y = study(k=4, binary=binary)
    for name, site in zip(y, "abc", strict=False):
        y[name] = y[name].mask(x["site"] == site)
    with pytest.warns(DataWarning, match="missing for g0, g1, g2:"):
        mod = massGLM(x, y, scale_y=False, verbosity=0)
    # Without the reference level, no other can be compared with it.
    known = ["dose"], ["dose", "sitec"], ["dose", "siteb"], mod.coefnames
    for (_, row), terms in zip(mod.summary.iterrows(), known, strict=True):
        assert row.notna().sum() == 1 + 4 * len(terms)
        assert_as_alone(mod, x, y, row["Variable"], terms)


def test_a_level_that_no_outcome_has_is_no_level():
    x, y = study()
    assert fit(x, y.mask(x["site"] == "a", axis=0)).coefnames == ["dose", "sitec"]


def test_an_outlier_in_a_row_that_an_outcome_lacks_costs_it_no_digits():
    x, y = study()
    x.loc[0, "dose"], y.loc[0, ["g0", "g1"]] = 1e9, np.nan
    mod = fit(x, y, scale_y=False)
    assert_as_alone(mod, x, y, "g1", mod.coefnames)


@pytest.mark.parametrize("binary", [False, True])
def test_an_outcome_gets_the_same_result_among_any_others(binary):
    x, y = study(40, 4200, binary)
    y = y.mask(np.random.default_rng(2).random(y.shape) < np.linspace(-8, 1, y.shape[1]))
    together = fit(x, y).summary.set_index("Variable")
    for name in y.columns[[0, 3000, *range(3900, 4200, 23)]]:
        pair = fit(x, y[["g1", name]]).summary.set_index("Variable")
        if not (pair.loc[name].filter(like="SE_") > 100).any():
            np.testing.assert_allclose(together.loc[name], pair.loc[name], 1e-6, 1e-9)


def test_integers_are_fitted_and_constant_or_empty_outcomes_are_missing():
    x, y = study()
    y = y.round().astype({"g0": int, "g1": "Int64", "g2": "double[pyarrow]"})
    mod = fit(x, y.assign(flat=0.1, none=None), scale_y=False)
    assert_as_alone(mod, x, y, "g0", mod.coefnames)
    assert mod.summary.isna().sum(axis=1).tolist() == [0, 0, 0, 12, 12]


def test_two_classes_may_have_any_dtype_and_one_class_is_missing():
    x, y = study(binary=True)
    flags = y["g0"].astype(bool)
    text = flags.map({False: "no", True: "yes"})
    spare = pd.Categorical(text, ["no", "maybe", "yes"])
    y = pd.DataFrame({"flags": flags, "text": text, "spare": spare, "same": "no", "none": None})
    expected = fit(x, y[["flags"]]).summary["Coefficient_dose"][0]
    assert expected == pytest.approx(alone(x, flags).params["dose"])
    np.testing.assert_allclose(fit(x, y).summary["Coefficient_dose"], [expected] * 3 + [np.nan] * 2)


def test_separated_outcomes_are_named():
    x, y = study(binary=True)
    y = y.assign(whole=x["dose"] > 0, part=y["g0"] & (x["site"] != "b"))
    with pytest.warns(SeparationWarning, match="classes of whole, part,"):
        assert massGLM(x, y, verbosity=0).separated == ["whole", "part"]


def test_aliased_predictors_and_rows_with_gaps_are_left_out_with_a_warning():
    x, y = study()
    with pytest.warns(FitWarning, match="for ward, twice:"):
        mod = massGLM(x.assign(twice=2 * x["dose"], ward="icu"), y, verbosity=0)
    pd.testing.assert_frame_equal(mod.summary, fit(x, y).summary)
    with pytest.warns(DataWarning, match=r"dose \(5 cases\)"):
        massGLM(x.assign(dose=x["dose"][5:]), y, verbosity=0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x, y: (x[:45], y), DataError, "x has 45 rows and y has 90"),
        (lambda x, y: (x, y[::-1]), DataError, "different indexes"),
        (lambda x, y: (x, y.assign(dose=1.0)), DataError, "Both x and y have a column 'dose'"),
        (lambda x, y: (x, y.assign(g1="a")), DataTypeError, "'g1' is character and 'g0' is num"),
        (lambda x, y: (x[["dose"]], x[["site"]]), DataError, "'site' of y has 3 classes"),
        (lambda x, y: (x, y.assign(g1=y["g1"].mask(x.index < 1, np.inf))), DataError, "'g1'"),
        (lambda x, y: (x, y.assign(g2=y["g2"].mask(x.index < 1, -np.inf))), DataError, "'g2'"),
        (lambda x, y: (x.assign(dose=np.inf), y), DataError, "'dose'"),
        (lambda x, y: (x.assign(dose=np.nan), y), DataError, "No row has"),
        (lambda x, y: (x.assign(dose=1, site="a"), y), DataError, "No predictor varies"),
        (lambda x, y: (x.assign(siteb=x["dose"] ** 2), y), DataError, "named 'siteb'"),
        (lambda x, y: (x, y[[]]), DataError, "y is empty"),
        (lambda x, y: (x, y > 0), ConfigError, "no scale"),
        (lambda x, y: (study(k=501)[1], x[["dose"]]), SizeError, "belong in y"),
    ],
)
def test_bad_input_is_refused(change, error, message):
    x, y = change(*study())
    with pytest.raises(error, match=message):
        fit(x, y, scale_y=True)
