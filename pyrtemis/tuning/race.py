"""A race: the grid's candidates meet the splits in rounds, and the worse ones drop out."""

import math

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.options import number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.tuning.space import every_point
from pyrtemis.tuning.trials import Trials
from pyrtemis.tuning.tuner import TunerConfig, own_options_second

_FEWEST_AFTER_ONE_ROUND = 8
_KEPT_IN_LATER_ROUNDS = 0.7


@stored("RaceSearchConfig")
@frozen(field_transformer=own_options_second)
class RaceSearchConfig(TunerConfig):
    """A grid search in five rounds, each on a fifth of the splits, that drops worse candidates."""

    alpha: float = option(
        0.05,
        "A candidate drops out once it is worse than the leader by a one-sided test at this level.",
        number(0, 0.5, above=True),
    )
    keep: float | None = option(
        0.16,
        "The share of the candidates, but at least 8, that may go on after the first round. Each "
        "later round cuts that number by 30%. With None, only the test drops any.",
        optional(number(0, 1, above=True)),
    )

    def search(self, trials: Trials) -> None:
        running = np.array(trials.add(every_point(trials.axes)))
        most = max(self.keep * len(running), _FEWEST_AFTER_ONE_ROUND) if self.keep else len(running)
        for positions in trials.rounds():
            trials.run(running.tolist(), positions)
            losses = trials.losses()[running]
            scored = ~np.isnan(losses).any(axis=1)
            if not (losses.size and scored.any()):
                continue
            running, losses = running[scored], losses[scored]
            ranking = np.argsort(trials.aggregated_losses(losses), kind="stable")[: round(most)]
            running = np.sort(running[ranking[~_is_futile(losses[ranking], self.alpha)]])
            most *= _KEPT_IN_LATER_ROUNDS if self.keep else 1

    def describe(self) -> str:
        return "racing search"


def _is_futile(losses: Floats, alpha: float) -> Bools:
    """Which rows are clearly worse than the first, by Kuhn's (2014) futility analysis.

    With a complete table, his least squares model of differences that correlate within a split is
    the analysis of variance with splits as blocks.
    """
    from scipy.special import stdtrit

    n_candidates, n_splits = losses.shape
    if not (df := (n_candidates - 1) * (n_splits - 1)) or not np.isfinite(losses).all():
        return np.zeros(n_candidates, dtype=bool)
    gaps = losses - losses[0]
    means = gaps.mean(axis=1)
    residuals = gaps - means[:, None] - gaps.mean(axis=0) + means.mean()
    error = math.sqrt(2 * (residuals**2).sum() / df / n_splits)
    futile: Bools = means > stdtrit(df, 1 - alpha) * error
    return futile


setup_RaceSearch = RaceSearchConfig
