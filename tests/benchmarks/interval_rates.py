"""How often each 95% interval of `review()` covers, and how often noise is called better."""

import argparse

from tabulate import tabulate

from tests.assessing.coverage import NOISE, OUTCOMES, simulate

ROWS_PER_GROUP = 1, 4, 10
N_TESTED = 20, 50, 200, 1_000


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.interval_rates")
    parser.description = __doc__
    parser.add_argument("--runs", type=int, default=1_000, help="the test sets of each kind")
    parser.add_argument("--seed", type=int, default=20_000)
    arguments = parser.parse_args()

    def table(title, scenarios, part, worst):
        rows = []
        for name, scenario in scenarios.items():
            rows.append([name])
            for size in ROWS_PER_GROUP:
                results = simulate(scenario, size, N_TESTED, arguments.runs, arguments.seed)
                rate, metric, n = worst(
                    (rate, metric, n)
                    for n, result in zip(N_TESTED, results, strict=True)
                    for metric, rate in result[part].items()
                )
                rows[-1].append(f"{rate:.1%} ({metric}, {n} groups)")
        print(tabulate(rows, [title, *(f"Groups of {n}" for n in ROWS_PER_GROUP)], "github"), "\n")

    table("Lowest coverage", OUTCOMES, 0, min)
    table("Noise called better, at most", NOISE, 1, max)


if __name__ == "__main__":
    main()
