"""Every training row's prediction by a model that did not see it."""

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.notices import DataWarning, SeparationWarning, gather_warnings
from pyrtemis.execution.splits import run_splits
from pyrtemis.learners.base import Learner
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits

N_FOLDS = 5


def out_of_fold(
    learner: Learner, cases: Cases, context: Context, folds: int | Splits = N_FOLDS
) -> Prediction:
    """Predict each of `cases` from the other folds, refitting all that is inside `learner`.

    `folds` is their number, or splits that test no row twice. A row that none tests gets NaN,
    as the earliest do in time order.
    """
    if not isinstance(folds, Splits):
        folds = context.folds(cases, folds)
    parts = run_splits(_predict_fold, learner, cases, folds, context, name="Inner fold {}")
    rows = np.concatenate([split.test for split in folds])
    joined = Prediction.joined(list(parts.values()))

    def in_place(arrays: list[Floats]) -> Floats:
        values = np.full((cases.n_rows, *arrays[0].shape[1:]), np.nan)
        values[rows] = arrays[0]
        return values

    return joined.combined([joined], in_place)


def _predict_fold(learner: Learner, training: Cases, test: Cases, context: Context) -> Prediction:
    with gather_warnings() as notices:
        prediction = learner.fit(training, context.for_scoring()).predict(test.x)
    # What a fold's rows lacked or held says nothing about the model that the caller gets.
    notices.relay(skip=(DataWarning, SeparationWarning))
    return prediction
