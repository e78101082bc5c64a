"""How well probabilities rank the cases."""

import math

import numpy as np

from pyrtemis.core.arrays import Array, Bools, Floats, Ints


def _calls(positive: Bools, probabilities: Floats, weights: Floats | None) -> tuple[Array, Array]:
    """The false alarms and the hits at each threshold, from one that no case reaches."""
    # The bits of a probability sort as it does, and leave room for the class: one sort will do.
    keys = probabilities.view(np.int64) << 1 | positive
    if weights is None:
        keys.sort()
        keys = keys[::-1]
    else:
        order = keys.argsort()[::-1]
        keys, weights = keys[order], weights[order]
    ends = np.empty(len(keys) + 1, dtype=bool)
    ends[0] = ends[-1] = True
    np.greater(keys[1:] ^ keys[:-1], 1, out=ends[1:-1])
    called, is_case = ends.nonzero()[0], keys & 1

    def above(values: Array) -> Array:
        sums = np.zeros(len(ends), dtype=values.dtype)
        np.add.accumulate(values, out=sums[1:])
        return sums.take(called)

    if weights is None:
        return called - (hits := above(is_case)), hits
    return above(weights * (1 - is_case)), above(weights * is_case)


def roc_points(
    positive: Bools, probabilities: Floats, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The false and true positive rates at each threshold, from (0, 0). Needs both classes."""
    false_alarms, hits = _calls(positive, probabilities, weights)
    return false_alarms / false_alarms[-1], hits / hits[-1]


def auc(positive: Bools, probabilities: Floats, weights: Floats | None = None) -> float:
    """The chance that a positive case outranks a negative one, counting ties as half."""
    counted = positive if weights is None else positive[weights > 0]
    if not 0 < np.count_nonzero(counted) < len(counted):
        return math.nan
    x, y = roc_points(positive, probabilities, weights)
    # Adding the trapezoids one by one, as R's ROCR does, rounds an AUC such as 0.7625 as R does.
    return float(np.add.accumulate((x[1:] - x[:-1]) * (y[1:] + y[:-1]))[-1]) / 2


def hand_till(classes: Ints, probabilities: Floats, weights: Floats | None = None) -> float:
    """Hand and Till's (2001) mean AUC over each pair of the classes that occur, both ways."""
    sizes = np.bincount(classes, weights)
    if len(present := np.flatnonzero(sizes)) < 2:
        return math.nan
    # Where all classes weigh the same, one against the rest is the mean of it against each.
    even = (1 if weights is None else weights) / np.where(sizes > 0, sizes, 1)[classes]
    return float(np.mean([auc(classes == k, probabilities[:, k], even) for k in present]))


def average_precision(
    positive: Bools, probabilities: Floats, weights: Floats | None = None
) -> float:
    """The area under the precision-recall curve, in steps.

    Straight lines between its points would credit a constant prediction with over one half.
    """
    false_alarms, hits = _calls(positive, probabilities, weights)
    if not hits[-1]:
        return math.nan
    rises = np.flatnonzero(np.diff(hits)) + 1
    precisions = hits[rises] / (hits[rises] + false_alarms[rises])
    return float((hits[rises] - hits[rises - 1]) @ precisions / hits[-1])
