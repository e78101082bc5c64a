"""A user's own learners, step and metric, written against public names only."""

import numpy as np
from attrs import frozen

from pyrtemis.extend import (
    Hyperparameters,
    Learner,
    Metric,
    Model,
    NumericOutcome,
    NumericPrediction,
    Prediction,
    Step,
    StepConfig,
    Table,
    a_learner,
    declare,
    many,
    number,
    option,
    required,
    stored,
)


@stored("own.QuantileModel")
@frozen(eq=False)
class QuantileModel(Model):
    value: float

    def predict(self, x):
        return NumericPrediction(np.full(x.n_rows, self.value))


@stored("own.Quantile")
@frozen(kw_only=True)
class QuantileHyperparameters(Hyperparameters):
    """Predicts one quantile of the outcome."""

    outcomes = (NumericOutcome,)
    p: float = option(0.5, "Which quantile.", number(0, 1), tunable=True)

    def estimate(self, cases, context):
        return QuantileModel(float(np.quantile(cases.outcome.values, self.p)))


@stored("own.Caps")
@frozen(eq=False)
class Caps(Step):
    highs: np.ndarray

    def apply(self, x):
        return Table(x.schema, np.minimum(x.numbers, self.highs[:, None]), x.codes)


@stored("own.Cap")
@frozen(kw_only=True)
class CapConfig(StepConfig):
    """Caps every number at a training quantile."""

    p: float = option(0.9, "Which quantile.", number(0, 1), tunable=True)

    def learn(self, cases, context):
        step = Caps(np.quantile(cases.x.numbers, self.p, axis=1))
        return step, step.apply(cases.x)


@stored("own.AverageModel")
@frozen(eq=False)
class AverageModel(Model):
    models: tuple

    def predict(self, x):
        return Prediction.mean(model.predict(x) for model in self.models)


@stored("own.Average")
@frozen
class Average(Learner):
    """The mean of some learners' predictions."""

    learners: tuple = required("What is averaged.", many(a_learner))

    def fit(self, cases, context):
        return AverageModel(tuple(learner.fit(cases, context) for learner in self.learners))


def _pinball(rows):
    return rows.mean(np.maximum(0.9 * rows.errors, -0.1 * rows.errors))


PINBALL = declare(Metric("pinball", _pinball, maximize=False, outcomes=(NumericOutcome,)))
