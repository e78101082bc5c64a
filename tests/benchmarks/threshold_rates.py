"""The table in docs/calibration.md: `python -m tests.benchmarks.threshold_rates`."""

import warnings

import numpy as np
from tabulate import tabulate

import pyrtemis as rt
from tests.composing.risks import cohort, fit

N_RUNS = 200
LEARNERS = {
    "GLM, `ifw`": rt.setup_GLM(ifw=True),
    "KNN": rt.setup_KNN(k=25),
    "CART": rt.setup_CART(cp=0.001),
}
COHORTS = (100, -1.0), (500, -4.0), (2000, -3.0)


def rates(learner, n_rows, intercept):
    new, threshold = cohort(20_000, N_RUNS, intercept), rt.setup_Threshold(min_sensitivity=0.9)
    tables = [cohort(n_rows, seed, intercept) for seed in range(N_RUNS)]

    def tested(metric, **options):
        return [
            fit(x, learner, dat_test=new, **options).metrics_test.scores[metric] for x in tables
        ]

    found = tested("sensitivity", threshold=threshold)
    methods = None, rt.setup_Calibration("logistic"), rt.setup_Calibration("isotonic")
    return [
        f"{n_rows:,} ({n_rows * (new['y'] == 'yes').mean():.0f})",
        "{:.2f} ({:.2f} to {:.2f})".format(np.mean(found), *np.quantile(found, [0.1, 0.9])),
        *(f"{np.mean(tested('brier_score', calibration_config=each)):.4f}" for each in methods),
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [[name, *rates(own, *size)] for name, own in LEARNERS.items() for size in COHORTS]
    head = ["Learner", "Rows (events)", "Sensitivity", "Brier, raw", "Logistic", "Isotonic"]
    print(tabulate(rows, head, tablefmt="github", disable_numparse=True))
