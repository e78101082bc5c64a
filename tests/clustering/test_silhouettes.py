"""Silhouettes, against R's cluster package."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import silhouette_samples

import pyrtemis as rt
from tests.clustering.fits import IN_R, fit


@pytest.mark.parametrize("dist", IN_R["silhouettes"])
def test_widths_and_their_table_are_rs(iris, dist):
    rt.r.set_seed(1)
    table = rt.silhouette_table(iris, config=rt.setup_HardCL(dist=dist), k=[2, 3, 4])
    for k, recorded in enumerate(IN_R["silhouettes"][dist], 2):
        theirs = pd.DataFrame(recorded)
        ours = rt.silhouette(fit(iris, rt.setup_HardCL(k=k, dist=dist)), iris)
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=1e-10)
        widths, smallest = theirs["sil_width"], theirs["cluster"].value_counts().min()
        assert_allclose(table.loc[k], [widths.mean(), (widths < 0).mean(), smallest], rtol=1e-10)


def test_the_next_clustering_is_the_one_that_was_scored(iris):
    rt.r.set_seed(3)
    table = rt.silhouette_table(iris)
    result = rt.cluster(iris, config=rt.setup_KMeans(k=7), verbosity=0)
    assert table.index.tolist() == list(range(2, 11))
    assert rt.silhouette(result, iris)["sil_width"].mean() == pytest.approx(table["silhouette"][7])


def test_noise_and_gaps_have_no_width(iris):
    result = fit(iris, rt.setup_DBSCAN())
    iris.iloc[0, 0] = np.nan
    with pytest.warns(rt.UnscoredWarning):
        ours = rt.silhouette(result, iris)
    judged = (result.clusters > 0) & (iris.index > 0)
    assert ours["sil_width"].notna().equals(judged)
    assert ours["neighbor"].notna().equals(judged)
    assert_allclose(
        ours["sil_width"][judged], silhouette_samples(iris[judged], result.clusters[judged])
    )


def test_a_row_alone_has_width_0():
    x = pd.DataFrame({"a": [0, 2, 10]})
    widths = rt.silhouette(fit(x, rt.setup_KMeans(k=2)), x)["sil_width"]
    assert widths.tolist() == pytest.approx([8 / 10, 6 / 8, 0])


def test_what_has_no_silhouette_is_refused(iris):
    many = pd.DataFrame(np.zeros((100_001, 4)), columns=iris.columns)
    with pytest.raises(rt.SizeError, match="at most 100,000"):
        rt.silhouette_table(many)
    with pytest.raises(rt.SizeError, match="at most 100,000"):
        rt.silhouette(fit(iris, rt.setup_KMeans()), many)
    with pytest.raises(rt.DataError, match="at least 2 clusters"):
        rt.silhouette(fit(iris, rt.setup_DBSCAN(eps=9)), iris)
    with pytest.raises(rt.ConfigError, match="DBSCAN finds its own"):
        rt.silhouette_table(iris, "DBSCAN")
    for k in [], [1, 2], range(2, 200):
        with pytest.raises(rt.ConfigError, match="k must"):
            rt.silhouette_table(iris, k=k)
