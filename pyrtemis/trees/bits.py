"""Work on machine words that numba has no name for. LLVM finds each processor's instructions."""

from typing import Any

import numpy as np

from pyrtemis.core.arrays import Array
from pyrtemis.core.compiled import instruction, lean

LANES = 32


@instruction
def count_ones(_: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@instruction
def lanes_below(_: Any, keys: Any, key: Any) -> Any:
    """A word whose bit `i` says if `keys[i] < key`, for the first `LANES` unsigned keys at once."""
    from llvmlite import ir
    from numba import int64

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        start, bound = context.make_array(keys)(context, builder, arguments[0]).data, arguments[1]
        vector, lane = ir.VectorType(bound.type, LANES), ir.IntType(32)
        each = builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
        one = builder.insert_element(vector(None), bound, lane(0))
        bounds = builder.shuffle_vector(one, one, ir.VectorType(lane, LANES)(None))
        below = builder.bitcast(builder.icmp_unsigned("<", each, bounds), ir.IntType(LANES))
        return builder.zext(below, ir.IntType(64))

    return int64(keys, key), build


@lean
def uniform(state: Array) -> float:
    """The next number in [0, 1) from SplitMix64 (Steele, Lea and Flood, 2014)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    word = state[0]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53
