"""How often the leakage audit finds each planted leak, and how often it accuses clean data."""

import argparse

from tabulate import tabulate

from tests.assessing.planted import CLEAN, LEAKS, leaks_found


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.audit_rates")
    parser.description = __doc__
    parser.add_argument("--runs", type=int, default=300, help="the runs of each scenario")
    parser.add_argument("--first-seed", type=int, default=20_000)
    parser.add_argument("--only", nargs="+", help="the names of some scenarios")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)

    def rate(flags):
        n = sum(map(bool, flags))
        return f"{n} of {len(seeds)} ({n / len(seeds):.1%})"

    rows = []
    for code, scenario in [*LEAKS.items(), *((None, scenario) for scenario in CLEAN)]:
        if arguments.only and scenario.__name__ not in arguments.only:
            continue
        found = [leaks_found(scenario, seed) for seed in seeds]
        caught = rate(code in codes for codes in found) if code else ""
        rows.append([scenario.__name__, code, caught, rate(codes - {code} for codes in found)])
    print(tabulate(rows, ["Scenario", "Planted", "Found", "Any other LEAK_ finding"], "github"))


if __name__ == "__main__":
    main()
