"""Numbers as a journal prints them."""

import math

import pandas as pd

from pyrtemis.assessing.wording import figure, percent, rounded

_MOST_DECIMALS, _FIXED_BELOW = 8, 1e9


def with_intervals(table: pd.DataFrame, heading: str, level: float = 0.95) -> dict[str, list[str]]:
    """Two columns of text, from those of the estimates, their lower ends and their upper ends."""
    texts = [_alike(*row) for row in table.to_numpy(dtype=float)]
    return {
        heading: [estimate for estimate, _, _ in texts],
        f"{percent(level)} interval": [f"{a} to {b}" * (a != "NA") for _, a, b in texts],
    }


def _alike(estimate: float, lower: float, upper: float) -> list[str]:
    """With the same decimals: those that tell the ends apart, and three digits or more."""
    numbers, width, size = (estimate, lower, upper), upper - lower, abs(estimate)
    if not 0 < width < _FIXED_BELOW:
        return list(map(figure, numbers))
    decimals = max(1 - math.floor(math.log10(width)), 3 if size < 10 else int(size < 100))
    # An end that is near 0, as a ratio's can be, must not read as 0.
    if decimals > _MOST_DECIMALS or (lower > 0 and not round(lower, decimals)):
        return list(map(rounded, numbers))
    return [f"{number:z,.{decimals}f}" for number in numbers]


def p_values(values: "pd.Series[float]") -> list[str]:
    return ["<0.001" if p < 0.001 else ">0.999" if p > 0.999 else figure(p) for p in values]
