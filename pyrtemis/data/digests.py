"""A number for each row, by which the same case is known again in any order or dtype."""

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from pyrtemis.data.table import Table

Digests = NDArray[np.uint64]
_ROWS_PER_BLOCK = 4096


def row_digests(x: Table) -> Digests:
    """Equal for rows with equal values. Tables that are compared must have one schema's kinds."""
    n_numbers = len(x.numbers)
    factors = np.random.default_rng(0).integers(2**63, size=len(x.schema), dtype=np.uint64) * 2 + 1
    digests = np.empty(x.n_rows, dtype=np.uint64)
    for start in range(0, x.n_rows, _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        # Adding 0 turns -0 into 0, and the mask leaves one NaN of the two signs.
        block = x.numbers[:, rows] + 0.0
        np.copyto(block, np.nan, where=np.isnan(block))
        bits = block.view(np.uint64)
        # A whole number's low bits are all 0, and multiplying never carries downward.
        bits ^= bits >> np.uint64(32)
        digests[rows] = np.einsum("i,ij->j", factors[:n_numbers], bits)
    for field, codes, factor in zip(
        x.schema.code_fields, x.codes, factors[n_numbers:], strict=True
    ):
        labels = hash_array(np.array([*field.levels, "\0"], dtype=object), categorize=False)
        digests += (labels * factor).take(codes)
    return digests
