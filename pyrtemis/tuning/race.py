"""A race: the grid's candidates meet in heats, and the best of each go on to the other splits."""

import math

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.options import number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.tuning.space import every_point
from pyrtemis.tuning.trials import Trials
from pyrtemis.tuning.tuner import TunerConfig, own_options_second

_FEWEST_FINALISTS = 5
"""One for each heat, so that a candidate that is the best on every split always wins."""
_FEWEST_IN_A_HEAT = 10


@stored("RaceSearchConfig")
@frozen(field_transformer=own_options_second)
class RaceSearchConfig(TunerConfig):
    """A grid search that tries each candidate on a fifth of the splits, and the best on more."""

    alpha: float = option(
        0.05,
        "A candidate drops out once it is worse than the leader by a one-sided test at this level.",
        number(0, 0.5, above=True),
    )
    keep: float | None = option(
        0.08,
        "The share of the candidates, but at least 5, that go on from the heats. From the second "
        "round, each cuts a fifth of that number. With None, only the test drops any.",
        optional(number(0, 1, above=True)),
    )

    def search(self, trials: Trials) -> None:
        running = np.array(trials.add(every_point(trials.axes)))
        most = len(running)
        so_far: list[int] = []
        if self.keep:
            most = max(round(self.keep * most), _FEWEST_FINALISTS)
            running = np.flatnonzero(_qualifies(trials, most))
        for n_done, positions in enumerate(trials.rounds()):
            trials.run(running.tolist(), positions)
            so_far += positions
            losses = trials.losses(so_far)[running]
            scored = ~np.isnan(losses).any(axis=1)
            if not (losses.size and scored.any()):
                continue
            running, losses = running[scored], losses[scored]
            ranking = np.argsort(trials.aggregated_losses(losses), kind="stable")
            ranking = ranking[: round(most * (1 - n_done / 5)) if self.keep else None]
            running = np.sort(running[ranking[~_is_futile(losses[ranking], self.alpha)]])

    def describe(self) -> str:
        return "racing search"


def _qualifies(trials: Trials, n_finalists: int) -> Bools:
    """Run each heat on its own fifth of the splits, and choose by place within the heat.

    One split favours a whole region of the grid, so one heat for all would stake the race on it.
    Neighbours in the grid run in different heats, and each heat sees every region.
    """
    rounds = trials.rounds()[: max(len(trials.points) // _FEWEST_IN_A_HEAT, 1)]
    steps = {(a.path, id(value)): i for a in trials.axes for i, value in enumerate(a.values)}
    distances = [sum(steps[at, id(value)] for at, value in p.items()) for p in trials.points]
    heats, places = np.array(distances) % len(rounds), np.full(len(distances), np.inf)
    goes_on = np.zeros(len(heats), bool)
    for heat in np.unique(heats).tolist():
        trials.run((own := np.flatnonzero(heats == heat)).tolist(), rounds[heat])
        losses = trials.aggregated_losses(trials.losses(rounds[heat])[own])
        goes_on[own] = np.isnan(losses).all()  # Splits that lack the metric judge no one.
        ranking = np.argsort(losses, kind="stable")[: np.count_nonzero(~np.isnan(losses))]
        places[own[ranking]] = np.arange(len(ranking)) / len(own)
    finalists = np.argsort(places, kind="stable")[:n_finalists]
    goes_on[finalists[np.isfinite(places[finalists])]] = True
    return goes_on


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
