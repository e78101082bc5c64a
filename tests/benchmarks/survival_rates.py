"""How often survival's intervals hold the truth, and how often checks of assumptions raise alarms.

Run it as `python -m tests.benchmarks.survival_rates`.
"""

import warnings

import numpy as np
import pandas as pd

import pyrtemis as rt
from pyrtemis.assessing.held_out import scoring_of
from pyrtemis.metrics.catalog import metric_named

METRICS = "c_index", "auc", "brier_score", "integrated_brier_score", "oe_ratio", "calibration_slope"


def cohort(rng, n_patients, n_each=1, rate=1.0):
    """Rows of one patient share half of their features' variance, and a frailty."""
    patient = np.arange(n_patients).repeat(n_each)
    x = (rng.normal(size=(n_patients, 3))[patient] + rng.normal(size=(len(patient), 3))) / 2**0.5
    frailty = rng.normal(size=n_patients)[patient] * (n_each > 1)
    event = rng.exponential(1 / rate / np.exp(x @ [0.8, 0.4, 0] + frailty))
    left = rng.uniform(0, 2.5, len(patient))
    ids = patient + rng.integers(10**9)
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(
        patient=ids, years=np.minimum(event, left), died=event <= left
    )


def fitted(x, **options):
    run = {"followup": "years", "groups": "patient", "verbosity": 0}
    return rt.train(x, hyperparameters=rt.setup_Cox(), **run, **options)


def coverage(n_patients, n_each, rate, n_runs=500):
    rng = np.random.default_rng(1)
    mod = fitted(cohort(rng, 300, n_each, rate), horizon=1)
    test = scoring_of(
        rt.evaluate(mod, cohort(rng, 400_000 // n_each, n_each, rate)).samples["test"]
    )
    truth = np.array([metric_named(name).score(test) for name in METRICS])
    news = (rt.evaluate(mod, cohort(rng, n_patients, n_each, rate)) for _ in range(n_runs))
    ends = np.array([rt.performance(new, METRICS)[["lower", "upper"]] for new in news])
    holds = np.where(
        np.isnan(ends[..., 0]), np.nan, (ends[..., 0] <= truth) & (truth <= ends[..., 1])
    )
    return dict(zip(METRICS, np.nanmean(holds, axis=0), strict=True))


def alarms(code, model, n_runs=500):
    rng = np.random.default_rng(2)
    return np.mean([code in set(rt.review(model(rng)).findings["code"]) for _ in range(n_runs)])


def counted(rng, n_rows, mean, spread=0.0):
    x = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    means = mean * np.exp(0.5 * x["a"] + spread * rng.normal(size=n_rows))
    poisson = rt.setup_GLM(family="poisson")
    return rt.train(x.assign(y=rng.poisson(means)), hyperparameters=poisson, verbosity=0)


def fading(rng, n_rows):
    x = cohort(rng, n_rows)
    event = rng.weibull(np.where(x["c"] > 0, 0.8, 1.4))
    return fitted(x.assign(years=event.clip(max=2), died=event < 2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    studies = {
        "60 cases": (60, 1, 1),
        "300 cases": (300, 1, 1),
        "300 cases, 5% events": (300, 1, 0.035),
        "40 groups of 4": (40, 4, 1),
    }
    print(
        pd.DataFrame({name: coverage(*study) for name, study in studies.items()})
        .round(3)
        .to_string()
    )
    changes, spread = "NON_PROPORTIONAL_HAZARDS", "OVERDISPERSION"
    for name, code, model in [
        ("100 cases", changes, lambda rng: fitted(cohort(rng, 100))),
        ("1,000 cases", changes, lambda rng: fitted(cohort(rng, 1000))),
        ("crossing hazards, 500 cases", changes, lambda rng: fading(rng, 500)),
        ("50 counts of 3", spread, lambda rng: counted(rng, 50, 3)),
        ("500 counts of 0.1", spread, lambda rng: counted(rng, 500, 0.1)),
        ("twice the variance, 200 counts", spread, lambda rng: counted(rng, 200, 3, 0.5)),
    ]:
        print(code, name, alarms(code, model), flush=True)
