"""What the tests of clustering share."""

import pyrtemis as rt
from tests.recorded import read_fixture

IN_R = read_fixture("rtemis/cluster_iris")
CONFIGS = {
    "KMeans": rt.setup_KMeans(),
    "medians": rt.setup_KMeans(dist="manhattan"),
    "HardCL": rt.setup_HardCL(),
    "NeuralGas": rt.setup_NeuralGas(),
    "CMeans": rt.setup_CMeans(k=3),
    "online": rt.setup_CMeans(method="ufcl", dist="manhattan"),
    "DBSCAN": rt.setup_DBSCAN(eps=0.4, min_points=4),
    "cores": rt.setup_DBSCAN(border_points=False, weights=[1, 2, 0] * 50),
}


def fit(x, config, seed=1):
    rt.r.set_seed(seed)
    return rt.cluster(x, config=config, verbosity=0)
