"""Tests of each variable, alone, against the outcome."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints, spans
from pyrtemis.core.storage import stored
from pyrtemis.linear.one_variable import Points, least_squares, logistic
from pyrtemis.steps.treatments.impacts import ratio
from pyrtemis.steps.treatments.recipe import IMPACT_CODES
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.sources import Candidate, Fitting

_CELLS_AT_ONCE = 1_000_000


@stored("TreatmentScores")
@frozen(eq=False)
class Scores:
    """By variable and response. `sig` is NaN where a variable belongs to another class."""

    rsq: Floats
    sig: Floats
    opposed: Bools
    """By variable: an impact code whose out-of-fold values run against the outcome."""
    out_of_fold: Bools
    """By variable: whether vtreat tests it on its out-of-fold values."""

    def take(self, variables: Sequence[int]) -> "Scores":
        parts = self.rsq, self.sig, self.opposed, self.out_of_fold
        return Scores(*(part[list(variables)] for part in parts))  # type: ignore[arg-type]

    @property
    def best_response(self) -> Ints:
        """For each variable, the response with the least `sig`."""
        best: Ints = np.nan_to_num(self.sig, nan=2).argmin(axis=1)
        return best

    @property
    def best_sig(self) -> Floats:
        best: Floats = np.fmin.reduce(self.sig, axis=1)
        return best


def score(
    candidates: Sequence[Candidate], held_out: Sequence[bool], fitting: Fitting, contingency: bool
) -> Scores:
    """Test the variables; those in `held_out` on their out-of-fold values.

    With `contingency`, impact codes and indicators get the test of their table of levels instead.
    """
    whole = fitting.samples[0]
    shape = len(candidates), max(len(whole.responses), 1)
    splits = np.array([c.variable.n_levels > 0 for c in candidates], dtype=bool)
    rsq, sig = np.zeros(shape), np.full(shape, np.nan if len(whole.responses) else 1.0)
    opposed = np.zeros(len(candidates), dtype=bool)
    effects = _cluster_effects(candidates, held_out, fitting)
    for response in range(len(whole.responses)):
        rows = [i for i, c in enumerate(candidates) if c.variable.response in (None, response)]
        points = [_points(candidates[i], response, held_out[i]) for i in rows]
        lines = logistic(points) if whole.binary else least_squares(points)
        null = lines.null if whole.binary else np.full(len(rows), whole.squares[response])
        explained, degrees = lines.explained, np.ones(len(rows))
        for at, (variable, source, *_) in enumerate(candidates[i] for i in rows):
            is_impact = variable.code in IMPACT_CODES
            opposed[rows[at]] |= is_impact and lines.slope[at] < 0
            if contingency and (is_impact or variable.code in ("lev", "hash", "isBAD")):
                table = source.points(variable, response, 0)
                degrees[at] = variable.n_levels - 1 if is_impact else 1
                explained[at], null[at] = _between_levels(table, is_impact, whole, response)
        rsq[rows, response] = np.minimum(ratio(explained, null), 1)
        units = fitting.unit(response) * effects[rows]
        sig[rows, response] = _p_values(explained, null, degrees, whole, units)
    return Scores(rsq, sig, opposed, splits | np.array(held_out, dtype=bool))


def _cluster_effects(
    candidates: Sequence[Candidate], held_out: Sequence[bool], fitting: Fitting
) -> Floats:
    """For each variable, how many rows that share a group or a period are worth one."""
    effects, whole = np.ones(len(candidates)), fitting.samples[0]
    if fitting.chance is None:
        return effects
    folds = whole.pick(fitting.fold_of_row)
    for span in spans(len(candidates), _CELLS_AT_ONCE // len(folds) + 1):
        block = np.empty((len(candidates[span]), len(folds)))
        for out, own, held in zip(block, candidates[span], held_out[span], strict=True):
            own.variable.coder.write(
                whole.pick(own.source.values), folds if held else 0, False, out
            )
        effects[span] = fitting.chance.cluster_effects(block)
    return effects


def _points(candidate: Candidate, response: int, held_out: bool) -> Points:
    variable, source, *_ = candidate
    if held_out:
        return source.held_out_points(variable, response)
    return source.points(variable, response, 0)


def _between_levels(
    table: Points, is_impact: bool, whole: FitRows, response: int
) -> tuple[float, float]:
    """The squares between levels, and all squares; for a class, in the units of Pearson's test."""
    excess, squares = table.total - whole.means[response] * table.weight, whole.squares[response]
    if is_impact:
        between = float(excess @ (excess / table.weight))
    else:
        between = least_squares([table]).explained[0]
    if not whole.binary:
        return between, squares
    # A class has no spread in a fold that lacks it.
    return between * whole.mass / squares if squares else 0.0, whole.mass


def _p_values(
    explained: Floats, null: Floats, degrees: Floats, whole: FitRows, unit: Floats
) -> Floats:
    """Chi-squared for a class and F for numbers. A weight of `unit` counts as one row."""
    from scipy.special import chdtrc, fdtrc

    if whole.binary:
        p_values: Floats = chdtrc(degrees, explained / unit)
        return p_values
    left = whole.mass / unit - degrees - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        f = explained / degrees * left / np.maximum(null - explained, 0)
    return np.where((left > 0) & (explained > 0), fdtrc(degrees, left, f), 1)
