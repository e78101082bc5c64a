"""Counts with an exposure: steps and learners get rates, weighed by it, and never the column."""

from collections.abc import Sequence
from typing import Any, Self, cast

from attrs import evolve, frozen

from pyrtemis.composing.wrapper import Wrapper, WrapperModel, a_learner
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.options import required, text
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.ensembles.stacking import StackHyperparameters
from pyrtemis.learners.base import Fitted, Learner, Model
from pyrtemis.learners.cart import CARTHyperparameters
from pyrtemis.learners.hyperparameters import Hyperparameters
from pyrtemis.learners.nnls import NNLSHyperparameters
from pyrtemis.learners.ranger import RangerHyperparameters
from pyrtemis.learners.sweep import Sweep
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.counts import Rates, exposures
from pyrtemis.outcomes.numbers import NumericPrediction
from pyrtemis.resampling.context import Context

_AVERAGING = CARTHyperparameters | RangerHyperparameters | StackHyperparameters
"""These predict weighted means, and such a mean of rates is a total count over its exposure."""


def algorithms_in(learner: Learner) -> list[Learner]:
    """The learners at any depth, less those that only wrap or choose among others."""
    core = learner.core
    # An ensemble hides its own parts from a search.
    members = (part for part in Config.parts(core).values() if isinstance(part, Learner))
    within = [each for member in members for each in algorithms_in(member)]
    return [core, *within] if isinstance(core, Hyperparameters) or not within else within


def has_log_link(learner: Learner) -> bool:
    return getattr(learner, "has_log_link", False)


@frozen(eq=False)
class ExposedTable(Table):
    """Features that carry their rows' exposure past a model that does not read it."""

    exposure: Floats

    @classmethod
    def around(cls, x: Table, exposure: Floats) -> "ExposedTable":
        return cls(x.schema, x.numbers, x.codes, exposure)

    def take(self, rows: Ints) -> "ExposedTable":
        return self.around(Table.take(self, rows), self.exposure.take(rows))


def _counts(rates: Model, x: Table) -> Prediction:
    return NumericPrediction(rates.finish(x).values * cast(ExposedTable, x).exposure)


@frozen(eq=False)
class _ExposedSweep(Sweep):
    """Counts for a tuner to score. `rates` is a sweep too, until `at` has settled it."""

    rates: Any

    @classmethod
    def choose(cls, sweeps: Sequence[Self]) -> float:
        return float(sweeps[0].rates.choose([each.rates for each in sweeps]))

    def at(self, value: float) -> Model:
        return _ExposedSweep(self.rates.at(value))

    def predict(self, x: Table) -> Prediction:
        return _counts(self.rates, x)


@stored("ExposedModel")
@frozen(eq=False)
class ExposedModel(WrapperModel):
    """`inner` predicts the rate for one unit of the exposure in `column`."""

    column: str

    def before(self, x: Table) -> Table:
        return x.drop([self.column])

    def transform(self, x: Table) -> Table:
        exposure = exposures(x[self.column])
        return ExposedTable.around(super().transform(x), exposure)

    def finish(self, x: Table) -> Prediction:
        return _counts(self.inner, x)

    def found(self) -> dict[str, Any]:
        found = self.inner.found().items()
        return {k: _ExposedSweep(each) if isinstance(each, Sweep) else each for k, each in found}

    def explainer(self) -> None:
        """None, since the inner model's shares add up to the rate, and not to the count."""

    def origins(self, x: Table) -> dict[str, str | None]:
        """The count depends on more than the inner model's columns, so none stands for it."""
        return dict.fromkeys(self.inner.origins(self.before(x)))

    def told(self) -> list[Telling]:
        said = f"Counts were modeled as rates per unit of {self.column!r}."
        return [Telling(f"Exposure: {self.column}.", said)]


@stored("Exposed")
@frozen
class Exposed(Wrapper):
    """A learner that fits another to rates, and predicts counts."""

    learner: Learner = required("What is fitted to the rates.", a_learner)
    column: str = required("The column of exposures.", text)

    def check(self, cases: Cases) -> None:
        for each in algorithms_in(self.learner):
            if getattr(each, "quantreg", False):
                raise ConfigError(
                    "quantreg=True cannot be combined with exposure, since the quantiles of a "
                    "count are not proportional to it. For intervals, use conformal()."
                )
            if not (has_log_link(each) or isinstance(each, _AVERAGING | NNLSHyperparameters)):
                raise ConfigError(
                    f"{each.algorithm} cannot take the exposure {self.column!r}, since it would "
                    "not predict a mean rate of 0 or more. Use family='poisson' in setup_GLM(), "
                    "setup_GLMNET() or setup_LightGBM(), or use setup_CART() or setup_Ranger()."
                )
        self.learner.check(as_rates(cases, self.column))

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        rates, held_out = as_rates(cases.weighing(), self.column), context.validation
        y = cast(Rates, rates.y)
        validation = held_out and as_rates(held_out, self.column, y.unit)
        inner = self.learner.fitted(rates, evolve(context, validation=validation))
        tested = inner.validation
        if tested is not None and held_out is not None:
            tested = ExposedTable.around(tested, held_out.x[self.column].values)
        model = ExposedModel(self.learner, inner.model, self.column)
        return Fitted(model, ExposedTable.around(inner.training, y.exposure), tested)


def as_rates(cases: Cases, column: str | None, unit: float | None = None) -> Cases:
    """The cases without their exposure, if `column` names one. See `Rates`."""
    if column is None:
        return cases
    y, exposure = cases.outcome, cases.x[column].values
    unit = unit or float(exposure.mean())
    weights = exposure / unit if cases.weights is None else cases.weights * (exposure / unit)
    rates = Rates(y.field, y.values / exposure, exposure, unit)
    return evolve(cases, x=cases.x.drop([column]), y=rates, weights=weights)
