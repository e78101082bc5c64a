"""Comparing the two sides' results, stage by stage."""

from collections.abc import Iterator
from itertools import zip_longest
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.errors import quoted
from pyrtemis.core.records import Record
from pyrtemis.parity.exchange import Parts, Place, Reply
from pyrtemis.parity.job import FITTED, STOPPED, RJob, sizes_of
from pyrtemis.parity.rscript import RError

SAME, DIFFERS, NOT_JUDGED = "same", "differs", "not judged"


@frozen(eq=False)
class Comparison(Record):
    """How R's results compare with ours.

    - `stages`: a row per stage, with its number of `values`, their `largest_difference`, the
      `tolerance`, the `verdict`, and `where` the largest difference is. A difference is absolute,
      or relative where R's value is above 1 in size; it is infinite if the two differ in a name,
      a label, a row number or a missing value.
    - `first_difference`: the first stage that differs or at which R stopped, or None.
    - `agrees`: whether there is no such stage.
    - `documented`: the documented differences from R that could account for that stage or, if
      there is none, for the first that is not judged.
    - `notes`: what was adapted for R, and what cannot be compared exactly.
    - `versions`: those of R and of its package.
    """

    versions: str
    stages: pd.DataFrame
    documented: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def first_difference(self) -> str | None:
        return _first_difference(self.stages)

    @property
    def agrees(self) -> bool:
        return self.first_difference is None

    def _conclusion(self) -> Iterator[str]:
        if (first := self.first_difference) is None:
            judged = "" if (self.stages["verdict"] == SAME).all() else " that can be judged"
            any_judged = (self.stages["verdict"] == SAME).any()
            yield f"Every stage{judged} agrees." if any_judged else "No stage can be judged."
        else:
            yield f"The first difference is in {first}.\n  {self.stages['where'][first]}"
        if self.documented:
            yield "The conditions of a documented difference are met (docs/differences-from-r.md):"
        elif first is not None:
            yield "No documented difference accounts for it."
        yield from (
            fill(text, 80, initial_indent="- ", subsequent_indent="  ") for text in self.documented
        )

    def __str__(self) -> str:
        from tabulate import tabulate

        rows = [
            (stage, f"{n:,}", f"{gap:.2g}" if np.isfinite(gap) else "-", verdict)
            for stage, n, gap, _, verdict, _ in self.stages.itertuples()
        ]
        table = tabulate(
            rows,
            ["stage", "values", "largest difference", "verdict"],
            disable_numparse=True,
            colalign=["left", "right", "right", "left"],
        )
        notes = [fill(f"Note: {note}", 80, subsequent_indent="  ") for note in self.notes]
        lines = [f"<Comparison with {self.versions}>", table, "", *self._conclusion(), *notes]
        return "\n".join(lines)


def _first_difference(stages: pd.DataFrame) -> str | None:
    return next(iter(stages.index[stages["verdict"].isin([DIFFERS, STOPPED])]), None)


def compare(job: RJob, reply: Reply) -> Comparison:
    """R's failure is an error, unless a documented difference or an earlier stage explains it."""
    theirs = _with_our_signs(reply.parts, job.parts)
    rows = {}
    for stage, tolerance in job.tolerances.items():
        places = [place for place in {**job.parts, **theirs} if place.stage == stage]
        if not places:
            continue
        n_values = sum(len(job.parts.get(place, ())) for place in places)
        if reply.error is not None and not any(place in theirs for place in places):
            rows[stage] = n_values, np.nan, tolerance, STOPPED, f"R stopped: {reply.error.strip()}"
            break
        if reply.error is not None:
            places = [place for place in places if place in theirs]
        gaps = (_gap(place, job.parts.get(place), theirs.get(place)) for place in places)
        gap, where = max(gaps, key=lambda pair: pair[0])
        verdict = NOT_JUDGED if tolerance is None else SAME if gap <= tolerance else DIFFERS
        rows[stage] = n_values, gap, tolerance, verdict, where
    else:
        if reply.error is not None:
            rows["later fits"] = 0, np.nan, None, STOPPED, f"R stopped: {reply.error.strip()}"
    columns = ["values", "largest_difference", "tolerance", "verdict", "where"]
    stages = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="stage"), columns)
    unjudged = (stage for stage, row in rows.items() if row[3] == NOT_JUDGED and row[1] > FITTED)
    first = _first_difference(stages) or next(unjudged, None)
    cause = STOPPED if first is not None and rows[first][3] == STOPPED else first
    documented = tuple(dict.fromkeys(known.text for known in job.known if cause in known.stages))
    if cause == STOPPED and not documented:
        raise RError(f"The job failed in {reply.versions}: {reply.error}")
    notes = list(job.notes)
    if reply.ignored:
        notes.append(f"This rtemis lacks the options {quoted(reply.ignored)}, and ran without.")
    return Comparison(reply.versions, stages.astype({"tolerance": float}), documented, (*notes,))


def _with_our_signs(theirs: Parts, ours: Parts) -> Parts:
    """A principal component's sign is arbitrary. Its coefficients change sign with it."""
    theirs = dict(theirs)
    for place in [place for place in theirs if place.stage == "components" and place in ours]:
        if (theirs[place] * ours[place]).sum() < 0:
            theirs[place] = -theirs[place]
            for other, values in theirs.items():
                if (other.stage, other.fit) == ("coefficients", place.fit):
                    theirs[other] = values.mask(values.index == place.what, -values)
    return theirs


def _gap(
    place: Place, ours: "pd.Series[Any] | None", theirs: "pd.Series[Any] | None"
) -> tuple[float, str]:
    """The largest difference between two vectors, and words for where it is."""
    label = ", ".join(filter(None, [place.fit, place.what]))
    if ours is None or theirs is None:
        return np.inf, f"{label}: only {'in R' if ours is None else 'here'}"
    named = not isinstance(ours.index, pd.RangeIndex)
    for name, other in zip_longest(ours.index, theirs.index) if named else ():
        if name != other:
            here, there = ("nothing" if each is None else repr(each) for each in (name, other))
            return np.inf, f"{label}: {here} stands here where R has {there}"
    if len(ours) != len(theirs):
        return np.inf, f"{label}: {len(ours):,} values here, {len(theirs):,} in R"
    a, b = ours.to_numpy(), theirs.to_numpy()
    unequal = np.flatnonzero((a != b) & ~(pd.isna(a) & pd.isna(b)))
    if not len(unequal):
        return 0.0, ""
    gaps = np.full(len(unequal), np.inf)
    if a.dtype.kind == b.dtype.kind == "f":
        with np.errstate(invalid="ignore", over="ignore"):
            sizes = sizes_of(a[unequal], b[unequal])
        gaps = np.where(np.isnan(sizes), np.inf, sizes)
    at = unequal[gaps.argmax()]
    item = f"{label}[{ours.index[at]!r}]" if named else f"{label}[{at}]"
    return float(gaps.max()), f"{item}: {_shown(a[at])} here, {_shown(b[at])} in R"


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return repr(value)
    return "NA" if pd.isna(value) else f"{value:.10g}"
