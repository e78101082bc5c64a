"""Codes that differ only by rounding error, which a slope or a test would take for a signal."""

import numpy as np

from pyrtemis.core.arrays import Bools, Floats

ROUNDING = 1e-10
"""The relative error that a sum over a few million rows can gather."""


def flattened(codes: Floats, used: Bools, size: Floats | float) -> Floats:
    """Give one value to each row of `codes` whose `used` entries differ only by rounding error.

    `size` is that of the numbers from which the codes were computed. Other rows keep every digit.
    """
    error = ROUNDING * size
    first = codes[np.arange(len(codes)), used.argmax(axis=1), None]
    apart = np.abs(codes - first) > error
    moves = (apart & used).any(axis=1, keepdims=True)
    if moves.all():
        return codes
    return np.where(moves | apart, codes, np.where(np.abs(first) > error, first, 0))
