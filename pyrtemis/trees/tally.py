"""A node's rows summed by key, in order of key, with no sort and no branch on their values."""

from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.compiled import lean
from pyrtemis.trees.bits import LANES, count_ones, lanes_below

_NO_KEY = 2**32 - 1


class KeyTally(NamedTuple):
    """The result is the start of `keys` and of `sums`. The rest is room to work in."""

    keys: Array
    sums: Ints
    own: Array
    slots: Array
    slot_sums: Ints
    words: Ints
    before: Array


def new_tally(n_keys: int) -> KeyTally:
    """For at most `n_keys` keys, and as many rows."""
    size = max(n_keys + 1, LANES)
    keys, own, slots, before = np.zeros((4, size), np.uint32)
    sums, slot_sums, words = np.zeros((3, size), np.int64)
    return KeyTally(keys, sums, own, slots, slot_sums, words, before)


@lean
def add_up(tally: KeyTally, keys: Array, n_keys: int, rows: Array, amounts: Ints) -> int:
    """Sum each row's amount, which is not 0, under its key. Returns the number of keys met.

    Each key gets a slot, in order, though slots may stay empty: the key itself where rows are
    many, and otherwise the number of the node's keys that lie below it.
    """
    n, own, slots = len(rows), tally.own, tally.slots
    is_dense = n_keys <= 2 * n
    if is_dense:
        n_slots = n_keys
        for i in range(n):
            tally.slot_sums[keys[rows[i]]] += amounts[i]
    else:
        for i in range(n):
            own[i] = keys[rows[i]]
        n_slots = n if n <= LANES else _find_slots(tally, n, n_keys)
        for i in range(n):
            slot = count_ones(lanes_below(own, own[i]) & ~(-1 << n)) if n <= LANES else slots[i]
            tally.slot_sums[np.uint32(slot)] += amounts[i]
            tally.keys[np.uint32(slot)] = own[i]
    n_met = np.uint64(0)
    for slot in range(n_slots):
        total, tally.slot_sums[slot] = tally.slot_sums[slot], 0
        tally.keys[n_met], tally.sums[n_met] = slot if is_dense else tally.keys[slot], total
        n_met += np.uint64(total != 0)
    return np.int64(n_met)  # type: ignore[return-value]


@lean
def take_in(tally: KeyTally, keys: Array, rows: Array) -> tuple[int, int]:
    """Look up the rows' keys for `add_up_sides`. Returns the lowest and the highest."""
    low, high = np.uint32(_NO_KEY), np.uint32(0)
    for i in range(len(rows)):
        tally.own[i] = keys[rows[i]]
    for i in range(len(rows)):
        low, high = min(low, tally.own[i]), max(high, tally.own[i])
    return np.int64(low), np.int64(high)  # type: ignore[return-value]


@lean
def add_up_sides(tally: KeyTally, n_rows: int, amounts: Ints, cut: int) -> int:
    """As `add_up`, for one cut alone: the keys on each side count as the one nearest to it."""
    below, above, left, total = 0, _NO_KEY, 0, 0
    for i in range(n_rows):
        key, is_left = int(np.int64(tally.own[i])), tally.own[i] <= cut
        below, above = max(below, key * is_left), min(above, _NO_KEY if is_left else key)
        left, total = left + amounts[i] * is_left, total + amounts[i]
    tally.keys[0], tally.keys[1], tally.sums[0], tally.sums[1] = below, above, left, total - left
    return 2


@lean
def _find_slots(tally: KeyTally, n: int, n_keys: int) -> int:
    """Rank the keys by their first bits, and refine that by six more bits at a time.

    Each rank so far has a word, with a bit set for each way in which its keys go on. The new rank
    is the number of set bits before a key's own.
    """
    own, slots, words, before = tally.own, tally.slots, tally.words, tally.before
    shift = 6
    while n_keys >> shift > 2 * n:
        shift += 6
    n_slots = (n_keys >> shift) + 1
    for i in range(n):
        slots[i] = own[i] >> shift
    while shift:
        shift -= 6
        for i in range(n):
            words[slots[i]] |= 1 << (np.int64(own[i]) >> shift & 63)
        n_words, n_slots = n_slots, 0
        for word in range(n_words):
            before[word] = n_slots
            n_slots += count_ones(words[word])
        for i in range(n):
            lower = words[slots[i]] & ~(-1 << (np.int64(own[i]) >> shift & 63))
            slots[i] = before[slots[i]] + count_ones(lower)
        for word in range(n_words):
            words[word] = 0
    return n_slots
