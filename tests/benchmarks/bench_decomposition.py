"""PCA and ICA, from a DataFrame to a DataFrame of components."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA, FastICA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrtemis as rt
from tests.benchmarks.harness import WRAPPED, Race, job


def signals(n_rows, n_columns):
    """Three sources that are not normal, mixed, with noise."""
    rng = np.random.default_rng(0)
    mixed = rng.laplace(size=(n_rows, 3)) * [3, 2, 1] @ rng.normal(size=(3, n_columns))
    return pd.DataFrame(mixed + rng.normal(size=mixed.shape) / 2).add_prefix("x")


def scaled_pca(solver):
    return make_pipeline(StandardScaler(), PCA(3, svd_solver=solver)).set_output(transform="pandas")


def same_components(ours, theirs):
    """They may differ in order, sign and scale."""
    correlations = np.abs(np.corrcoef(ours.T, theirs.T)[:3, 3:])
    np.testing.assert_allclose(correlations.max(axis=1), 1, atol=1e-3)


def pca_race(n_rows, n_columns, solvers):
    x = signals(n_rows, n_columns)
    return Race(
        ours=lambda: rt.decomp(x, "PCA", verbosity=0).transformed,
        peers={f"scikit-learn, {s}": lambda s=s: scaled_pca(s).fit_transform(x) for s in solvers},
        agree=same_components,
    )


def ica_race(n_rows, n_columns):
    x, config = signals(n_rows, n_columns), rt.setup_ICA(row_norm=False)
    ica = FastICA(3, whiten_solver="eigh", random_state=0).set_output(transform="pandas")
    return Race(
        ours=lambda: rt.decomp(x, config=config, verbosity=0).transformed,
        peers={"FastICA": lambda: ica.fit_transform(x)},
        agree=same_components,
    )


@job("Scaled PCA, 290 x 11")
def small_pca():
    return pca_race(290, 11, ["covariance_eigh", "full"])


@job("Scaled PCA, 200,000 x 40")
def tall_pca():
    return pca_race(200_000, 40, ["covariance_eigh"])


@job("Scaled PCA, 300 x 10,000")
def wide_pca():
    return pca_race(300, 10_000, ["randomized", "arpack"])


@job("apply_decomp on one row of 40 columns")
def one_row():
    x = signals(1000, 40)
    ours, theirs, row = rt.decomp(x, "PCA", verbosity=0), scaled_pca("auto").fit(x), x[:1]
    return Race(
        ours=lambda: rt.apply_decomp(ours, row, verbosity=0),
        peers={"scikit-learn": lambda: theirs.transform(row)},
        # StandardScaler divides by n, and R by n - 1.
        agree=lambda ours, theirs: np.testing.assert_allclose(ours.abs(), theirs.abs(), rtol=1e-3),
    )


@job("ICA, 290 x 11", target=WRAPPED)
def small_ica():
    return ica_race(290, 11)


@job("ICA, 200,000 x 40", target=WRAPPED)
def large_ica():
    return ica_race(200_000, 40)
