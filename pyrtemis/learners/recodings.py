"""How a column that steps made follows from one of the caller's, read off the training rows."""

from math import ceil, log10

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Model
from pyrtemis.learners.trees import Ordinal
from pyrtemis.outcomes.cases import Cases

_SURE_DIGITS = 14
"""Of a source's largest value, those that survive scaling it and scaling it back."""


@stored("RecodingLine")
@frozen
class Line:
    """The way back from a scaled number to the caller's."""

    slope: float
    intercept: float
    decimals: int

    def at(self, value: float) -> float:
        return round(self.intercept + self.slope * value, self.decimals)


@stored("Recoding")
@frozen(eq=False)
class Recoding:
    """A column that lies on a `line` with its `source`, or else has one of `values`.

    Those are one for each of the source's labels or, as in a flag of gaps, one for all its numbers.
    """

    source: Field
    line: Line | None
    values: tuple[float, ...]
    fill: float | None
    """Its value where the source has a gap; None if there was none, or if that varies."""


def recodings_of(coding: Ordinal, whole: Model, x: Table) -> dict[str, Recoding]:
    """For the columns of `coding` that have one. `whole` makes them of the training rows `x`."""
    given, origins = Ordinal.learn(Cases(x)), whole.origins(x)
    sources, found = dict(zip(x.names, given.matrix(x), strict=True)), {}
    for name, made in zip(coding.names, coding.matrix(whole.transform(x)), strict=True):
        if (origin := origins[name]) is None:
            continue
        factor, is_known = given.factors.get(origin), np.isfinite(source := sources[origin])
        field = x.schema[origin] if factor is None else factor.levels.field
        fills, source, made = np.unique(made[~is_known]), source[is_known], made[is_known]
        has_labels = factor is not None or field.kind is Kind.LOGICAL
        values = _by_label(source.astype(np.intp) if has_labels else np.zeros(len(made), int), made)
        line = None if values or has_labels or name in coding.factors else _line(source, made)
        if values or line:
            found[name] = Recoding(field, line, values, fills.item() if len(fills) == 1 else None)
    # Where other features decide a fill, or a column keeps its name, a flag is a feature apart.
    apart = {each.source.name for each in found.values() if each.fill is None}
    apart = apart & {*x.unusable(missing=True)}
    kept = {*coding.names} - {*found}
    return {
        name: each
        for name, each in found.items()
        if each.source.name not in kept and (each.fill is None or each.source.name not in apart)
    }


def _by_label(codes: Ints, made: Floats) -> tuple[float, ...]:
    """Each code's value, if it has but one."""
    values = np.full(codes.max(initial=-1) + 1, np.nan)
    values[codes] = made
    return tuple(values.tolist()) if np.array_equal(values[codes], made, equal_nan=True) else ()


def _line(source: Floats, made: Floats) -> Line | None:
    """The line that all values are on, but for those that a collar holds at its two ends."""
    if not (len(made) and np.isfinite(made).all()):
        return None
    low, high, size = made.min(), made.max(), np.abs(source).max()
    for rows in np.arange(len(made)), np.flatnonzero((low < made) & (made < high)):
        if len(rows) and np.ptp(source[rows]) and np.ptp(made[rows]):
            first, last = rows[made[rows].argmin()], rows[made[rows].argmax()]
            slope = (source[last] - source[first]) / (made[last] - made[first])
            intercept = source[first] - slope * made[first]
            back = intercept + slope * made
            if np.abs(back - source.clip(back.min(), back.max())).max() <= 1e-12 * size and slope:
                return Line(float(slope), float(intercept), _SURE_DIGITS - ceil(log10(size)))
    return None
