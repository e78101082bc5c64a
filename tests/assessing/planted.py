"""Seeded tables of varied size and shape, with one planted leak or with none.

Each scenario takes a generator and returns a table, and any arguments that `train()` should get.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtri

import pyrtemis as rt
from tests.public_data import public_file


def log_uniform(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def outcome_from(rng, latent, kinds=("binary", "binary", "multiclass", "regression")):
    kind = rng.choice(kinds)
    if kind == "regression":
        return pd.Series(np.exp(latent / latent.std()) if rng.random() < 0.3 else latent)
    if kind == "binary":
        return pd.Series(
            np.where(latent > np.quantile(latent, rng.uniform(0.5, 0.85)), "Yes", "No")
        )
    return pd.Series(pd.qcut(latent.argsort().argsort(), rng.integers(3, 6), labels=False)).map(
        "class {}".format
    )


def as_levels(values, n_levels):
    return pd.Series(pd.qcut(values, n_levels, labels=False, duplicates="drop")).map("v{}".format)


def some_features(rng, n):
    """Measurements, rounded ones, counts and factors; and a signal from the first few."""
    latent = rng.normal(size=(log_uniform(rng, 3, 60), n)) + rng.random() * rng.normal(size=n)
    forms = [
        lambda v: v,
        lambda v: v.round(1),
        lambda v: (50 + 12 * v).astype(int),
        lambda v: rng.poisson(np.exp(v)),
        lambda v: as_levels(v, rng.integers(2, 7)),
    ]
    columns = {f"x{j}": forms[rng.integers(5) * (j > 1)](v) for j, v in enumerate(latent)}
    return pd.DataFrame(columns), latent[:3].sum(axis=0) / latent[:3].sum(axis=0).std()


def ordinary(rng):
    x, signal = some_features(rng, log_uniform(rng, 80, 5_000))
    x["y"] = outcome_from(rng, rng.uniform(0, 2) * signal + rng.normal(size=len(x)))
    if rng.random() < 0.3:
        x["x0"] = x["x0"].mask(rng.random(len(x)) < 0.2)
    return x, {}


def strong_signal(rng):
    """One feature has an AUC of 0.85 to 0.95, or an R² of 0.7 to 0.9."""
    x, _ = some_features(rng, n := log_uniform(rng, 80, 5_000))
    if rng.random() < 0.6:
        positive = rng.random(n) < rng.uniform(0.2, 0.5)
        strong = rng.normal(size=n) + positive * np.sqrt(2) * ndtri(rng.uniform(0.85, 0.95))
        y = np.where(positive, "Yes", "No")
    else:
        strong, rsq = rng.normal(size=n), rng.uniform(0.7, 0.9)
        y = np.sqrt(rsq) * strong + np.sqrt(1 - rsq) * rng.normal(size=n)
    forms = strong, (50 + 12 * strong).astype(int), as_levels(strong, 8)
    return x.assign(strong=forms[rng.integers(3)], y=y), {}


def all_categorical(rng):
    """Skewed factors, often correlated, and sometimes one-hot encoded."""
    n, shared = log_uniform(rng, 80, 5_000), rng.choice([0, 0.5, 0.8, 0.95])
    latent = np.sqrt(1 - shared) * rng.normal(size=(rng.integers(2, 16), n))
    latent += np.sqrt(shared) * rng.normal(size=n)
    codes = [np.digitize(v, np.sort(rng.normal(size=rng.integers(1, 6)))) for v in latent]
    x = pd.DataFrame({f"g{j}": pd.Categorical(c) for j, c in enumerate(codes)})
    x = pd.get_dummies(x) if rng.random() < 0.25 else x
    signal = rng.uniform(0, 2) * latent[:2].mean(axis=0) + rng.normal(size=n)
    return x.assign(y=outcome_from(rng, signal, ("binary", "multiclass"))), {}


def visits(rng):
    """Subjects with several rows each, who nearly keep their outcome."""
    n_subjects = log_uniform(rng, 40, 1_000)
    sizes = rng.integers(2, rng.integers(4, 12), n_subjects)
    subject = np.repeat(np.arange(n_subjects), sizes)
    x, _ = some_features(rng, len(subject))
    if rng.random() < 0.5:
        x["age"] = rng.integers(20, 90, n_subjects)[subject]
    ids = rng.permutation(n_subjects) + rng.choice([1, 10**6, 10**12])
    x["id"] = (ids if rng.random() < 0.5 else np.char.add("P", ids.astype(str)))[subject]
    y = outcome_from(rng, rng.normal(size=n_subjects))[subject].to_numpy(copy=True)
    if y.dtype.kind == "f":
        y *= 1 + rng.uniform(0, 0.2) * rng.normal(size=len(y))
    else:
        y = np.where(rng.random(len(y)) < rng.uniform(0, 0.04), rng.permutation(y), y)
    x["y"] = y
    return (x.sample(frac=1, random_state=rng) if rng.random() < 0.5 else x), {}


def declared_visits(rng):
    return visits(rng)[0], {"groups": "id"}


def fixed_steps(rng):
    x = rt.preprocess(ordinary(rng)[0], character2factor=True, integer2numeric=True, verbosity=0)
    return rt.preprocessed(x), {}


@cache
def public_tables():
    heart = pd.read_csv(public_file("heart_failure_clinical_records_dataset.csv"))
    diabetes = rt.read(public_file("diabetes_head.csv"), verbosity=0)
    return [
        (heart.drop(columns="time").astype({"DEATH_EVENT": bool}), {}),
        (rt.exc(diabetes, ["encounter_id", "visit_number", "revisit"]), {"groups": "patient_nbr"}),
        (rt.read(public_file("ames_raw.csv"), verbosity=0), {}),
    ]


def public(rng):
    x, arguments = public_tables()[rng.integers(3)]
    return x.sample(frac=rng.choice([0.4, 0.7, 1]), random_state=rng), arguments


def preprocessed(rng):
    x, _ = ordinary(rng)
    x["x0"] = x["x0"].fillna(0)
    verb = rng.choice(["preprocess", "treat", "decomp"])
    if verb == "treat":
        x.insert(0, "site", as_levels(rng.normal(size=len(x)), 6))
        return rt.treated(rt.treat(x, verbosity=0)), {}
    if verb == "decomp":
        made = rt.decomp(x[["x0", "x1"]], config=rt.setup_PCA(k=2), verbosity=0).transformed
    else:
        made = rt.preprocessed(rt.preprocess(rt.features(x), scale=True, verbosity=0))
    return made.assign(y=x["y"]), {}


def duplicated(rng):
    """8% to 50% more rows, copied from all the rows or from one class."""
    x, _ = ordinary(rng)
    if rng.random() < 0.2:
        n_factors = rng.integers(14, 30)
        factors = {f"g{j}": as_levels(rng.normal(size=len(x)), 4) for j in range(n_factors)}
        x = pd.DataFrame(factors).assign(y=x["y"])
    source = x[x["y"] == "Yes"] if "Yes" in set(x["y"]) and rng.random() < 0.5 else x
    n_copies = max(int(rng.uniform(0.08, 0.5) * len(x)), 15)
    return pd.concat([x, source.sample(n_copies, replace=True, random_state=rng)]), {}


def proxy(rng):
    """The outcome with a little noise, recoded, binned, or as a pattern of missing values."""
    x, _ = ordinary(rng)
    y, noise = x.pop("y"), rng.normal(size=len(x))
    if y.dtype.kind == "f":
        nearly = y + rng.uniform(0, 0.03) * y.abs().median() * noise
        forms = [nearly * 2.2, -np.arcsinh(nearly), as_levels(y, 10)]
    else:
        codes = pd.factorize(y)[0]
        wrong = np.where(rng.random(len(y)) < rng.uniform(0, 0.01), rng.permutation(codes), codes)
        forms = [codes + rng.uniform(0, 0.15) * noise, wrong, np.char.add("c", wrong.astype(str))]
        if y.nunique() == 2:
            forms.append(np.where(codes == 1, noise, np.nan))
    return x.assign(proxy=forms[rng.integers(len(forms))], y=y), {}


def with_dates(rng):
    """Rows over one to five years, in any order, with each one's day and the features' signal."""
    x, signal = some_features(rng, n := log_uniform(rng, 300, 5_000))
    days = rng.integers(rng.integers(365, 1_826), size=n)
    days = np.sort(days) if rng.random() < 0.5 else days
    x["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    return x, days, rng.uniform(0, 1) * signal + rng.normal(size=n)


def drifting(rng):
    """A level that no feature tells of wanders, and is 40% to 80% of the outcome's variation."""
    x, days, rest = with_dates(rng)
    memory = rng.uniform(30, 1_000)
    level = lfilter([1], [1, 1 / memory - 1], rng.normal(size=days.max() + 1))[days]
    share = rng.uniform(0.4, 0.8)
    latent = np.sqrt(share) * level / level.std() + np.sqrt(1 - share) * rest / rest.std()
    return x.assign(y=outcome_from(rng, latent)), {}


def idle_dates(rng):
    x, _, latent = with_dates(rng)
    x["y"] = outcome_from(rng, latent)
    return (x.sort_values("y") if rng.random() < 0.3 else x), {}


def seasons(rng):
    """The outcome follows the seasons, but only through a feature, which a GLM can use."""
    x, days, latent = with_dates(rng)
    x["warmth"] = np.sin(days / 58) + rng.normal(size=len(x)) / 3
    y = outcome_from(
        rng, latent + rng.uniform(0.5, 2) * x["warmth"].to_numpy(), ["binary", "regression"]
    )
    return x.assign(y=y), {"hyperparameters": rt.setup_GLM()}


LEAKS = {
    "LEAK_PREPROCESSED": preprocessed,
    "LEAK_DUPLICATE_CASES": duplicated,
    "LEAK_GROUPS": visits,
    "LEAK_OUTCOME_PROXY": proxy,
    "LEAK_TIME": drifting,
}
CLEAN = [
    ordinary,
    strong_signal,
    all_categorical,
    declared_visits,
    fixed_steps,
    public,
    idle_dates,
    seasons,
]


def leaks_found(scenario, seed):
    """The `LEAK_` codes of one run, under folds, subsamples, bootstraps or a single split."""
    rng = np.random.default_rng([seed, *scenario.__name__.encode()])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rt.PyrtemisWarning)
        x, arguments = scenario(rng)
        setups = [rt.setup_KFold, rt.setup_StratSub, rt.setup_Bootstrap]
        if (design := rng.integers(4)) < 3:
            arguments = {
                **arguments,
                "outer_resampling_config": setups[design](n_resamples=3, seed=seed),
            }
        else:
            split = rt.setup_StratSub(n_resamples=1, id_strat=arguments.get("groups"), seed=seed)
            rows = rt.resample(x, split, verbosity=0)
            x, arguments = x.iloc[rows[0]], {**arguments, "dat_test": x.iloc[rows.held_out(0)]}
        # Only LEAK_TIME depends on the learner, and a stump takes any table.
        arguments = {"hyperparameters": rt.setup_CART(maxdepth=1)} | arguments
        mod = rt.train(x, verbosity=0, **arguments)
    return {code for code in rt.review(mod).findings["code"] if code.startswith("LEAK_")}
