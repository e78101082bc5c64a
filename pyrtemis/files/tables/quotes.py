"""How a text uses quotation marks. Arrow takes any use of them, and would misread a wrong one."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import SEEK_CUR

import numpy as np
import pyarrow as pa

from pyrtemis.core.arrays import Array
from pyrtemis.core.threads import in_threads
from pyrtemis.files.tables.sources import Source

_BLOCK_BYTES = 2**20


def scan_quotes(source: Source, sep: str, quote: str) -> tuple[bool, bool]:
    """Whether some mark is stray, and whether marks enclose a line end.

    A mark is stray unless it encloses a whole cell or is doubled inside one. This pass also checks
    that the text is UTF-8, far quicker than Arrow does cell by cell.
    """

    def scan(span: tuple[int, int]) -> tuple[list[bool], bool, bool]:
        """A block's strays if it starts outside and inside marks; breaks; an odd count."""
        if not (block := source.read(*span).removeprefix(BOM_UTF8)).isascii():
            block.decode()
        if quote.encode() not in block:
            return [False, False], False, False
        # A bit stands for each byte, in words of 64.
        octets = np.frombuffer(block.ljust(len(block) // 64 * 64 + 64, b"\n"), np.uint8)
        quotes, feeds, returns, seps = (
            np.packbits(octets == ord(mark), bitorder="little").view("<u8")
            for mark in (quote, "\n", "\r", sep)
        )
        beside = quotes << 1 | np.roll(quotes, 1) >> 63 | quotes >> 1 | np.roll(quotes, -1) << 63
        must_be_inside, odd = beside & ~(quotes | feeds | returns | seps), _odd_so_far(quotes)
        strays = [bool((must_be_inside & outside).any()) for outside in (~odd, odd)]
        return strays, bool(((feeds | returns) & odd).any()), bool(odd[-1] >> np.uint64(63))

    is_inside = has_stray = has_break = False
    for strays, breaks, is_odd in in_threads(scan, _blocks(source), pa.cpu_count()):
        has_stray |= strays[is_inside]
        has_break |= breaks
        is_inside ^= is_odd
    return has_stray or is_inside, has_break


def _blocks(source: Source) -> Iterator[tuple[int, int]]:
    """The length and start of each run of whole lines."""
    with source.open() as stream:
        while stream.read(1):
            start = stream.tell() - 1
            yield stream.seek(_BLOCK_BYTES, SEEK_CUR) + len(stream.readline()) - start, start


def _odd_so_far(bits: Array) -> Array:
    """`np.logical_xor.accumulate`, for packed bits."""
    for shift in 1, 2, 4, 8, 16, 32:
        bits = bits ^ bits << shift
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> 63)
    return bits


def with_doubled_quotes(content: bytes) -> bytes:
    """R's `write.table` escapes a quotation mark, where other programs double it."""
    return content if re.search(rb'[^\\\s,;|]""', content) else content.replace(b'\\"', b'""')


def unpadded(content: bytes, sep: str, quote: str) -> bytes:
    """Without the spaces outside quotes that pad cells or line them up."""
    mark, ends = re.escape(quote), rf"\r\n{re.escape(sep)}"
    quoted = rf"(?<![^ {ends}])(?:{mark}[^{mark}]*{mark})+"
    leading, trailing = rf"(?<![^\r\n{re.escape(sep.strip(' '))}]) +", rf"(?<! ) +(?![^{ends}])"
    pattern = f"({quoted})|{leading}|{trailing}"
    return re.sub(pattern.encode(), rb"\1", content.removeprefix(BOM_UTF8))
