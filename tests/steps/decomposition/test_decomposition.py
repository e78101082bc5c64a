import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import apply_decomp, decomp, setup_ICA, setup_PCA, tune_over
from pyrtemis.data.marks import estimated_steps
from tests.dtype_forms import FORMS
from tests.learners.fitting import fit
from tests.recorded import case_by_id, each_case, read_fixture, table

CONFIGS = pytest.mark.parametrize("setup", [setup_PCA, setup_ICA])


@pytest.fixture
def x():
    """The mixed signals of `fixtures/generate/penalized.R`."""
    time = np.arange(1, 201)
    sources = np.column_stack([np.sign(np.sin(time / 3.1)), time % 17 / 5, np.sin(time / 1.3)])
    mixed = sources @ np.cos(np.outer([1, 2, 3], [1, 2, 3, 4, 5]))
    mixed += np.sin(np.outer(time, [1, 2, 3, 4, 5]) ** 2) / 20
    return pd.DataFrame(mixed, index=time // 2, columns=list("abcde"))


def with_singular_values(values, n_rows, n_columns):
    """A centered table with known singular values, and its axes."""
    rng = np.random.default_rng(0)
    left = rng.normal(size=(n_rows, len(values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    axes = np.linalg.qr(rng.normal(size=(n_columns, len(values))))[0]
    return pd.DataFrame((left * values) @ axes.T), axes


@each_case("rtemis/train", lambda case: "pca" in case["expected"] and "preprocessor" not in case)
def test_pca_matches_prcomp(case):
    features = table(case["data"]).iloc[:, :-1].select_dtypes("number")
    decom = decomp(features, config=setup_PCA(**case["decomposition"]["config"])).decom
    expected = case["expected"]["pca"]
    signs = np.sign((decom.rotation.to_numpy() * expected["rotation"]).sum(axis=0))
    np.testing.assert_allclose(decom.sdev, expected["sdev"], atol=1e-10)
    np.testing.assert_allclose(decom.rotation * signs, expected["rotation"], atol=1e-10)


def test_the_config_prints_as_in_r():
    assert str(setup_PCA(k=2)) == case_by_id("rtemis/printed", "pca_config")["expected"]["printed"]


@pytest.mark.parametrize("shape", [(50, 6), (7, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize("smallest", [1e-1, 2e-3, 1e-9])
def test_pca_is_accurate_however_ill_conditioned(shape, smallest):
    values = np.geomspace(1, smallest, 6)
    x, axes = with_singular_values(values, *shape)
    decom = decomp(x, config=setup_PCA(k=9, scale=False)).decom
    assert len(decom.sdev) == min(shape)
    np.testing.assert_allclose(decom.sdev[:6] * np.sqrt(shape[0] - 1), values, rtol=1e-6)
    np.testing.assert_allclose(np.abs(decom.rotation.T @ axes), np.eye(6), atol=1e-6)


def test_tol_drops_small_components():
    x, _ = with_singular_values([10, 3, 1.9, 1], 30, 4)
    assert decomp(x, config=setup_PCA(k=4, scale=False, tol=0.2)).k == 2


def test_uncentered_features_are_scaled_by_their_root_mean_square():
    x = pd.DataFrame({"a": [3.0, 4.0], "b": [5.0, 12.0]})
    decom = decomp(x, config=setup_PCA(center=False)).decom
    assert decom.center.tolist() == [0, 0]
    assert decom.scale.tolist() == [5, 13]


def test_constants_and_copies_add_no_component(x):
    plain = decomp(x, config=setup_PCA(k=9))
    padded = decomp(x.assign(flat=0.1, far=1e9 + 0.1), config=setup_PCA(k=9))
    np.testing.assert_allclose(padded.transformed, plain.transformed, atol=1e-10)
    assert decomp(x.assign(twice=2 * x["a"] + 1000), config=setup_PCA(k=9)).k == 5


@pytest.mark.parametrize("shape", [(50, 4), (4, 40)], ids=["tall", "wide"])
def test_the_rounding_of_large_means_is_no_component(shape):
    x, _ = with_singular_values([3, 2, 1], *shape)
    assert decomp(x + 1e9, config=setup_PCA(k=9)).k == 3


def test_the_largest_loading_is_positive_whatever_the_order_of_rows(x):
    rotation = decomp(x, "PCA").decom.rotation
    assert (rotation.max() == rotation.abs().max()).all()
    np.testing.assert_allclose(decomp(x[::-1], "PCA").decom.rotation, rotation, atol=1e-12)


@pytest.mark.parametrize("case", read_fixture("rtemis/penalized")["ica"], ids=lambda c: c["id"])
def test_ica_finds_the_components_that_r_finds(x, case):
    ours = decomp(x, config=setup_ICA(tol=1e-7, maxit=1000, **case["config"])).transformed[:20]
    theirs = np.array(case["first_rows"])
    matching = np.linalg.lstsq(theirs, ours)[0].round()
    assert (np.abs(matching).sum(axis=0) == 1).all()
    np.testing.assert_allclose(ours, theirs @ matching, atol=1e-3)


@pytest.mark.parametrize("kind", ["parallel", "deflation"])
def test_ica_recovers_a_source_and_warns_if_it_stops_early(x, kind):
    result = decomp(x, config=setup_ICA(type=kind, row_norm=False))
    square_wave = np.sign(np.sin(np.arange(1, 201) / 3.1))
    assert max(abs(np.corrcoef(square_wave, s)[0, 1]) for _, s in result.transformed.items()) > 0.99
    np.testing.assert_allclose(result.decom.unmixing.T @ result.decom.mixing, np.eye(3), atol=1e-10)
    with pytest.warns(rt.FitWarning, match="ICA did not converge"):
        decomp(x, config=setup_ICA(type=kind, maxit=1, tol=1e-12))


@CONFIGS
@pytest.mark.parametrize("form", FORMS)
def test_a_row_gets_the_same_components_alone_reordered_or_in_any_dtype(x, setup, form):
    result = decomp(x, config=setup())
    assert result.transformed.index.equals(x.index)
    row = FORMS[form](x.iloc[[7], ::-1]).assign(extra="ignored")
    pd.testing.assert_frame_equal(apply_decomp(result, row), result.transformed.iloc[[7]])
    assert apply_decomp(result, x[:0]).shape == (0, 3)


def test_with_named_features_the_other_columns_are_kept_in_front(x):
    x = x.assign(ward="icu")
    result = decomp(x, config=setup_PCA(k=1, features=["d", "b"]))
    assert (result.algorithm, result.features, result.k) == ("PCA", ("d", "b"), 1)
    expected = x[["a", "c", "e", "ward"]].assign(PC1=result.transformed["PC1"].to_numpy())
    pd.testing.assert_frame_equal(apply_decomp(result, x), expected)
    with pytest.raises(rt.DataError, match="already has a column 'PC1'"):
        apply_decomp(result, x.assign(PC1=0))


@CONFIGS
def test_a_row_with_a_gap_gets_missing_components(x, setup):
    new = x[:3].assign(b=[np.nan, 1, np.inf])
    with pytest.warns(rt.UnscoredWarning, match="2 rows"):
        scores = apply_decomp(decomp(x, config=setup()), new)
    assert scores.isna().sum(axis=1).tolist() == [3, 0, 3]


def test_only_the_training_output_is_marked(x):
    result = decomp(x, "PCA")
    assert estimated_steps(result.transformed) == ("decomp(): PCA",)
    assert estimated_steps(apply_decomp(result, x)) == ("decomp(): PCA",)
    assert estimated_steps(apply_decomp(result, x + 1)) == ()
    again = decomp(result.transformed, "PCA")
    assert estimated_steps(apply_decomp(again, result.transformed)) == ("decomp(): PCA",)


def test_verbosity(x, capsys):
    apply_decomp(decomp(x, verbosity=0), x, verbosity=0)
    decomp(x)
    assert capsys.readouterr() == ("", "ICA turned 5 features of 200 cases into 3 components.\n")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: decomp(x.assign(b=np.nan)), "missing or infinite values in 'b'"),
        (lambda x: decomp(x.assign(g="u")), "numeric columns only, which 'g' is not"),
        (lambda x: decomp(x[["a"]]), "at least 2 numeric features"),
        (lambda x: decomp(x[:1]), "nothing to decompose"),
        (lambda x: decomp(x[:0]), "nothing to decompose"),
        (lambda x: decomp(x[["a"]].assign(b=x["a"] + 0.1, c=x["a"])), "differ only by constants"),
        (lambda x: decomp(x[["a", "b"]]), "only which one is further.*row_norm=False"),
        (lambda x: decomp(x, "LLE"), "one of 'ICA', 'Isomap'"),
        (lambda x: decomp(x, setup_PCA()), "Pass the config by name"),
        (lambda x: decomp(x, "ICA", setup_PCA()), "Leave algorithm out"),
        (lambda x: decomp(x, config=setup_PCA(k=tune_over(1, 2))), "cannot tune 'k'"),
        (lambda x: decomp(x, config=setup_PCA(features=["a", "z"])), "no column 'z'"),
        (lambda x: apply_decomp(decomp(x), x.drop(columns="c")), "new_data has no column 'c'"),
        (lambda x: apply_decomp(setup_PCA(), x), r"the result of decomp\(\)"),
    ],
)
def test_refusals_name_the_cause(x, call, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        call(x)


@CONFIGS
def test_in_train_k_is_tuned_factors_are_kept_and_no_rows_are_held(x, setup):
    x = x.assign(ward=["icu", "med"] * 100, y=x["a"] - x["d"])
    mod = fit(x, rt.setup_GLM(), decomposition_config=setup(k=tune_over(1, 3)))
    assert (mod.decomposition.k, mod.decomposition.transformed) == (3, None)
    assert list(rt.coef(mod).index[1:]) == ["wardmed", *mod.decomposition.decom.names]


def test_a_feature_that_an_earlier_step_dropped_is_named(x):
    with pytest.raises(rt.DataError, match=r"features names 'a'.*earlier steps"):
        rt.train(
            x,
            preprocessor_config=rt.setup_SupervisedPreprocessor(remove_features="a"),
            decomposition_config=setup_PCA(features=["a", "b"]),
            hyperparameters=rt.setup_GLM(),
        )
