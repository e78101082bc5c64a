"""The race beside the grid, both at their defaults, on the held-out public tables.

Usage: python -m tests.benchmarks.race_accuracy [LEARNER ...]
"""

import sys
import warnings
from time import process_time

import numpy as np
import pandas as pd

import pyrtemis as rt
from pyrtemis import tune_over
from tests.benchmarks.raw_tables import HELD_OUT, raw_tables

MOST_ROWS = 900
GRIDS = {
    "CART": rt.setup_CART(
        cp=tune_over(0.001, 0.003, 0.01, 0.03, 0.1),
        minbucket=tune_over(1, 5, 20),
        maxdepth=tune_over(2, 4, 6, 12),
    ),
    "KNN": rt.setup_KNN(
        k=tune_over(1, 2, 3, 5, 7, 10, 15, 20, 30, 40),
        kernel=tune_over("rectangular", "triangular", "epanechnikov", "gaussian", "optimal"),
    ),
    "RadialSVM": rt.setup_RadialSVM(
        cost=tune_over(np.geomspace(0.03, 30, 7)), gamma=tune_over(np.geomspace(1e-4, 1, 8))
    ),
}


def tested(x, learner, tuner):
    """The seconds, and the test error by the metric that was tuned."""
    start = process_time()
    mod = rt.train(
        x,
        preprocessor_config=rt.setup_SupervisedPreprocessor(impute=True, impute_type="meanMode"),
        hyperparameters=learner,
        tuner_config=tuner,
        outer_resampling_config=rt.setup_KFold(n_resamples=3, seed=1),
        execution_config=rt.setup_SerialExecution(seed=1),
        verbosity=0,
    )
    seconds, search = process_time() - start, mod.models[0].tuner
    score = mod.metrics_test.mean_metrics[search.metric]
    return seconds, 1 - score if search.maximize else score


def main():
    warnings.simplefilter("ignore")
    rows, loaded = [], set()
    for name, x in raw_tables(HELD_OUT):
        x = x.sample(min(len(x), MOST_ROWS), random_state=1)
        x = x.drop(columns=[k for k in x.select_dtypes("category") if x[k].nunique() > 30])
        x = x.dropna(axis="columns", thresh=len(x) // 2)
        for algorithm in sys.argv[1:] or GRIDS:
            if (kind := (algorithm, x["y"].dtype.name)) not in loaded:
                loaded.add(kind)
                tested(x, GRIDS[algorithm], rt.setup_RaceSearch())  # Imports are not timed.
            tuners = rt.setup_RaceSearch(), rt.setup_GridSearch()
            race, grid = (tested(x, GRIDS[algorithm], tuner) for tuner in tuners)
            rows.append((algorithm, name, grid[0], *np.divide(race, grid)))
            print("{} {}: grid {:.2f} s, time x{:.3f}, error x{:.3f}".format(*rows[-1]), flush=True)
    ratios = pd.DataFrame(rows, columns=["learner", "table", "seconds", "time", "error"])
    print(
        ratios.groupby("learner")[["time", "error"]]
        .agg(["median", "mean", "sem", "max"])
        .to_string()
    )


if __name__ == "__main__":
    main()
