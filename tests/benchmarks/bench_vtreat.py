"""`pyrtemis.vtreat` beside R's vtreat, which needs the `Rscript` on PATH."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pyrtemis import r, vtreat
from tests.benchmarks.harness import Race, Timed, job

# The first call is not timed, since R compiles functions as it meets them.
IN_R = """
suppressMessages(library(vtreat))
x <- read.csv(path <- commandArgs(trailingOnly = TRUE))
columns <- setdiff(names(x), c("y", "high"))
run <- function(x) {{ set.seed(1); {call} }}
invisible(run(head(x, 300)))
start <- Sys.time()
result <- run(x)
cat(as.numeric(Sys.time() - start, units = "secs"))
write.csv(data.frame(result), path, row.names = FALSE)
"""
CODES = ["PiecewiseV", "knearest", "clean", "catN", "catP"]
CALLS = {
    "value_variables_N": (
        lambda x, columns: vtreat.value_variables_N(x, columns, "y")["rsq"],
        f"value_variables_N(x, columns, 'y', codeRestriction = c{(*CODES,)})$rsq",
    ),
    "value_variables_C": (
        lambda x, columns: vtreat.value_variables_C(x, columns, "high", 1)["rsq"],
        "value_variables_C(x, columns, 'high', 1)$rsq",
    ),
    "NumericOutcomeTreatment.fit_transform": (
        lambda x, columns: vtreat.NumericOutcomeTreatment(
            var_list=columns, outcome_name="y"
        ).fit_transform(x)["g_catN"],
        "NumericOutcomeTreatment(var_list = columns, outcome_name = 'y')$fit_transform(x)$g_catN",
    ),
    "design_missingness_treatment and prepare": (
        lambda x, _: vtreat.prepare(vtreat.design_missingness_treatment(x), x)["x0"],
        "prepare(design_missingness_treatment(x), x)$x0",
    ),
    "track_values and novel_value_summary": (
        lambda x, _: (
            vtreat.novel_value_summary(x, vtreat.track_values(x[:50], "g"))["row_index"] + 1
        ),
        "novel_value_summary(x, track_values(head(x, 50), 'g'))$row_index",
    ),
}


def curved(n_rows):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(n_rows, 5))).add_prefix("x")
    levels = rng.integers(30, size=n_rows)
    y = np.cos(2 * x["x0"]) + x["x1"] + levels % 3 + rng.normal(size=n_rows)
    return x.assign(g=[f"g{level}" for level in levels], y=y, high=(y > 1).astype(int))


def race(ours, call, n_rows):
    x = curved(n_rows)

    def here():
        r.set_seed(1)
        return ours(x, x.columns[:-2])

    def in_r():
        with TemporaryDirectory() as folder:
            x.to_csv(path := Path(folder, "x.csv"), index=False)
            seconds = subprocess.check_output(["Rscript", "-e", IN_R.format(call=call), path])
            return Timed(float(seconds), pd.read_csv(path).iloc[:, 0])

    agree = partial(np.testing.assert_allclose, atol=1e-6)
    return Race(ours=here, peers={"R's vtreat": in_r}, agree=agree)


for name, calls in CALLS.items() if shutil.which("Rscript") else ():
    for n_rows in 500, 30_000:
        job(f"{name}, {n_rows:,} x 6")(partial(race, *calls, n_rows))
