"""How often intervals cover, and comparisons mislead, in a series whose errors drift."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter
from tabulate import tabulate

import pyrtemis as rt

N_SERIES = 1000
MEAN_SIZE = np.sqrt(2 / np.pi)


def series(rng, n, correlation):
    """A stationary autoregression of variance 1."""
    shocks = rng.normal(size=n)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def later(y):
    return pd.DataFrame({"day": np.arange(len(y)), "a": 0.0, "y": y})


def constant(value):
    """A model that predicts `value`, as `a` says nothing of its outcome."""
    day = np.arange(-40, 0)
    x = pd.DataFrame({"day": day, "a": day // 2 % 2, "y": value + day % 2 - 0.5})
    return rt.train(x, order_by="day", hyperparameters=rt.setup_GLM(), verbosity=0)


def p_value(models, new):
    """Of two models' difference in MSE on the same new rows."""
    tested = {name: rt.evaluate(mod, new) for name, mod in models.items()}
    return rt.compare(tested, "mse").table["p_value"].item()


DRIFTS = {
    "level": (series, MEAN_SIZE),
    "half of it": (
        lambda rng, n, r: (series(rng, n, r) + rng.normal(size=n)) / np.sqrt(2),
        MEAN_SIZE,
    ),
    "spread": (
        lambda rng, n, r: np.exp(series(rng, n, r) / 2) * rng.normal(size=n),
        MEAN_SIZE * np.exp(1 / 8),
    ),
}
"""By what drifts: how errors are drawn, and their mean absolute value."""


def rates(n, correlation):
    """The lowest coverage of the MAE, and the most false alarms between two equal models."""
    rng, covered, alarms = np.random.default_rng(0), [], []
    right, rivals = constant(0), {"low": constant(-1), "high": constant(1)}
    for draw, mae in DRIFTS.values():
        results = []
        for _ in range(N_SERIES):
            new = later(draw(rng, n, correlation))
            _, lower, upper, _ = rt.performance(rt.evaluate(right, new), "mae").iloc[0]
            results.append((lower <= mae <= upper, p_value(rivals, new) < 0.05))
        for each, rate in zip((covered, alarms), np.mean(results, axis=0), strict=True):
            each.append(rate)
    return f"{min(covered):.0%}; {max(alarms):.0%}"


if __name__ == "__main__":
    correlations, sizes = (0, 0.5, 0.8, 0.95), (60, 200, 1000)
    cells = Parallel(-1)(delayed(rates)(n, r) for n in sizes for r in correlations)
    table = np.column_stack([sizes, np.reshape(cells, (len(sizes), -1))])
    print(tabulate(table, ["Test rows", *correlations], "github"))
