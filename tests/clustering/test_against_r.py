"""R's clusters, text and stream, and the right answer where R's is wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.clustering.fits import IN_R, fit
from tests.recorded import as_dataframe, each_case


def checked(x, case):
    config = getattr(rt, f"setup_{case['algorithm']}")(**case["config"])
    result, expected = fit(x, config, case.get("seed", 0)), dict(case["expected"])
    assert result.clusters.tolist() == expected.pop("clusters")
    assert result.k == expected.pop("k", result.clusters.max())
    if (draw := expected.pop("next_runif", None)) is not None:
        assert rt.r.runif(1)[0] == pytest.approx(draw, abs=1e-14)
    for name, value in expected.items():
        assert_allclose(result.clust[name], value, rtol=1e-9, atol=1e-9, err_msg=name)
    return result


@each_case("rtemis/cluster")
def test_recorded_cases(case):
    result = checked(as_dataframe(case["data"]), case)
    assert str(result.config) == case["printed_config"]
    own = ("clust:", "hash:", "computed_by:")
    theirs = case["printed"].replace("k: <int> 4", "k: <int> 3", "derived" in case)
    ours, theirs = (
        [line.split(":")[0] if line.strip().startswith(own) else line for line in text.split("\n")]
        for text in (str(result), theirs)
    )
    assert ours == theirs


@pytest.mark.parametrize("case", IN_R["fits"], ids=lambda case: case["id"])
def test_iris(iris, case):
    checked(iris.iloc[np.subtract(case["rows"], 1)], case)


def test_the_list_of_algorithms_is_printed_as_in_r(capsys):
    assert rt.available_clustering().keys() == ("CMeans", "DBSCAN", "HardCL", "KMeans", "NeuralGas")
    assert capsys.readouterr().out.splitlines() == IN_R["available"]


def test_a_config_alone_names_the_algorithm(iris):
    assert fit(iris, rt.setup_CMeans(k=4)).algorithm == "CMeans"
    assert str(fit(iris, rt.setup_HardCL())).startswith("<HardCL Clustering>")
    assert rt.cluster(iris, "neuralgas", verbosity=0).algorithm == "NeuralGas"
    assert rt.cluster(iris, verbosity=0).config == rt.setup_KMeans()
    with pytest.raises(rt.ConfigError, match=r"'KMeans', but config is from setup_HardCL"):
        rt.cluster(iris, "KMeans", rt.setup_HardCL())


def test_noise_is_no_cluster(iris, capsys):
    result = rt.cluster(iris, "DBSCAN")
    assert (result.k, result.clust.size.to_dict()) == (2, {0: 17, 1: 49, 2: 84})
    assert (
        "found 2 clusters in 150 cases of 4 features, with 17 as noise" in capsys.readouterr().err
    )


def test_manhattan_kmeans_takes_medians():
    x = pd.DataFrame({"a": [1, 2, 3, 100, 101, 103, 110], "b": [3, 1, 2, 0, 0, 4, 9]})
    centers = fit(x, rt.setup_KMeans(k=2, dist="manhattan")).clust.centers
    assert sorted(centers.to_numpy().tolist()) == [[2, 2], [102, 2]]


def test_the_online_method_has_a_rate_by_default(iris):
    [case] = [case for case in IN_R["fits"] if case["id"] == "online"]
    result = fit(iris, rt.setup_CMeans(k=3, method="ufcl"))
    assert_allclose(result.clust.centers, case["expected"]["centers"], rtol=1e-9)


def test_a_far_row_does_not_make_the_others_random():
    x, theirs = pd.DataFrame({"a": [0] * 5 + [5] * 5 + [1e7], "b": 0}), IN_R["near_ties"]
    assert len(set(theirs["clusters"][:5])) == 2
    assert fit(x, rt.setup_KMeans(), seed=2).clusters.tolist() == [2] * 5 + [3] * 5 + [1]
    assert rt.r.runif(1)[0] == pytest.approx(theirs["next_runif"], abs=1e-14)


def test_cmeans_settles_in_any_units(iris):
    plain, tiny = (fit(x, rt.setup_CMeans(k=3)).clust for x in (iris, iris * 1e-9))
    assert_allclose(tiny.membership, plain.membership, atol=1e-3)


def test_a_centre_that_loses_its_rows_is_dropped_and_not_counted():
    # Started at -4, -3 and 14, the middle centre moves to 1 and then loses both of its rows.
    x = pd.DataFrame({"a": [-4, -3, 5, 6, 6, 6, 6, 14], "b": 0})
    with pytest.warns(rt.FitWarning, match="found 2 clusters, not 3"):
        fits = [fit(x, rt.setup_KMeans(), seed) for seed in range(40)]
    result = next(each for each in fits if each.k == 2)
    assert sorted(result.clust.centers["a"]) == pytest.approx([-3.5, 43 / 6])
    assert set(result.clusters) == {1, 2}
