"""New rows, files, and bad input."""

import json

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from pyrtemis.parity import write_for_r
from tests.clustering.fits import CONFIGS, IN_R, fit

each_config = pytest.mark.parametrize("config", CONFIGS.values(), ids=list(CONFIGS))


@each_config
def test_a_row_gets_its_cluster_again_in_any_company_order_or_form(iris, config):
    x = iris.set_axis([f"f{i}" for i in range(150)])
    before, result = x.copy(), fit(x, config)
    pd.testing.assert_frame_equal(x, before)
    new = x.iloc[::-7, ::-1].astype("Float64").assign(note="extra")
    expected = result.clusters[new.index].astype("Int64")
    pd.testing.assert_series_equal(rt.apply_clustering(result, new), expected)
    assert rt.apply_clustering(result, new.iloc[3].to_dict()).tolist() == [expected.iloc[3]]
    pd.testing.assert_series_equal(rt.apply_clustering(result, new.iloc[3]), expected[3:4])
    assert rt.apply_clustering(result, new[:0]).empty
    with pytest.raises(rt.DataError, match=r"no column 'Sepal\.Width'"):
        rt.apply_clustering(result, new.drop(columns="Sepal.Width"))


@each_config
def test_a_row_with_a_gap_has_no_cluster(iris, config):
    result = fit(iris, config)
    iris.iloc[:3, 0] = np.nan, np.inf, 1e200
    with pytest.warns(rt.UnscoredWarning, match=r"Sepal.Length \(3 cases\)"):
        labels = rt.apply_clustering(result, iris)
    assert labels[:3].isna().all()
    assert labels[3:].tolist() == result.clusters[3:].tolist()


def test_memberships_of_new_rows(iris):
    result = fit(pd.DataFrame({"a": [0, 0, 4, 4]}), rt.setup_CMeans())
    shares = rt.apply_clustering(result, pd.DataFrame({"a": [0, 1, 2]}), type="membership")
    assert_allclose(shares[result.clusters[0]], [1, 9 / 10, 1 / 2])
    assert_allclose(shares.sum(axis=1), 1)
    with pytest.raises(rt.ConfigError, match="Only setup_CMeans"):
        rt.apply_clustering(fit(iris, rt.setup_KMeans()), iris, type="membership")


@pytest.mark.parametrize("m", [1.0001, 5000])
def test_extreme_fuzziness_gives_finite_memberships(iris, m):
    assert_allclose(fit(iris, rt.setup_CMeans(k=3, m=m)).clust.membership.sum(axis=1), 1)


def test_a_fit_that_has_not_settled_says_so(iris):
    with pytest.warns(rt.FitWarning, match="Raise max_iter"):
        assert fit(iris, rt.setup_CMeans(max_iter=2)).clust.iter == 2


def test_features_and_an_execution_seed(iris):
    names, seeded = ["Petal.Width", "Sepal.Width"], rt.setup_SerialExecution(seed=8)
    config = rt.setup_KMeans(k=6, features=names)
    result = rt.cluster(iris.assign(id="a"), config=config, execution_config=seeded, verbosity=0)
    assert result.clust.centers.columns.tolist() == names
    assert result.clusters.equals(fit(iris[names], rt.setup_KMeans(k=6), seed=8).clusters)


@each_config
def test_results_and_configs_come_back_from_files(iris, config, tmp_path):
    rt.save(result := fit(iris, config), tmp_path / "fit")
    loaded = rt.load(tmp_path / "fit")
    assert (str(loaded), str(loaded.clust)) == (str(result), str(result.clust))
    assert loaded.clusters.equals(result.clusters)
    assert rt.apply_clustering(loaded, iris).tolist() == result.clusters.tolist()
    rt.write_config(config, tmp_path / "config")
    assert rt.read_config(tmp_path / "config") == config


def test_saving_without_rows(iris, tmp_path):
    result = fit(iris, rt.setup_CMeans(weights=np.arange(150)))
    rt.save(result, tmp_path / "bare", rows=False)
    bare = rt.load(tmp_path / "bare")
    assert (bare.clusters, bare.clust.membership, bare.config.weights) == (None, None, 1)
    assert_allclose(rt.apply_clustering(bare, iris, type="membership"), result.clust.membership)
    with pytest.raises(rt.ConfigError, match="made of training rows"):
        rt.save(fit(iris, rt.setup_DBSCAN()), tmp_path / "dense", rows=False)


def test_configs_are_laid_out_as_in_r(tmp_path):
    configs = [
        rt.setup_CMeans(weights=[1, 2], control={"reltol": 1e-3}),
        rt.setup_DBSCAN(),
        rt.setup_ClusterConfig(dat_path="a.csv", clustering_config=rt.setup_KMeans()),
    ]
    for config, theirs in zip(configs, IN_R["configs"], strict=True):
        rt.write_config(config, path := tmp_path / "config.json", overwrite=True)
        assert json.loads(path.read_text()) == theirs
        assert rt.read_config(path) == config


def test_a_run_from_a_config_is_saved_and_can_be_repeated(iris, tmp_path):
    iris.to_csv(path := tmp_path / "iris.csv", index=False)
    run = rt.setup_ClusterConfig(dat_path=path, algorithm="dbscan", outdir=tmp_path, verbosity=0)
    result = rt.cluster(run)
    assert result.clusters.equals(fit(iris, rt.setup_DBSCAN()).clusters)
    rt.cluster(rt.read_config(tmp_path / "cluster_DBSCAN/config.json"))
    assert str(rt.load(tmp_path / "cluster_DBSCAN_2/clustering.pyrtemis")) == str(result)
    with pytest.warns(rt.PyrtemisWarning, match="returned all the same"):
        assert rt.cluster(run, outdir=path).k == 2
    with pytest.raises(rt.ConfigError, match="no dat_path"):
        rt.cluster(attrs.evolve(run, dat_path=None))


@pytest.mark.parametrize(
    ("change", "config", "error", "message"),
    [
        (lambda x: x.assign(id="a"), rt.setup_KMeans(), rt.DataTypeError, "'id' is not"),
        (lambda x: x.assign(a=np.nan), rt.setup_DBSCAN(), rt.DataError, "values in 'a'"),
        (lambda x: x.assign(a=1e200), rt.setup_CMeans(), rt.DataError, "'a' holds numbers too"),
        (lambda x: x[:0], rt.setup_DBSCAN(), rt.DataError, "nothing to cluster"),
        (lambda x: x[:2], rt.setup_CMeans(k=3), rt.DataError, "only 2 rows"),
        (lambda x: x * 0, rt.setup_CMeans(), rt.DataError, "only 1 distinct row"),
        (lambda x: x.iloc[[0, 1] * 9], rt.setup_HardCL(), rt.DataError, "only 2 distinct rows"),
        (lambda x: x, rt.setup_CMeans(weights=[1, 2]), rt.DataError, "2 values, but x has 150"),
        (lambda x: x, rt.setup_PCA(), rt.ConfigTypeError, "config must be"),
        (lambda x: x.to_numpy().ravel(), None, rt.DataTypeError, "pd.DataFrame"),
        (lambda _: pd.DataFrame(range(30_000)), rt.setup_KMeans(k=20_000), rt.SizeError, "limit"),
    ],
)
def test_bad_input_is_named(iris, change, config, error, message):
    with pytest.raises(error, match=message):
        fit(change(iris), config)


@pytest.mark.parametrize(
    "options",
    [{"k": 1}, {"m": 1}, {"weights": [1, -1]}, {"weights": [np.nan]}, {"control": {"tol": 1}}],
)
def test_bad_options_are_named(options):
    with pytest.raises(rt.ConfigError, match=f"{next(iter(options))} must be"):
        rt.setup_CMeans(**options)


def test_a_misnamed_algorithm_gets_a_hint(iris):
    with pytest.raises(rt.ConfigError, match="Did you mean 'KMeans'"):
        rt.cluster(iris, "k-means")
    with pytest.raises(rt.ConfigTypeError, match="as in k=4"):
        rt.setup_KMeans(4)
    with pytest.raises(rt.ConfigError, match=r"config=setup_KMeans\(\)"):
        rt.cluster(iris, rt.setup_KMeans())


def test_r_is_asked_only_with_the_same_table_and_seed(iris, tmp_path):
    result = fit(iris, rt.setup_HardCL(), seed=1)
    for seed in None, 2:
        with pytest.raises(rt.ConfigError, match=r"what r\.set_seed\(\) was given"):
            write_for_r(result, iris, tmp_path, seed=seed)
    with pytest.raises(rt.DataError, match="not the table"):
        write_for_r(result, iris[::-1], tmp_path, seed=1)
    write_for_r(fit(iris, rt.setup_DBSCAN()), iris, tmp_path)
    assert json.loads((tmp_path / "request.json").read_text())["job"] == "cluster"


@pytest.mark.parametrize("setup", [rt.setup_DBSCAN, rt.setup_CMeans])
def test_weights_in_a_series_must_be_on_the_table_s_index(iris, setup, tmp_path):
    weights = pd.Series(np.arange(150) % 3, iris.index)
    with pytest.raises(rt.DataError, match="another index"):
        fit(iris, setup(weights=weights[::-1]))
    result = fit(iris, setup(weights=weights))
    assert result.clusters.equals(fit(iris, setup(weights=weights.to_numpy())).clusters)
    rt.save(result, tmp_path / "clusters.pyrtemis")
    rt.write_config(result.config, tmp_path / "config.json")
    assert rt.load(tmp_path / "clusters.pyrtemis").config.weights == tuple(weights)
    assert rt.read_config(tmp_path / "config.json") == result.config
