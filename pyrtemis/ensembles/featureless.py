"""The learner that stands in where the steps leave an entry no feature."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Learner, Model
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context


def as_predicted(y: Outcome) -> Floats:
    """The values of a perfect prediction: numbers, 0 and 1, or a column of those for each class."""
    if len(y.levels) > 2:
        return np.eye(len(y.levels))[y.values]
    return y.values.astype(np.float64)


@stored("FeaturelessModel")
@frozen(eq=False)
class FeaturelessModel(Model):
    """Every row gets the one row of `mean`."""

    mean: Floats
    outcome: Outcome

    def predict(self, x: Table) -> Prediction:
        return self.outcome.prediction(self.mean.repeat(x.n_rows, axis=0))


@frozen
class Featureless(Learner):
    """Predicts the mean outcome, or the classes' shares."""

    def fit(self, cases: Cases, context: Context) -> FeaturelessModel:
        mean = np.average(as_predicted(cases.outcome), 0, cases.weights, keepdims=True)
        return FeaturelessModel(mean, cases.outcome.without_rows())
