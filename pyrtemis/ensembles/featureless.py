"""The learner that stands in where the steps leave an entry no feature."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Learner, Model
from pyrtemis.learners.cox import CoxHyperparameters
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context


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
    """Predicts the mean outcome, the classes' shares, or one survival curve."""

    def fit(self, cases: Cases, context: Context) -> Model:
        if isinstance(cases.outcome, CoxHyperparameters.outcomes):
            return CoxHyperparameters().estimate(cases.with_x(cases.x.select(())), context)
        mean = np.average(cases.outcome.perfect(), 0, cases.weights, keepdims=True)
        return FeaturelessModel(mean, cases.outcome.without_rows())
