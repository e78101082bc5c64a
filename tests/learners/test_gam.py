import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import predict, setup_GAM, tune_over
from tests.learners.fitting import fit, planted
from tests.recorded import read_fixture, table


def wave(n_rows=300):
    x = np.linspace(0, 6, n_rows)
    return pd.DataFrame({"x": x, "y": np.sin(x) + np.random.default_rng(0).normal(size=n_rows) / 5})


@pytest.mark.parametrize("case", read_fixture("rtemis/penalized")["gam"], ids=lambda c: c["id"])
@pytest.mark.usefixtures("_weights_count_cases")
def test_it_matches_mgcv(case):
    """Each side stops its search for the smoothness at its own tolerance."""
    x = table(case["data"])
    training, new = x[:-15], x[-15:].assign(x1=[*x["x1"][-15:-1], 10])
    weights = np.resize([0.5, 1, 3], len(training)) if case["weighted"] else None
    mod = fit(training, setup_GAM(k=case["k"]), weights=weights)
    np.testing.assert_allclose(predict(mod, new), case["predicted"], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(rt.se(mod, new), case["se"], rtol=5e-3)
    assert mod.model.edf.sum() + 1 == pytest.approx(case["edf"], abs=5e-3)
    assert rt.get_varimp(mod).to_dict() == pytest.approx(case["varimp"], abs=1e-3)


def test_a_curve_is_followed_and_goes_on_straight():
    mod = fit(wave(), setup_GAM(k=10))
    inside = pd.DataFrame({"x": [1, 2, 3, 4, 5]})
    np.testing.assert_allclose(predict(mod, inside), np.sin(inside["x"]), atol=0.08)
    for steps in np.array([5.999, 6, 7, 100]), np.array([0.001, 0, -1, -100]):
        slopes = np.diff(predict(mod, pd.DataFrame({"x": steps}))) / np.diff(steps)
        np.testing.assert_allclose(slopes, slopes[0], rtol=1e-4)


def test_the_units_of_the_feature_and_outcome_do_not_matter():
    x = wave()
    moved = pd.DataFrame({"x": x["x"] * 1e3 + 1e9, "y": x["y"] * 1e-9})
    expected = predict(fit(x, setup_GAM()), x)
    np.testing.assert_allclose(predict(fit(moved, setup_GAM()), moved) * 1e9, expected, atol=1e-5)


def test_features_with_few_values_get_what_they_can_bear():
    x = wave().assign(flat=0.1, two=np.arange(300) % 2, three=np.arange(300) % 3)
    x["y"] = x.pop("y") + 3 * (x["three"] == 1)
    edf = fit(x, setup_GAM()).model.edf
    assert edf[["flat", "two", "three"]].tolist() == pytest.approx([0, 1, 2], abs=0.01)


def test_an_exact_line_with_a_repeated_feature_is_fitted():
    line = np.arange(30.0)
    x = pd.DataFrame({"x": line, "copy": line, "y": 2 * line + 3})
    np.testing.assert_allclose(predict(fit(x, setup_GAM()), x), x["y"], atol=1e-5)


def test_separation_is_named():
    x = pd.DataFrame({"g": list("aaaabbb"), "y": list("nynyyyy")})
    with pytest.warns(rt.SeparationWarning, match="separated by g,"):
        mod = fit(x, setup_GAM())
    assert predict(mod, x.iloc[[0, 6]]).tolist() == pytest.approx([0.5, 1], abs=1e-4)


def test_rows_of_weight_zero_do_not_count():
    x = wave()
    weighted = fit(x, setup_GAM(), weights=np.repeat([1.0, 0.0], [200, 100]))
    np.testing.assert_allclose(predict(weighted, x), predict(fit(x[:200], setup_GAM()), x))


def test_k_is_tuned():
    assert fit(wave(), setup_GAM(k=tune_over(1, 8))).hyperparameters.k == 8


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (wave(5), "5 coefficients or more for 5 cases"),
        (pd.DataFrame({"id": np.arange(3000).astype(str).repeat(2), "y": np.arange(6000)}), "'id'"),
        (planted("multiclass"), "GAM"),
    ],
    ids=["few rows", "many levels", "three classes"],
)
def test_refusals_name_the_cause(x, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        fit(x, setup_GAM())


def test_an_aliased_term_takes_no_share_of_an_effect():
    """The values are those of mgcv's `gam(y ~ ward + s(a, k = 5))`."""
    rows, ward = np.arange(1, 61), np.arange(60) % 3
    x = pd.DataFrame({"a": np.sin(rows), "ward": np.array(list("abc"))[ward], "icu": ward == 2})
    x["y"] = x["a"] ** 2 + ward + 1 + np.cos(7 * rows) / 2
    result = rt.summary(fit(x, setup_GAM()))
    assert result.index.tolist() == ["(Intercept)", "wardb", "wardc", "s(a)"]
    np.testing.assert_allclose(result.loc["wardc"].iloc[:2], [2.0079498, 0.1171676], rtol=1e-4)
