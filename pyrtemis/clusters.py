"""`cluster`, and what is done with its result."""

from collections.abc import Iterable
from copy import deepcopy
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.base_r.random import Stream, stream
from pyrtemis.clustering.base import (
    ClusterConfig,
    Clustering,
    ClusteringConfig,
    a_clustering_config,
)
from pyrtemis.clustering.centers import HardCLConfig, KMeansConfig, NeuralGasConfig
from pyrtemis.clustering.density import DBSCANConfig
from pyrtemis.clustering.fuzzy import CMeansConfig
from pyrtemis.clustering.silhouettes import check_rows, silhouettes
from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, counted, suggestion
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import (
    UnscoredWarning,
    one_warning_per_cause,
    say,
    warn,
    write_line,
)
from pyrtemis.core.options import choice, instance, integer, many, text
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import Field
from pyrtemis.data.fingerprint import DataFingerprint
from pyrtemis.data.frames import as_frame, from_matrix, to_table_like
from pyrtemis.data.limits import MAX_MAGNITUDE
from pyrtemis.data.table import Schema
from pyrtemis.execution.configs import ExecutionConfig, n_cores
from pyrtemis.files.models.runs import save_run
from pyrtemis.files.paths import a_path
from pyrtemis.files.tables.read import new_rows, read

_MOST_KS = 100
_DEFAULTS = CMeansConfig(), DBSCANConfig(), HardCLConfig(), KMeansConfig(), NeuralGasConfig()
_a_clustering = instance(Clustering, "the result of cluster()")


@one_warning_per_cause()
def cluster(
    x: Any,
    algorithm: str | None = None,
    config: ClusteringConfig | None = None,
    *,
    execution_config: ExecutionConfig | None = None,
    outdir: str | PathLike[str] | None = None,
    verbosity: int | None = None,
) -> Clustering:
    """Group the rows of a table. Each row's cluster is in the result's `clusters`.

    Nothing is scaled, so scale features of different units first. Starting centres are drawn as R
    draws them: call `r.set_seed()` just before.

    - `x`: a table or 2-D array of numbers with no gaps, a file's path, or a config from
      `setup_ClusterConfig()`.
    - `algorithm`: one of `available_clustering()`, with default options. With no `config` either,
      KMeans is run.
    - `config`: from `setup_KMeans()`, `setup_HardCL()`, `setup_NeuralGas()`, `setup_CMeans()` or
      `setup_DBSCAN()`.
    - `execution_config`: its `seed` takes the place of `r.set_seed()`.
    - `outdir`: save the result and its config in a new folder within this one.
    - `verbosity`: 0 silences messages.
    """
    recipe = x if isinstance(x, ClusterConfig) else ClusterConfig(outdir=None)
    config = _config(
        recipe.algorithm if algorithm is None else algorithm,
        recipe.clustering_config if config is None else config,
    )
    run = ClusterConfig(
        dat_path=fspath(x) if isinstance(x, str | PathLike) else recipe.dat_path,
        algorithm=config.algorithm,
        clustering_config=config,
        outdir=recipe.outdir if outdir is None else str(a_path("outdir", outdir)),
        verbosity=recipe.verbosity
        if verbosity is None
        else max(integer()("verbosity", verbosity), 0),
    )
    if x is recipe and run.dat_path is None:
        raise ConfigError("The config has no dat_path. Set one with attrs.evolve(x, dat_path=...).")
    given = from_matrix(x) if run.dat_path is None else read(run.dat_path, verbosity=run.verbosity)
    frame = as_frame(given)
    table = config.read(frame)
    found, labels = config.fit(table, _stream(execution_config))
    result = Clustering(
        found.observing(table, frame.index),
        config,
        # As in R, a run that is not saved shows the default folder.
        evolve(run, outdir=run.outdir or ClusterConfig().outdir),
        DataFingerprint.of(table.names, table.numbers),
        pd.Series(labels, frame.index.view(), name="cluster"),
    )
    noise = f", with {n:,} as noise" if (n := np.count_nonzero(labels == 0)) else ""
    say(
        run.verbosity,
        f"{config.algorithm} found {counted(found.k, 'cluster')} in {counted(len(frame), 'case')} "
        f"of {counted(len(table.names), 'feature')}{noise}.",
    )
    if run.outdir is not None:
        save_run(result, "clustering", "cluster", run)
    return result


def _config(algorithm: object, config: object) -> ClusteringConfig:
    if isinstance(algorithm, ClusteringConfig):
        raise ConfigError(f"Pass the config by name: config={algorithm.setup_name()}().")
    name = "KMeans" if algorithm is None else text("algorithm", algorithm)
    named = next((each for each in _DEFAULTS if each.algorithm.lower() == name.lower()), None)
    if named is None:
        known = (each.algorithm for each in _DEFAULTS)
        raise ConfigError(f"There is no clustering algorithm {name!r}. {suggestion(name, known)}")
    given: ClusteringConfig = a_clustering_config("config", config) or named
    if algorithm is not None and given.algorithm != named.algorithm:
        raise ConfigError(
            f"algorithm is {algorithm!r}, but config is from {given.setup_name()}(). "
            "Leave algorithm out."
        )
    return given


def _stream(execution: ExecutionConfig | None) -> Stream:
    rule = instance(ExecutionConfig, "the result of setup_SerialExecution()")
    return stream(None if execution is None else rule("execution_config", execution).seed)


@one_warning_per_cause()
def apply_clustering(clustering: Clustering, new_data: Any, *, type: str = "cluster") -> Any:
    """The cluster of each new row, on its index. Nothing is estimated from the new rows.

    That is the nearest centre's or, for DBSCAN, the first that has a core within `eps`, else 0.
    A row with a missing or infinite feature gets a missing result, and a warning.

    - `clustering`: from `cluster()`.
    - `new_data`: a table, a file's path or one case. Columns are matched by name.
    - `type`: `"membership"` gives CMeans's shares instead, with a column for each cluster.
    """
    found = _a_clustering("clustering", clustering).clust
    block, usable, index = _usable_rows(clustering, new_data, "new_data")
    if choice("cluster", "membership")("type", type) == "membership":
        shares = np.full((len(index), found.k), np.nan)
        shares[usable] = found.memberships(block).T
        return pd.DataFrame(shares, index, found.labels)
    return pd.Series(_labels(found.assign(block), usable), index, name="cluster")


def _usable_rows(
    clustering: Clustering, rows: Any, argument: str
) -> tuple[Floats, Bools, "pd.Index[Any]"]:
    """The features of those rows that have a distance to others, which they are, and the index."""
    schema = Schema(tuple(map(Field, clustering.features)))
    frame = new_rows(from_matrix(rows), schema, argument)
    block = to_table_like(frame, schema, argument).numbers
    fine = np.abs(block) <= MAX_MAGNITUDE
    usable: Bools = np.all(fine, axis=0)
    if usable.all():
        return block, usable, frame.index.view()
    counts = zip(schema.names, (~fine).sum(axis=1).tolist(), strict=True)
    warn(
        UnscoredWarning,
        "Rows with a missing or infinite value have no cluster: {}. Fill those values first.",
        {name: n for name, n in counts if n},
    )
    return block.compress(usable, axis=1), usable, frame.index.view()


def _labels(labels: Ints, present: Bools) -> Any:
    """Whole numbers for the rows that are `present`, and missing ones for the others."""
    values = np.zeros(len(present), dtype=np.int64)
    values[present] = labels
    return pd.arrays.IntegerArray(values, ~present)


@one_warning_per_cause()
def silhouette(clustering: Clustering, x: Any) -> pd.DataFrame:
    """How well each row fits its cluster, from -1 to 1, by the clustering's own distance.

    Returns each row's `cluster`, its nearest other cluster as `neighbor`, and `sil_width`. DBSCAN's
    noise is in no cluster, and has no width. The time grows with the square of the rows, of which
    there may be 100,000.

    - `clustering`: from `cluster()`.
    - `x`: the rows that were clustered, a sample of them, or new ones.
    """
    _a_clustering("clustering", clustering)
    block, usable, index = _usable_rows(clustering, x, "x")
    check_rows(len(index))
    labels = clustering.clust.assign(block)
    if len(np.unique(own := labels[labels > 0])) < 2:
        raise DataError(
            "A silhouette needs rows of at least 2 clusters. Pass more rows, or cluster with "
            "other options."
        )
    members, judged = block.compress(labels > 0, axis=1), usable.copy()
    [widths], [neighbours] = silhouettes(members, [own], clustering.config.manhattan, n_cores())
    judged[usable] = labels > 0
    table = pd.DataFrame(
        {"cluster": _labels(labels, usable), "neighbor": _labels(neighbours, judged)}, index
    ).assign(sil_width=np.nan)
    table.loc[judged, "sil_width"] = widths
    return table


@one_warning_per_cause()
def silhouette_table(
    x: Any,
    algorithm: str | None = None,
    config: ClusteringConfig | None = None,
    *,
    k: Iterable[int] = range(2, 11),
) -> pd.DataFrame:
    """Cluster with each `k`, and score each by its silhouettes. The highest mean fits best.

    Returns a row for each `k`: the mean width as `silhouette`, the share of rows with a `negative`
    one, and the size of the `smallest` cluster. Each fit starts where R's stream stands, which is
    left there, so a `cluster()` that follows with the chosen `k` finds those very clusters.
    The time grows with the square of the rows, of which there may be 100,000.

    - `x`, `algorithm`, `config`: a table, and the algorithm as for `cluster()`.
    - `k`: the numbers of clusters to try, in place of the config's.
    """
    config, ks = _config(algorithm, config), many(integer(2))("k", k)
    if "k" not in config.options():
        raise ConfigError(
            f"{config.algorithm} finds its own number of clusters. Score a fit with silhouette()."
        )
    if not 0 < len(ks) <= _MOST_KS:
        raise ConfigError(f"k must hold 1 to {_MOST_KS} numbers, not {len(ks):,}.")
    table = config.read(as_frame(from_matrix(x)))
    check_rows(table.n_rows)
    configs = (config.with_options({("k",): each}) for each in ks)
    labellings = [each.fit(table, deepcopy(stream(None)))[1] for each in configs]
    widths, _ = silhouettes(table.numbers, labellings, config.manhattan, n_cores())
    columns = {
        "silhouette": widths.mean(axis=1),
        "negative": (widths < 0).mean(axis=1),
        "smallest": [np.unique(each, return_counts=True)[1].min() for each in labellings],
    }
    return pd.DataFrame(columns, pd.Index(ks, name="k"))


def available_clustering(verbosity: int = 1) -> NamedList[str]:
    """The algorithms of `cluster()`, each with its description.

    - `verbosity`: 0 only returns them.
    """
    algorithms = {each.algorithm: each.description for each in _DEFAULTS}
    if integer()("verbosity", verbosity) > 0:
        write_line(listing(algorithms, pad=2, classes=False))
    return NamedList.of(algorithms.items())
