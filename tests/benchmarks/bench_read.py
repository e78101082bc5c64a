"""Reading files and checking tables, against pandas."""

import csv
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal

from pyrtemis import check_data, features, read
from tests.benchmarks.harness import WRAPPED, Race, job
from tests.benchmarks.tables import mixed_table


@cache
def scratch():
    """A folder that lasts until the process ends."""
    return TemporaryDirectory()


def reading(x, ending, write, peer):
    path = Path(scratch().name, f"table{ending}")
    write(x, path, index=False)
    return Race(
        ours=lambda: read(path, verbosity=0),
        peers={"pandas": lambda: peer(path)},
        agree=assert_frame_equal,
    )


def reading_csv(x):
    return reading(x, ".csv", pd.DataFrame.to_csv, pd.read_csv)


@job("read, CSV, 300 x 12", WRAPPED)
def small_csv():
    return reading_csv(mixed_table(300, 6, 5))


@job("read, CSV, 200,000 x 16", WRAPPED)
def large_csv():
    return reading_csv(mixed_table(200_000, 10, 5, missing=0.02))


@job("read, CSV, 200,000 x 8 with an id column", WRAPPED)
def csv_with_ids():
    x = mixed_table(200_000, 3, 3).round(2)
    return reading_csv(x.assign(id=[f"case-{i}" for i in range(len(x))]))


@job("read, CSV, 200,000 x 9, text in quotes as R writes it", WRAPPED)
def quoted_csv():
    write = partial(pd.DataFrame.to_csv, quoting=csv.QUOTE_NONNUMERIC)
    return reading(mixed_table(200_000, 4, 4), ".csv", write, pd.read_csv)


@job("read, CSV, 200,000 x 13 with dates", WRAPPED)
def csv_with_dates():
    x = mixed_table(200_000, 6, 5, missing=0.02).round(3)
    x["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(x)) % 1500, "D")
    return reading(x, ".csv", pd.DataFrame.to_csv, partial(pd.read_csv, parse_dates=["seen"]))


@job("read, CSV, 300,000 x 16 whole numbers", WRAPPED)
def whole_csv():
    counts = np.random.default_rng(0).integers(100, size=(300_000, 16))
    return reading_csv(pd.DataFrame(counts).add_prefix("x"))


@job("read, CSV, 200 x 5,000", WRAPPED)
def wide_csv():
    return reading_csv(mixed_table(200, 4_999, 0).round(3))


@job("read, Parquet, 500,000 x 16", WRAPPED)
def parquet():
    x = mixed_table(500_000, 10, 5, missing=0.02)
    return reading(x, ".parquet", pd.DataFrame.to_parquet, pd.read_parquet)


@job("read, Excel, 3,000 x 12", 3.0)
def workbook():
    return reading(mixed_table(3_000, 6, 5), ".xlsx", pd.DataFrame.to_excel, pd.read_excel)


def checking(x):
    def ours():
        found = check_data(x)
        return found.n_constant, found.n_duplicates, found.n_cols_anyna, found.n_na

    def with_pandas():
        missing = x.isna().sum()
        constant = sum((column == column.iloc[0]).all() for _, column in x.items())
        return constant, x.duplicated().sum(), (missing > 0).sum(), missing.sum()

    return Race(ours=ours, peers={"pandas": with_pandas}, agree=np.testing.assert_equal)


@job("check_data, 300 x 12")
def small_check():
    return checking(mixed_table(300, 6, 5, missing=0.02))


@job("check_data, 500,000 x 31")
def large_check():
    return checking(mixed_table(500_000, 20, 10, missing=0.02, text=True))


@job("check_data, 500,000 x 13 coarse columns, many duplicates")
def coarse_check():
    x = features(mixed_table(500_000, 3, 10, n_levels=2))
    return checking(x.round(-1).astype({"x0": int, "x1": int}).assign(site=1))
