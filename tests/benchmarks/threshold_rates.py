"""The table in docs/calibration.md: `python -m tests.benchmarks.threshold_rates`."""

import warnings

import numpy as np
from scipy.special import expit
from tabulate import tabulate

import pyrtemis as rt
from tests.composing.risks import cohort, fit

N_RUNS = 100
METHODS = rt.setup_Calibration("logistic"), rt.setup_Calibration("isotonic")
LEARNERS = {
    "GLM, `ifw`": rt.setup_GLM(ifw=True),
    "KNN": rt.setup_KNN(k=25),
    "CART": rt.setup_CART(cp=0.001),
}
COHORTS = (100, -1.0), (500, -4.0), (2000, -3.0)


def rates(learner, n_rows, intercept):
    """New rows are judged by their true risks, which takes far fewer than their outcomes would."""
    new, threshold = cohort(2000, N_RUNS), rt.setup_Threshold(min_sensitivity=0.9)
    risks, found, errors = expit(intercept + new["a"] + new["b"]), [], []
    for x in (cohort(n_rows, seed, intercept) for seed in range(N_RUNS)):
        raw = fit(x, learner, threshold=threshold)
        models = raw, *(fit(x, learner, calibration_config=each) for each in METHODS)
        predicted = [rt.predict(model, new) for model in models]
        found.append(np.average(predicted[0] >= raw.threshold, weights=risks))
        errors.append([(each - risks).abs().mean() for each in predicted])
    return [
        f"{n_rows:,} ({n_rows * risks.mean():.0f})",
        "{:.2f} ({:.2f} to {:.2f})".format(np.mean(found), *np.quantile(found, [0.1, 0.9])),
        *(f"{error:.3f}" for error in np.mean(errors, axis=0)),
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [[name, *rates(own, *size)] for name, own in LEARNERS.items() for size in COHORTS]
    head = ["Learner", "Rows (events)", "Sensitivity", "Error, raw", "Logistic", "Isotonic"]
    print(tabulate(rows, head, tablefmt="github", disable_numparse=True))
