"""The generalized linear model: R's `glm`, for numbers, counts or two classes."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import SizeError
from pyrtemis.core.notices import FitWarning, SeparationWarning, warn
from pyrtemis.core.options import choice, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.limits import MAX_MAGNITUDE, widest_feature
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer, linear_explainer, link_of
from pyrtemis.learners.base import STANDARDIZED, Model
from pyrtemis.learners.families import WithFamily
from pyrtemis.learners.hyperparameters import ifw_option
from pyrtemis.linear.design import Design, LinearPredictor
from pyrtemis.linear.family import FAMILIES, usual_family
from pyrtemis.linear.glm import GLMFit, fit_glm
from pyrtemis.linear.inference import coefficient_table
from pyrtemis.linear.scales import check_not_vanishing
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.context import Context

MAX_COEFFICIENTS = 5_000
"""Time grows with the cube of this number, and memory with its square."""
_BYTES_NOT_WORTH_SPARING = 250_000_000
_MANY_FITS = 100
_RESULT_BYTES_PER_ROW, _WORKING_BYTES_PER_ROW = 130, 120
"""Ten resamples' rows and predictions; the solver's vectors."""


@stored("GLMHyperparameters")
@frozen(kw_only=True)
class GLMHyperparameters(WithFamily):
    """Linear, logistic, Poisson or gamma regression, with the coefficients that R's `glm` gives."""

    description = "GLM (generalized linear model)"
    outcomes = NumericOutcome, BinaryOutcome

    ifw: bool = ifw_option()
    family: str | None = option(
        None,
        "The outcome's distribution; by default gaussian or binomial. The others have a log link.",
        optional(choice(*FAMILIES)),
    )

    def fits_at_once(self, x: Table) -> int | None:
        """As many as keep a run within three times the size of its design matrix, or 250 MB."""
        n_columns = len(x.numbers) + sum(len(field.levels) - 1 for field in x.schema.code_fields)
        row = (x.numbers.nbytes + x.codes.nbytes) // x.n_rows
        allowed = max(3 * 8 * n_columns, _BYTES_NOT_WORTH_SPARING // x.n_rows)
        each = row + n_columns + 4 * len(x.numbers) + _WORKING_BYTES_PER_ROW
        n_fits = max((allowed - row - _RESULT_BYTES_PER_ROW) // each, 1)
        return n_fits if n_fits < _MANY_FITS else None

    def estimate(self, cases: Cases, context: Context) -> "GLM":
        design = Design.learn(cases.x, cases.weights)
        if design.n_columns >= MAX_COEFFICIENTS:
            raise SizeError(
                f"The GLM would have {design.n_columns + 1:,} coefficients; the limit is "
                f"{MAX_COEFFICIENTS:,}. {widest_feature(design.widths)}"
            )
        y, weights, offset = cases.outcome.with_offset(cases.weights)
        family = self.given_family or usual_family(cases.outcome)
        errors = context.is_shown
        groups = self.independent_units(cases, family) if errors else None
        # The solver looks for overflow itself, and says what to do.
        with np.errstate(over="ignore", invalid="ignore"):
            matrix, columns = design.with_intercept(cases.x, context.n_threads)
            fit = fit_glm(matrix, columns, y, weights, family, groups, offset, errors=errors)
        if not np.abs(fit.coefficients).max() < MAX_MAGNITUDE:
            check_not_vanishing(cases.x)
        if fit.divergence is not None and self.has_log_link:
            warn(
                SeparationWarning,
                "No event was counted under {}, so those coefficients have no finite estimate, "
                "and some rates are 0. Merge rare levels, or use setup_GLMNET(family='poisson').",
                _separating_terms(cases, design, fit.divergence[1:]),
            )
        elif fit.divergence is not None:
            warn(
                SeparationWarning,
                "The classes are separated by {}, so those coefficients have no finite estimate, "
                "and some probabilities are 0 or 1. Merge rare levels, or use setup_GLMNET().",
                _separating_terms(cases, design, fit.divergence[1:]),
            )
        elif not fit.converged:
            warn(
                FitWarning,
                f"The GLM did not converge in {fit.n_iterations} iterations. "
                "Use fewer features, or setup_GLMNET().",
            )
        return GLM(design, fit)


setup_GLM = GLMHyperparameters


def _separating_terms(cases: Cases, design: Design, direction: Floats) -> Iterator[str]:
    """The features that the fit keeps moving along; for a factor, its levels of only one class."""
    x, counted = cases.x, 1.0 if cases.weights is None else cases.weights
    reach = {
        name: np.abs(direction[place]).max(initial=0)
        * (1 if name in design.factors else np.ptp(x[name].values))
        for name, place in design.places.items()
    }
    largest = max(reach.values(), default=0)
    if largest < 0.1:
        held = "one class" if cases.outcome.levels else "only zeros"
        yield f"the intercept alone, as the training rows hold {held}"
    for name in (name for name, size in reach.items() if size >= 0.05 * max(largest, 2)):
        pure = []
        if name in design.factors:
            field = design.factors[name].field
            codes, positive = x[name].codes_in(field), cases.outcome.values > 0
            seen = [np.bincount(codes, counted * (positive == k)) > 0 for k in (0, 1)]
            alone = seen[0] != seen[1] if cases.outcome.levels else seen[0] & ~seen[1]
            pure = [f"{name}={field.levels[code]}" for code in np.flatnonzero(alone)]
        yield from pure or [name]


@stored("GLMModel")
@frozen(eq=False)
class GLM(Model):
    """A fitted GLM. `coef`, `summary` and `se` read it; `fit` has its deviances and AIC."""

    design: Design
    fit: GLMFit

    @cached_property
    def _predictor(self) -> LinearPredictor:
        """As in R, an aliased term counts for nothing."""
        usable = np.where(np.isnan(self.fit.coefficients), 0, self.fit.coefficients)
        return self.design.predictor(usable[0], usable[1:])

    def n_coded_columns(self) -> int:
        return self.design.n_columns

    def predict(self, x: Table) -> Prediction:
        return FAMILIES[self.fit.family].prediction(self._predictor(x))

    def explainer(self) -> Explainer:
        usable = np.nan_to_num(self.fit.coefficients)
        return linear_explainer(self.design, usable[None], link_of(self.fit.family))

    def se(self, x: Table) -> Floats:
        """The standard error of each row's linear predictor."""
        root = self.fit.covariance_root
        with np.errstate(invalid="ignore"):
            spread = root[:, :1] + root[:, 1:] @ self.design.matrix(x)
            errors = self.fit.standard_errors(spread)
        return np.where(np.isfinite(errors), errors, np.nan)

    def coef(self) -> "pd.Series[float]":
        return pd.Series(self.fit.coefficients, ["(Intercept)", *self.design.names], copy=True)

    def varimp(self) -> "pd.Series[float]":
        return self.coef().rename("Coefficient")

    def comparable_varimp(self) -> "pd.Series[float]":
        if self.fit.spreads is None:
            return self.varimp()
        return (self.coef() * self.fit.spreads).rename(STANDARDIZED)

    def summary(self, exponentiate: bool = False, level: float | None = None) -> pd.DataFrame:
        """R's table of coefficients, which leaves out those aliased. Groups add a column `df`."""
        fit, estimate = self.fit, self.coef()
        df = fit.df_residual if FAMILIES[fit.family].has_dispersion else np.inf
        table = coefficient_table(
            estimate,
            fit.standard_errors(fit.covariance_root),
            df if fit.sandwich is None else fit.sandwich.df,
            exponentiate=exponentiate,
            level=level,
            shows_df=fit.sandwich is not None,
        )
        return table[estimate.notna().to_numpy()]

    def __str__(self) -> str:
        return f"<GLM: {self.fit.family}>\n{self.coef().to_string(na_rep='NA')}"
