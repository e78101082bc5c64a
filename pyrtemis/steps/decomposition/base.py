"""What every decomposition shares: the features that it takes, and the state that it learns."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, DataTypeError, counted, listed, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import integer, many, option, optional, text
from pyrtemis.core.records import Record, Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC, Field
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.data.table import Schema, Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig

_ROWS_PER_SLICE = 4096


@frozen(eq=False)
class Components(Record, ABC):
    """A fitted map from features to components. Blocks have one row per feature or component."""

    features: tuple[str, ...]

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The components' names."""

    @abstractmethod
    def project(self, block: Floats) -> Floats:
        """The components of any cases."""

    def _by_feature(self, values: Floats) -> "pd.Series[float]":
        return pd.Series(values, list(self.features), copy=True)

    def _by_feature_and_component(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values.T, list(self.features), list(self.names), copy=True)


@frozen(kw_only=True)
class DecompositionConfig(StepConfig, ABC):
    """The options that all decompositions have."""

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
    def _fit(self, features: tuple[str, ...], block: Floats, seed: int) -> Components:
        """Estimate from a finite block in which some feature varies."""

    def learn(self, cases: Cases, context: Context) -> tuple["Decomposition", Table]:
        features = self._features_of(cases.x)
        block = cases.x.select(features).numbers
        self._check_values(features, block)
        components = self._fit(features, block, context.seed_for(self.algorithm))
        config = self if self.features else evolve(self, features=features)
        state = Decomposition(config, components)
        return state, state.apply(cases.x)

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
            features = tuple(dict.fromkeys(self.features))
        if others := [name for name in features if x.schema[name].kind not in NUMERIC]:
            raise DataTypeError(
                f"{self.algorithm} takes numeric columns only, which {quoted(others)} is not. "
                f"Name the columns to decompose in {self.setup_name()}(features=[...]), or "
                "encode it first with setup_Preprocessor(one_hot=True)."
            )
        if len(features) < 2:
            raise DataError(
                f"{self.algorithm} needs at least 2 numeric features, but has {len(features)}. "
                "Leave the decomposition out, or encode factors first with one_hot=True."
            )
        return features

    def _check_values(self, features: tuple[str, ...], block: Floats) -> None:
        if not (finite := np.isfinite(block).all(axis=1)).all():
            names = [features[row] for row in np.flatnonzero(~finite)]
            raise DataError(
                f"{self.algorithm} cannot use the missing or infinite values in {quoted(names)}. "
                "Drop those rows, or fill missing values with a preprocessor's impute=True."
            )
        check_magnitudes(features, block)
        if not any((row[1:] != row[:-1]).any() for row in block):
            raise DataError(
                f"{self.algorithm} has nothing to decompose: none of {quoted(features)} varies "
                f"in {counted(block.shape[1], 'row')}. Give it rows that differ."
            )

    def __str__(self) -> str:
        options = {name: value for name, value in self.options().items() if name != "features"}
        return f"<{self.algorithm} DecompositionConfig>\n{listing(options)}"


@stored("Decomposition", observed=("transformed",))
@frozen(eq=False)
class Decomposition(Step):
    """A fitted decomposition, from `decomp()` or `train()`.

    `decom` holds the algorithm's matrices. `transformed` holds the components of the rows given
    to `decomp()`, and is None inside a trained model.
    """

    config: DecompositionConfig
    decom: Components
    transformed: pd.DataFrame | None = None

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
        block = x.select(self.features).numbers
        # In slices that stay in cache, so that no centered copy of the whole is made.
        slices = np.array_split(block, 1 + x.n_rows // _ROWS_PER_SLICE, axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            scores = np.hstack([self.decom.project(rows) for rows in slices])
        scores[:, ~np.isfinite(scores).all(axis=0)] = np.nan
        kept = x.drop(self.features)
        schema = Schema((*kept.schema, *map(Field, self.decom.names)))
        return Table(schema, np.concatenate([kept.numbers, scores]), kept.codes)

    def __str__(self) -> str:
        items = {
            "config": self.config,
            "features": listed(self.features),
            "components": listed(self.decom.names),
        }
        return f"<{self.algorithm} Decomposition>\n{listing(items, classes=False)}"
