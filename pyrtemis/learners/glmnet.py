"""Lasso, ridge and elastic net, with the coefficients that R's glmnet gives."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Path
from pyrtemis.core.errors import ConfigError, counted, listed
from pyrtemis.core.listing import listing
from pyrtemis.core.options import choice, flag, integer, many, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import DISCRETE, Kind
from pyrtemis.data.limits import check_magnitudes
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer, linear_explainer, link_of
from pyrtemis.learners.base import STANDARDIZED, Model
from pyrtemis.learners.hazards import BaselineHazard, ProportionalModel
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.sweep import Sweep
from pyrtemis.linear.design import Design, Levels
from pyrtemis.linear.elastic_net import USUAL_THRESH, ElasticNet
from pyrtemis.linear.family import FAMILIES, POISSON, unsuited_family
from pyrtemis.linear.lambda_search import CrossValidation, ScoredPath
from pyrtemis.linear.likelihood import Likelihood, Losses, likelihood_of, softmax
from pyrtemis.linear.penalized_cox import CoxLikelihood, HeldOutCox
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.linear.scales import check_not_vanishing
from pyrtemis.linear.standardized import Standardized
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryPrediction, MulticlassPrediction
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.resampling.context import Context

_N_FOLDS = 5
_COX_THRESH = 1e-15
"""Its steps are shorter than Newton's, so a small one does not show that the end is near."""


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

    def n_coded_columns(self) -> int:
        return self.design.n_columns

    def predict(self, x: Table) -> Prediction:
        eta = np.array([self.design.predictor(0, own[1:])(x) for own in self.coefficients])
        eta += self.coefficients[:, :1]
        if self.family != "multinomial":
            return FAMILIES[self.family].prediction(eta[0])
        shares = softmax(eta)
        return MulticlassPrediction(shares.T) if len(eta) > 2 else BinaryPrediction(shares[1])

    def explainer(self) -> Explainer | None:
        """None if training lacked a class, whose score is then infinite."""
        if not np.isfinite(self.coefficients).all():
            return None
        if len(self.coefficients) == 2:
            return linear_explainer(self.design, np.diff(self.coefficients, axis=0), "logit")
        return linear_explainer(self.design, self.coefficients, link_of(self.family))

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

    def __str__(self) -> str:
        return _printed(self.family, self.lambda_, self.coefficients[:, 1:])


@stored("PenalizedCoxModel")
@frozen(eq=False)
class PenalizedCoxModel(ProportionalModel):
    """An elastic net of survival at one lambda. `spreads` are its columns' standard deviations."""

    lambda_: float
    spreads: Floats

    def comparable_varimp(self) -> "pd.Series[float]":
        return (self.coef() * self.spreads).rename(STANDARDIZED)

    def __str__(self) -> str:
        return _printed("cox", self.lambda_, self.coefficients[None])


def _printed(family: str, lambda_: float, slopes: Floats) -> str:
    used = f"{slopes.any(axis=0).sum()} of {slopes.shape[1]}"
    items = {"family": family, "lambda": lambda_, "nonzero": used}
    return f"<GLMNETModel>\n{listing(items, classes=False)}"


def _cox_model(
    design: Design, cases: Cases, sets: RiskSets, spreads: Floats, lambda_: float, fit: Floats
) -> PenalizedCoxModel:
    """A score is 0 at the training rows' mean."""
    y, slopes = cast(SurvivalOutcome, cases.outcome), fit[0, 1:]
    scores = design.predictor(0, slopes)(cases.x)
    center = float(np.average(scores, weights=cases.weights))
    baseline = BaselineHazard.of(y, sets, scores[sets.order] - center)
    own = design, slopes, center, baseline, None, lambda_, spreads
    return PenalizedCoxModel(*own, times=y.times)


@frozen(eq=False)
class _LambdaSweep(Sweep):
    """The path of one tuning split. `model` makes one from a lambda and its coefficients."""

    option = "lambda_"

    model: Callable[[float, Floats], Model]
    path: ScoredPath
    rule: str

    @classmethod
    def choose(cls, sweeps: Sequence[Self]) -> float:
        return CrossValidation.of([sweep.path for sweep in sweeps]).best(sweeps[0].rule)

    def at(self, value: float) -> Model:
        return self.model(value, self.path.nearest(value))


@stored("GLMNETHyperparameters")
@frozen(kw_only=True)
class GLMNETHyperparameters(Hyperparameters):
    """Lasso, ridge or elastic net regression.

    With `lambda_` unset, `train()` fits a path of lambdas on each tuning split, and picks one by
    the deviance of the held-out rows, as `cv.glmnet` does.
    """

    description: ClassVar[str] = "Elastic Net"
    outcomes = (*Hyperparameters.outcomes, SurvivalOutcome)
    refused: ClassVar[Mapping[str, str]] = {
        "offset": "train(exposure=) names a column whose log is the offset, in predict() too."
    }
    inert: ClassVar[Mapping[str, object]] = {"lambda.min": None, "lambda.1se": None}

    alpha: float = option(1.0, "The mix: 0 is ridge, 1 is lasso.", number(0, 1), tunable=True)
    family: str | None = option(
        None,
        "The outcome's distribution. By default gaussian, binomial, multinomial or cox.",
        optional(choice("gaussian", "poisson", "binomial", "multinomial", "cox")),
    )
    which_lambda_cv: str = option(
        "lambda.1se",
        "The lambda that cross-validation picks: the largest within one standard error of the "
        "best, or the best.",
        choice("lambda.1se", "lambda.min"),
    )
    nlambda: int = option(100, "The most lambdas that cross-validation tries.", integer(3, 10_000))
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

    @property
    def has_log_link(self) -> bool:
        return self.family == "poisson"

    def searched(self) -> dict[str, Path]:
        return {"lambda_": ("lambda_",)} if self.lambda_ is None else {}

    def check(self, cases: Cases) -> None:
        super().check(cases)
        self._family(cases)

    def estimate(self, cases: Cases, context: Context) -> Model:
        check_magnitudes([field.name for field in cases.x.schema.number_fields], cases.x.numbers)
        check_not_vanishing(cases.x)
        if self.lambda_ is None and context.validation is None:
            return evolve(self, lambda_=self._own_search(cases, context)).estimate(cases, context)
        design, family = Design.learn(cases.x, cases.weights), self._family(cases)
        y, x, thresh = cases.outcome, cases.x, USUAL_THRESH
        likelihood: Likelihood
        if isinstance(y, SurvivalOutcome):
            likelihood = CoxLikelihood.of(y, cases.weights)
            x = x.take(likelihood.sets.order)
            thresh = USUAL_THRESH if self.lambda_ is None else _COX_THRESH
        else:
            likelihood = likelihood_of(family, y, cases.weights)
        intercept = self.intercept or family == "cox"
        problem = Standardized.of(design.matrix(x), likelihood, intercept=intercept)
        factors = self._penalty_factor(design, cases.x)
        net = ElasticNet(
            problem, factors, alpha=self.alpha, standardize=self.standardize, thresh=thresh
        )
        model: Callable[[float, Floats], Model]
        model = partial(GLMNETModel, design, family, y.levels, spreads=problem.spreads)
        if isinstance(likelihood, CoxLikelihood):
            model = partial(_cox_model, design, cases, likelihood.sets, problem.spreads)
        if self.lambda_ is not None:
            return model(self.lambda_, net.fit(self.lambda_))
        held_out = self._held_out(design, likelihood, cases, cast(Cases, context.validation))
        path = ScoredPath.of(net.path(net.lambdas(self.nlambda)), *held_out)
        return _LambdaSweep(model, path, self.which_lambda_cv)

    def _held_out(
        self, design: Design, trained: Likelihood, training: Cases, cases: Cases
    ) -> tuple[Floats, Losses, float]:
        """The validation rows that can be scored, weighed as the training rows are."""
        x, y = design.matrix(cases.x), cases.outcome
        weights = y.balancing_weights() if self.ifw and y.levels else cases.weights
        weights = np.ones(len(y)) if weights is None else weights
        if len(rows := np.flatnonzero(np.isfinite(x).all(axis=0))) < len(y):
            x, y, weights = x[:, rows], y.take(rows), weights[rows]
        size = float(np.sum(cast(Floats, y.with_offset(weights)[1])))
        if isinstance(y, SurvivalOutcome) and isinstance(trained, CoxLikelihood):
            follow_up = cast(SurvivalOutcome, training.y).follow_up
            return x, HeldOutCox(follow_up, trained.sets, y, weights / (size or 1)), size
        return x, likelihood_of(self._family(training), y, weights), size

    def _own_search(self, cases: Cases, context: Context) -> float:
        """For a fit with no tuner around it, as within a learner of the user's own."""
        splits = (map(cases.take, split) for split in context.folds(cases, _N_FOLDS))
        sweeps = [self.estimate(rows, evolve(context, validation=rest)) for rows, rest in splits]
        return _LambdaSweep.choose(cast(list[_LambdaSweep], sweeps))

    def _family(self, cases: Cases) -> str:
        y, n_classes = cases.outcome, len(cases.outcome.levels)
        by_type = {0: ("gaussian", "poisson"), 2: ("binomial", "multinomial")}
        suited = by_type.get(n_classes, ("multinomial",))
        suited = ("cox",) if isinstance(y, SurvivalOutcome) else suited
        if self.family not in (None, *suited):
            raise unsuited_family(self.family, y)
        if self.has_log_link:
            POISSON.check(y)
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


setup_GLMNET = GLMNETHyperparameters
