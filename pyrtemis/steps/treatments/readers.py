"""How a source column is read: as numbers, as known levels, or as hash buckets."""

from typing import TypeAlias
from zlib import crc32

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Column, Field, Kind
from pyrtemis.data.table import Table


def as_labels(column: Column) -> Column:
    """Numeric codes as a factor. 100000 is level "100000" whether or not a gap made it a float."""
    if column.kind is Kind.DOUBLE:
        column = Column(Field(column.name, Kind.INTEGER), column.values)
    return column if column.kind in LABELLED else column.as_factor()


def key_of(label: str | None) -> str:
    """vtreat's key for a label, under which "NA" and "rare" are levels like any other."""
    return "NA" if label is None else f"x {label}"


@stored("NumberReader")
@frozen
class NumberReader:
    source: str

    def read(self, x: Table) -> Floats:
        return x[self.source].values


@stored("LevelReader")
@frozen
class LevelReader:
    """Slot 0 is for a missing label, the next are for `known.levels`, and the last for others."""

    known: Field

    @property
    def source(self) -> str:
        return self.known.name

    @property
    def n_slots(self) -> int:
        return len(self.known.levels) + 2

    def label(self, slot: int) -> str | None:
        return self.known.levels[slot - 1] if slot else None

    def read(self, x: Table) -> Ints:
        return np.add(as_labels(x[self.source]).codes_in(self.known), 1, dtype=np.intp)


@stored("BucketReader")
@frozen
class BucketReader:
    """A label's slot is the CRC-32 of its key, so it is the same in every process."""

    source: str
    n_slots: int

    def read(self, x: Table) -> Ints:
        column = as_labels(x[self.source])
        keys = map(key_of, [*column.levels, None])
        hashes = [crc32(key.encode(errors="replace")) for key in keys]
        return (np.array(hashes, dtype=np.intp) % self.n_slots).take(column.values)


Reader: TypeAlias = NumberReader | LevelReader | BucketReader


def digest(values: Array) -> int:
    """A number that tells one column's values from another's, whatever their order."""
    # One pattern of bits for every NaN and for both zeros, and none that adds nothing.
    bits = ~(np.fmin(values, np.inf) + 0.0).view(np.uint64)
    mixed = (bits ^ (bits >> np.uint64(33))) * np.uint64(0x9E3779B97F4A7C15)
    return int((mixed ^ (mixed >> np.uint64(29))).sum() >> np.uint64(12))
