"""A number for each row, by which the same case is known again in any order or dtype."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from pyrtemis.data.table import Table

Digests = NDArray[np.uint64]
_ROWS_PER_BLOCK = 4096


def row_digests(x: Table) -> Digests:
    """Equal for rows with equal values. Tables that are compared must have one schema's kinds."""
    n_numbers = len(x.numbers)
    factors = odd_numbers(len(x.schema))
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
    labels = [label for field in x.schema.code_fields for label in (*field.levels, "\0")]
    hashes, start = hash_array(np.array(labels, dtype=object), categorize=False), 0
    for field, codes, factor in zip(
        x.schema.code_fields, x.codes, factors[n_numbers:], strict=True
    ):
        digests += (hashes[start : (start := start + len(field.levels) + 1)] * factor).take(codes)
    return digests


@lru_cache(4)
def odd_numbers(n: int) -> Digests:
    """Random ones, but always the same, by which the parts of a hash are multiplied."""
    odd: Digests = np.random.default_rng(0).integers(2**63, size=n, dtype=np.uint64) * 2 + 1
    return odd
