"""What every decomposition shares: the features that it takes, and the state that it learns."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, SizeError, counted, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Rule, instance, integer, many, option, optional, text
from pyrtemis.core.records import Record, Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC, Field
from pyrtemis.data.expectations import how_to_complete, how_to_encode
from pyrtemis.data.fingerprint import DataFingerprint
from pyrtemis.data.limits import MAX_MAGNITUDE, check_magnitudes
from pyrtemis.data.table import Schema, Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig, check_features
from pyrtemis.steps.decomposition.axes import slices
from pyrtemis.steps.decomposition.summary import DecompositionMetrics, Summary

_CANNOT_APPLY = (
    "Isomap and tSNE place only the rows that they are fitted on, so they cannot be applied to "
    "new rows, nor be a step of train(). Use setup_PCA(), setup_ICA(), setup_NMF() or setup_UMAP()."
)


class Traits(NamedTuple):
    """What an algorithm is and can do. `decomposition_traits` explains each."""

    description: str
    linear: bool = False
    can_apply: bool = False
    invertible: bool = False
    orthogonal: bool = False
    ordered: bool = False
    deterministic: bool = False
    preserves: str = "variance"
    nonneg: bool = False
    package: str = "numpy"


@frozen(eq=False)
class Components(Record, ABC):
    """What an algorithm found. Blocks have one row per feature or component."""

    features: tuple[str, ...]

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The components' names."""

    def scores(self, block: Floats) -> Floats:
        """The components of any cases. A case with a missing or infinite value gets none."""
        scores = np.empty((len(self.names), block.shape[1]))
        with np.errstate(invalid="ignore", over="ignore"):
            # A table with no rows is refused as any other is.
            for rows in slices(block.shape[1], len(block)) or [slice(0)]:
                scores[:, rows] = self.project(block[:, rows])
        scores[:, ~np.isfinite(scores).all(axis=0)] = np.nan
        return scores

    def project(self, block: Floats) -> Floats:
        """`scores` of one slice of cases."""
        raise ConfigError(_CANNOT_APPLY)

    def restored(self, block: Floats) -> Floats:
        """What the components of some cases keep of their features, in the features' units."""
        raise ConfigError(
            "Isomap, tSNE and UMAP have no inverse, so nothing can be reconstructed from their "
            "components. Use setup_PCA(), setup_ICA() or setup_NMF()."
        )

    def _numbered(self, prefix: str, k: int) -> tuple[str, ...]:
        return tuple(f"{prefix}{i + 1}" for i in range(k))

    def _by_feature(self, values: Floats) -> "pd.Series[float]":
        return pd.Series(values, list(self.features), copy=True)

    def _by_feature_and_component(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values.T, list(self.features), list(self.names), copy=True)


@frozen(kw_only=True)
class DecompositionConfig(StepConfig, ABC):
    """The options that all decompositions have."""

    traits: ClassVar[Traits]

    k: int = option(
        3,
        "The number of components. There are fewer if the features span fewer dimensions.",
        integer(1),
        tunable=True,
    )
    features: tuple[str, ...] | None = option(
        None,
        "The features to decompose; the others are kept, before the components. "
        "By default, all numeric features.",
        optional(many(text)),
    )

    @property
    def algorithm(self) -> str:
        return self.setup_name().removeprefix("setup_")

    @abstractmethod
    def _fit(
        self, features: tuple[str, ...], block: Floats, seed: int | None
    ) -> tuple[Components, Floats]:
        """`fit`, on a finite block in which some feature varies."""

    def fit(self, x: Table, seed: int | None) -> tuple[Components, Floats]:
        """What is found in a table, and its rows' scores. With no seed, R's stream is drawn on."""
        features = self._features_of(x)
        block = x.select(features).numbers
        self._check_values(features, block)
        return self._fit(features, block, seed)

    def learn(self, cases: Cases, context: Context) -> tuple["Decomposition", Table]:
        if not self.traits.can_apply:
            raise ConfigError(_CANNOT_APPLY)
        components, scores = self.fit(cases.x, context.seed_for(self.algorithm))
        config = self if self.features else evolve(self, features=components.features)
        state = Decomposition(config, components)
        return state, state.with_scores(cases.x, scores)

    def told(self, step: Any) -> Telling:
        before, after = len(step.features), counted(step.k, "component").replace(",", "")
        return Telling(
            f"◈ Decomposed {before} features to {after} using {self.algorithm}.",
            f"Decomposition was performed using {self.algorithm}, reducing {before} numeric "
            f"features to {after}.",
        )

    def _features_of(self, x: Table) -> tuple[str, ...]:
        if self.features is None:
            features = tuple([field.name for field in x.schema if field.kind in NUMERIC])
        else:
            check_features("features", features := tuple(dict.fromkeys(self.features)), x)
        if others := [name for name in features if x.schema[name].kind not in NUMERIC]:
            raise DataTypeError(
                f"{self.algorithm} takes numeric columns only, which {quoted(others)} is not. "
                f"Name the columns to decompose in {self.setup_name()}(features=[...]), or "
                f"encode it first with a preprocessor's {how_to_encode(x.schema)}."
            )
        if len(features) < 2:
            raise DataError(
                f"{self.algorithm} needs at least 2 numeric features, but has {len(features)}. "
                "Leave the decomposition out, or encode other columns first with a "
                f"preprocessor's {how_to_encode(x.schema)}."
            )
        return features

    def _check_values(self, features: tuple[str, ...], block: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            is_sound = (np.vecdot(block, block) < MAX_MAGNITUDE**2).all()
        if not is_sound:
            if names := [features[row] for row in np.flatnonzero(~np.isfinite(block).all(axis=1))]:
                raise DataError(
                    f"{self.algorithm} cannot use the missing or infinite values in "
                    f"{quoted(names)}. {how_to_complete(block)}"
                )
            check_magnitudes(features, block)
        if not any((row[1:] != row[:-1]).any() for row in block):
            raise DataError(
                f"{self.algorithm} has nothing to decompose: none of {quoted(features)} varies "
                f"in {counted(block.shape[1], 'row')}. Give it rows that differ."
            )

    def _check_rows(self, n_rows: int, limit: int, setting: str, remedy: str) -> None:
        if n_rows > limit:
            raise SizeError(
                f"{self.algorithm} with {setting} works on all pairs of rows, and takes at most "
                f"{limit:,} rows, not {n_rows:,}. Decompose a sample of them, or {remedy}."
            )

    def _shown(self) -> dict[str, object]:
        options = self.options()
        features = options.pop("features")
        return options | ({} if features is None else {"features": features})

    def __str__(self) -> str:
        return f"<{self.algorithm} DecompositionConfig>\n{listing(self._shown())}"


a_decomposition = instance(DecompositionConfig, "from setup_PCA(), setup_NMF() or the like")
_path = optional(Rule("a path", os.fsdecode))


@stored("DecomposeConfig")
@frozen(kw_only=True)
class DecomposeConfig(Config):
    """The arguments of `decomp()`, with a path in place of the table. `decomp(config)` runs it."""

    dat_path: str | None = option(None, "The file of rows to decompose.", _path)
    algorithm: str | None = option(None, "An algorithm, with its defaults.", optional(text))
    decomposition_config: DecompositionConfig | None = option(
        None, "The algorithm and its options.", optional(a_decomposition)
    )
    outdir: str | None = option("results/", "The folder in which to save the result.", _path)
    verbosity: int = option(1, "0 silences messages.", integer(0))

    @classmethod
    def setup_name(cls) -> str:
        return "setup_DecomposeConfig"


setup_DecomposeConfig = DecomposeConfig


@frozen
class Verbatim:
    """Text that a listing shows as it is, with no class before it."""

    text: str

    @classmethod
    def of_matrix(cls, matrix: Any) -> "Verbatim":
        values = np.asarray(matrix)[:5, :5].ravel(order="F")
        return cls("<mtr>" + listing({"": values}, classes=False).removeprefix(":"))

    def __str__(self) -> str:
        return self.text


@stored("Decomposition", observed=("transformed",))
@frozen(eq=False)
class Decomposition(Step):
    """A fitted decomposition, from `decomp()` or `train()`.

    `decom` holds the algorithm's matrices. `transformed` holds the components of the rows given
    to `decomp()`, `metrics` and `data_fingerprint` describe those rows, and `decompose_config`
    the call. These four are None inside a trained model.
    """

    config: DecompositionConfig
    decom: Components
    transformed: pd.DataFrame | None = None
    decompose_config: DecomposeConfig | None = None
    _summary: Summary | None = None

    @property
    def data_fingerprint(self) -> DataFingerprint | None:
        return None if self._summary is None else self._summary.data_fingerprint

    @property
    def metrics(self) -> DecompositionMetrics | None:
        return None if self._summary is None else self._summary.metrics

    @property
    def algorithm(self) -> str:
        return self.config.algorithm

    @property
    def features(self) -> tuple[str, ...]:
        """The features that were decomposed."""
        return self.decom.features

    @property
    def k(self) -> int:
        """The number of components."""
        return len(self.decom.names)

    def coded_from(self, x: Table) -> dict[str, None]:
        return dict.fromkeys(self.decom.names)

    def apply(self, x: Table) -> Table:
        return self.with_scores(x, self.decom.scores(x.select(self.features).numbers))

    def with_scores(self, x: Table, scores: Floats) -> Table:
        """`x` with its rows' scores in place of the decomposed features."""
        kept = x.drop(self.features)
        schema = Schema((*kept.schema, *map(Field, self.decom.names)))
        return Table(schema, np.concatenate([kept.numbers, scores]), kept.codes)

    def __str__(self) -> str:
        scores = self.transformed
        items = {
            "config": self.config,
            "decom": Verbatim(f"object of class '{type(self.decom).__name__}'"),
            "transformed": None if scores is None else Verbatim.of_matrix(scores),
            "decompose_config": self.decompose_config,
            "data_fingerprint": self.data_fingerprint,
            "metrics": self.metrics,
        }
        return f"<{self.algorithm} Decomposition>\n{listing(items)}"
