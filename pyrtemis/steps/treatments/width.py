"""The default codes: one variable for each column, and more where the cases can afford them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pyrtemis.outcomes.cases import Cases
from pyrtemis.steps.treatments.levels import LevelSource
from pyrtemis.steps.treatments.pairs import joint_only, searches_every_row
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.sources import Candidate, ColumnCodes
from pyrtemis.steps.treatments.variables import Lookup

_CASES_PER_VARIABLE = 50
_CASES_PER_ROW = 10
"""The most that a row of counts stands for, so that a variable still has five rows."""
_LEAST_CASES = 5
"""The cases that an indicator needs on each side."""
_CLEAR = 10.83
"""Chi-squared at p = 0.001."""
_CHANCE = 1
"""The mean chi-squared of noise, which is also what one more coefficient costs a fit."""
_IDLE = "no effect found, and too few cases"


class _Choice(NamedTuple):
    """The variables that a column needs, and those that it would have if width were free."""

    narrow: list[Candidate]
    wide: list[Candidate]
    spare: list[Candidate]
    """Those that the plan shows even if they are not chosen."""
    in_doubt: bool = False
    """Whether the column is categorical, and has shown no clear effect of its own."""
    is_idle: bool = False
    """Whether it is categorical, and its levels predict the outcome no better than chance."""

    def candidates(self, chosen: list[Candidate]) -> list[Candidate]:
        written = {candidate.variable for candidate in chosen}
        return chosen + [spare for spare in self.spare if spare.variable not in written]

    @property
    def cost(self) -> int:
        return len(self.wide) - len(self.narrow)


def suited(sources: Sequence[ColumnCodes], whole: FitRows, n_cases: float) -> list[Candidate]:
    """Every column's narrow form, or its wide one while there is room, the cheapest first.

    Where not even the narrow forms fit, idle columns are left out.
    A column that clearly matters only together with another is wide in any case.
    """
    least = _LEAST_CASES / n_cases
    choices = [
        _of_levels(source, least) if isinstance(source, LevelSource) else _of_numbers(source, least)
        for source in sources
    ]
    chosen = [choice.narrow for choice in choices]
    room = n_cases / _CASES_PER_VARIABLE - sum(map(len, chosen))
    for at, choice in sorted(enumerate(choices), key=lambda pair: pair[1].cost):
        if choice.cost <= max(room, 0):
            chosen[at], room = choice.wide, room - choice.cost
    idle = {at for at, choice in enumerate(choices) if room < 0 and choice.is_idle}
    in_doubt = [
        at
        for at, choice in enumerate(choices)
        if choice.in_doubt and (at in idle or len(chosen[at]) < len(choice.wide))
    ]
    any_left = any(choice.narrow and not choice.is_idle for choice in choices)
    if any_left and searches_every_row(len(in_doubt), len(sources), whole):
        for at in idle:
            chosen[at] = [candidate._replace(unused=_IDLE) for candidate in chosen[at]]
    for at in joint_only(in_doubt, sources, whole, n_cases):
        chosen[at] = choices[at].wide
    return list(chain.from_iterable(map(_Choice.candidates, choices, chosen)))


def count_cases(cases: Cases) -> float:
    """The rows; for classes, the mean size of all but the largest. Weights add no evidence.

    Where most outcomes are 0, as with censoring or rare counts, only the others are cases.
    A row with an exposure stands for many, so its events count, as far as they are independent.
    """
    y = cases.outcome
    values = y.values if cases.weights is None else y.values[cases.weights > 0]
    if not y.levels:
        n_events = int(np.count_nonzero(values))
        n_rows = n_events if 2 * n_events < len(values) else len(values)
        return max(n_rows, min(_independent_events(cases), _CASES_PER_ROW * n_rows), 1)
    sizes = np.sort(np.bincount(values))[:-1]
    return float(sizes[sizes > 0].mean()) if sizes.any() else 1


def _independent_events(cases: Cases) -> float:
    """The total count over Pearson's dispersion about one rate, or 0 if there is no exposure."""
    counts, _, offset = cases.weighing().outcome.with_offset(None)
    if offset is None or not (total := counts.sum()):
        return 0
    expected = (exposure := np.exp(offset)) * (total / exposure.sum())
    return float(total / max(np.mean((counts - expected) ** 2 / expected), 1))


def _evidence(candidate: Candidate, response: int) -> float:
    """Effective rows times the squared correlation out of fold: a signed chi-squared."""
    whole = candidate.source.fitting.samples[0]
    x, weight, total = candidate.source.held_out_points(candidate.variable, response)
    x = x - x @ weight / whole.mass
    spread = np.sqrt(x**2 @ weight) * np.sqrt(whole.squares[response])
    correlation = float(x @ (total - whole.means[response] * weight) / spread) if spread else 0
    return whole.mass / whole.row_weight * correlation * abs(correlation)


def _of_numbers(source: ColumnCodes, least: float) -> _Choice:
    """The flag of missing values is the extra, unless it is all there is or clearly matters."""
    both = list(source.candidates())
    if len(both) < 2:
        return _Choice(both, both, [])
    whole, (clean, flag) = source.fitting.samples[0], both
    n_rows, n_good = len(whole.rows), int(np.isfinite(whole.pick(source.values)).sum())
    n_fewer = min(n_good, n_rows - n_good)
    evidence = (abs(_evidence(flag, response)) for response in range(len(whole.responses)))
    if n_fewer >= _LEAST_CASES and max(evidence) > _CLEAR:
        return _Choice(both, both, [])
    wide = both if n_fewer / n_rows >= least else [clean]
    return _Choice([clean], wide, [flag._replace(unused="too few cases")])


def _of_levels(source: LevelSource, least: float) -> _Choice:
    """Indicators of the common levels are the extra. If they say it all, they stand alone."""
    shares = source.shares
    common = source.indicated[0] & (shares >= least)
    rest = shares[~common & (shares > 0)]
    if are_strays := rest.sum() < min(least, source.fitting.recipe.min_fraction):
        # The commonest level is the reference, so stray labels count as it does.
        common[source.by_frequency(common)[:1]] = False
    say_it_all = bool(common.any() and (are_strays or (len(rest) == 1 and rest[0] >= least)))
    indicators = list(source.indicators(common, alone=say_it_all))
    impacts = list(source.impacts())
    evidence = sum(_evidence(impact, impact.variable.response or 0) for impact in impacts)
    by_group = source.fitting.recipe.by_group
    if by_group and any(source.tells_folds(impact.variable) for impact in impacts):
        # It would stand for the group, with a slope that its values in new rows would not bear.
        evidence = min(evidence, 0)
    if say_it_all and len(indicators) == 1:
        return _Choice(indicators, indicators, [], evidence <= _CLEAR, evidence <= 0)
    narrow = _one_code(source, impacts, evidence)
    for impact in impacts if narrow is impacts else ():
        _keep_within_cross_frame(impact)
    spare = [impact._replace(unused="another code serves better") for impact in impacts]
    # Beside an indicator of each level that it codes, it would add only which fold a row is in.
    adds_nothing = (
        by_group and narrow is impacts and not (source.coded_out_of_fold() & ~common).any()
    )
    wide = indicators if say_it_all or (adds_nothing and indicators) else narrow + indicators
    # Of two levels, the sign tells enough: it is wrong if their difference is within its error.
    is_idle = bool(narrow and evidence <= (_CHANCE if np.count_nonzero(shares) > 2 else 0))
    return _Choice(narrow, wide, spare, evidence <= _CLEAR, is_idle)


def _one_code(source: LevelSource, impacts: list[Candidate], evidence: float) -> list[Candidate]:
    """The impact codes, if they hold up out of fold; otherwise, a code that tells levels apart.

    The impact code of a column with no effect of its own is noise that differs from fold to fold,
    in which a tree cannot find the levels that matter together with other columns.
    """
    varies = (source.varies_out_of_fold(impact.variable) for impact in impacts)
    # An identifier's codes are constant out of fold, and the plan drops them with that reason.
    if impacts and (evidence > 0 or not any(varies)):
        return impacts
    if np.count_nonzero(seen := source.shares > 0) == 2:
        seen[source.by_frequency(seen)[0]] = False
        return list(source.indicators(seen, alone=True))
    return list(source.ranks()) or impacts or list(source.indicators(source.indicated[0]))


def _keep_within_cross_frame(impact: Candidate) -> None:
    """Keep the codes of new rows within the range on which a model is fitted.

    A level of one row is unseen, and 0, out of fold. Beside one common level, the cross frame then
    hardly varies, a linear model gives it a huge slope, and that level's code a wild prediction.
    """
    variable, source, *_ = impact
    assert isinstance(variable.coder, Lookup)
    shown, codes = (
        source.held_out_points(variable, variable.response or 0).x,
        variable.coder.learned,
    )
    codes[0] = codes[0].clip(shown.min(initial=0), shown.max(initial=0))
