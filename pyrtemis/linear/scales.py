"""Scales at which a solver's fixed thresholds would decide the fit."""

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError
from pyrtemis.data.limits import MAX_MAGNITUDE
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.weighting import are_cells, are_set_by_outcome, are_tabulated

_LARGEST_MEAN_WEIGHT, _LEAST_SURVEY_WEIGHT = 1e6, 10


def weight_unit(weights: Floats, least: float = 0.1) -> float:
    """A divisor for weights: their mean, or 1 where that is ordinary, so that R's numbers hold."""
    largest = float(weights.max(initial=0))
    mean = largest and largest * float((weights / largest).mean())
    return mean if 0 < mean < least or mean > _LARGEST_MEAN_WEIGHT else 1.0


def may_count_cases(weights: Floats | None) -> bool:
    """As in R's `coxph`, whole weights count cases, and any others are those of a sample."""
    # Weights that went through an exposure and back have lost their last digit.
    return weights is None or np.allclose(weights, weights.round(), rtol=1e-14, atol=0)


def are_of_a_survey(cases: Cases) -> bool:
    """Whether they are a sample's, and add up to far more cases than it has."""
    if cases.weights is None or cases.weights.mean() <= _LEAST_SURVEY_WEIGHT:
        return False
    if not may_count_cases(cases.weights) or are_set_by_outcome(cases):
        return True
    if cases.weights.min() <= _LEAST_SURVEY_WEIGHT or not np.ptp(cases.weights):
        return False
    # A table of counts with none small has every class in its cells.
    return not (are_cells if cases.outcome.levels else are_tabulated)(cases)


def check_not_vanishing(x: Table, least: float = 1 / MAX_MAGNITUDE) -> None:
    """Refuse a feature whose numbers are all so near 0 that it would be taken for a constant."""
    highs, lows = (end.reduce(x.numbers, axis=1, initial=0) for end in (np.fmax, np.fmin))
    sizes = np.maximum(highs, -lows)
    if (tiny := (sizes > 0) & (sizes < least)).any():
        name = x.schema.number_fields[tiny.argmax()].name
        raise DataError(
            f"Column {name!r} holds numbers too small to fit on (below {least:g}). "
            "Multiply it by a power of ten."
        )
