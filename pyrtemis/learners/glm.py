"""The generalized linear model: R's `glm`, gaussian or binomial."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import SizeError
from pyrtemis.core.notices import FitWarning, SeparationWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.limits import widest_feature
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Hyperparameters, Model, ifw_option
from pyrtemis.linear.design import Design, LinearPredictor
from pyrtemis.linear.glm import GLMFit, fit_glm
from pyrtemis.linear.logistic import MAX_ITERATIONS, probability
from pyrtemis.outcomes.cases import Cases

MAX_COEFFICIENTS = 5_000
"""Time grows with the cube of this number, and memory with its square."""
_CELLS_WORTH_SPARING = 1_000_000
_RESULT_BYTES_PER_ROW, _WORKING_BYTES_PER_ROW = 130, 120
"""Ten resamples' rows and predictions; the solver's vectors."""
_QUIET: dict[str, Any] = {"over": "ignore", "invalid": "ignore"}
"""The solver looks for overflow itself, and says what to do."""


@stored("GLMHyperparameters")
@frozen(kw_only=True)
class GLMHyperparameters(Hyperparameters):
    """Linear or logistic regression, with the coefficients that R's `glm` gives."""

    description = "GLM (generalized linear model)"
    multiclass = False

    ifw: bool = ifw_option()

    def fits_at_once(self, x: Table) -> int | None:
        """As many as keep a large run within three times the size of its design matrix."""
        if x.n_cells < _CELLS_WORTH_SPARING:
            return None
        n_columns = len(x.numbers) + sum(len(field.levels) - 1 for field in x.schema.code_fields)
        row = (x.numbers.nbytes + x.codes.nbytes) // x.n_rows
        spare = 3 * 8 * n_columns - row - _RESULT_BYTES_PER_ROW
        return max(spare // (row + n_columns + _WORKING_BYTES_PER_ROW), 1)

    def fit(self, cases: Cases, validation: Cases | None, n_threads: int) -> "GLM":
        design = Design.learn(cases.x, cases.weights)
        if design.n_columns >= MAX_COEFFICIENTS:
            raise SizeError(
                f"The GLM would have {design.n_columns + 1:,} coefficients; the limit is "
                f"{MAX_COEFFICIENTS:,}. {widest_feature(design.widths)}"
            )
        y = cases.outcome.values.astype(np.float64, copy=False)
        with _thread_map(n_threads) as each, np.errstate(**_QUIET):
            matrix, columns = design.with_intercept(cases.x, each)
            fit = fit_glm(matrix, columns, y, cases.weights, binomial=cases.n_classes > 0)
        if fit.divergence is not None:
            warn(
                SeparationWarning,
                "The classes are separated by {}, so those coefficients have no finite estimate, "
                "and some probabilities are 0 or 1. Merge rare levels, or use setup_GLMNET().",
                _separating_terms(cases, design, fit.divergence[1:]),
            )
        elif not fit.converged:
            warn(
                FitWarning,
                f"The GLM did not converge in {MAX_ITERATIONS} iterations. "
                "Use fewer features, or setup_GLMNET().",
            )
        return GLM(design, fit)


setup_GLM = GLMHyperparameters


@contextmanager
def _thread_map(n_threads: int) -> Iterator[Any]:
    if n_threads == 1:
        yield map
        return
    with ThreadPoolExecutor(n_threads, initializer=partial(np.seterr, **_QUIET)) as pool:
        yield pool.map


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
        yield "the intercept alone, as the training rows hold one class"
    for name in (name for name, size in reach.items() if size >= 0.05 * max(largest, 2)):
        pure = []
        if name in design.factors:
            field = design.factors[name].field
            codes, positive = x[name].codes_in(field), cases.outcome.values
            seen = [np.bincount(codes, counted * (positive == k)) > 0 for k in (0, 1)]
            pure = [f"{name}={field.levels[code]}" for code in np.flatnonzero(seen[0] != seen[1])]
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

    def predict(self, x: Table) -> Floats:
        eta = self._predictor(x)
        return probability(eta) if self.fit.binomial else eta

    def se(self, x: Table) -> Floats:
        """The standard error of each row's linear predictor."""
        root = self.fit.covariance_root
        with np.errstate(invalid="ignore"):
            spread = root[:, :1] + root[:, 1:] @ self.design.matrix(x)
        errors: Floats = np.sqrt(self.fit.dispersion * np.square(spread).sum(axis=0))
        return np.where(np.isfinite(errors), errors, np.nan)

    def coef(self) -> "pd.Series[float]":
        return pd.Series(self.fit.coefficients, ["(Intercept)", *self.design.names], copy=True)

    def varimp(self) -> "pd.Series[float]":
        return self.coef().rename("Coefficient")

    def summary(self) -> pd.DataFrame:
        """R's table of coefficients, which leaves out those aliased."""
        from scipy.special import ndtr, stdtr

        fit, estimate = self.fit, self.coef()
        error = np.sqrt(fit.dispersion * np.square(fit.covariance_root).sum(axis=0))
        statistic = estimate / error
        letter, below = "z" if fit.binomial else "t", -statistic.abs().to_numpy()
        columns = {
            "Estimate": estimate,
            "Std. Error": error,
            f"{letter} value": statistic,
            f"Pr(>|{letter}|)": 2
            * (ndtr(below) if fit.binomial else stdtr(fit.df_residual, below)),
        }
        return pd.DataFrame(columns)[estimate.notna().to_numpy()]

    def __str__(self) -> str:
        family = "binomial" if self.fit.binomial else "gaussian"
        return f"<GLM: {family}>\n{self.coef().to_string(na_rep='NA')}"
