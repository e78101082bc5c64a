"""What every clustering shares: the rows that it takes, and the result that it gives."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.random import Stream
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, counted, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Rule, instance, integer, many, option, optional, text
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.columns import NUMERIC
from pyrtemis.data.expectations import how_to_complete, how_to_encode
from pyrtemis.data.fingerprint import DataFingerprint
from pyrtemis.data.frames import to_table
from pyrtemis.data.limits import MAX_MAGNITUDE, check_magnitudes
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import as_weights


def spans(n_rows: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each piece of some rows. Between two, Ctrl-C is heard."""
    size = max(size, 1)
    for start in range(0, n_rows, size):
        check_cancelled()
        yield start, min(start + size, n_rows)


class _FromSeries(tuple[float, ...]):
    """Weights that remember their index, which the table must have too."""

    rows: "pd.Index[Any]"


def _parse_weights(value: object) -> float | tuple[float, ...]:
    if isinstance(value, _FromSeries):
        return value
    weights = np.asarray(value)
    if weights.dtype.kind not in "iuf" or weights.ndim > 1:
        raise TypeError
    if not (((weights >= 0) & (weights <= MAX_MAGNITUDE)).all() and weights.any()):
        raise ValueError
    if isinstance(value, pd.Series):
        own = _FromSeries(weights.astype(float).tolist())
        own.rows = value.index
        return own
    return tuple(weights.astype(float).tolist()) if weights.ndim else float(weights)


WEIGHTS = Rule("one number or one per row, none negative and not all 0", _parse_weights)


def row_weights(weights: float | tuple[float, ...] | None, n_rows: int) -> Floats:
    if not isinstance(weights, tuple):
        return np.full(n_rows, weights or 1.0)
    if len(weights) != n_rows:
        raise DataError(
            f"weights has {counted(len(weights), 'value')}, but x has {counted(n_rows, 'row')}. "
            "Give one for each row."
        )
    return np.array(weights)


@frozen(eq=False)
class Partition(Record, ABC):
    """What an algorithm found. Blocks have one row per feature, and labels count from 1."""

    features: tuple[str, ...]

    @property
    @abstractmethod
    def k(self) -> int:
        """The number of clusters."""

    @abstractmethod
    def assign(self, block: Floats) -> Ints:
        """The cluster of any finite rows. Those that it was fitted on get their own again."""

    def observing(self, x: Table, index: "pd.Index[Any]") -> Self:
        """With whatever it shows the caller of each row that it was fitted on."""
        return self

    def memberships(self, block: Floats) -> Floats:
        """A row for each cluster, with each case's share in it."""
        raise ConfigError('Only setup_CMeans() gives memberships. Leave type="membership" out.')


def features_option() -> tuple[str, ...] | None:
    """Each config declares it again, so that it comes last, as in R."""
    return option(None, "The columns to cluster on. By default, all of them.", optional(many(text)))


@frozen(kw_only=True)
class ClusteringConfig(Config, ABC):
    """The options that all clusterings have."""

    description: ClassVar[str]

    features: tuple[str, ...] | None = features_option()

    @property
    def algorithm(self) -> str:
        return self.setup_name().removeprefix("setup_")

    @property
    def config(self) -> dict[str, Any]:
        """The options that rtemis lists: `features` only if it is set."""
        options = self.options().items()
        return {name: value for name, value in options if value or name != "features"}

    @property
    def manhattan(self) -> bool:
        return getattr(self, "dist", None) == "manhattan"

    @abstractmethod
    def fit(self, x: Table, stream: Stream) -> tuple[Partition, Ints]:
        """Cluster the table that `read` gave. Returns what was found, and each row's cluster."""

    def read(self, frame: pd.DataFrame) -> Table:
        """The columns to cluster on, once they are known to be fit for it."""
        if isinstance(weights := getattr(self, "weights", None), _FromSeries):
            as_weights(pd.Series(weights, weights.rows), frame)
        x = to_table(frame, self.features and list(dict.fromkeys(self.features)))
        if others := [field.name for field in x.schema if field.kind not in NUMERIC]:
            raise DataTypeError(
                f"{self.algorithm} takes numeric columns only, which {quoted(others)} is not. "
                f"Name the columns to cluster on in {self.setup_name()}(features=[...]), or "
                f"encode it first with a preprocessor's {how_to_encode(x.schema)}."
            )
        if not x.n_cells:
            raise DataError(
                f"{self.algorithm} has nothing to cluster in {counted(x.n_rows, 'row')} of "
                f"{counted(len(x.names), 'feature')}. Give it a table of numbers."
            )
        if gaps := x.unusable(missing=True):
            raise DataError(
                f"{self.algorithm} cannot use the missing or infinite values in {quoted(gaps)}. "
                + how_to_complete(x.numbers)
            )
        check_magnitudes(x.names, x.numbers)
        return x

    def __str__(self) -> str:
        return f"<{self.algorithm} ClusteringConfig>\n{listing(self.config)}"


a_clustering_config = optional(
    instance(ClusteringConfig, "the result of a setup such as setup_KMeans()")
)
_path = Rule("a path", os.fsdecode)


@stored("ClusterConfig")
@frozen(kw_only=True)
class ClusterConfig(Config):
    """The arguments of `cluster()`, with a path for the table. `cluster(config)` runs it."""

    dat_path: str | None = option(None, "The file of rows to cluster.", optional(_path))
    algorithm: str | None = option(
        None,
        "The algorithm, if `clustering_config` does not say; by default KMeans.",
        optional(text),
    )
    clustering_config: ClusteringConfig | None = option(
        None, "The algorithm's options.", a_clustering_config
    )
    outdir: str | None = option("results/", "Where the result is saved.", optional(_path))
    verbosity: int = option(1, "0 silences messages.", integer(0))

    @classmethod
    def setup_name(cls) -> str:
        return "setup_ClusterConfig"


setup_ClusterConfig = ClusterConfig


@stored("Clustering", observed=("clusters",))
@frozen(eq=False)
class Clustering(Record):
    """The result of `cluster()`.

    - `clusters`: each row's cluster, on the table's index. They count from 1; DBSCAN's noise is 0.
    - `k`: the number of clusters, without the noise.
    - `clust`: what the algorithm found, such as `centers`, `size` and `membership`.
    - `config`, `cluster_config`: the algorithm's options, and the call's.
    """

    clust: Partition
    config: ClusteringConfig
    cluster_config: ClusterConfig
    data_fingerprint: DataFingerprint
    clusters: "pd.Series[int] | None" = None

    @property
    def algorithm(self) -> str:
        return self.config.algorithm

    @property
    def k(self) -> int:
        return self.clust.k

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that were clustered on."""
        return self.clust.features

    def __str__(self) -> str:
        names = "k", "clusters", "config", "cluster_config", "data_fingerprint"
        kind = f"{'clust':>{len(names[-1])}}: object of class {type(self.clust).__name__!r}"
        return f"<{self.algorithm} Clustering>\n{kind}\n{listing({n: self[n] for n in names})}"
