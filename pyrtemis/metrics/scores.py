"""The metrics themselves, on arrays. A ratio with nothing to divide by is NaN."""

import math
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, Ints

HIGHER_IS_BETTER = {
    "mae": False,
    "mse": False,
    "rmse": False,
    "rsq": True,
    "sensitivity": True,
    "specificity": True,
    "balanced_accuracy": True,
    "ppv": True,
    "npv": True,
    "f1": True,
    "accuracy": True,
    "auc": True,
    "brier_score": False,
}
"""Every metric, with its direction."""


def headline_metric(n_classes: int) -> str:
    return "balanced_accuracy" if n_classes else "mse"


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def regression_scores(true: Floats, predicted: Floats) -> dict[str, float]:
    n, errors = len(true), true - predicted
    squares = float(errors @ errors)
    # The mean of equal values can miss them by a rounding error, so test for no spread exactly.
    deviations = true - true.mean() if n and true.min() < true.max() else true[:0]
    return {
        "mae": _ratio(float(np.abs(errors).sum()), n),
        "mse": _ratio(squares, n),
        "rmse": math.sqrt(_ratio(squares, n)),
        "rsq": 1 - _ratio(squares, float(deviations @ deviations)),
    }


def predicted_classes(probabilities: Floats) -> Ints:
    """The positive class from 0.5 up, or the first most probable class; -1 if not scored."""
    if probabilities.ndim == 1:
        classes = (probabilities >= 0.5).astype(np.int32)
        classes[np.isnan(probabilities)] = -1
    else:
        classes = probabilities.argmax(axis=1).astype(np.int32)
        classes[np.isnan(probabilities).any(axis=1)] = -1
    return classes


def confusion_counts(true: Ints, predicted: Ints, n_classes: int) -> Ints:
    """Rows are the true classes, and columns the predicted ones."""
    cells = np.bincount(true * n_classes + predicted, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes)


def class_scores(counts: Ints) -> Iterator[dict[str, float]]:
    """Each class's metrics, against all the others."""
    cells = counts.tolist()
    total = sum(map(sum, cells))
    for k, row in enumerate(cells):
        hits, n_actual, n_called = row[k], sum(row), sum([other[k] for other in cells])
        rejections = total - n_actual - n_called + hits
        sensitivity, specificity = _ratio(hits, n_actual), _ratio(rejections, total - n_actual)
        ppv = _ratio(hits, n_called)
        yield {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "ppv": ppv,
            "npv": _ratio(rejections, total - n_called),
            "f1": _f1(ppv, sensitivity),
        }


def _f1(ppv: float, sensitivity: float) -> float:
    return 2 * (ppv * sensitivity) / (ppv + sensitivity) if ppv or sensitivity else 0.0


def overall_scores(counts: Ints) -> dict[str, float]:
    """With two classes, those of the first; with more, the means over classes."""
    hits, total = sum(counts.diagonal().tolist()), sum(counts.ravel().tolist())
    accuracy = {"accuracy": _ratio(hits, total)}
    if len(counts) == 2:
        return next(class_scores(counts)) | accuracy
    by_class = list(class_scores(counts))
    return {
        "balanced_accuracy": fmean(scores["sensitivity"] for scores in by_class),
        "f1": fmean(scores["f1"] for scores in by_class),
    } | accuracy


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


def brier_score(positive: Bools, probabilities: Floats) -> float:
    errors = probabilities - positive
    return _ratio(float(errors @ errors), len(errors))
