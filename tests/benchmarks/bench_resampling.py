"""`resample` against scikit-learn's splitters. Each side gives training and test rows.

The two draw from different streams, so they are compared on what any right answer shares.
"""

from functools import partial

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneOut,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
)

from pyrtemis import resample, setup_KFold, setup_LOOCV, setup_RollingOrigin, setup_StratSub
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table


def race(x, config, splitter, *, slack, groups=None):
    """`slack` is how far the two may differ in the positive cases of a test set."""
    # Integer codes are what scikit-learn splits fastest.
    y = x["y"].cat.codes.to_numpy()

    def ours():
        folds = resample(x, config)
        return [(rows, folds.held_out(i)) for i, rows in enumerate(folds.resamples)]

    def agree(*answers):
        for (training, test), (_, their_test) in zip(*answers, strict=True):
            assert np.array_equal(np.sort(np.r_[training, test]), np.arange(len(x)))
            assert abs(y[test].sum() - y[their_test].sum()) <= slack
            assert groups is None or not np.isin(groups[test], groups[training]).any()

    peer = {type(splitter).__name__: lambda: list(splitter.split(y, y, groups))}
    return Race(ours=ours, peers=peer, agree=agree)


def folds(n_rows):
    splitter = StratifiedKFold(10, shuffle=True, random_state=1)
    return race(mixed_table(n_rows, 3, 1), setup_KFold(seed=1), splitter, slack=1)


def subsamples(n_rows):
    splitter = StratifiedShuffleSplit(10, train_size=0.75, random_state=1)
    return race(mixed_table(n_rows, 3, 1), setup_StratSub(seed=1), splitter, slack=2)


def grouped_folds(n_rows):
    x = mixed_table(n_rows, 3, 1)
    x.insert(0, "id", ids := np.random.default_rng(0).permutation(n_rows) // 5)
    config, splitter = setup_KFold(id_strat="id", seed=1), GroupKFold(10, shuffle=True)
    return race(x, config, splitter, slack=2 * n_rows**0.5, groups=ids)


def leave_one_out(n_rows):
    return race(mixed_table(n_rows, 3, 1), setup_LOOCV(), LeaveOneOut(), slack=0)


def rolling_origins(n_rows):
    """The rows are in no order, so scikit-learn's side sorts them first."""
    x = mixed_table(n_rows, 3, 1)
    x.insert(0, "time", times := np.random.default_rng(0).permutation(n_rows))

    def theirs():
        order = times.argsort()
        return [(order[train], order[test]) for train, test in TimeSeriesSplit(5).split(order)]

    def agree(*answers):
        for own, other in zip(*answers, strict=True):
            assert all(map(np.array_equal, own, map(np.sort, other)))

    config = setup_RollingOrigin(order_by="time")
    peers = {"TimeSeriesSplit": theirs}
    return Race(ours=lambda: list(resample(x, config).splits), peers=peers, agree=agree)


for name, make, sizes in [
    ("10 folds", folds, (290, 20_000, 1_000_000)),
    ("10 subsamples", subsamples, (290, 20_000, 1_000_000)),
    ("10 grouped folds", grouped_folds, (290, 20_000, 1_000_000)),
    ("leave-one-out", leave_one_out, (290, 3_000)),
    ("5 rolling origins", rolling_origins, (300, 18_000, 900_000)),
]:
    for n_rows in sizes:
        job(f"resample: {name}, {n_rows:,} rows")(partial(make, n_rows))
