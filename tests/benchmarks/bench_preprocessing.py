"""`preprocess` and `apply_preprocessor`, beside scikit-learn and pandas."""

import numpy as np
import pandas as pd
from pandas.tseries.holiday import AbstractHolidayCalendar, Holiday, USLaborDay
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler

from pyrtemis import apply_preprocessor, preprocess, preprocessed
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table

USUAL = {
    "impute": True,
    "impute_type": "meanMode",
    "character2factor": True,
    "scale": True,
    "one_hot": True,
}


def feature_table(*shape, **options):
    return mixed_table(*shape, **options).drop(columns="y")


def transform(x, **options):
    return lambda: preprocessed(preprocess(x, verbosity=0, **options))


def usual_transformer(x, n_jobs=None):
    numbers = make_pipeline(SimpleImputer(copy=False), StandardScaler(copy=False))
    factors = make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
    )
    return make_column_transformer(
        (numbers, list(x.filter(like="x"))), (factors, list(x.filter(like="g"))), n_jobs=n_jobs
    )


def usual_in_pandas(x):
    numbers, factors = x.filter(like="x"), x.filter(like="g")
    numbers = numbers.fillna(numbers.mean())
    parts = [(numbers - numbers.mean()) / numbers.std(ddof=0)] if numbers.shape[1] else []
    if factors.shape[1]:
        parts.append(pd.get_dummies(factors.fillna(factors.mode().iloc[0]), dtype=float))
    return pd.concat(parts, axis=1)


def same_but_for_divisor(n_rows):
    """R's standard deviation divides by n - 1, and scikit-learn's by n."""

    def agree(ours, theirs):
        factors = np.where(ours.columns.str.startswith("x"), np.sqrt(n_rows / (n_rows - 1)), 1)
        np.testing.assert_allclose(ours.to_numpy() * factors, theirs, atol=1e-9)

    return agree


def usual_job(name, target, *shape, **options):
    @job(f"Impute + scale + one-hot, {name}", target)
    def race():
        x = feature_table(*shape, **{"missing": 0.05, **options})
        peers = {"scikit-learn": lambda: usual_transformer(x).fit_transform(x)}
        if target == 2:
            peers["pandas"] = lambda: usual_in_pandas(x)
        return Race(ours=transform(x, **USUAL), peers=peers, agree=same_but_for_divisor(len(x)))


usual_job("200,000 x 40", 3, 200_000, 30, 10)
# With this seed no mode is tied: R and the peers break ties differently.
usual_job("300 x 11", 2, 300, 6, 5, seed=0)
usual_job("300 x 2,000", 2, 300, 2_000, 0)
usual_job("100,000 x 20 text", 2, 100_000, 0, 20, text=True)
usual_job("100,000 x 20, half missing", 2, 100_000, 15, 5, missing=0.5)


def apply_job(name, target, n_rows):
    @job(f"apply_preprocessor, {name}", target)
    def race():
        x = feature_table(2_000, 30, 10, missing=0.05)
        new = feature_table(n_rows, 30, 10, missing=0.05, seed=1)
        ours, theirs = preprocess(x, verbosity=0, **USUAL), usual_transformer(x).fit(x)
        return Race(
            ours=lambda: apply_preprocessor(ours, new),
            peers={"scikit-learn": lambda: theirs.transform(new)},
            agree=same_but_for_divisor(len(x)),
        )


apply_job("one row of 40 columns", 5, 1)
apply_job("200,000 x 40", 2, 200_000)


def same_codes(ours, theirs):
    np.testing.assert_array_equal(ours.apply(lambda column: column.cat.codes), theirs)


@job("Quantile bins, 200,000 x 20")
def quantile_bins():
    x = feature_table(200_000, 20, 0)
    peers = {"pandas": lambda: x.apply(pd.qcut, q=4, labels=False)}
    return Race(ours=transform(x, numeric_quant_n=5), peers=peers, agree=same_codes)


@job("Equal-width bins, 200,000 x 20")
def equal_bins():
    x = feature_table(200_000, 20, 0)
    binner = KBinsDiscretizer(4, encode="ordinal", strategy="uniform", subsample=None)
    peers = {
        "pandas": lambda: x.apply(pd.cut, bins=4, labels=False),
        "scikit-learn": lambda: binner.fit_transform(x),
    }
    return Race(ours=transform(x, numeric_cut_n=4), peers=peers, agree=same_codes)


@job("Text to integer codes, 200,000 x 10")
def integer_codes():
    x = feature_table(200_000, 0, 10, n_levels=9, text=True)
    return Race(
        ours=transform(x, character2factor=True, factor2integer=True),
        peers={"scikit-learn": lambda: OrdinalEncoder().fit_transform(x)},
        agree=np.testing.assert_array_equal,
    )


@job("Date features and holidays, 200,000 dates")
def dates():
    days = np.random.default_rng(0).integers(15_000, 20_000, size=200_000)
    x = pd.DataFrame({"day": pd.to_datetime(days, unit="D")})
    rules = [USLaborDay, Holiday("New Year", month=1, day=1), Holiday("Yule", month=12, day=25)]

    def in_pandas():
        day = x["day"]
        holidays = AbstractHolidayCalendar(rules=rules).holidays(day.min(), day.max())
        return x.assign(
            day_weekday=day.dt.day_name().astype("category"),
            day_month=day.dt.month_name().astype("category"),
            day_year=day.dt.year,
            day_holidays=day.isin(holidays),
        )

    def agree(ours, theirs):
        ours = ours.assign(day_holidays=ours["day_holidays"] == "Holiday")
        assert all((ours[name] == theirs[name]).all() for name in theirs)

    ours = transform(x, add_date_features=True, add_holidays=True)
    return Race(ours=ours, peers={"pandas": in_pandas}, agree=agree)


def imputation_race(n_rows, n_columns, peer, **options):
    """Both fill at random or from random forests, so each must beat the mean instead."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(n_rows, 1)) + 0.3 * rng.normal(size=(n_rows, n_columns))
    gaps = rng.random(truth.shape) < 0.05
    x = pd.DataFrame(np.where(gaps, np.nan, truth)).add_prefix("x")

    def agree(*results):
        for result in results:
            assert (np.asarray(result) - truth)[gaps].std() < 0.6 * truth.std()

    peers = {"scikit-learn": lambda: peer.fit_transform(x)}
    return Race(ours=transform(x, impute=True, **options), peers=peers, agree=agree)


@job("micePMM, 20,000 x 20")
def linear_imputation():
    return imputation_race(20_000, 20, IterativeImputer(max_iter=5), impute_type="micePMM")


@job("missRanger with 50 trees, 1,000 x 6")
def forest_imputation():
    forest = RandomForestRegressor(50, max_features="sqrt", min_samples_split=6)
    peer = IterativeImputer(forest, max_iter=3)
    return imputation_race(1_000, 6, peer, impute_missRanger_params={"num.trees": 50})
