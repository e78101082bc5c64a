"""Out-of-fold predictions for a table of counts, whose rows are cells and not cases.

To leave out a cell's events would lower its predicted risk just where the events are, so its cases
are dealt out to the folds.
"""

import numpy as np
from attrs import evolve

from pyrtemis.composing.out_of_fold import N_FOLDS, out_of_fold
from pyrtemis.learners.base import Learner
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Split, Splits

_MOST_ROWS = 100_000


def cases_out_of_fold(learner: Learner, cells: Cases, context: Context) -> Scoring:
    """A row for each case; of very many, a row for several."""
    counts = np.asarray(cells.weights).astype(np.int64)
    random = np.random.default_rng(context.seed_for("inner folds"))
    turns = random.permuted(np.tile(np.arange(N_FOLDS), (len(counts), 1)), axis=1)
    held_out = (counts + turns.T) // N_FOLDS
    # A copy of the table for each fold to train on, and another to be tested on.
    weights = np.concatenate([counts - held_out, held_out]).ravel()
    copies, rows = np.divmod(np.flatnonzero(weights), len(counts))
    dealt = evolve(
        cells.take(rows), weights=weights[weights > 0] * 1.0, groups=None, has_copies=False
    )
    pairs = (
        Split(*(np.flatnonzero(copies == at) for at in (k, N_FOLDS + k))) for k in range(N_FOLDS)
    )
    folds = Splits.of([pair for pair in pairs if len(pair.test)], len(rows))
    prediction = out_of_fold(learner, dealt, context, folds)
    tested = Scoring.of(dealt.outcome, prediction, dealt.weights)
    sizes = np.asarray(tested.weights)
    n_rows = np.ceil(sizes / max(sizes.sum() / _MOST_ROWS, 1)).astype(np.intp)
    return evolve(tested, weights=sizes / n_rows).take(np.arange(len(sizes)).repeat(n_rows))
