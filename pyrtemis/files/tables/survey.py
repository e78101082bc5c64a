"""One quick pass over a text's bytes, for what pandas's parser would hide or leave undone."""

from collections.abc import Iterator
from io import BytesIO

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from pyrtemis.core.arrays import Bools
from pyrtemis.core.errors import FileError
from pyrtemis.files.tables.layout import Text

HIDDEN_ZERO = "\x02"
"""Stands in for a leading zero while pandas parses, which would else read 02139 as a number."""

_BLOCK_BYTES = 2**17


@frozen
class Survey:
    """What a text holds anywhere."""

    n_bytes: int
    n_separators: int
    has_quotes: bool
    has_padding: bool
    has_leading_zeros: bool


def survey(text: Text) -> Survey:
    n_bytes, n_separators, quotes, padding, zeros = 0, 0, False, False, False
    for block, octets in _blocks(text):
        if b"\0" in block or HIDDEN_ZERO.encode() in block:
            raise FileError(
                "it holds control characters, so it is not text in this encoding. If it is text, "
                "name its encoding, as in encoding='utf-16-le'."
            )
        n_bytes += len(block)
        n_separators += int(np.count_nonzero(octets == ord(text.sep)))
        edges = _edges(octets, text)
        quotes = quotes or text.quote.encode() in block
        padding = padding or (b" " in block and _has_padding(octets, edges))
        zeros = zeros or bool(_leading_zeros(octets, edges).any())
    return Survey(n_bytes, n_separators, quotes, padding, zeros)


def hide_leading_zeros(text: Text) -> bytes:
    hidden = BytesIO()
    for _, octets in _blocks(text):
        copy = octets.copy()
        copy[:-1][_leading_zeros(octets, _edges(octets, text))] = ord(HIDDEN_ZERO)
        hidden.write(copy.data)
    return hidden.getvalue()


def _blocks(text: Text) -> Iterator[tuple[bytes, NDArray[np.uint8]]]:
    """Whole lines, few enough at a time to stay in the processor's cache."""
    with text.open() as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            yield block, np.frombuffer(block, np.uint8)


def _edges(octets: NDArray[np.uint8], text: Text) -> Bools:
    """The bytes next to which a cell's value may begin or end."""
    edges: Bools = (octets <= ord(" ")) | (octets == ord(text.sep)) | (octets == ord(text.quote))
    return edges


def _has_padding(octets: NDArray[np.uint8], edges: Bools) -> bool:
    spaces = octets == ord(" ")
    beside_edge = (spaces[1:] & edges[:-1]) | (spaces[:-1] & edges[1:])
    return bool(spaces[0] or spaces[-1] or beside_edge.any())


def _leading_zeros(octets: NDArray[np.uint8], edges: Bools) -> Bools:
    """For each byte but the last, whether it is a zero between an edge and a digit."""
    found: Bools = (octets[:-1] == ord("0")) & (octets[1:] - np.uint8(ord("0")) < 10)
    found[1:] &= edges[:-2]
    return found
