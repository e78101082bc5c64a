"""A finding, and how numbers and metrics are written in one."""

import math
from collections.abc import Sequence

from attrs import frozen

from pyrtemis.core.numbers import dd_sci
from pyrtemis.metrics.catalog import label

WARNING, NOTE = "warning", "note"
CALIBRATE, THRESHOLD = "calibration_config=setup_Calibration()", "threshold=setup_Threshold()"


@frozen
class Finding:
    """`message` has the evidence, `plain` its everyday meaning, and `suggestion` the remedy."""

    code: str
    severity: str
    message: str
    plain: str
    suggestion: str


def figure(value: float) -> str:
    """Three decimals, but significant digits for what is tiny or runs into millions."""
    if not math.isfinite(value):
        return dd_sci(value)
    return format(
        value + 0.0, ".2g" if 0 < abs(value) < 0.001 else ".3f" if abs(value) < 1e6 else ".3e"
    )


def span(lower: float, upper: float) -> str:
    return "" if math.isnan(lower) else f"{figure(lower)} to {figure(upper)}"


def percent(share: float) -> str:
    return f"{share * 100:.6g}%"


def metric_name(metric: str) -> str:
    """A metric's name inside a sentence."""
    name = label(metric)
    return name if name.isupper() else name.lower().replace("brier", "Brier").replace("c-", "C-")


def joined(words: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def rounded(value: float, digits: int = 3) -> str:
    """To some significant digits, but with all of a whole part that is under a billion."""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}" if math.isfinite(value) else dd_sci(value)
