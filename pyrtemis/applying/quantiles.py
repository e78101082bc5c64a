"""The quantiles of the outcome that a forest predicts for new rows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pyrtemis.applying.models import new_table
from pyrtemis.core.notices import one_warning_per_cause
from pyrtemis.core.options import many, number
from pyrtemis.data.expectations import watching
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import learner_method, models_of


@one_warning_per_cause()
def predict_quantiles(
    mod: Supervised, newdata: Any, quantiles: float | Sequence[float] = (0.1, 0.5, 0.9)
) -> pd.DataFrame:
    """Predict quantiles of each row's outcome, in a column for each, on `newdata`'s index.

    - `mod`: a model trained with `setup_Ranger(quantreg=True)`.
    - `newdata`: as in `predict()`.
    - `quantiles`: the probabilities, from 0 to 1.
    """
    of_rows = learner_method(mod, "quantiles", "forests from setup_Ranger(quantreg=True)")
    probabilities = many(number(0, 1))("quantiles", quantiles)
    x, index = new_table(models_of(mod, "predict_quantiles", with_rows=False), newdata)
    with watching(mod.expected, x):
        predicted = of_rows(mod.predictor.model.transform(x), probabilities)
    return pd.DataFrame(predicted, index, pd.Index(probabilities, name="quantile"))
