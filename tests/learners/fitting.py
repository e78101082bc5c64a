"""Synthetic tables, and a short way to train on them."""

import numpy as np
import pandas as pd

from pyrtemis import setup_SerialExecution, train

TASKS = ["regression", "binary", "multiclass"]


def planted(task, n_rows=240, seed=0):
    """An outcome that depends on `signal` and `ward`, among features of every kind."""
    rng = np.random.default_rng(seed)
    signal, ward = rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    y = 2 * signal + np.array([0, 1.5, -1.5])[ward] + rng.normal(size=n_rows)
    classes = {
        "binary": np.where(y > 0, "yes", "no"),
        "multiclass": np.array(["a", "b", "c"])[np.digitize(y, [-1.2, 1.2])],
    }
    return pd.DataFrame(
        {
            "signal": signal,
            "ward": np.array(["icu", "med", "surg"])[ward],
            "flag": rng.random(n_rows) < 0.5,
            "grade": pd.Categorical.from_codes(rng.integers(2, size=n_rows), ["lo", "hi"], True),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(365, size=n_rows), "D"),
            "y": classes.get(task, y),
        }
    )


def fit(x, hyperparameters, seed=1, n_threads=1, **arguments):
    execution = setup_SerialExecution(seed=seed, n_workers_algorithm=n_threads)
    return train(
        x, hyperparameters=hyperparameters, execution_config=execution, verbosity=0, **arguments
    )


def planted_counts(n_rows=240, seed=0):
    """Poisson counts over `days`, at a rate that depends on `signal` and `ward`."""
    rng, x = np.random.default_rng(seed + 100), planted("regression", n_rows, seed)
    days = rng.uniform(10, 700, n_rows)
    mean = days * np.exp(-4.5 + 0.6 * x["signal"] + 0.7 * (x["ward"] == "med"))
    return x[["signal", "ward", "flag"]].assign(days=days, y=rng.poisson(mean))


def planted_survival(n_rows=240, seed=0):
    """`days` until `y`, whose hazard depends on `signal` and `ward`. About a third are censored."""
    rng, x = np.random.default_rng(seed + 200), planted("regression", n_rows, seed)
    event = rng.exponential(200 / np.exp(1.2 * x["signal"] + 0.7 * (x["ward"] == "med")))
    left = rng.uniform(0, 900, n_rows)
    days = np.ceil(np.minimum(event, left))
    return x.drop(columns="y").assign(days=days, y=event <= left)
