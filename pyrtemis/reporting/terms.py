"""A learner's terms: which of them tell of one case, and what each compares."""

import numpy as np
from attrs import frozen

from pyrtemis.core.notices import gather_warnings
from pyrtemis.data.columns import DISCRETE, Column, Kind
from pyrtemis.linear.design import Design
from pyrtemis.reporting.study import Study


@frozen
class Terms:
    """All go by the names of the coefficients."""

    withheld: list[str]
    """Those of a level that one case alone has, or may have."""
    why: str
    """A sentence on those, or nothing."""
    labels: dict[str, str]
    """R's name says neither what a level is compared with, nor that a step changed a unit."""

    @classmethod
    def of(cls, study: Study) -> "Terms":
        mod, x = study.first, study.fitted_x
        design: Design | None = getattr(mod.model, "design", None)
        if design is None:
            return cls([], "", {})
        names, withheld, labels = design.names, [], {}
        made = None
        if x is not None:
            with gather_warnings():
                made, origins = mod.predictor.model.transform(x), mod.predictor.model.origins(x)
            for name, place in design.places.items():
                # Under an exposure no origin is given, but most columns keep their names.
                source = origins.get(name) or name
                if name in design.factors:
                    continue
                if source not in x or x[source].kind in DISCRETE:
                    withheld += [names[place.start]] * _singles_out(made[name])
                elif unit := _unit(x[source], made[name]):
                    labels[names[place.start]] = f"{source}, per {unit}"
        # The design knows each level's share of the weight, which is no count.
        is_unknown = made is None and study.is_weighted
        for name, own in design.factors.items():
            if own.field.kind is Kind.ORDERED:
                continue
            counts = own.shares * mod.census.counts.sum() * (not is_unknown)
            if made is not None:
                codes = made[name].as_factor().codes_in(own.field)
                counts = np.bincount(codes[codes >= 0], minlength=len(counts))[: len(counts)]
            lone, levels = counts < 1.5, own.field.levels
            reference = "a withheld level" if lone[0] else levels[0]
            for k, at in enumerate(design.places[name], not design.one_hot):
                withheld += [names[at]] * bool(lone[k])
                labels[names[at]] = f"{name}: {levels[k]} against {reference}"
        why = (
            "The terms of levels are withheld, since it takes x to tell which have one case alone."
            if is_unknown
            else "The term of a level that one case alone has is withheld."
        )
        return cls(withheld, why * bool(withheld), labels)


def _singles_out(column: Column) -> bool:
    """Whether a step made it the indicator of one case."""
    counts = np.unique(column.values, return_counts=True)[1]
    return len(counts) == 2 and bool(counts.min() == 1)


def _unit(own: Column, made: Column) -> str:
    """How much of a predictor one unit of its column is, if that is constant and not 1."""
    known = np.isfinite(own.values) & np.isfinite(made.values)
    before, after = own.values[known], made.values[known]
    if not (len(after) and np.ptp(after) and np.ptp(before)):
        return ""
    low, high = before.argmin(), before.argmax()
    slope = (after[high] - after[low]) / (before[high] - before[low])
    misses = after - after[low] - slope * (before - before[low])
    is_scaled = np.abs(misses).max() < 1e-6 * np.ptp(after) and not np.isclose(slope, 1)
    return f"{1 / slope:.4g}" if is_scaled else ""
