"""Simulated test sets, drawn by group from a population in which every metric is known."""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from attrs import evolve

import pyrtemis as rt
from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.baselines import baselines
from pyrtemis.assessing.sections import performance
from pyrtemis.core.records import NamedList
from pyrtemis.metrics.results import measure
from pyrtemis.training.data import Truth
from pyrtemis.training.results import Scored

N_GROUPS = 20_000


def classes(*shares):
    def outcome(latent):
        return np.char.add("c", np.digitize(latent, np.quantile(latent, shares)).astype(str))

    return outcome


# Each has the correlation of the feature with a latent normal outcome, and what is seen of that.
OUTCOMES = {
    "Two classes": (0.6, classes(0.5)),
    "Two classes, AUC 0.95": (0.9, classes(0.7)),
    "10% events": (0.6, classes(0.9)),
    "3% events": (0.6, classes(0.97)),
    "Three classes": (0.7, classes(0.5, 0.85)),
    "Numbers": (0.6, lambda latent: latent),
    "Skewed numbers": (0.6, lambda latent: np.exp(0.3 * latent)),
    "Very skewed numbers": (0.6, lambda latent: np.exp(0.6 * latent)),
}
NOISE = {name: (0, outcome) for name, (_, outcome) in OUTCOMES.items() if "AUC" not in name}


def population(rng, scenario, size, n_groups):
    """Rows of a group share a part of their feature and of their error: in some, half; else all."""
    signal, outcome = scenario
    ids = np.repeat(np.arange(n_groups), size)
    shared = rng.choice([0.5, 1], n_groups)[ids]
    feature, error = (
        np.sqrt(shared) * rng.normal(size=n_groups)[ids]
        + np.sqrt(1 - shared) * rng.normal(size=len(ids))
        for _ in range(2)
    )
    latent = signal * feature + np.sqrt(1 - signal**2) * error
    return pd.DataFrame({"id": ids, "x": feature, "y": outcome(latent)})


def sections(mod):
    """What `review()` puts in `performance` and `baseline`, without the cost of its tables."""
    model = Assessment(mod, NamedList.of([("", mod)]), 0.95)
    scores = performance(model, None)
    return scores, baselines(model, scores)


def simulate(scenario, size, n_tested, n_runs, seed=0):
    """For each number of test groups: how often each interval covers, and each verdict is `better`.

    Only the runs that give an interval count for it, and it is left out if under half do.
    """
    rng = np.random.default_rng([seed, size])
    x = population(rng, scenario, size, 300 + N_GROUPS)
    learner = rt.setup_GLM() if x["y"].nunique() != 3 else rt.setup_GLMNET(lambda_=0.001)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rt.PyrtemisWarning)
        training, rest = x[: 300 * size], x[300 * size :]
        mod = rt.train(training, dat_test=rest, groups="id", hyperparameters=learner, verbosity=0)
    everyone, (scores, gains) = mod.samples["test"], sections(mod)
    for n in n_tested:
        covers, better, ids = defaultdict(list), defaultdict(list), np.repeat(np.arange(n), size)
        for _ in range(n_runs):
            rows = (rng.integers(N_GROUPS, size=(n, 1)) * size + np.arange(size)).ravel()
            y, predictions = everyone.y.take(rows), everyone.prediction.take(rows)
            test = Scored(Truth(y, None, (), ids), None, predictions, measure(y, predictions, ""))
            found, compared = sections(
                evolve(
                    mod,
                    samples=mod.samples | {"test": test},
                    metrics=mod.metrics | {"test": test.metrics},
                )
            )
            for name, row in found.items():
                if row.lower <= row.upper and not np.isnan(scores[name].test):
                    covers[name].append(row.lower <= scores[name].test <= row.upper)
            for name, row in compared.items():
                better[name].append(row.outcome == "better")
                if (low := row.difference_lower) <= (high := row.difference_upper):
                    covers[f"{name} gain"].append(low <= gains[name].difference <= high)
        yield (
            {name: np.mean(runs) for name, runs in covers.items() if len(runs) > n_runs / 2},
            {name: np.mean(runs) for name, runs in better.items()},
        )
