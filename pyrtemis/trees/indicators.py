"""Features of two values, which are most of what treatments make of text, packed 32 to a word.

Looking up a node's rows costs more than adding them up. Packed features share that look-up.
"""

from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Bools, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.trees.tally import KeyTally

_PER_WORD = 32


class Packed(NamedTuple):
    places: Ints
    """Each feature's place among those packed, or -1."""
    words: Ints
    """A column for each case, with two bits for each key: a gap's, or one of the two values'."""

    @classmethod
    def of(cls, keys: Array, firsts: Ints) -> "Packed":
        """From those of `Ranks`."""
        packed, places = np.flatnonzero(np.diff(firsts) == 3), np.full(len(keys), -1)
        places[packed] = np.arange(len(packed))
        words = np.zeros((len(packed[::_PER_WORD]), keys.shape[1]), np.int64)
        for lane in range(min(len(packed), _PER_WORD)):
            some = keys[packed[lane::_PER_WORD]]
            words[: len(some)] |= some.astype(np.int64) << 2 * lane
        return cls(places, words)


class NodeWords(NamedTuple):
    """The words of the node in hand, each row of which is looked up when it is first needed."""

    words: Ints
    is_known: Bools


@lean
def add_up_indicator(
    tally: KeyTally, every: Packed, node: NodeWords, feature: int, rows: Array, amounts: Ints
) -> int:
    """As `add_up`."""
    block, lane = divmod(every.places[feature], _PER_WORD)
    words, own = every.words[block], node.words[block]
    if not node.is_known[block]:
        node.is_known[block] = True
        for i in range(len(rows)):
            own[i] = words[rows[i]]
    total, ones, twos, one, two = 0, 0, 0, 1 << 2 * lane, 2 << 2 * lane
    for i in range(len(rows)):
        total += amounts[i]
        ones += amounts[i] * (own[i] & one != 0)
        twos += amounts[i] * (own[i] & two != 0)
    n_met = 0
    for key, amount in enumerate((total - ones - twos, ones, twos)):
        tally.keys[n_met], tally.sums[n_met] = key, amount
        n_met += amount != 0
    return n_met
