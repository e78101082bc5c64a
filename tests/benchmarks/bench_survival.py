"""Ten folds of Cox's model, each fitted and scored by concordance."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import pyrtemis as rt
from pyrtemis.metrics.concordance import harrell
from pyrtemis.outcomes.follow_up import FollowUp
from tests.benchmarks.harness import Race, Timed, job
from tests.benchmarks.tables import mixed_table

agree = partial(np.testing.assert_allclose, atol=0.03)
IN_R = """
library(survival); x <- read.csv(commandArgs(TRUE)); x$y <- x$y == "True"
folds <- sample(rep_len(1:10, nrow(x)))
loop <- function(ks) mean(sapply(ks, function(k) {
  fit <- coxph(Surv(days, y) ~ ., x[folds != k, ])
  concordance(Surv(days, y) ~ predict(fit, x[folds == k, ]), x[folds == k, ], reverse = TRUE)[[1]]
}))
if (nrow(x) < 1e4) invisible(loop(1))
cat(system.time(c <- loop(1:10))[["elapsed"]], c)
"""


def followed_table(n_rows, n_numeric, n_factors):
    x, rng = mixed_table(n_rows, n_numeric, n_factors).drop(columns="y"), np.random.default_rng(1)
    event = rng.exponential(900 / np.exp(0.6 * x["x0"] + 0.3 * x["x1"]))
    left = rng.uniform(0, 2000, n_rows)
    return x.assign(days=np.ceil(np.minimum(event, left)), y=event <= left)


def ten_folds(table, learner):
    run = {"followup": "days", "outer_resampling_config": rt.setup_KFold(seed=1), "verbosity": 0}
    return rt.train(table, hyperparameters=learner, **run).metrics_test.mean_metrics["c_index"]


def by_lifelines(x, days, y):
    from lifelines import CoxPHFitter

    return CoxPHFitter().fit(pd.DataFrame(x).assign(days=days, y=y), "days", "y").params_


def by_sksurv(x, days, y):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return CoxPHSurvivalAnalysis(ties="efron").fit(x, np.rec.fromarrays([y, days])).coef_


def by_statsmodels(x, days, y):
    from statsmodels.duration.hazard_regression import PHReg

    return PHReg(days, x, y, ties="efron").fit().params


def by_coxnet(x, days, y):
    """A path on each of five folds, as `setup_GLMNET()` has, and then the fit."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis as Net

    x, both, scores = x / (spreads := x.std(axis=0)), np.rec.fromarrays([y, days]), []
    whole = Net(l1_ratio=1).fit(x, both)
    for rows, test in KFold(5).split(x):
        path = Net(l1_ratio=1, alphas=whole.alphas_).fit(x[rows], both[rows]).coef_
        scores.append([c_index(days[test], y[test], x[test] @ each) for each in path.T])
    reached = zip(*scores, strict=False)  # A fold's path may stop early.
    return whole.coef_[:, np.argmax([sum(each) for each in reached])] / spreads


def c_index(days, y, scores):
    """Ours, so that a peer's time is that of its fits."""
    return harrell(FollowUp.of(days, y), scores)


def in_a_loop(fit, table):
    x = pd.get_dummies(table.iloc[:, :-2], drop_first=True).to_numpy(float)
    days, y, scores = table["days"].to_numpy(), table["y"].to_numpy(), []
    for rows, test in KFold(10, shuffle=True, random_state=1).split(x):
        slopes = np.asarray(fit(x[rows], days[rows], y[rows]))
        scores.append(c_index(days[test], y[test], x[test] @ slopes))
    return np.mean(scores)


def in_r(table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "x.csv", index=False)
        reply = subprocess.run(["Rscript", "-e", IN_R, path], capture_output=True, check=True)
    return Timed(*map(float, reply.stdout.split()))


def race(size, learner, fits):
    return race_on(followed_table(*size), learner, fits)


def race_on(table, learner, fits):
    peers = {name: partial(in_a_loop, fit, table) for name, fit in fits.items()}
    peers = peers or {"R's coxph": partial(in_r, table)}
    return Race(ours=partial(ten_folds, table, learner), peers=peers, agree=agree)


FITS = {"lifelines": by_lifelines, "scikit-survival": by_sksurv, "statsmodels": by_statsmodels}
for size in [(300, 8, 2), (10_000, 15, 5), (200_000, 15, 5)]:
    name = f"10 folds, {size[0]:,} x {sum(size[1:])}"
    # The other two take minutes on the largest table.
    fits = FITS if size[0] < 100_000 else {"lifelines": by_lifelines}
    job(f"Cox, {name}", 5)(partial(race, size, rt.setup_Cox(), fits))
    job(f"Cox against R, {name}", 1)(partial(race, size, rt.setup_Cox(), {}))
    if size[0] < 100_000:
        net = {"scikit-survival": by_coxnet}
        job(f"Cox lasso, {name}")(partial(race, size, rt.setup_GLMNET(), net))
