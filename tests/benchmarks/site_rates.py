"""How often intervals cover, and how wide they are, on a few large groups such as hospitals."""

import argparse

import numpy as np
from tabulate import tabulate

from tests.assessing.sites import METRICS, simulate

DESIGNS = (5, 200), (12, 100), (30, 40)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.site_rates")
    parser.description = __doc__
    parser.add_argument("--runs", type=int, default=400, help="the test sets of each kind")
    n_runs, rows = parser.parse_args().runs, []
    for outcome in METRICS:
        for label, spread in ("alike", 0.1), ("unlike", 0.5):
            rows.append([outcome, label])
            for n_sites, size in DESIGNS:
                coverage, excess = simulate(outcome, n_sites, size, spread, n_runs)
                worst = METRICS[outcome][np.argmin(coverage)]
                rows[-1].append(f"{coverage.min():.0%} ({worst}); {excess.max():.1f}x")
    headers = ["Outcome", "Sites", *(f"{n} of {size}" for n, size in DESIGNS)]
    print(tabulate(rows, headers, "github"))


if __name__ == "__main__":
    main()
