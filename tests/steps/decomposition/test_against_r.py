"""Cases of `fixtures/generate/unsupervised.R` and `decompositions.R`, and R's faults."""

import re

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import r
from tests.recorded import as_dataframe, assert_table, case_by_id, each_case, floats, read_fixture

MORE = read_fixture("rtemis/decompositions")
CASES = each_case("rtemis/decomp")


def fitted(case, x, seed):
    r.set_seed(seed)
    config = getattr(rt, f"setup_{case['algorithm']}")(**case["config"])
    return rt.decomp(x, config=config, verbosity=0)


def recorded(case):
    x, new = as_dataframe(case["data"]), case.get("new_data")
    return fitted(case, x, case.get("seed", 1)), x, new and as_dataframe(new)


def assert_scores(result, expected):
    signs = np.sign((result.transformed.to_numpy() * expected).sum(axis=0))
    np.testing.assert_allclose(result.transformed * signs, expected, atol=1e-9)


def comparable(text):
    """Without signs, rounding noise, hashes and the names of classes."""
    own = r"(?m)(decom|hash|computed_by):.*|(?<=Correlation:) \S+e-1\d|-(?=\d.*\.\.\.$)"
    return re.sub(own, "", text)


@CASES
def test_components_reconstructions_and_metrics(case):
    (result, x, new), expected = recorded(case), case["expected"]
    scores = as_dataframe(expected["transformed"])
    assert list(result.transformed) == list(scores)
    assert_scores(result, scores.to_numpy())
    metrics = rt.decomp_metrics(result, x, new).metrics
    assert list(metrics.index) == list(expected["metrics"])
    np.testing.assert_allclose(metrics, floats(expected["metrics"].values()), atol=1e-9)
    for name, rows in ("reconstructed", x), ("reconstructed_new", new):
        if name in expected:
            assert_table(rt.reconstruct(result, rows), expected[name], 1e-9)
    for name, own in {"eig": "eig", "basis": "basis", "iter": "n_iter"}.items():
        if name in expected:
            np.testing.assert_allclose(result.decom[own], expected[name], 1e-9, 1e-9)


@CASES
def test_printed_text(case):
    result, x, new = recorded(case)
    assert str(result.config) == case["printed_config"]
    assert comparable(str(result)) == comparable(case["printed"])
    assert comparable(str(rt.decomp_metrics(result, x, new))) == comparable(case["printed_metrics"])


@pytest.mark.parametrize("case", MORE["fits"], ids=lambda case: case["id"])
def test_further_options(case):
    result = fitted(case, pd.DataFrame(MORE["tables"][case["data"]]), seed=2)
    assert r.runif(1) == pytest.approx(case["next_runif"])
    assert_scores(result, np.array(case["transformed"]))
    np.testing.assert_allclose(result.metrics.metrics[:3], floats(case["metrics"]), atol=1e-9)


def test_ica_reconstructs_as_r_does():
    result = rt.decomp(pd.DataFrame(MORE["tables"]["counts"]), config=rt.setup_ICA(k=2))
    # fastICA works in single precision.
    np.testing.assert_allclose(result.metrics.metrics[:3], MORE["ica_metrics"], atol=1e-5)


def test_printed_configs():
    for name, text in MORE["configs"].items():
        assert str(getattr(rt, f"setup_{name}")()) == text
    assert str(rt.setup_tSNE(Y_init=[[0.5, 2], [1, 2.5], [1.5, 3]])) == MORE["started_tsne"]


def test_the_tables_of_algorithms_and_metrics(capsys):
    traits = rt.decomposition_traits()
    assert traits.drop(columns="package").equals(pd.DataFrame(MORE["traits"]).iloc[:, :-1])
    assert rt.decomposition_traits("tsne").to_numpy().tolist() == [traits.iloc[4].tolist()]
    assert rt.applicable_metrics().equals(pd.DataFrame(MORE["applicable"]))
    for ours, theirs in zip(
        rt.applicable_metrics("PCA").to_dict("records"), MORE["of_pca"], strict=True
    ):
        assert ours == theirs | {"requires": tuple(np.atleast_1d(theirs["requires"]))}
    assert rt.applicable_metrics("UMAP")["group"].tolist() == ["components"] * 2
    assert rt.available_decomposition(0, traits=True).equals(traits)
    assert rt.available_decomposition()["NMF"] == "Non-negative Matrix Factorization"
    assert capsys.readouterr().out == MORE["available"] + "\n"


def test_the_config_names_the_algorithm():
    x = pd.DataFrame(MORE["tables"]["roll"])
    for config in rt.setup_PCA(), rt.setup_tSNE(perplexity=5, max_iter=251):
        result = rt.decomp(x, config=config)
        assert result.algorithm == result.decompose_config.algorithm == config.algorithm


def test_nmf_keeps_the_best_of_its_runs():
    # Four patterns for three components: the start decides which one loses.
    x = pd.DataFrame(np.repeat(np.diag([9.0, 8.8, 8.6, 8.4]), 3, axis=0))

    def errors(nrun, n_fits):
        r.set_seed(1)
        config = rt.setup_NMF(k=3, nrun=nrun)
        fits = [rt.decomp(x, config=config, verbosity=0) for _ in range(n_fits)]
        return [fit.metrics.relative_reconstruction_error for fit in fits]

    single = errors(1, 8)
    assert single[0] > 1.005 * min(single)
    assert errors(8, 1)[0] == pytest.approx(min(single), rel=1e-5)


@pytest.mark.parametrize("name", ["pca_scaled_new_data", "nmf_default"])
def test_columns_are_matched_by_name(name):
    case = case_by_id("rtemis/decomp", name)
    (result, x, new), expected = recorded(case), case["expected"]
    turned = new.iloc[:, ::-1]
    restored = rt.reconstruct(result, turned)
    assert list(restored) == list(turned)
    assert_table(restored[list(new)], expected["reconstructed_new"], 1e-9)
    metrics = rt.decomp_metrics(result, x.iloc[:, ::-1], turned).metrics
    np.testing.assert_allclose(metrics, floats(expected["metrics"].values()), atol=1e-9)
    assert rt.apply_decomp(result, turned).equals(rt.apply_decomp(result, new))
