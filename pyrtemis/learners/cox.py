"""Cox's proportional hazards model: R's `coxph`, with Efron's method for ties."""

import math
from typing import cast

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, FitError, SizeError, counted, quoted, suggestion
from pyrtemis.core.notices import FitWarning, SeparationWarning, warn
from pyrtemis.core.options import option, optional, text
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Kind
from pyrtemis.data.limits import MAX_MAGNITUDE, check_cells, widest_feature
from pyrtemis.data.table import Table
from pyrtemis.learners.base import STANDARDIZED
from pyrtemis.learners.glm import MAX_COEFFICIENTS
from pyrtemis.learners.hazards import BaselineHazard, ProportionalModel
from pyrtemis.learners.hyperparameters import Hyperparameters
from pyrtemis.linear.cox import MAX_STEPS, CoxSolution, fit_cox
from pyrtemis.linear.design import Design, Levels, LinearPredictor
from pyrtemis.linear.inference import coefficient_table
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.linear.sandwich import FEW_COEFFICIENTS, steps_of
from pyrtemis.linear.scales import are_of_a_survey, check_not_vanishing, may_count_cases
from pyrtemis.metrics.concordance import harrell
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.survival import SurvivalOutcome, SurvivalPrediction
from pyrtemis.outcomes.weighting import are_set_by_outcome
from pyrtemis.resampling.context import Context

_MANY_GROUPS = 50
"""With fewer, tests use Student's t."""
_RUNAWAY = 0.1
"""A coefficient whose next step would move log hazards this far has no finite estimate."""


@stored("CoxHyperparameters")
@frozen(kw_only=True)
class CoxHyperparameters(Hyperparameters):
    """Cox's proportional hazards regression, with the coefficients that R's `coxph` gives."""

    description = "Cox proportional hazards model"
    outcomes = (SurvivalOutcome,)

    strata: str | None = option(
        None,
        "A column whose values each get a baseline hazard of their own, and no coefficient. It "
        "passes through no step.",
        optional(text),
    )

    def reserved(self) -> set[str]:
        return set() if self.strata is None else {self.strata}

    def check(self, cases: Cases) -> None:
        super().check(cases)
        if self.strata is None:
            return
        if self.strata not in cases.x:
            raise DataError(
                f"strata names {self.strata!r}, which is no feature. If train() takes that column "
                "for its groups or the like, add a copy under another name. "
                f"{suggestion(self.strata, cases.x.names)}"
            )
        if n := int(cases.x[self.strata].is_missing().sum()):
            raise DataError(
                f"The strata {self.strata!r} are missing in {counted(n, 'row')}. Give those rows "
                "a value, such as 'unknown', or drop them."
            )

    def estimate(self, cases: Cases, context: Context) -> "CoxModel":
        y, x, levels, strata = cast(SurvivalOutcome, cases.outcome), cases.x, None, None
        if not y.values.any():
            raise FitError("No training row has the event. Use fewer or stratified resamples.")
        if self.strata is not None:
            column = x[self.strata].as_factor()
            levels = Levels.learn(column, cases.weights)
            x, strata = x.drop([self.strata]), levels.codes(column)
        design = Design.learn(x, cases.weights)
        if design.n_columns > MAX_COEFFICIENTS:
            raise SizeError(
                f"The Cox model would have {design.n_columns:,} coefficients; the limit is "
                f"{MAX_COEFFICIENTS:,}. {widest_feature(design.widths)}"
            )
        check_cells("design matrix", x.n_rows, design.widths)
        sets = RiskSets.of(y.follow_up, cases.weights, strata)
        ordered = x.take(sets.order)
        with np.errstate(over="ignore", invalid="ignore"):
            solution = fit_cox(*design.with_intercept(ordered, context.n_threads), sets)
        if not np.abs(solution.coefficients).max(initial=0) < MAX_MAGNITUDE:
            check_not_vanishing(x)
        _warn_of_runaways(solution, design, x)
        predictor = design.predictor(0, solution.coefficients)
        center = _center(predictor, x, cases.weights)
        scores = predictor(ordered) - center
        coefficients = np.full(design.n_columns, np.nan)
        coefficients[solution.kept] = solution.coefficients[solution.kept]
        baseline = BaselineHazard.of(y, sets, scores, strata)
        fit = _inference(solution, design, cases, strata, context.is_shown)
        mean = float(np.average(scores, weights=sets.weights))
        return CoxModel(design, coefficients, center, baseline, levels, fit, mean, times=y.times)


setup_Cox = CoxHyperparameters


def _center(predictor: LinearPredictor, x: Table, weights: Floats | None) -> float:
    """As in R, a score is 0 at the mean of each column, but at 0 of an indicator."""
    design, center = predictor.design, 0.0
    for slope, values in zip(predictor.slopes, design.numbers(x), strict=True):
        if abs(values[0]) > 1 or not np.isin(values, (-1, 0, 1)).all():
            center += slope * np.average(values, weights=weights)
    for column in x.of_kind({Kind.ORDERED}):
        center += float(predictor.effects[column.name][:-2] @ design.factors[column.name].shares)
    return float(center)


def _warn_of_runaways(solution: CoxSolution, design: Design, x: Table) -> None:
    reach = [1 if name in design.factors else np.ptp(x[name].values) for name in design.sources]
    if names := [
        design.names[j] for j in np.flatnonzero(abs(solution.next_step) * reach > _RUNAWAY)
    ]:
        warn(
            SeparationWarning,
            "The order of the events is separated by {}, as by a level with no event, so those "
            "coefficients have no finite estimate. Merge rare levels, or use setup_GLMNET().",
            names,
        )
    elif not solution.converged:
        warn(
            FitWarning,
            f"The Cox model did not converge in {MAX_STEPS} iterations. Use fewer features, or "
            "setup_GLMNET().",
        )


@frozen(eq=False)
class _Sharing:
    """Which rows may share their errors, in the order of the risk sets."""

    singly: Ints | None
    """A group for each row, if the weights are a sample's."""
    groups: Ints | None
    """Those that were declared, or else `singly`."""
    df: float
    steps: Ints | None

    @classmethod
    def of(cls, cases: Cases, order: Ints) -> "_Sharing":
        is_sample = not may_count_cases(cases.weights) or are_set_by_outcome(cases)
        singly = np.arange(cases.n_rows) if is_sample or are_of_a_survey(cases) else None
        steps = None if cases.times is None else steps_of(cases.times.values[order])
        if cases.declared_groups is None:
            return cls(singly, singly, math.inf, steps)
        ids, groups = np.unique(cases.declared_groups[order], return_inverse=True)
        return cls(singly, groups, math.inf if len(ids) >= _MANY_GROUPS else len(ids) - 1, steps)

    @np.errstate(invalid="ignore", divide="ignore")
    def errors(self, solution: CoxSolution) -> tuple[Floats, Floats | float]:
        """The covariance, with NaN for what cannot be known, and the degrees of freedom."""
        are_few = 0 < self.df < math.inf and len(solution.kept) <= FEW_COEFFICIENTS
        covariance = solution.covariance(self.groups, are_few=are_few)
        # One group has no residual. Where a coefficient runs away, rounding can leave none either.
        scales = np.where((covariance.diagonal() >= 0) & (self.df > 0), 1, math.nan)
        df: Floats | float = self.df
        if self.steps is not None:
            growth, of_time = solution.growth(self.steps)
            if self.groups is not self.singly:  # The larger error holds: by time, or by group.
                shares = solution.covariance(self.singly).diagonal() / covariance.diagonal()
                growth = np.fmax(growth * np.sqrt(shares), 1)
            scales, df = scales * growth, np.minimum(df, of_time)
        return covariance * np.outer(scales, scales), df


def _inference(
    solution: CoxSolution, design: Design, cases: Cases, strata: Ints | None, is_shown: bool
) -> "CoxFit":
    """Unless it `is_shown`, the errors, the tests and the concordance are NaN."""
    y, sets, weights = cast(SurvivalOutcome, cases.outcome), solution.likelihood.sets, cases.weights
    sharing = _Sharing.of(cases, sets.order)
    scores = np.empty(len(y))
    scores[sets.order] = solution.likelihood.eta
    covariance = np.full((design.n_columns,) * 2, 0.0 if is_shown else math.nan)
    df: Floats | float = sharing.df
    trends = np.full((len(design.features) + 1, 2), [math.nan, 0])
    if is_shown and len(solution.kept):
        covariance, df = sharing.errors(solution)
        # As in R's `cox.zph`, time is measured by the events so far. A shift changes no test.
        g = 2 - y.follow_up.table().survival[y.follow_up.steps[sets.order[sets.events]]]
        _test_trends(trends, *solution.trend(g, sharing.groups), design, solution.kept)
    return CoxFit(
        covariance=covariance,
        is_robust=sharing.groups is not None or sharing.steps is not None,
        df=df,
        spreads=solution.spreads,
        log_likelihood=solution.likelihood.value,
        null_log_likelihood=solution.null,
        n_events=int(y.values.sum()),
        n_iterations=solution.n_iterations,
        concordance=harrell(y.follow_up, scores, weights, strata) if is_shown else math.nan,
        trends=trends,
    )


def _test_trends(into: Floats, score: Floats, variance: Floats, design: Design, kept: Ints) -> None:
    """For each feature and then for all, a chi-squared and its degrees of freedom."""
    with np.errstate(all="ignore"):
        units = np.sqrt(variance.diagonal())
        score, variance = score / units, variance / np.outer(units, units)
    ends = kept.searchsorted([place.stop for place in design.places.values()]).tolist()
    for row, own in zip(into, [*map(slice, [0, *ends], ends), slice(0, len(kept))], strict=True):
        if own.stop - own.start == 1:
            row[:] = score[own.start] ** 2, 1
        elif own.stop > own.start and np.isfinite(variance[own, own]).all():
            solved, _, rank, _ = np.linalg.lstsq(variance[own, own], score[own], rcond=1e-10)
            row[:] = score[own] @ solved, rank


@stored("CoxFit")
@frozen(eq=False, kw_only=True)
class CoxFit:
    """What R's `coxph` reports. As there, `concordance` is weighted, and within strata."""

    covariance: Floats
    is_robust: bool
    df: Floats | float
    spreads: Floats
    log_likelihood: float
    null_log_likelihood: float
    n_events: int
    n_iterations: int
    concordance: float
    trends: Floats


@stored("CoxModel")
@frozen(eq=False)
class CoxModel(ProportionalModel):
    """A fitted Cox model. `coef` and `summary` read it; `fit` has what else R reports."""

    fit: CoxFit
    mean_score: float = 0.0
    """That of the training rows."""

    def predict(self, x: Table) -> SurvivalPrediction:
        """R's scores all move with the estimate for a factor's first level, however rare it is.

        So those by which the rows of several resamples are ranked together start from the mean.
        """
        own = super().predict(x)
        return own if len(self.times) else evolve(own, scores=own.scores - self.mean_score)

    def comparable_varimp(self) -> "pd.Series[float]":
        return (self.coef() * self.fit.spreads).rename(STANDARDIZED)

    def summary(self, exponentiate: bool = False, level: float | None = None) -> pd.DataFrame:
        """The coefficients, less those aliased. Time order, or under 50 groups, add `df`."""
        table = coefficient_table(
            self.coef(),
            np.sqrt(self.fit.covariance.diagonal()),
            self.fit.df,
            exponentiate=exponentiate,
            level=level,
            shows_df=bool(np.isfinite(self.fit.df).any()),
        )
        return table[~np.isnan(self.coefficients)]

    @property
    def proportional_hazards(self) -> pd.DataFrame:
        """R's `cox.zph`: a test, for each feature and for all, that its effect does not change."""
        from scipy.special import chdtrc

        chisq, df = self.fit.trends.T
        columns = {"chisq": chisq, "df": df.astype(int), "p": chdtrc(df, chisq)}
        return pd.DataFrame(columns, [*self.design.features, "GLOBAL"]).dropna()

    def __str__(self) -> str:
        strata = "" if self.strata is None else f", in strata of {quoted([self.strata.field.name])}"
        return f"<Cox model{strata}>\n{self.coef().to_string(na_rep='NA')}"
