"""Choosing the probability from which the positive class is predicted."""

from typing import Any

import numpy as np
from attrs import evolve, frozen

from pyrtemis.composing.adjusting import relative_weights
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, listed
from pyrtemis.core.kish import effective_count
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import choice, either, instance, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.learners.isotonic import Staircase
from pyrtemis.metrics.catalog import chosen_metric, label
from pyrtemis.metrics.intervals import among
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.classes import BinaryPrediction

_share = optional(number(0, 1, above=True, below=True))
_OF_LABELS = "balanced_accuracy", "accuracy", "f1", "mcc", "kappa"
_CUTS_FOR_ANY_METRIC = 200
_ROUNDING = 1e-12


@stored("ThresholdConfig")
@frozen(kw_only=True)
class ThresholdConfig(Config):
    """Choose the threshold on out-of-fold predictions of the training rows. Give one option."""

    metric: Any = option(
        None,
        "What to optimize; balanced accuracy if no option is given. A metric of your own gets "
        "predictions of 0 and 1.",
        optional(either(choice(*_OF_LABELS), instance(Metric, "a pyrtemis.extend.Metric"))),
    )
    min_sensitivity: float | None = option(
        None,
        "Take the highest threshold that should find this share of new positive cases.",
        _share,
    )
    min_specificity: float | None = option(
        None,
        "Take the lowest threshold that should clear this share of new negative cases.",
        _share,
    )
    cost_ratio: float | None = option(
        None,
        "The cost of a false negative over that of a false positive. The total is minimized.",
        optional(number(0, above=True)),
    )

    def __attrs_post_init__(self) -> None:
        if len(given := [name for name, value in self.options().items() if value is not None]) > 1:
            raise ConfigError(
                f"setup_Threshold() got {listed(given)}, but a threshold has one aim. Keep one."
            )

    def aim(self) -> str:
        """A few words, for "chosen for ..."."""
        if self.min_sensitivity is not None:
            return f"a sensitivity of at least {self.min_sensitivity:g}"
        if self.min_specificity is not None:
            return f"a specificity of at least {self.min_specificity:g}"
        if self.cost_ratio is not None:
            return (
                f"the least cost, with a false negative worth {self.cost_ratio:g} false positives"
            )
        return f"the best {label(str(self.metric or _OF_LABELS[0]))}"

    def choose(self, rows: Scoring) -> float:
        """Halfway between two neighbouring predictions, or beyond them all."""
        stairs = Staircase.of(rows.prediction.values, rows.y.values, relative_weights(rows))
        x = stairs.x
        cuts = np.concatenate([[0.0], (x[:-1] + x[1:]) / 2, [np.nextafter((x[-1] + 1) / 2, 2)]])
        missed, cleared = (
            np.append(0.0, w.cumsum()) for w in (stairs.total, stairs.weight - stairs.total)
        )
        if self.min_sensitivity is not None:
            needed = _share_needed(self.min_sensitivity, rows, 1)
            return float(cuts[1 - missed / missed[-1] >= needed][-1])
        if self.min_specificity is not None:
            needed = _share_needed(self.min_specificity, rows, 0)
            return float(cuts[cleared / cleared[-1] >= needed][0])
        if self.cost_ratio is not None:
            return float(cuts[np.argmin(self.cost_ratio * missed - cleared)])
        # Our metrics peak at a corner of the ROC curve's convex hull, which is where a step begins.
        tried = np.append(stairs.starts(), len(x))
        if isinstance(self.metric, Metric):
            tried = np.union1d(tried, np.linspace(0, len(x), _CUTS_FOR_ANY_METRIC, dtype=np.intp))
        return _best(chosen_metric(self.metric, rows.y), rows, cuts[tried])


setup_Threshold = ThresholdConfig


def _share_needed(wanted: float, rows: Scoring, code: int) -> float:
    """Of one class's rows. A cut that is right for k of n is right for k of n + 1 new ones."""
    own = rows.y.values == code
    weights, risks = relative_weights(rows)[own], rows.prediction.values[own]
    n = effective_count(weights) / _design_effect(risks, among(rows.groups, own))
    needed = wanted * (n + 1) / n - _ROUNDING
    if needed > 1:
        warn(
            FitWarning,
            f"A {('specificity', 'sensitivity')[code]} of {wanted:g} takes at least "
            f"{np.ceil(wanted / (1 - wanted) - 1e-9):.0f} independent training cases of class "
            f"{rows.y.levels[code]!r}, and there are fewer. The threshold is right for them all, "
            "but expect less on new rows.",
        )
    return min(needed, 1 - _ROUNDING)


def _design_effect(risks: Floats, groups: Ints | None) -> float:
    """Kish's, from the intraclass correlation of the risks' ranks by analysis of variance.

    It is a best guess. The caution that suits an interval would, with a few hospitals, make
    hundreds of cases count as two or three.
    """
    if groups is None:
        return 1
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    _, places, ties = np.unique(risks, return_inverse=True, return_counts=True)
    n, k = len(risks), len(sizes)
    size = float(sizes @ sizes) / n
    if k in (1, n) or len(ties) == 1:
        return size
    ranks = (ties.cumsum() - (ties + n) / 2)[places]
    means = np.bincount(groups, ranks) / sizes
    within = np.square(ranks - means[groups]).sum() / (n - k)
    between = max(sizes @ means**2 - (k - 1) * within, 0) / (n - size)
    return float(1 + (size - 1) * between / (between + within))


def _best(metric: Metric, rows: Scoring, cuts: Floats) -> float:
    labels = (BinaryPrediction(1.0 * (rows.prediction.values >= cut)) for cut in cuts)
    scores = np.array([metric.score(evolve(rows, prediction=each)) for each in labels])
    losses = -scores if metric.maximize else scores
    return float(cuts[np.argmin(np.where(np.isnan(losses), np.inf, losses))])
