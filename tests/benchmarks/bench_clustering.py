"""Clustering beside R's packages, which need the `Rscript` on PATH, and beside scikit-learn."""

import shutil
import subprocess
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import silhouette_score

import pyrtemis as rt
from pyrtemis.base_r.random import Stream
from tests.benchmarks.harness import Race, job

R_LOOP = """
folder <- commandArgs(trailingOnly = TRUE)
x <- matrix(readBin(file.path(folder, "x"), "double", {n_cells}), ncol = {n_columns}, byrow = TRUE)
input <- file("stdin", "r")
while (length(readLines(input, 1))) {{
  set.seed(1); writeBin(as.integer({call}), file.path(folder, "labels"))
  cat("done\\n"); flush(stdout())
}}
"""
FLEXCLUST = "flexclust::cclust(x, 5, method = '{}')@cluster"
E1071 = "e1071::cmeans(x, 5, rate.par = 0.3, {})$cluster"
CALLS = {
    "KMeans": (rt.setup_KMeans(k=5), FLEXCLUST.format("kmeans")),
    "HardCL": (rt.setup_HardCL(k=5), FLEXCLUST.format("hardcl")),
    "NeuralGas": (rt.setup_NeuralGas(k=5), FLEXCLUST.format("neuralgas")),
    "CMeans": (rt.setup_CMeans(k=5), E1071.format("m = 2")),
    "CMeans, m = 1.7": (rt.setup_CMeans(k=5, m=1.7), E1071.format("m = 1.7")),
    "CMeans, Manhattan": (rt.setup_CMeans(k=5, dist="manhattan"), E1071.format("dist = 'man'")),
    "CMeans, online": (rt.setup_CMeans(k=5, method="ufcl"), E1071.format("method = 'ufcl'")),
}


def blobs(n_rows, n_columns, spread=1.0):
    rng = np.random.default_rng(0)
    centers = rng.uniform(-4, 4, (6, n_columns))
    rows = centers[rng.integers(6, size=n_rows)] + rng.normal(0, spread, (n_rows, n_columns))
    return pd.DataFrame(rows).add_prefix("x")


def in_r(x, call):
    """A peer by its package's name. One R waits with the table, so its start is not timed."""
    folder = TemporaryDirectory()
    x.to_numpy().tofile(f"{folder.name}/x")
    loop = R_LOOP.format(n_cells=x.size, n_columns=x.shape[1], call=call)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process = subprocess.Popen(["Rscript", "-e", loop, folder.name], **pipes)

    def labels():
        process.stdin.write(b"\n")
        assert process.stdout.readline(), f"R failed on {call}"
        return np.fromfile(f"{folder.name}/labels", np.int32)

    return {f"R's {call.split(':')[0]}": labels}


def clustered(x, config):
    rt.r.set_seed(1)
    return rt.cluster(x, config=config, verbosity=0).clusters


def same_clusters(ours, theirs):
    """But for the few near ties that R breaks at random."""
    assert np.mean(ours != theirs) < 1e-3


def r_race(config, call, *shape):
    x = blobs(*shape)
    return Race(ours=lambda: clustered(x, config), peers=in_r(x, call), agree=same_clusters)


def dbscan_race(eps, *shape):
    x = blobs(*shape)
    peers = in_r(x, f"dbscan::dbscan(x, {eps}, 5)$cluster") if shutil.which("Rscript") else {}
    peers["scikit-learn"] = lambda: DBSCAN(eps, n_jobs=-1).fit_predict(x) + 1
    return Race(
        ours=lambda: clustered(x, rt.setup_DBSCAN(eps=eps)), peers=peers, agree=same_clusters
    )


for name, (config, call) in CALLS.items() if shutil.which("Rscript") else ():
    # e1071's medians take time that grows with the square of the rows.
    for shape in (300, 4), (3_000 if config.manhattan else 30_000, 10):
        job("{}, {:,} x {}, k = 5".format(name, *shape))(partial(r_race, config, call, *shape))

for case in (0.5, 300, 4), (0.5, 30_000, 2), (0.5, 20_000, 8), (8, 10_000, 50):
    job("DBSCAN, eps = {}, {:,} x {}".format(*case))(partial(dbscan_race, *case))


@job("KMeans from the same start as scikit-learn's, 300,000 x 10, k = 5")
def beside_lloyd():
    x, stream = blobs(300_000, 10), Stream(1)
    starts = x.to_numpy()[stream.permutation(len(x))[stream.sample_int(len(x), 5)]]
    peer = KMeans(5, init=starts, max_iter=200, tol=0)
    return Race(
        ours=lambda: clustered(x, rt.setup_KMeans(k=5)),
        peers={"scikit-learn": lambda: peer.fit_predict(x) + 1},
        agree=same_clusters,
    )


def silhouette_race(n_rows):
    x = blobs(n_rows, 10)
    labellings = [clustered(x, rt.setup_KMeans(k=k)) for k in range(2, 11)]

    def ours():
        rt.r.set_seed(1)
        return rt.silhouette_table(x)["silhouette"]

    # The peer is given the clusters, which ours has to find.
    peers = {"scikit-learn": lambda: [silhouette_score(x, labels) for labels in labellings]}
    return Race(ours=ours, peers=peers, agree=partial(np.testing.assert_allclose, atol=1e-8))


for n_rows in 500, 6_000:
    job(f"Silhouette table, {n_rows:,} x 10, k = 2 to 10")(partial(silhouette_race, n_rows))
