"""The design of a numeric column: custom curves, clean and isBAD."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.bins import quantiles
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError
from pyrtemis.linear.one_variable import Points
from pyrtemis.steps.treatments.curves import CurveFit, CurveKey
from pyrtemis.steps.treatments.recipe import Fill
from pyrtemis.steps.treatments.rounding import ROUNDING
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.sources import Candidate, ColumnCodes
from pyrtemis.steps.treatments.variables import Clean, Curve, Fits, IsBad, Variable

_PROBED_ROWS = 256


def checked_fill(name: str, fill: object) -> float:
    """What an imputation function gave for a column. As in R, NaN becomes 0."""
    if not isinstance(fill, Real) or abs(float(fill)) == np.inf:
        raise ConfigError(
            f"The imputation function gave {fill!r:.60} for column {name!r}. "
            "It must return one finite number."
        )
    return float(np.nan_to_num(float(fill)))


@frozen(eq=False)
class NumberSource(ColumnCodes):
    curves: Mapping[CurveKey, list[CurveFit]]
    """What each fit made of the custom coders that give this column a variable."""

    def candidates(self) -> Iterator[Candidate]:
        samples = self.fitting.samples
        for (_, coder, response), fits in self.curves.items():
            knots, missing, n_values = zip(*fits, strict=True)
            curve, in_all = Curve(knots, missing), np.ones(len(fits), dtype=bool)
            yield self._candidate(
                coder.code, f"_{coder.code}", curve, in_all, response, n_values[0] + 1
            )
        if self.fitting.recipe.decide_once:
            learned = np.array([self._learn(samples[0])] * len(samples))
        else:
            learned = np.array([self._learn(sample) for sample in samples])
        moves, has_both = learned[:, :2].T > 0
        if moves[0] and "clean" in self.fitting.recipe.codes:
            imputes = bool(has_both[0]) and not isinstance(self._fill, float)
            yield self._candidate("clean", "", Clean(learned[:, 2:], imputes), moves)
        if has_both[0] and "isBAD" in self.fitting.recipe.codes:
            yield self._candidate("isBAD", "_isBAD", IsBad(), has_both)

    @property
    def _fill(self) -> Fill | None:
        return self.fitting.recipe.fills.get(self.name, self.fitting.recipe.fill)

    def _learn(self, sample: FitRows) -> tuple[float, ...]:
        """Whether clean varies and whether isBAD does, followed by a row of `Clean.learned`."""
        recipe, values, weights = self.fitting.recipe, sample.pick(self.values), sample.weights
        if has_bad := not (good := np.isfinite(values)).all():
            values, weights = values.compress(good), weights.compress(good)
        if not len(values):
            return (0,) * 6
        least, most = low, high = values.min(), values.max()
        if recipe.collar_prob:
            low, high = quantiles(values, [recipe.collar_prob, 1 - recipe.collar_prob])
        if (given := self._fill) is None:
            # Rounding could put the mean of equal values beside them.
            fill = min(max(values @ (weights / weights.sum()), least), most)
            collared_fill = min(max(fill, low), high)
        else:
            fill = (
                checked_fill(self.name, given(values, weights.copy())) if callable(given) else given
            )
            if callable(given) and least == most and math.isclose(fill, least, rel_tol=ROUNDING):
                fill = least
            collared_fill = fill
        return least < most or (has_bad and fill != least), has_bad, fill, low, high, collared_fill

    def points(self, variable: Variable, response: int, fit: int) -> Points:
        return self._points(variable, response, self.fitting.samples[fit], fit)

    def held_out_points(self, variable: Variable, response: int) -> Points:
        sample = self.fitting.samples[0]
        return self._points(variable, response, sample, sample.pick(self.fitting.fold_of_row))

    def _points(self, variable: Variable, response: int, sample: FitRows, fit: Fits) -> Points:
        x: Floats = np.empty(len(sample.rows))
        variable.coder.write(sample.pick(self.values), fit, False, x)
        if len(x) > 2 * _PROBED_ROWS and len(np.unique(x[:_PROBED_ROWS])) < _PROBED_ROWS / 2:
            levels, distinct = pd.factorize(x)
            return sample.tally(levels, len(distinct)).points(distinct, response)
        return Points(x, sample.weights, sample.totals[response])
