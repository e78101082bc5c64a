"""The variables that treatments derive, and how their values are written.

Learned arrays have one entry for each *fit*. Fit 0 is learned on all design rows, and fit k on
the training rows of fold k. A finished plan keeps only fit 0.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Field
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Schema, Table

Fits: TypeAlias = Ints | int
"""The fit that codes each row, or the one that codes them all."""


@stored("CleanCoder")
@frozen(eq=False)
class Clean:
    """The numbers, with bad ones filled. Each row of `learned` is one fit's."""

    learned: Floats
    """The fill, the collar's two limits, and the fill under the collar."""
    imputes: bool
    """Whether design rows were filled with an estimate."""

    def write(self, values: Floats, fit: Fits, collar: bool, out: Floats) -> None:
        fill, low, high, collared_fill = self.learned.T
        out[:] = values.clip(low.take(fit), high.take(fit)) if collar else values
        if not (good := np.isfinite(values)).all():
            np.copyto(out, (collared_fill if collar else fill).take(fit), where=~good)


@stored("IsBadCoder")
@frozen(eq=False)
class IsBad:
    def write(self, values: Floats, fit: Fits, collar: bool, out: Floats) -> None:
        out[:] = ~np.isfinite(values)


@stored("IndicatorCoder")
@frozen(eq=False)
class Indicator:
    slot: int
    unseen: tuple[int, ...] = ()
    """Slots that no design row has, and that get the level's `share` of those rows."""
    share: float = 0.0

    def write(self, values: Ints, fit: Fits, collar: bool, out: Floats) -> None:
        out[:] = values == self.slot
        for slot in self.unseen:
            out[values == slot] = self.share


@stored("LookupCoder")
@frozen(eq=False)
class Lookup:
    """A code for each slot. Each row of `learned` is one fit's."""

    learned: Floats

    def write(self, values: Ints, fit: Fits, collar: bool, out: Floats) -> None:
        # Every position is valid, and numpy's default mode would buffer the output.
        self.learned.take(values + fit * self.learned.shape[1], out=out, mode="clip")


@stored("CurveCoder")
@frozen(eq=False)
class Curve:
    """A code that is linear between knots, and level beyond them. Each entry is one fit's."""

    holds_rows = True

    knots: tuple[Floats, ...]
    """A row of rising values, and a row of their codes."""
    missing: tuple[float, ...]
    """The code of a bad value."""

    def write(self, values: Floats, fit: Fits, collar: bool, out: Floats) -> None:
        for own in np.flatnonzero(np.bincount(np.atleast_1d(fit))).tolist():
            rows = slice(None) if isinstance(fit, int) else fit == own
            x, (knots, codes) = values[rows], self.knots[own]
            out[rows] = np.where(np.isfinite(x), np.interp(x, knots, codes), self.missing[own])


Coder: TypeAlias = Clean | IsBad | Indicator | Lookup | Curve


@stored("TreatedVariable")
@frozen(eq=False)
class Variable:
    """One output column."""

    name: str
    source: str
    code: str
    reader: int
    """The position, among the plan's readers, of the one that gives `coder` its values."""
    coder: Coder
    response: int | None = None
    """The response that it was learned from, if any."""
    n_levels: int = 0
    """For a code that is learned per level, the number of levels. A curve has one for each
    distinct value, and one for bad values."""
    line: Floats | None = None
    """For each fit, the slope and the mean that scale it."""

    def for_plan(self, reader: int) -> "Variable":
        """With fit 0 alone, and its reader's position in the plan."""
        coder, line = self.coder, self.line
        if isinstance(coder, Clean | Lookup):
            coder = evolve(coder, learned=coder.learned[:1].copy())
        elif isinstance(coder, Curve):
            coder = Curve(coder.knots[:1], coder.missing[:1])
        line = None if line is None else line[:1].copy()
        return evolve(self, reader=reader, coder=coder, line=line)


@frozen(eq=False)
class Writer:
    """The variables of a treated table, and how they are finished."""

    variables: Sequence[Variable]
    scale: bool
    collar: bool

    @cached_property
    def _schema(self) -> Schema:
        return Schema(tuple([Field(variable.name) for variable in self.variables]))

    @cached_property
    def _widths(self) -> Counter[str]:
        return Counter(variable.source for variable in self.variables)

    def write(self, inputs: Mapping[int, Array], fits: Iterable[Fits], n_rows: int) -> Table:
        """Write each variable, by its entry in `fits`, from what its reader gave."""
        check_cells("treated table", n_rows, self._widths)
        table = Table.empty(self._schema, n_rows)
        for variable, fit, out in zip(self.variables, fits, table.numbers, strict=False):
            variable.coder.write(inputs[variable.reader], fit, self.collar, out)
            if self.scale and variable.line is not None:
                slope, mean = variable.line.T
                out -= mean.take(fit)
                out *= slope.take(fit)
        return table
