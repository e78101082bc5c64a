"""How often conformal regions hold new outcomes: `python -m tests.benchmarks.conformal_rates`."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from tabulate import tabulate

import pyrtemis as rt

N_NEW, N_ALONE = 500, 2


def numbers(rng, n):
    """Noise that grows with the first feature."""
    x = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    return x.assign(y=x["a"] - x["b"] + np.exp(x["a"] / 2) * rng.normal(size=n))


def patients(rng, n):
    """Of 1 to 9 rows. The features tell who it is, and those with more rows vary more."""
    sizes = rng.integers(1, 10, n // 5)
    x = numbers(rng, len(sizes))
    x["y"] += sizes / 3 * rng.normal(size=len(sizes))
    x.insert(0, "id", rng.integers(2**50, size=len(sizes)))
    x = x.loc[x.index.repeat(sizes)].reset_index(drop=True)
    x[list("abcdy")] += rng.normal(scale=0.2, size=(len(x), 5))
    return x


def rare(rng, n):
    """About 6% events."""
    x = numbers(rng, n)
    return x.assign(y=rng.random(n) < expit(x["a"] - x["b"] - 3.5))


def equal_rows(rng, n):
    """Two flags, so only four distinct rows."""
    x = numbers(rng, n)[["a", "b"]] > 0
    return x.assign(y=rng.random(n) < expit(2.0 * x["a"] - x["b"]))


def four_classes(rng, n):
    x = numbers(rng, n)
    return x.assign(y=pd.cut(x["y"], [-np.inf, -1, 0, 1, np.inf]).astype(str))


GLM, TREE, KNN = rt.setup_GLM(), rt.setup_CART(cp=0), rt.setup_KNN()
SETTINGS = [
    ("Numbers", numbers, 100, GLM, None),
    ("Numbers", numbers, 100, TREE, None),
    ("Numbers", numbers, 1000, GLM, None),
    ("Numbers", numbers, 1000, TREE, None),
    ("Numbers, 40 groups", patients, 200, GLM, None),
    ("Numbers, 200 groups", patients, 1000, TREE, None),
    ("6% events", rare, 100, GLM, "APS"),
    ("6% events", rare, 1000, GLM, "APS"),
    ("6% events", rare, 1000, GLM, "LAC"),
    ("6% events", rare, 1000, TREE, "APS"),
    ("Four distinct rows", equal_rows, 300, GLM, "APS"),
    ("Four distinct rows", equal_rows, 300, GLM, "LAC"),
    ("Four classes", four_classes, 100, TREE, "APS"),
    ("Four classes", four_classes, 1000, KNN, "APS"),
]


def trial(rng, table, n, learner, config):
    """Coverage and size in a batch, coverage of events, and whether rows alone got the same."""
    options = {"hyperparameters": learner, "verbosity": 0}
    options |= {"groups": "id"} if table is patients else {}
    options["execution_config"] = rt.setup_SerialExecution(seed=1)
    if config.type == "CVPlus":
        folds, calibration = rt.setup_KFold(n_resamples=5, seed=1), None
        mod = rt.train(table(rng, n), outer_resampling_config=folds, **options)
    else:
        mod, calibration = rt.train(table(rng, n // 2), **options), table(rng, n // 2)

    def regions(new):
        return rt.conformal(mod, new, calibration, config, verbosity=0)

    def measured(new):
        return rt.conformal_metrics(regions(new), new["y"]).iloc[0, :2]

    new = table(rng, N_NEW)
    batch = regions(new)
    for row in rng.integers(len(new), size=N_ALONE):
        alone = regions(new.iloc[[row]].reset_index(drop=True))
        assert np.isclose(alone.sizes.iloc[0], batch.sizes.iloc[row])
    return *measured(new), measured(new[new["y"]]).iloc[0] if table is rare else np.nan


def rates(table, n, learner, setup, n_trials):
    rt.r.set_seed(1)
    rng, results = np.random.default_rng(1), []
    while len(results) < n_trials:
        try:
            results.append(trial(rng, table, n, learner, setup()))
        except rt.DataError as error:
            # A small table may have no event to learn from.
            print(error, file=sys.stderr)
    coverage, size, events = np.transpose(results)
    error = coverage.std(ddof=1) / np.sqrt(n_trials)
    of_events = f" (events {events.mean():.0%})" if table is rare else ""
    return f"{100 * coverage.mean():.1f} ± {error:.1%}{of_events}", f"{size.mean():.2f}"


def main(n_trials=50):
    warnings.simplefilter("ignore")
    rows = []
    for name, table, n, learner, score in SETTINGS:
        rows.append([f"{name}{f', {score}' if score else ''}", f"{n:,}", learner.algorithm])
        for setup in rt.setup_SplitConformal, rt.setup_CVPlus:
            rows[-1] += rates(table, n, learner, partial(setup, score=score), n_trials)
        print(*rows[-1], sep=" | ", file=sys.stderr)
    headers = ["Outcome", "Rows", "Learner", "Split", "Size", "CV+", "Size"]
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True))
    forest = rt.setup_Ranger(num_trees=100, quantreg=True)
    for n in 100, 1000:
        print(f"CQR, {n:,} rows:", *rates(numbers, n, forest, rt.setup_CQR, n_trials))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
