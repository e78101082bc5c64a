"""How well probabilities rank the cases."""

import math

import numpy as np

from pyrtemis.core.arrays import Bools, Floats


def roc_points(positive: Bools, probabilities: Floats) -> tuple[Floats, Floats]:
    """The false and true positive rates at each threshold, from (0, 0). Needs both classes."""
    # The bits of a probability sort as it does, and leave room for the class: one sort will do.
    keys = probabilities.view(np.int64) << 1 | positive
    keys.sort()
    keys = keys[::-1]
    ends = np.empty(len(keys) + 1, dtype=bool)
    ends[0] = ends[-1] = True
    np.greater(keys[1:] ^ keys[:-1], 1, out=ends[1:-1])
    called, hits = ends.nonzero()[0], np.zeros(len(ends), dtype=np.int64)
    (keys & 1).cumsum(out=hits[1:])
    hits = hits.take(called)
    false_alarms = called - hits
    return false_alarms / false_alarms[-1], hits / hits[-1]


def auc(positive: Bools, probabilities: Floats) -> float:
    """The chance that a positive case outranks a negative one, counting ties as half."""
    if not 0 < np.count_nonzero(positive) < len(positive):
        return math.nan
    x, y = roc_points(positive, probabilities)
    # Adding the trapezoids one by one, as R's ROCR does, rounds an AUC such as 0.7625 as R does.
    return float((0.5 * (x[1:] - x[:-1]) * (y[1:] + y[:-1])).cumsum()[-1])
