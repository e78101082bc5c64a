"""Runs the jobs of every `bench_*.py` and prints one Markdown table."""

import argparse
import sys
import warnings
from importlib import import_module
from pathlib import Path

from tabulate import tabulate

from tests.benchmarks.harness import JOBS, duration, peak_megabytes, run

HEADERS = ["Job", "pyrtemis", "Fastest peer", "Its time", "Ratio", "Target", "Peak MB"]


def measure(name, target, make, budget):
    race = make()
    times = run(race, budget)
    ours = times.pop("pyrtemis")
    peer = min(times, key=times.get)
    ratio = times[peer] / ours
    goal = f"{round(target, 2):g}x" + ("" if ratio >= target else ", missed")
    peak = f"{peak_megabytes(race.ours):,.1f}"
    return [name, duration(ours), peer, duration(times[peer]), f"{ratio:.2f}x", goal, peak]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only jobs whose name holds one of these")
    parser.add_argument("--file", default="*", help="run only the jobs of bench_FILE.py")
    parser.add_argument("--seconds", type=float, default=3, help="time to spend repeating a job")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for path in sorted(Path(__file__).parent.glob(f"bench_{arguments.file}.py")):
        import_module(f"tests.benchmarks.{path.stem}")
    rows = []
    for name, target, make in JOBS:
        if not arguments.words or any(word in name for word in arguments.words):
            rows.append(measure(name, target, make, arguments.seconds))
            print(" | ".join(rows[-1]), file=sys.stderr)
    print(tabulate(rows, HEADERS, tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()
