"""The way to each leaf of LightGBM's trees, as a rule that `DataFrame.query` can read."""

import math
from collections.abc import Iterator
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
from attrs import Factory, evolve, frozen

from pyrtemis.core.storage import stored
from pyrtemis.data.columns import TIMES, Column, Field, Kind
from pyrtemis.data.frames import to_series
from pyrtemis.data.table import Schema, Table
from pyrtemis.learners.base import Model
from pyrtemis.learners.recodings import Line, Recoding, recodings_of
from pyrtemis.learners.trees import Ordinal

SHOWN_DIGITS, ALL_DIGITS = 7, 17
_INFINITE, _ZERO = 1e300, 1e-34
"""LightGBM's text has the first for infinity, and a number below the second for a cut at 0."""


@frozen
class _Range:
    """The values of one feature that reach a node: above `low`, up to `high`, and not `barred`."""

    low: float = -math.inf
    high: float = math.inf
    barred: frozenset[int] = frozenset()
    has_gaps: bool = True
    zero_is_gap: bool = False
    line: Line | None = None
    """If the ends are on another scale than the feature's own."""

    def sides(self, node: dict[str, Any], n_levels: int) -> tuple["_Range", "_Range"]:
        if node["decision_type"] == "==":
            named = {int(code) for code in str(node["threshold"]).split("||")}
            left = evolve(self, barred=self.barred | (set(range(n_levels)) - named), has_gaps=False)
            return left, evolve(self, barred=self.barred | named)
        cut, gaps = node["threshold"], node["missing_type"]
        cut = math.inf if cut >= _INFINITE else cut
        go_left = cut >= 0 if gaps == "None" else node["default_left"]
        both = evolve(self, zero_is_gap=gaps == "Zero")
        return (
            evolve(both, high=min(self.high, cut), has_gaps=self.has_gaps and go_left),
            evolve(both, low=max(self.low, cut), has_gaps=self.has_gaps and not go_left),
        )

    def holds(self, value: float) -> bool:
        if math.isnan(value) or (self.zero_is_gap and not value):
            return self.has_gaps
        return self.low < value <= self.high and value not in self.barred

    def narrowed(self, made: "_Range", recoding: Recoding) -> "_Range":
        """Those of its values that `recoding` turns into one of `made`."""
        has_gaps = self.has_gaps and recoding.fill is not None and made.holds(recoding.fill)
        if recoding.line:
            low, line = max(self.low, made.low), recoding.line
            return evolve(made, low=low, has_gaps=has_gaps, line=line)
        barred = {code for code, value in enumerate(recoding.values) if not made.holds(value)}
        low = math.inf if len(barred) == len(recoding.values) else self.low
        return evolve(self, low=low, barred=self.barred | barred, has_gaps=has_gaps)


Branch = dict[str, _Range]


@stored("RuleWording")
@frozen(eq=False)
class RuleWording:
    """The features' types, and those with gaps in training: only their rules speak of gaps."""

    schema: Schema
    gappy: tuple[str, ...]
    recodings: dict[str, Recoding] = Factory(dict)
    """The features that steps made, and that rules name by the caller's own columns."""

    @classmethod
    def learn(cls, x: Table) -> "RuleWording":
        return cls(x.schema.without_dictionaries(), tuple(x.unusable(missing=True)))

    def within(self, whole: Model, x: Table, coding: Ordinal) -> "RuleWording":
        gappy = tuple(dict.fromkeys([*self.gappy, *x.unusable(missing=True)]))
        return RuleWording(self.schema, gappy, recodings_of(coding, whole, x))

    def text(self, branch: Branch, coding: Ordinal, digits: int) -> str:
        """Each feature once, in the order of its first split."""
        ranges: dict[Field, _Range] = {}
        for name, allowed in branch.items():
            if recoding := self.recodings.get(name):
                so_far = ranges.get(recoding.source, _Range())
                ranges[recoding.source] = so_far.narrowed(allowed, recoding)
            else:
                factor = coding.factors.get(name)
                ranges[factor.levels.field if factor else self.schema[name]] = allowed
        conditions = []
        for field, allowed in ranges.items():
            name = field.name
            shown = name if name.isidentifier() and not iskeyword(name) else f"`{name}`"
            ways = _ways(shown, field, allowed, digits)
            ways += [f"{shown}.isna()"] * (allowed.has_gaps and name in self.gappy)
            conditions.append(f"({' | '.join(ways)})" if len(ways) > 1 else "".join(ways))
        # Cross-fitted codes vary within a level, so a leaf can lie between those of new rows.
        return "False" if "" in conditions else " & ".join(conditions) or "True"


def leaves_of(tree: dict[str, Any], coding: Ordinal) -> Iterator[tuple[dict[str, Any], Branch]]:
    """Each leaf of one of `dump_model()`'s trees, from left to right, with the way to it."""
    waiting: list[tuple[dict[str, Any], Branch]] = [(tree["tree_structure"], {})]
    while waiting:
        node, branch = waiting.pop()
        if "split_feature" not in node:
            yield node, branch
            continue
        name = coding.names[node["split_feature"]]
        n_levels = len(coding.factors[name].positions) if name in coding.factors else 0
        left, right = branch.get(name, _Range()).sides(node, n_levels)
        waiting.append((node["right_child"], branch | {name: right}))
        waiting.append((node["left_child"], branch | {name: left}))


def _ways(name: str, field: Field, allowed: _Range, digits: int) -> list[str]:
    """The conditions on a value that is not missing, of which one must hold."""
    labels = (False, True) if field.kind is Kind.LOGICAL else field.categories or field.levels
    if labels:
        held = [label for code, label in enumerate(labels) if allowed.holds(code)]
        return [f"{name} in {held!r}" if len(held) > 1 else f"{name} == {v!r}" for v in held[:1]]

    def shown(cut: float) -> str:
        return _shown(allowed.line.at(cut) if allowed.line else cut, field, digits)

    ways, zero = [], shown(0)
    if allowed.low < allowed.high:
        sides = [(allowed.low, ">", ">="), (allowed.high, "<=", "<")]
        if allowed.line and allowed.line.slope < 0:
            sides = [(allowed.high, ">=", ">"), (allowed.low, "<", "<=")]
        bounds = [
            f"{name} {below_zero if -_ZERO < cut < 0 else usual} {shown(cut)}"
            for cut, usual, below_zero in sides
            if math.isfinite(cut)
        ] or [f"{name}.notna()"]
        bounds += [f"{name}.ne({zero})"] * (allowed.zero_is_gap and not allowed.has_gaps)
        ways.append(" & ".join(bounds))
    # A query takes == with text for `isin`, in which text matches no date.
    return ways + [f"{name}.eq({zero})"] * (allowed.zero_is_gap and allowed.has_gaps)


def _shown(cut: float, field: Field, digits: int) -> str:
    if field.kind in TIMES:
        column = Column(
            field, np.array([math.floor(cut) if field.kind is Kind.DATE else cut], float)
        )
        return repr(str(to_series(column, pd.RangeIndex(1)).iloc[0]).removesuffix(" 00:00:00"))
    if abs(cut) < _ZERO:
        return "0"
    # The digits before the point are never rounded, nor the half that parts two whole numbers.
    return repr(float(f"{cut:.{max(digits, len(f'{abs(cut):.0f}') + 1)}g}"))


def rule_lines(table: pd.DataFrame) -> str:
    """A table's figures, and then each `Rule`, which is never cut short."""
    if table.empty:
        return "No rules."
    figures = table.drop(columns="Rule").to_string(index=False, float_format="{:.4g}".format)
    return "\n".join(
        map("  ".join, zip(figures.split("\n"), ["Rule", *table["Rule"]], strict=False))
    )
