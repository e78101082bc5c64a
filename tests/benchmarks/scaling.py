"""How time and memory grow with rows, columns and levels: python -m tests.benchmarks.scaling"""

import warnings

from tabulate import tabulate

import pyrtemis as rt
from tests.benchmarks.harness import duration, peak_megabytes, timed
from tests.benchmarks.tables import mixed_table

HEADERS = ["Job", "Rows", "Columns", "Levels", "Time", "Peak MB", "Peak / design matrix"]


def glm(x):
    scaled = rt.setup_SupervisedPreprocessor(scale=True)
    options = {"hyperparameters": rt.setup_GLM(), "outer_resampling_config": rt.setup_KFold(seed=1)}
    return rt.train(x, preprocessor_config=scaled, verbosity=0, **options)


def preprocess(x):
    options = {"impute": True, "impute_type": "meanMode", "scale": True, "one_hot": True}
    return rt.preprocess(x, exclude="y", verbosity=0, **options)


def treat(x):
    return rt.treat(x, seed=1, verbosity=0)


ROWS = [(n_rows, 30, 10, 5) for n_rows in (20_000, 200_000, 2_000_000)]
COLUMNS = [(20_000, 300, 100, 5)]
JOBS = [
    ("10-fold scaled GLM", glm, [*ROWS, *COLUMNS, (200_000, 10, 1, 100), (200_000, 10, 1, 1000)]),
    ("Impute, scale, one-hot", preprocess, [*ROWS, *COLUMNS]),
    ("Treatments", treat, [*ROWS, *COLUMNS, *((200_000, 0, 5, k) for k in (1000, 10_000))]),
]


def measure(name, call, n_rows, n_numeric, n_factors, n_levels):
    x = mixed_table(n_rows, n_numeric, n_factors, n_levels=n_levels)
    call(x.head(2000))
    seconds = min(timed(lambda: call(x))[0] for _ in range(1 if n_rows > 10**6 else 2))
    peak = peak_megabytes(lambda: call(x))
    design = n_rows * (1 + n_numeric + n_factors * (n_levels - 1)) * 8 / 1e6
    shape = [f"{n:,}" for n in (n_rows, n_numeric + n_factors, n_levels)]
    return [name, *shape, duration(seconds), f"{peak:,.0f}", f"{peak / design:.2f}" * (call is glm)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [measure(name, call, *shape) for name, call, shapes in JOBS for shape in shapes]
    print(tabulate(rows, HEADERS, tablefmt="github", disable_numparse=True))
