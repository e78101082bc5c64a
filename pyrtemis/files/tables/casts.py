"""Arrow's cast of a run of cells, and the checks on their bytes that make it safe."""

import re
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyrtemis.core.arrays import Array
from pyrtemis.files.tables.columns import frame_of, from_arrow, side_by_side
from pyrtemis.files.tables.notation import code_of_digits

TEXT = pa.large_string()
"""The type of all cells."""

_STACK_CELLS = 2**16
_RUN_OF_NUMBERS = re.compile(rb"(?!\d{4}-\d\d-)[-+\d.,][-+\d.,eE]*")


def is_padded(cells: pa.Array) -> bool:
    octets, bounds = _bytes_of(cells)
    if octets.min(initial=255) > ord(" "):
        return False
    return any(ord(" ") in octets.take(edges, mode="clip") for edges in (bounds, bounds - 1))


def cast_numbers(chunks: list[pa.Array], dec: str) -> pa.Array | str:
    """The numbers, or the first code among them. Any other cell raises `ArrowInvalid`."""
    octets, bounds = _bytes_of(cells := pa.concat_arrays(chunks))
    if dec != "." and ord(".") in octets:
        raise pa.ArrowInvalid("A point is no decimal mark here.")
    is_whole = ord(dec) not in octets and octets.max() <= ord("9")
    plain = pc.replace_substring(cells, ",", ".") if dec == "," and not is_whole else cells
    values = plain.cast(pa.int64() if is_whole else pa.float64())
    # Only a number past 2^53, or a cell that starts with 0 and a digit or letter, can be a code.
    numbers = np.frombuffer(values.buffers()[1], np.int64 if is_whole else float, len(values))
    is_suspect = (numbers >= 2**53) | (numbers <= -(2**53))
    zeros = np.flatnonzero(octets.take(bounds[:-1], mode="clip") == ord("0"))
    seconds = bounds.take(zeros) + 1
    goes_on = (seconds < bounds[1:].take(zeros)) & (octets.take(seconds, mode="clip") >= ord("0"))
    is_suspect[zeros[goes_on]] = True
    suspects = cells.filter(is_suspect).unique() if is_suspect.any() else ()
    return code_of_digits(map(str, suspects)) or values


def cast_in_stacks(
    columns: dict[int, pa.ChunkedArray], n_rows: int, dec: str
) -> list[pd.DataFrame]:
    """Short columns of numbers, put end to end and cast as one. A stack that fails is left out."""
    if not 0 < n_rows <= _STACK_CELLS / 2:
        return []
    alike, size = defaultdict(list), _STACK_CELLS // n_rows
    for position, cells in columns.items():
        if start := _RUN_OF_NUMBERS.fullmatch(cells.chunk(0).buffers()[2], 0, 256):
            alike[dec.encode() in start[0]].append(position)

    def cast_stack(stack: tuple[bool, list[int]]) -> pd.DataFrame | None:
        has_fractions, positions = stack
        values = None
        with suppress(pa.ArrowInvalid):
            values = cast_numbers([chunk for i in positions for chunk in columns[i].chunks], dec)
        if not isinstance(values, pa.DoubleArray if has_fractions else pa.Int64Array):
            return None
        if values.null_count and not has_fractions:  # Only the columns with gaps are nullable.
            parts = (values.slice(k * n_rows, n_rows) for k in range(len(positions)))
            return frame_of(list(zip(positions, map(from_arrow, parts), strict=True)))
        return pd.DataFrame(from_arrow(values).reshape(-1, n_rows).T, columns=positions, copy=False)

    stacks = [(key, p[i : i + size]) for key, p in alike.items() for i in range(0, len(p), size)]
    return [x for x in side_by_side(cast_stack, stacks, n_rows * len(columns)) if x is not None]


def _bytes_of(cells: pa.Array) -> tuple[Array, Array]:
    """The text of all cells, and their bounds in it. Arrow's own searches are 4 times slower."""
    _, offsets, text = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)
    return np.frombuffer(text, np.uint8, bounds[-1]), bounds
