"""NMF, Isomap, tSNE and UMAP. umap-learn compiles for long, so one test alone fits with it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

import pyrtemis as rt
from pyrtemis import apply_decomp, decomp, r, setup_Isomap, setup_NMF, setup_tSNE, setup_UMAP
from pyrtemis.data.marks import estimated_steps
from pyrtemis.steps.decomposition import axes
from pyrtemis.steps.decomposition.umap import UMAPComponents
from tests.learners.fitting import fit

GROUPS = np.arange(60) % 3


@pytest.fixture
def x():
    """Three groups, far apart."""
    values = np.random.default_rng(0).uniform(size=(60, 4)) + 4 * np.eye(4)[GROUPS]
    return pd.DataFrame(values, columns=list("abcd"))


def nearest_groups(scores, training, rank=0):
    return GROUPS[cdist(scores, training).argsort(axis=1)[:, rank]].tolist()


def test_nmf_in_train_sees_training_rows_only_and_is_saved(x, tmp_path):
    x["y"] = x["a"] - x["b"]
    options = {"decomposition_config": setup_NMF(k=rt.tune_over(1, 3))}
    mod, other = (fit(x[:45], rt.setup_GLM(), dat_test=t, **options) for t in (x[45:], x[45:] * 9))
    assert mod.decomposition.k == 3
    assert mod.decomposition.decom.basis.equals(other.decomposition.decom.basis)
    rt.save(mod, tmp_path / "nmf.pyrtemis", rows=False)
    loaded = rt.load(tmp_path / "nmf.pyrtemis")
    alone = [rt.predict(loaded, x.iloc[[row], ::-1]).item() for row in range(45, 60)]
    np.testing.assert_allclose(alone, mod.predicted_test, atol=1e-12)


@pytest.mark.parametrize("method", ["brunet", "lee"])
def test_nmf_takes_a_feature_and_a_row_of_zeros(x, method):
    x = x.assign(none=0.0)
    x.iloc[0] = 0
    r.set_seed(1)
    result = decomp(x, config=setup_NMF(k=3, method=method))
    assert result.transformed.iloc[0].tolist() == [0, 0, 0]
    assert result.transformed.min(axis=None) == 0
    assert result.metrics.explained_variance_ratio > 0.95


@pytest.mark.parametrize("config", [setup_NMF(), setup_NMF(method="lee"), setup_Isomap(nsd=25)])
def test_slicing_changes_nothing(x, config, monkeypatch):
    x, results = pd.concat([x, x + 0.5]), []
    for cells in 10**6, 1:
        monkeypatch.setattr(axes, "_CELLS_PER_SLICE", cells)
        r.set_seed(1)
        results.append(decomp(x**0.1 + np.arange(120)[:, None] / 20, config=config).transformed)
    np.testing.assert_allclose(*results, atol=1e-9)


@pytest.mark.parametrize("path", ["shortest", "extended"])
def test_isomap_unrolls_a_bent_line_with_copies(path):
    x = pd.DataFrame({"a": [0, 0, 1, 2, 3, 3, 3, 3, 3], "b": [0, 0, 0, 0, 0, 1, 2, 3, 3]})
    result = decomp(x, config=setup_Isomap(k=3, nsd=2, path=path, dist_method="manhattan"))
    assert result.k == 1
    np.testing.assert_allclose(
        result.transformed["Dim1"], [3, 3, 2, 1, 0, -1, -2, -3, -3], atol=1e-9
    )


@pytest.mark.parametrize("step", [1e3, 1e4, 1e5, 1e6, 1e7, 1e8])
def test_isomap_finds_a_line_when_asked_for_far_more_dimensions(step):
    for rng in map(np.random.default_rng, range(10)):
        x = pd.DataFrame({"a": rng.normal(size=60), "b": rng.integers(4, size=60) * step})
        first = decomp(x, config=setup_Isomap(k=12, nsd=30), verbosity=0).transformed["Dim1"]
        np.testing.assert_allclose(first.abs(), (x["b"] - x["b"].mean()).abs(), atol=10)


def test_tsne_keeps_groups_together_and_follows_the_seed(x):
    def scores(seed, table=x, **options):
        r.set_seed(seed)
        config = setup_tSNE(perplexity=8, max_iter=350, **options)
        return decomp(table, config=config).transformed

    first = scores(1)
    assert list(first) == ["V1", "V2"]
    assert first.equals(scores(1))
    assert not first.equals(scores(2))
    started = [scores(seed, Y_init=first, theta=0) for seed in (1, 2)]
    assert started[0].equals(started[1])
    for each in first, started[0], scores(1, pd.DataFrame(cdist(x, x)), is_distance=True):
        assert nearest_groups(each, each, rank=1) == GROUPS.tolist()


def test_umap_alone_in_train_and_loaded_without_its_library(x, tmp_path):
    r.set_seed(1)
    result = decomp(twice := pd.concat([x, x[:5]]), "UMAP")
    r.set_seed(1)
    assert decomp(twice, "UMAP").transformed.equals(result.transformed)
    assert estimated_steps(apply_decomp(result, twice)) == ("decomp(): UMAP",)
    assert nearest_groups(apply_decomp(result, x + 0.1), result.transformed[:60]) == GROUPS.tolist()

    x["y"] = GROUPS.astype(float)
    mod = fit(x[:45], rt.setup_CART(), dat_test=x[45:], decomposition_config=setup_UMAP())
    assert len(mod.decomposition.decom.points) == 45
    np.testing.assert_allclose(mod.predicted_test, GROUPS[45:])
    with pytest.raises(rt.ConfigError, match="UMAPComponents is made of training rows"):
        rt.save(mod, tmp_path / "umap.pyrtemis", rows=False)
    rt.save(mod, tmp_path / "umap.pyrtemis")
    script = (
        "import sys; sys.modules['umap'] = None; import pyrtemis as rt; "
        f"print(rt.predict(rt.load(sys.argv[1]), {x.iloc[59].to_dict()}).item())"
    )
    command = [sys.executable, "-c", script, tmp_path / "umap.pyrtemis"]
    assert float(subprocess.check_output(command, cwd=rt.__path__[0] + "/..")) == 2


def umap_of(points, positions, metric):
    width = points.shape[1]
    arrays = np.zeros(width), np.ones(width), metric, 4, points, positions
    return UMAPComponents(tuple("abcd"[:width]), *arrays)


def test_umap_places_a_row_by_the_memberships_of_its_neighbours():
    line = np.array([[1.0, 0], [2, 0], [4, 0], [7, 0], [50, 0]])
    gaps = line[:4, 0] - 1
    weights = np.exp(-gaps * brentq(lambda rate: np.exp(-gaps * rate).sum() - np.log2(4), 0, 9))
    placed = umap_of(line, 10 * line[:, :1], "euclidean").scores(np.array([[0.0, 4], [0, 0]]))
    np.testing.assert_allclose(placed[0], [10 * weights @ line[:4, 0] / 2, 40], rtol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "hamming"])
def test_umap_places_a_row_alike_alone_and_in_a_batch(x, metric):
    points, new = x.round().to_numpy(), (x + 0.4).round().to_numpy().T.copy()
    new[0, :2] = np.nan, np.inf
    umap = umap_of(points, x.to_numpy()[:, :2], metric)
    batch = umap.scores(new)
    assert np.isnan(batch).sum(axis=0).tolist() == [2, 2] + [0] * 58
    np.testing.assert_allclose(
        np.hstack([umap.scores(new[:, [i]]) for i in range(60)]), batch, 1e-12
    )


def in_train(x, config):
    return fit(x, rt.setup_GLM(), decomposition_config=config)


def tall(n_rows):
    return pd.DataFrame({"a": np.arange(n_rows), "b": 0})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: decomp(x.assign(c=-x["c"]), "NMF"), "negative values in 'c'"),
        (lambda x: decomp(x, config=setup_NMF(k=6)), "Set k to at most 4"),
        (lambda x: decomp(x[["a"]].assign(b=0), "NMF"), "Set k to at most 1"),
        (lambda x: decomp(x, config=setup_Isomap(nsd=3)), "3 groups that no path joins"),
        (lambda x: decomp(tall(20_001), config=setup_Isomap(nsd=3)), "at most 20,000 rows"),
        (lambda x: decomp(tall(5001), config=setup_Isomap(nsd=3, path="extended")), "most 5,000"),
        (lambda x: decomp(tall(5001), config=setup_tSNE(theta=0)), "at most 5,000 rows"),
        (lambda x: decomp(pd.concat([x, x[:2]]), "tSNE"), "2 repeated rows.* Remove duplicates"),
        (lambda x: decomp(x, "tSNE"), "at most 19.6"),
        (lambda x: decomp(x, config=setup_tSNE(is_distance=True)), "a column for each row"),
        (lambda x: decomp(x, config=setup_tSNE(perplexity=5, Y_init=x)), r"\(60, 2\)"),
        (lambda x: setup_tSNE(momentum=0.6), "scikit-learn allows no other"),
        (lambda x: decomp(x[:15], "UMAP"), "15 distinct rows, too few"),
        (lambda x: apply_decomp(decomp(x, "Isomap"), x), "cannot be applied to new rows"),
        (lambda x: in_train(x, setup_Isomap()), "nor be a step of train"),
        (lambda x: in_train(x, setup_tSNE()), "nor be a step of train"),
    ],
)
def test_refusals_name_the_cause(x, call, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        call(x)


def test_the_default_isomap_has_no_limit():
    assert decomp(tall(20_001), "Isomap").transformed["Dim1"].max() == pytest.approx(10_000)
