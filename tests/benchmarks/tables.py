"""Synthetic tables for the benchmarks."""

import numpy as np
import pandas as pd


def mixed_table(n_rows, n_numeric, n_factors, *, n_levels=4, missing=0.0, text=False, seed=0):
    """Features `x0`..., `g0`... and a binary outcome `y` that depends on a few of each."""
    rng = np.random.default_rng(seed)
    columns, signal = {}, rng.logistic(size=n_rows)
    for j in range(n_numeric):
        values = rng.normal(size=n_rows)
        signal += values / (j + 1) * (j < 5)
        columns[f"x{j}"] = np.where(rng.random(n_rows) < missing, np.nan, values * (j + 1) + j)
    for j in range(n_factors):
        codes = rng.integers(n_levels, size=n_rows)
        signal += rng.normal(size=n_levels)[codes] / 2 * (j < 3)
        codes[rng.random(n_rows) < missing] = -1
        factor = pd.Categorical.from_codes(codes, [f"level{k}" for k in range(n_levels)])
        columns[f"g{j}"] = factor.astype(object) if text else factor
    columns["y"] = pd.Categorical.from_codes((signal > 0.5).astype(int), ["No", "Yes"])
    return pd.DataFrame(columns).infer_objects()
