"""`reconstruct`, `decomp_metrics`, and what the result of `decomp` holds."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import decomp, decomp_metrics, reconstruct
from pyrtemis.data.marks import estimated_steps
from tests.learners.fitting import fit


@pytest.fixture
def x():
    values = np.random.default_rng(0).gamma(1, size=(60, 4)) * [1, 2, 3, 40]
    return pd.DataFrame(values, np.arange(60) // 2, list("abcd"))


@pytest.mark.parametrize(
    "config",
    [
        *(rt.setup_PCA(k=4, center=c, scale=s) for c in (True, False) for s in (True, False)),
        rt.setup_ICA(k=4, row_norm=False),
        rt.setup_ICA(k=3, maxit=1000),
    ],
)
def test_all_the_components_restore_any_rows(x, config):
    result = decomp(x[:50], config=config)
    pd.testing.assert_frame_equal(reconstruct(result, x), x, atol=1e-10, rtol=0)
    assert result.metrics.explained_variance_ratio == pytest.approx(1)


def test_metrics_by_hand():
    x = pd.DataFrame({"a": [3.0, -3, 0, 0], "b": [0.0, 0, 1, -1]})
    one, two = (decomp(x, config=rt.setup_PCA(k=k, scale=False)).metrics for k in (1, 2))
    np.testing.assert_allclose(one.metrics[:5], [0.9, 0.1**0.5, 0.5, np.nan, 1])
    assert two["effective_dimensionality"] == pytest.approx(20**2 / (18**2 + 2**2))


def test_one_new_row_has_an_error_but_no_share_of_variance(x):
    metrics = decomp_metrics(decomp(x, "PCA"), x, x[:1])
    assert np.isnan(metrics.oos_explained_variance_ratio)
    assert metrics.oos_relative_reconstruction_error > 0


def test_a_row_with_a_gap_is_not_reconstructed(x):
    with pytest.warns(rt.UnscoredWarning, match="2 rows"):
        restored = reconstruct(decomp(x, "NMF"), x[:3].assign(b=[np.nan, 1, np.inf], ward="icu"))
    assert restored.isna().sum(axis=1).tolist() == [4, 0, 4]


def test_only_the_reconstruction_of_the_training_rows_is_marked(x):
    result = decomp(x, "PCA")
    assert estimated_steps(reconstruct(result, x)) == ("decomp(): PCA",)
    assert estimated_steps(reconstruct(result, x + 1)) == ()


def test_other_values_are_warned_of_and_measured_as_they_are(x):
    result, other = decomp(x, "PCA"), x**2
    with pytest.warns(rt.DataWarning, match="same shape and column names, different values"):
        rmse = decomp_metrics(result, other).reconstruction_rmse
    assert rmse == pytest.approx(((other - reconstruct(result, other)) ** 2).mean(axis=None) ** 0.5)
    assert decomp_metrics(result, other, verbosity=0).reconstruction_rmse == rmse


def test_a_models_decomposition_is_measured_too(x):
    mod = fit(x.assign(y=x["a"] ** 2), rt.setup_GLM(), decomposition_config=rt.setup_PCA())
    assert mod.decomposition.metrics is None
    ours, alone = decomp_metrics(mod.decomposition, x), decomp(x, "PCA").metrics
    np.testing.assert_allclose(ours.metrics, alone.metrics, atol=1e-12)


def test_the_summary_is_of_the_rows_as_they_were_and_is_saved_without_them(x, tmp_path):
    expected = decomp(x, "PCA")
    result, value = decomp(x, "PCA"), x.iloc[0, 0]
    x.iloc[0, 0] = result.transformed.iloc[0, 0] = 99.0
    copied = pickle.loads(pickle.dumps(result))
    rt.save(result, path := tmp_path / "pca.pyrtemis", rows=False)
    assert value.tobytes() not in path.read_bytes() + pickle.dumps(result)
    for each in result, copied, rt.load(path):
        assert each.metrics.metrics.equals(expected.metrics.metrics)
        assert each.data_fingerprint == expected.data_fingerprint


def test_the_fingerprint_is_of_the_decomposed_values_in_any_dtype(x):
    def of(table):
        return decomp(table, config=rt.setup_PCA(features=["d", "a"])).data_fingerprint

    own = of(x := x.round())
    assert (own.n_rows, own.n_cols, own.column_names) == (60, 2, ("d", "a"))
    assert own == of(x.astype("Int32").assign(b="text"))
    assert own != of(x[::-1])


def test_a_config_reads_its_file_and_each_run_gets_a_folder(x, tmp_path):
    x.to_csv(tmp_path / "x.csv", index=False)
    config = rt.setup_DecomposeConfig(dat_path=tmp_path / "x.csv", algorithm="pca", outdir=tmp_path)
    first, second = decomp(config), decomp(x, "Isomap", None, tmp_path)
    np.testing.assert_allclose(first.transformed, decomp(x, "PCA", outdir=tmp_path).transformed)
    for folder, result in ("decomp_PCA", first), ("decomp_Isomap", second):
        assert str(rt.load(tmp_path / folder / "decomposition.pyrtemis")) == str(result)
    assert (tmp_path / "decomp_PCA_2").exists()
    with pytest.warns(rt.PyrtemisWarning, match="returned all the same"):
        assert decomp(x, "PCA", outdir=tmp_path / "x.csv").k == 3
    x = x.set_axis([frozenset([row]) for row in range(len(x))])
    with pytest.warns(rt.PyrtemisWarning, match="frozenset cannot be saved.*all the same"):
        assert decomp(x, "PCA", outdir=tmp_path).k == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: decomp_metrics(decomp(x, "PCA"), x[:9]), "9 rows, but .* fitted on 60"),
        (lambda x: decomp_metrics(decomp(x, "PCA"), x, x[:0]), "new_data has no rows"),
        (lambda x: decomp_metrics(decomp(x, "PCA"), x, x.assign(c=np.nan)), "values in 'c'"),
        (lambda x: decomp_metrics(decomp(x, "Isomap"), x, x), "no inverse"),
        (lambda x: reconstruct(decomp(x, "Isomap"), x), "no inverse"),
        (lambda x: reconstruct(decomp(x, "PCA"), x.drop(columns="c")), "x has no column 'c'"),
        (lambda x: reconstruct(x, x), r"the result of decomp\(\)"),
        (lambda x: decomp(rt.setup_DecomposeConfig()), "dat_path"),
        (lambda x: rt.decomposition_traits("LLE"), "one of 'ICA'"),
    ],
)
def test_refusals_name_the_cause(x, call, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        call(x)


@pytest.mark.parametrize("name", rt.decomposition_traits()["name"])
def test_every_config_is_written_and_read_as_json(name, tmp_path):
    own = getattr(rt, f"setup_{name}")(k=1, features=["a", "b"])
    for config in own, rt.setup_DecomposeConfig(dat_path="x.csv", decomposition_config=own):
        rt.write_config(config, tmp_path / "config.json", overwrite=True)
        assert rt.read_config(tmp_path / "config.json") == config
