"""Lasso, ridge and elastic net, on glmnet's own solver."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.config import Path
from pyrtemis.core.errors import ConfigError, DataError, counted, listed
from pyrtemis.core.listing import listing
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import choice, flag, integer, many, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import DISCRETE, Kind
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.data.table import Table
from pyrtemis.learners.backend import weighted_spreads
from pyrtemis.learners.base import STANDARDIZED, Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.linear.design import Design, Levels
from pyrtemis.linear.elastic_net import ElasticNet, PathRows, response
from pyrtemis.linear.scales import check_not_vanishing
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryPrediction, MulticlassPrediction
from pyrtemis.outcomes.numbers import NumericPrediction
from pyrtemis.resampling.context import Context

_N_FOLDS = 10


@stored("GLMNETModel")
@frozen(eq=False)
class GLMNETModel(Model):
    """An elastic net at one lambda. `coefficients` has one row, or one per class."""

    design: Design
    family: str
    classes: tuple[str, ...]
    lambda_: float
    coefficients: Floats
    spreads: Floats | None = None
    """Each column's standard deviation."""

    def predict(self, x: Table) -> Prediction:
        matrix = self.design.matrix(x)
        fitted = response(self.family, self.coefficients, matrix)
        fitted[:, ~np.isfinite(matrix).all(axis=0)] = np.nan
        if len(self.classes) > 2:
            return MulticlassPrediction(fitted.T)
        return (BinaryPrediction if self.classes else NumericPrediction)(fitted[-1])

    def coef(self) -> "pd.Series[float] | pd.DataFrame":
        """The coefficients, on the features' own scales; if multinomial, a column per class."""
        names = ["(Intercept)", *self.design.names]
        if self.family == "multinomial":
            return pd.DataFrame(self.coefficients.T, names, list(self.classes), copy=True)
        return pd.Series(self.coefficients[0], names, copy=True)

    def varimp(self) -> "pd.Series[float] | None":
        if self.family == "multinomial":
            return None
        slopes = self.coefficients[0, 1:]
        return pd.Series(slopes, list(self.design.names), name="Coefficient", copy=True)

    def comparable_varimp(self) -> "pd.Series[float] | None":
        if (slopes := self.varimp()) is None or self.spreads is None:
            return slopes
        return (slopes * self.spreads).rename(STANDARDIZED)

    def found(self) -> dict[str, float]:
        return {"lambda_": self.lambda_}

    def __str__(self) -> str:
        used = f"{self.coefficients[:, 1:].any(axis=0).sum()} of {self.design.n_columns}"
        items = {"family": self.family, "lambda": self.lambda_, "nonzero": used}
        return f"<GLMNETModel>\n{listing(items, classes=False)}"


@stored("GLMNETHyperparameters")
@frozen(kw_only=True)
class GLMNETHyperparameters(Hyperparameters):
    """Lasso, ridge or elastic net regression. Needs the `glmnet` extra.

    With `lambda_` unset, `train()` picks a lambda by 10-fold cross-validation within each tuning
    split, and fits the final model at the mean of those.
    """

    description: ClassVar[str] = "Elastic Net"
    refused: ClassVar[Mapping[str, str]] = {
        "offset": "rtemis has withdrawn it, and predict() takes no offset for new rows."
    }

    alpha: float = option(1.0, "The mix: 0 is ridge, 1 is lasso.", number(0, 1), tunable=True)
    family: str | None = option(
        None,
        "The outcome's distribution. By default gaussian, binomial or multinomial, by its type.",
        optional(choice("gaussian", "poisson", "binomial", "multinomial")),
    )
    which_lambda_cv: str = option(
        "lambda.1se",
        "The lambda that cross-validation picks: the largest within one standard error of the "
        "best, or the best.",
        choice("lambda.1se", "lambda.min"),
    )
    nlambda: int = option(100, "The lambdas that cross-validation tries.", integer(3, 10_000))
    lambda_: float | None = option(
        None,
        "The strength of the penalty. By default it is cross-validated.",
        optional(number(0)),
        tunable=True,
    )
    penalty_factor: tuple[float, ...] | None = option(
        None,
        "The relative penalty on each coefficient but the intercept; 0 leaves one free.",
        optional(many(number(0))),
    )
    standardize: bool = option(True, "Penalize the coefficients of standardized columns.", flag)
    intercept: bool = option(True, "Fit an intercept.", flag)
    ifw: bool = ifw_option()

    def __attrs_post_init__(self) -> None:
        if self.penalty_factor is not None and not any(self.penalty_factor):
            raise ConfigError(
                "penalty_factor needs a value above 0. For no penalty, use lambda_=0."
            )

    def searched(self) -> dict[str, Path]:
        return {"lambda_": ("lambda_",)} if self.lambda_ is None else {}

    def estimate(self, cases: Cases, context: Context) -> GLMNETModel:
        check_magnitudes([field.name for field in cases.x.schema.number_fields], cases.x.numbers)
        check_not_vanishing(cases.x)
        design = Design.learn(cases.x, cases.weights)
        net = ElasticNet(
            family=self._family(cases),
            n_classes=len(cases.outcome.levels),
            penalty_factor=self._penalty_factor(design, cases.x),
            alpha=self.alpha,
            nlambda=self.nlambda,
            standardize=self.standardize,
            intercept=self.intercept,
        )
        weights = np.ones(cases.n_rows) if cases.weights is None else cases.weights
        sample = PathRows(design.matrix(cases.x), cases.outcome.values, weights)
        if (lambda_ := self.lambda_) is None:
            search = net.cross_validate(sample, _folds(cases, context))
            path, lambda_ = search.path, search.best(self.which_lambda_cv)
        else:
            path = net.fit(sample, lambda_)
        if not path.converged:
            warn(
                FitWarning,
                "GLMNET did not converge at its smallest lambdas, so only larger ones were tried. "
                "Lower alpha, or drop features that nearly repeat others.",
            )
        coefficients = path.at(np.array([lambda_]))[0]
        spreads = weighted_spreads(sample.x, sample.weights)
        return GLMNETModel(design, net.family, cases.outcome.levels, lambda_, coefficients, spreads)

    def _family(self, cases: Cases) -> str:
        y, n_classes = cases.outcome, len(cases.outcome.levels)
        by_type = {0: ("gaussian", "poisson"), 2: ("binomial", "multinomial")}
        suited = by_type.get(n_classes, ("multinomial",))
        if self.family not in (None, *suited):
            holds = f"{n_classes} classes" if n_classes else "numbers"
            raise ConfigError(
                f"family={self.family!r} does not suit the outcome {y.name!r}, which holds "
                f"{holds}. Leave family out, or convert the outcome."
            )
        if self.family == "poisson" and (n_negative := int((y.values < 0).sum())):
            raise DataError(
                f"The outcome {y.name!r} is negative in {counted(n_negative, 'row')}, so it "
                "cannot be a count. Leave family out."
            )
        return self.family or suited[0]

    def _penalty_factor(self, design: Design, x: Table) -> Floats:
        if self.penalty_factor is None:
            return np.ones(design.n_columns)
        if len(self.penalty_factor) == design.n_columns:
            return np.array(self.penalty_factor)
        # The factors were given for the whole table, of whose levels these rows may lack some.
        whole = _with_every_level(x)
        if len(self.penalty_factor) != whole.n_columns:
            raise ConfigError(
                f"penalty_factor has {counted(len(self.penalty_factor), 'value')} for "
                f"{counted(whole.n_columns, 'coefficient')}. Give one for each of "
                f"{listed(whole.names, 20)}."
            )
        given = dict(zip(whole.names, self.penalty_factor, strict=True))
        return np.array([given[name] for name in design.names])


def _with_every_level(x: Table) -> Design:
    """A design that serves only to name the columns of all levels, used or not."""
    factors = {}
    for column in x.of_kind(DISCRETE):
        field = column.as_factor().field
        if column.kind is Kind.CHARACTER:
            field = column.field.with_levels(column.field.sorted_codes.tolist())
        factors[column.name] = Levels(field, np.zeros(len(field.levels)))
    return Design(x.names, factors)


def _folds(cases: Cases, context: Context) -> Ints:
    """A fold for each row of positive weight."""
    folds = context.folds(cases, _N_FOLDS).of_row
    if (n_folds := len(np.unique(folds))) < 3:
        unit = "case" if cases.groups is None else "group"
        raise DataError(
            f"GLMNET cannot cross-validate lambda on {counted(n_folds, unit)}; it needs 3. "
            "Set it with setup_GLMNET(lambda_=...)."
        )
    return folds


setup_GLMNET = GLMNETHyperparameters
