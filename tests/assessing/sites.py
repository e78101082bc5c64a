"""Simulated test sets of a few large sites, which differ in their cases, levels and slopes."""

import numpy as np
import pandas as pd
from scipy import stats

import pyrtemis as rt

METRICS = {
    "Two classes": ["auc", "brier_score", "log_loss", "sensitivity"],
    "Numbers": ["mse", "mae"],
    "Survival": ["c_index", "auc", "brier_score"],
}
_ARGUMENTS = {
    "Two classes": {"hyperparameters": rt.setup_GLM(), "threshold": 0.2},
    "Numbers": {"hyperparameters": rt.setup_GLM()},
    "Survival": {"hyperparameters": rt.setup_Cox(), "followup": "days", "horizon": 0.5},
}


def sites(rng, outcome, n_sites, size, spread, first=0):
    site = np.arange(n_sites).repeat(size)
    mix, level, slope = spread * rng.normal(size=(3, n_sites))[:, site]
    x = pd.DataFrame({"site": first + site, "a": mix + rng.normal(size=len(site))})
    score = level + 0.8 * np.exp(slope) * x["a"]
    if outcome == "Survival":
        event, lost = rng.exponential(np.exp(-score)), rng.exponential(2, len(x))
        return x.assign(days=np.minimum(event, lost), y=event < lost)
    score += rng.normal(size=len(x))
    return x.assign(y=score if outcome == "Numbers" else score > 1.5)


def simulate(outcome, n_sites, size, spread, n_runs):
    """For each metric: how often its interval covers, and its width over a t interval's."""
    rng, metrics = np.random.default_rng(0), METRICS[outcome]
    training = sites(rng, outcome, 300, 10, spread)
    mod = rt.train(training, groups="site", verbosity=0, **_ARGUMENTS[outcome])

    def tested(n_sites, size):
        new = sites(rng, outcome, n_sites, size, spread, first=300)
        return rt.performance(rt.evaluate(mod, new), metrics).to_numpy()[:, :3].T

    truth = tested(200_000, 1)[0]
    estimate, lower, upper = np.stack([tested(n_sites, size) for _ in range(n_runs)], axis=1)
    needed = 2 * stats.t.ppf(0.975, n_sites - 1) * estimate.std(axis=0, ddof=1)
    covers = (lower <= truth) & (truth <= upper)
    return covers.mean(axis=0), np.median(upper - lower, axis=0) / needed
