"""Features as trees take them: one column each, with a factor as the position of its level."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import ConfigError, counted, suggestion
from pyrtemis.core.options import Rule, by_name, either, many, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Column, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer, Shares, TreeExplainer
from pyrtemis.learners.backend import Target
from pyrtemis.learners.base import Model
from pyrtemis.linear.design import Levels
from pyrtemis.outcomes.cases import Cases
from pyrtemis.trees.forest import Trees
from pyrtemis.trees.shapley import shapley_values

PerFeature = Sequence[float] | Mapping[str, float] | None


def per_feature(rule: Rule) -> Rule:
    """None, a list with a value for each feature, or a dict that names some."""
    return optional(either(by_name(rule), many(rule)))


@stored("LevelPositions")
@frozen(eq=False)
class Positions:
    """A number for each training level of a factor. A missing or unseen level gets NaN."""

    levels: Levels
    positions: Floats

    @classmethod
    def learn(cls, column: Column, cases: Cases, by_outcome: bool) -> "Positions":
        levels = Levels.learn(column, cases.weights)
        in_order = cls(levels, np.arange(float(len(levels.field.levels))))
        if not by_outcome or column.kind is Kind.ORDERED or len(in_order.positions) < 3:
            return in_order
        order = _outcome_scores(in_order.of(column), cases).argsort(kind="stable")
        return cls(levels, order.argsort().astype(np.float64))

    def of(self, column: Column) -> Floats:
        return np.append(self.positions, np.nan).take(self.levels.codes(column, "missing"))


def _outcome_scores(codes: Floats, cases: Cases) -> Floats:
    """Each level's mean outcome: the best split of a factor is a cut in that order.

    With more than two classes it is the first principal component of the levels' class shares
    (Coppersmith, Hong and Hosking, 1999), as in ranger.
    """
    known = ~np.isnan(codes)
    levels, y = codes[known].astype(np.intp), cases.outcome.response.values[known]
    weights = np.ones(len(y)) if cases.weights is None else cases.weights[known]
    totals = np.bincount(levels, weights)
    if len(cases.outcome.levels) < 3:
        return np.bincount(levels, weights * y) / totals
    counts = np.zeros((len(totals), len(cases.outcome.levels)))
    np.add.at(counts, (levels, y), weights)
    shares = counts / totals[:, None] - counts.sum(axis=0) / totals.sum()
    scores: Floats = shares @ np.linalg.eigh(shares.T * totals @ shares)[1][:, -1]
    return scores


@stored("OrdinalCoding")
@frozen(eq=False)
class Ordinal:
    """Every feature as one column of doubles."""

    names: tuple[str, ...]
    factors: dict[str, Positions]

    @classmethod
    def learn(cls, cases: Cases, *, by_outcome: bool = False) -> "Ordinal":
        factors = cases.x.of_kind(LABELLED)
        learned = {column.name: Positions.learn(column, cases, by_outcome) for column in factors}
        return cls(cases.x.names, learned)

    def with_declared_order(self, x: Table) -> "Ordinal":
        """Give every level of an ordered factor its place, even if no training row has it."""
        factors = dict(self.factors)
        for column in x.of_kind({Kind.ORDERED}):
            levels = Levels(column.field, column.level_counts() / x.n_rows)
            factors[column.name] = Positions(levels, np.arange(float(len(column.levels))))
        return Ordinal(self.names, factors)

    def matrix(self, x: Table) -> Floats:
        """One row per feature."""
        matrix = np.empty((len(self.names), x.n_rows))
        for row, column in zip(matrix, x, strict=True):
            factor = self.factors.get(column.name)
            row[:] = column.values if factor is None else factor.of(column)
        return matrix

    def by_feature(self, values: Array, measure: str) -> "pd.Series[float]":
        return pd.Series(values, list(self.names), dtype=float, name=measure, copy=True)

    def positions(self, option: str, names: Iterable[str]) -> list[int]:
        """Of the features that an option names."""
        known = {name: position for position, name in enumerate(self.names)}
        for name in (name for name in names if name not in known):
            raise ConfigError(
                f"{option} names {name!r}, but the learner gets no such feature. "
                f"{suggestion(name, self.names)}"
            )
        return [known[name] for name in names]

    def each(self, option: str, given: PerFeature) -> Floats:
        """An option's value for each feature. One that it does not name gets 1."""
        values = np.ones(len(self.names))
        if isinstance(given, Mapping):
            values[self.positions(option, given)] = list(given.values())
        elif given is not None:
            if len(given) != len(values):
                raise ConfigError(
                    f"{option} has {counted(len(given), 'value')}, but the learner gets "
                    f"{counted(len(values), 'feature')}. Give one for each, or a dict by name."
                )
            values[:] = given
        return values


class ForestModel(Model):
    """What the forests of every outcome have. `importance` is None unless it was measured."""

    __slots__ = ()
    coding: Ordinal
    importance: Floats | None

    def varimp(self) -> "pd.Series[float] | None":
        if self.importance is None:
            return None
        return self.coding.by_feature(self.importance, "importance")


def tree_explainer(
    coding: Ordinal, target: Target, trees: Trees, n_threads: int = 1
) -> Explainer | None:
    """None for trees that were saved without the weights of their leaves."""

    def shares(x: Table) -> Shares:
        values, baseline = shapley_values(trees, coding.matrix(x), n_threads)
        if trees.width < target.width:
            values, baseline = np.dstack([-values, values]), np.append(1 - baseline, baseline)
        return target.decode_shares(values, baseline)

    if any(grove.weights is None for grove in trees.groves):
        return None
    return TreeExplainer(link="identity", columns=coding.names, sources=coding.names, shares=shares)
