"""Decompositions, from a DataFrame to a DataFrame of components."""

import numpy as np
import pandas as pd
from sklearn.decomposition import NMF, PCA, FastICA
from sklearn.manifold import TSNE, Isomap, trustworthiness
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


def nmf_race(n_rows, n_columns):
    """scikit-learn takes as many steps as R's rule does."""
    x = signals(n_rows, n_columns).abs()

    def ours():
        rt.r.set_seed(1)
        return rt.decomp(x, "NMF", verbosity=0)

    options = {"solver": "mu", "beta_loss": "kullback-leibler", "tol": 0, "random_state": 0}
    nmf = NMF(2, init="random", max_iter=ours().decom.n_iter, **options)

    def agree(ours, theirs):
        assert ours.metrics.reconstruction_rmse < 1.05 * np.std(x.values - theirs @ nmf.components_)

    return Race(ours=ours, peers={"scikit-learn": lambda: nmf.fit_transform(x)}, agree=agree)


@job("NMF, 290 x 11")
def small_nmf():
    return nmf_race(290, 11)


@job("NMF, 10,000 x 40")
def large_nmf():
    return nmf_race(10_000, 40)


@job("Isomap with 10 neighbours, 2,000 x 10", target=WRAPPED)
def isomap():
    x, config = signals(2000, 10), rt.setup_Isomap(k=3, nsd=10)
    return Race(
        ours=lambda: rt.decomp(x, config=config, verbosity=0).transformed,
        peers={"scikit-learn": lambda: Isomap(n_neighbors=10, n_components=3).fit_transform(x)},
        agree=same_components,
    )


def embedding_race(x, config, peers):
    def agree(ours, theirs):
        assert trustworthiness(x, ours) > trustworthiness(x, theirs) - 0.01

    return Race(
        ours=lambda: rt.decomp(x, config=config, verbosity=0).transformed, peers=peers, agree=agree
    )


@job("tSNE, 1,000 x 20", target=WRAPPED)
def tsne():
    x, config = signals(1000, 20), rt.setup_tSNE(num_threads=0)
    return embedding_race(x, config, {"scikit-learn": lambda: TSNE(angle=1).fit_transform(x)})


@job("UMAP, 2,000 x 20", target=WRAPPED)
def umap():
    from umap import UMAP

    x = signals(2000, 20)
    peer = UMAP(min_dist=0.01, random_state=0, n_jobs=1, compatibility_layout=True)
    peers = {"umap-learn": lambda: peer.fit_transform(StandardScaler().fit_transform(x))}
    return embedding_race(x, rt.setup_UMAP(), peers)
