"""Identical rows on both sides of a split, beyond those that coarse columns give by chance."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.audit.ties import sorted_columns, surprise
from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column
from pyrtemis.data.digests import odd_numbers
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases

_FEWEST_SETS = 3
_SHARE_CONTRADICTED = 0.1
_ODDS_AGAINST_CHANCE = 1_000
_PROBES = 24
_NEAR_SHARE, _NEAR_NATS = 0.25, 3.0
"""Rows are near if they differ in no more of a row's information than either of these."""


@stored("LeakCopies")
@frozen
class Copies:
    """`n_exposed` of the `n_tested` rows had a copy in training. `example` holds two positions."""

    n_exposed: int
    n_tested: int
    example: tuple[int, int]


def find_copies(cases: Cases, sides: Ints, sample: Ints) -> tuple[Copies, Ints] | None:
    """The evidence, if there is any, and the rows that repeat an earlier one."""
    *features, outcome = _blocks(cases)
    twins, twin_sets = _alike(np.arange(cases.n_rows), np.zeros_like(sides), features)
    if not len(twins):
        return None
    rows, sets = _alike(twins, twin_sets, [outcome])
    originals = _firsts(rows, sets)
    apart = sides[rows] != sides[originals]
    parted, surplus = np.unique(sets[apart]), rows[rows != originals]
    if len(parted) < _FEWEST_SETS:
        return None
    # Rows whose features agree by chance often differ in outcome. Copies never do.
    differ = outcome[0, twins] != outcome[0, _firsts(twins, twin_sets)]
    if len(np.unique(twin_sets[differ])) > max(len(parted) * _SHARE_CONTRADICTED, 1):
        return None
    information = _information(cases, sample)
    # The pairs of identical rows that independent columns would give, if those are more.
    independent = math.comb(cases.n_rows, 2) * math.exp(-min(information.sum(), 200))
    chance = max(_pairs_by_chance(cases, int(information.argmax())), independent)
    if len(surplus) < 2 * chance or surprise(len(surplus), chance) < math.log(_ODDS_AGAINST_CHANCE):
        return None
    # Correlated columns give more. But chance that makes two rows equal makes many more nearly
    # equal, whereas a copied row stands alone.
    probes = [rows[sets == each] for each in parted[:: math.ceil(len(parted) / _PROBES)]]
    if sum(_have_neighbour(cases, probes, information)) > len(probes) / 3:
        return None
    n_exposed = np.count_nonzero(sides[rows[np.isin(sets, parted)]])
    example = int(originals[apart][0]), int(rows[apart][0])
    return Copies(int(n_exposed), int(np.count_nonzero(sides)), example), surplus


def _blocks(cases: Cases) -> list[Array]:
    """The features, then the outcome. Doubles are given as their bits, so that NaN equals NaN."""
    blocks = cases.x.numbers, cases.x.codes, cases.outcome.identities[None]
    return [block.view(np.int64) if block.dtype.kind == "f" else block for block in blocks]


def _alike(rows: Ints, sets: Ints, blocks: list[Ints]) -> tuple[Ints, Ints]:
    """Split sets of rows by a hash of more columns, and drop each row that is left alone.

    Most tables have no rows left after their first few columns.
    """
    factors = odd_numbers(sum(map(len, blocks))).view(np.int64)[:, None]
    for block in blocks:
        while len(block) and len(rows):
            step = max(5_000 // len(rows), 32 // block.itemsize)
            bits, block = block[:step].take(rows, axis=1).astype(np.int64, copy=False), block[step:]
            # A whole number's low bits are all 0, and multiplying never carries downward.
            bits ^= (bits >> 32) & (2**32 - 1)
            bits *= factors[: len(bits)]
            factors = factors[len(bits) :]
            sets = pd.factorize(sets + bits.sum(axis=0))[0]
            repeated = np.bincount(sets)[sets] > 1
            rows, sets = rows[repeated], sets[repeated]
    return rows, sets


def _firsts(rows: Ints, sets: Ints) -> Ints:
    """For each row, the first row of its set."""
    firsts = np.full(sets.max(initial=0) + 1, np.iinfo(rows.dtype).max)
    np.minimum.at(firsts, sets, rows)
    return firsts[sets]


def _information(cases: Cases, sample: Ints) -> Floats:
    """For each row of `_blocks`, minus the log of the chance that two cases agree in it."""
    places, tied_pairs = np.arange(1, len(sample)), []
    outcome = Column(cases.outcome.field, cases.outcome.identities)
    for table in cases.x, Table.of([outcome], cases.n_rows):
        for _, keys, _ in sorted_columns(table, sample):
            starts = np.maximum.accumulate(places * (keys[:, 1:] != keys[:, :-1]), axis=1)
            tied_pairs.append((places - starts).sum(axis=1))
    information: Floats = -np.log(np.concatenate(tied_pairs).clip(1) / math.comb(len(sample), 2))
    return information


def _pairs_by_chance(cases: Cases, finest: int) -> float:
    """Rows that tie in the finest column agree in the others as often as rows a step apart."""
    rest: list[Ints] = []
    for block in _blocks(cases):
        if 0 <= finest < len(block):
            _, ranks, counts = np.unique(block[finest], return_inverse=True, return_counts=True)
            rest += block[:finest], block[finest + 1 :]
        else:
            rest.append(block)
        finest -= len(block)
    rows, sets = _alike(np.arange(cases.n_rows), np.zeros_like(ranks), rest)
    keys, sizes = np.unique(sets * (len(counts) + 1) + ranks[rows], return_counts=True)
    share = (sizes[:-1] * sizes[1:]) @ (np.diff(keys) == 1) / max(counts[:-1] @ counts[1:], 1)
    return float(share * (counts @ (counts - 1)) / 2)


def _have_neighbour(cases: Cases, probes: list[Ints], information: Floats) -> Iterator[bool]:
    """For each set of identical rows, whether some other row is near them."""
    columns = [column for block in _blocks(cases) for column in block]
    radius = min(_NEAR_SHARE * information.sum(), _NEAR_NATS)
    order = np.argsort(-information, kind="stable").tolist()
    for rows in probes:
        near = np.delete(np.arange(cases.n_rows), rows)
        distances = np.zeros(len(near))
        for j in order:
            distances += information[j] * (columns[j].take(near) != columns[j][rows[0]])
            within = distances <= radius
            near, distances = near[within], distances[within]
            if not len(near):
                break
        yield bool(len(near))
