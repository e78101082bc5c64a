"""DBSCAN's own tree, against scikit-learn's search and by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN

import pyrtemis as rt
from tests.clustering.fits import fit


@pytest.mark.parametrize("n_rows", [1, 2, 128, 129, 257, 1000, 5001])
@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_labels_are_scikit_learns_plus_one(n_rows, n_columns):
    rng = np.random.default_rng(n_rows + n_columns)
    # On a grid, so that many rows are equal, and many exactly eps apart.
    x = pd.DataFrame(
        rng.integers(2 + (n_rows / 2) ** (1 / n_columns) * 1.5, size=(n_rows, n_columns))
    )
    weights = np.append(1, rng.integers(3, size=n_rows - 1))
    theirs = DBSCAN(eps=1, min_samples=4, algorithm="kd_tree").fit_predict(x, sample_weight=weights)
    result = fit(x, rt.setup_DBSCAN(eps=1, min_points=4, weights=weights))
    assert result.clusters.tolist() == (theirs + 1).tolist()
    assert rt.apply_clustering(result, x).tolist() == (theirs + 1).tolist()


def test_dense_rows_take_little_memory():
    x = pd.DataFrame(np.random.default_rng(0).uniform(0, 0.5, (50_000, 2)))
    fit(x[:99], rt.setup_DBSCAN())
    tracemalloc.start()
    result = fit(x, rt.setup_DBSCAN())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.clust.size.tolist() == [0, 50_000]
    assert peak < 20 * x.to_numpy().nbytes


def test_weights_that_add_up_to_min_points_make_a_core():
    x = pd.DataFrame({"a": np.zeros(10)})
    assert fit(x, rt.setup_DBSCAN(min_points=1, weights=0.1)).k == 1
    assert fit(x[:9], rt.setup_DBSCAN(min_points=1, weights=0.1)).k == 0


@pytest.mark.parametrize(
    ("border_points", "expected"), [(True, [1, 1, 0, 2]), (False, [1, 0, 0, 2])]
)
def test_a_new_row_needs_a_core_nearby(border_points, expected):
    x = pd.DataFrame({"a": [0, 1, 2, 10, 10, 10]})
    result = fit(x, rt.setup_DBSCAN(eps=1, min_points=3, border_points=border_points))
    assert rt.apply_clustering(result, pd.DataFrame({"a": [1, 0.5, 2.5, 11]})).tolist() == expected
