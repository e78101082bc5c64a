"""Numbers as text, by the rules of R's `format()` and of rtemis."""

import math
from collections.abc import Sequence


def format_numbers(
    values: Sequence[float],
    digits: int = 7,
    *,
    nsmall: int = 0,
    scientific: bool | None = None,
    trim: bool = True,
) -> list[str]:
    """Format numbers alike, as R's `format()` does.

    All get the fewest decimals that show each to `digits` significant digits, in scientific
    notation if that is narrower. NaN stands for R's `NA`. Without `trim`, finite numbers are
    padded to the width that R allows them, which can be more than any needs.
    """
    shapes = [_shape(value, digits) for value in values if math.isfinite(value)]
    decimals = max((max(needed - power - 1, 0) for _, power, needed in shapes), default=0)
    mantissa = max((needed - 1 for _, _, needed in shapes), default=0)
    whole = max((whole for whole, _, _ in shapes), default=0)
    exponent = 5 if any(abs(power) >= 100 for _, power, _ in shapes) else 4
    sign = any(-math.inf < value < 0 for value in values)
    width = sign + 1 + (mantissa and mantissa + 1) + exponent
    if scientific or (scientific is None and whole + (decimals and decimals + 1) > width):
        spec = f".{mantissa}e"
    else:
        decimals = max(decimals, nsmall)
        spec, width = f".{decimals}f", whole + (decimals and decimals + 1)
    spec = spec if trim else f"{width}{spec}"
    return [format(v + 0.0, spec) if math.isfinite(v) else _not_finite(v) for v in values]


def _shape(value: float, digits: int) -> tuple[int, int, int]:
    """A number's width before the point, its power of ten, and the significant digits it needs."""
    mantissa, exponent = format(abs(value), f".{digits - 1}e").split("e")
    power = int(exponent)
    # 99999 is 1e+05 to four digits, but written out it does not round up.
    short = 0 < power <= 22 and abs(value) < 10.0**power - 0.5 / 10.0 ** max(digits - power, 0)
    whole = (value < 0) + max(power + 1 - short, 1)
    return whole, power, max(len(mantissa.replace(".", "").rstrip("0")), 1)


def _not_finite(value: float) -> str:
    return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def as_character(value: float) -> str:
    """A double as R's `as.character()` writes it: `2`, `0.1`, `1e+05`."""
    return format_numbers([value], 15)[0]


def round_decimals(value: float, decimals: int) -> float:
    """R's `round()`: the nearer of the two neighbouring decimals as doubles, the even on a tie."""
    scale = 10.0**decimals
    if not math.isfinite(scaled := value * scale):
        return value
    below, above = math.floor(scaled), math.ceil(scaled)
    down, up = value - below / scale, above / scale - value
    return (below if down < up or (down == up and below % 2 == 0) else above) / scale


def dd_sci(value: float, decimals: int = 2) -> str:
    """A number as rtemis prints it: fixed decimals, or scientific if very large or small."""
    if not math.isfinite(value):
        return _not_finite(value)
    if abs(value) >= 1e6:
        return format_numbers([value], decimals, scientific=True)[0]
    # rtemis tests the value at two decimals, however many it is about to show.
    if value != 0 and round_decimals(value, 2) == 0:
        return format_numbers([value], 2, scientific=True)[0]
    return format_numbers([round_decimals(value, decimals)], nsmall=decimals)[0]
