"""Non-negative least squares: a weighted sum of the features, with no intercept."""

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataTypeError, quoted
from pyrtemis.core.options import flag, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import NUMERIC
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import AdditiveExplainer, Explainer
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.context import Context


@stored("NNLSModel")
@frozen(eq=False)
class NNLSModel(Model):
    """`slopes` has a number for each of `xnames`. For classes, their sum is cut off at 0 and 1."""

    xnames: tuple[str, ...]
    slopes: Floats
    normalize: bool
    outcome: Outcome
    divisor: float
    """What normalizing divided the slopes by, or else 1."""

    @property
    def coefficients(self) -> "pd.Series[float]":
        return pd.Series(self.slopes, list(self.xnames), copy=True)

    @property
    def y_levels(self) -> tuple[str, ...] | None:
        return self.outcome.levels or None

    @property
    def type(self) -> str:
        return self.outcome.type

    def predict(self, x: Table) -> Prediction:
        with np.errstate(invalid="ignore", over="ignore"):
            sums = self.slopes @ x.select(self.xnames).numbers
        sums[~np.isfinite(sums)] = np.nan
        return self.outcome.prediction(sums.clip(0, 1) if self.y_levels else sums)

    def explainer(self) -> Explainer | None:
        if self.y_levels:
            return None
        return AdditiveExplainer(
            link="identity",
            columns=self.xnames,
            sources=self.xnames,
            matrix=lambda x: x.select(self.xnames).numbers,
            coefficients=np.append(0, self.slopes)[None],
        )

    def coef(self) -> "pd.Series[float]":
        return self.coefficients

    def varimp(self) -> "pd.Series[float]":
        return self.coefficients.rename("coefficient")

    def __str__(self) -> str:
        return f"<NNLS>\n{self.coefficients.to_string()}"


@stored("NNLSHyperparameters")
@frozen(kw_only=True)
class NNLSHyperparameters(Hyperparameters):
    """Least squares with no intercept and no negative coefficient. It weighs a stack's entries."""

    description = "Non-negative Least Squares"
    outcomes = NumericOutcome, BinaryOutcome

    normalize: bool | None = option(
        None,
        "Divide the coefficients by their sum. By default, only as a stack's `meta_learner`.",
        optional(flag),
        tunable=True,
    )
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> NNLSModel:
        from scipy.optimize import nnls

        if others := [field.name for field in cases.x.schema if field.kind not in NUMERIC]:
            raise DataTypeError(
                f"NNLS takes only numbers, which {quoted(others)} does not hold. Leave that out, "
                "or encode it with treatment_config=setup_Treatments()."
            )
        system = np.vstack([cases.x.numbers, cases.outcome.values])
        if cases.weights is not None:
            system *= np.sqrt(cases.weights / cases.weights.max())
        # The solver's tolerance is absolute, so it must not meet the columns' own units.
        units = np.abs(system).max(axis=1)
        units[units == 0] = 1
        system /= units[:, None]
        slopes = nnls(system[:-1].T, system[-1])[0] * units[-1] / units[:-1]
        divisor = float(slopes.sum()) if self.normalize and slopes.any() else 1.0
        y = cases.outcome.without_rows()
        return NNLSModel(cases.x.names, slopes / divisor, bool(self.normalize), y, divisor)


setup_NNLS = NNLSHyperparameters
