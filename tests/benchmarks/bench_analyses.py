"""`massGLM()` beside a loop over statsmodels, which is given ready arrays."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm

import pyrtemis as rt
from tests.benchmarks.harness import Race, job

N_OUTCOMES = 20_000
N_SEPARATED = 200


def study(n_rows, n_outcomes, *, classes=None, gaps=False):
    """Five coefficients. With `gaps`, a tenth of y is missing, and some classes are separated."""
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["dose", "age", "bmi"])
    x["site"] = pd.Categorical(rng.choice(["a", "b", "c"], n_rows))
    y = rng.logistic(size=(n_rows, n_outcomes)) + x[["dose"]].to_numpy() * rng.random(n_outcomes)
    if classes:
        y = (y > 0).astype(float)
    if classes and gaps:
        y[:, -N_SEPARATED:] *= (x[["site"]] != "c").to_numpy()
    if gaps:
        y[rng.random(y.shape) < 0.1] = np.nan
    frame = pd.DataFrame(y).add_prefix("g")
    if classes == "factors":
        codes = frame.fillna(-1).astype(int)
        frame = pd.DataFrame(
            {k: pd.Categorical.from_codes(v, ["no", "yes"]) for k, v in codes.items()}
        )
    return x, frame.astype(bool) if classes == "booleans" else frame, y.T.copy()


def loop(fit, design, y):
    results = []
    for values in y:
        rows = ~np.isnan(values)
        one = fit(values, design) if rows.all() else fit(values[rows], design[rows])
        results.append((one.params, one.bse, one.tvalues, one.pvalues))
    return np.array(results)


def race(n_rows, peer, **kind):
    x, y, values = study(n_rows, N_OUTCOMES, **kind)
    design = sm.add_constant(pd.get_dummies(x, drop_first=True).to_numpy(float))
    fit = {
        "GLM": lambda *data: sm.GLM(*data).fit(),
        "OLS": lambda *data: sm.OLS(*data).fit(),
        "Logit": lambda *data: sm.Logit(*data).fit(disp=0),
    }[peer]

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.summary["t_value_dose"], theirs[:, 2, 1], atol=2e-3)

    return Race(
        ours=lambda: rt.massGLM(x, y, verbosity=0),
        peers={f"statsmodels {peer}": lambda: loop(fit, design, values)},
        agree=agree,
    )


for n in 100, 500:
    for gaps, note in (False, ""), (True, ", with gaps"):
        for peer in "GLM", "OLS":
            name = f"massGLM, {n} x 20,000 numbers{note}, beside {peer}"
            job(name, 100)(partial(race, n, peer, gaps=gaps))
    for gaps, classes in (False, "booleans"), (False, "factors"), (True, "factors"):
        name = f"massGLM, {n} x 20,000 {classes}{', with gaps and separation' * gaps}"
        job(name, 10)(partial(race, n, "Logit", classes=classes, gaps=gaps))
