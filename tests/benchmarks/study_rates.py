"""How often the intervals of `performance()` cover, and how often `compare()` errs."""

import argparse
import sys

from tabulate import tabulate

from tests.assessing.studies import Study, median_error

BINARY = [
    *("auc", "balanced_accuracy", "brier_score", "log_loss", "accuracy", "sensitivity"),
    *("specificity", "ppv", "npv", "f1", "calibration_slope", "calibration_intercept", "oe_ratio"),
    "ici",
]
NUMERIC = ["mae", "mse", "rmse"]
STUDIES = [
    (Study("one test set", "50% events", 100, "GLM"), BINARY, 5),
    (Study("one test set", "5% events", 100, "GLM"), BINARY, 5),
    (Study("one test set", "10% events", 500, "KNN", 5), BINARY, 5),
    (Study("one test set", "skewed", 100, "CART", 5), NUMERIC, 2),
    (Study("10 folds", "50% events", 100, "GLM", shared=0), BINARY, 3),
    (Study("10 folds", "5% events", 100, "CART"), BINARY, 3),
    (Study("10 folds", "10% events", 1000, "GLM", own=0.5), BINARY, 3),
    (Study("10 folds", "50% events", 200, "KNN", 5), BINARY, 3),
    (Study("5 folds, 5 times", "10% events", 200, "GLM"), BINARY, 3),
    (Study("5 folds, 5 times", "normal", 100, "KNN", own=0.5), NUMERIC, 2),
    (Study("10 subsamples", "50% events", 200, "CART"), BINARY, 3),
    (Study("10 bootstraps", "skewed", 200, "CART", 5), NUMERIC, 2),
    (Study("leave one out", "50% events", 100, "GLM", 5, shared=0.4), BINARY, 3),
    (Study("one custom split", "10% events", 300, "GLM"), BINARY, 3),
    # These metrics' intervals are the bootstrap's.
    (Study("one test set", "10% events", 100, "GLM"), ["pr_auc", "mcc", "kappa"], 2),
    (Study("one test set", "3 classes", 100, "KNN"), ["balanced_accuracy", "auc", "f1"], 1),
    (Study("one test set", "skewed", 100, "GLM"), ["rsq", median_error], 1),
    (Study("10 folds", "10% events", 200, "KNN", 5), ["pr_auc", "mcc"], 1),
]
"""Each with its metrics, and how many of the first of them `compare()` is tried on."""
HEADERS = [
    *("Design", "Outcome", "Rows", "Learner", "Coverage", "Final", "Average", "False alarms"),
    *("Metric", "Width", "Power"),
]


def row(study, metrics, n_compared, first_seed):
    # The nearer to its nominal rate a test comes, the more runs it takes to tell.
    n_runs = 300 if study.design == "one test set" else 150 if study.shared else 600
    rates = study.rates(range(first_seed, first_seed + n_runs), metrics, metrics[:n_compared])
    print(study, rates.round(3).to_string(), sep="\n", file=sys.stderr)
    rows = f"{study.n_rows:,}"
    if study.group_size > 1:
        rows += f" in {study.n_rows // study.group_size} groups"
    signal = {0: ", no signal", 0.4: ", weak signal"}.get(study.shared, "")
    lowest = [
        f"{rates[k].min():.0%}" if k in rates else "" for k in ("coverage", "final", "average")
    ]
    first = rates.iloc[0]
    return [
        *(study.design, study.outcome + signal, rows, study.learner, *lowest),
        f"{rates['false_alarms'].max():.1%}",
        *(metrics[0], f"{first['width']:.2f}", f"{first['power']:.0%}" if study.shared else ""),
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.study_rates")
    parser.description = __doc__
    parser.add_argument("--seed", type=int, default=10_000)
    arguments = parser.parse_args()
    rows = [row(*each, arguments.seed) for each in STUDIES]
    print(tabulate(rows, HEADERS, tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()
