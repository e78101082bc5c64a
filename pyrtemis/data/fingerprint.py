"""rtemis's fingerprint of the table that something was fitted on."""

from hashlib import sha256
from typing import ClassVar

from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.listing import listing
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored


@stored("DataFingerprint")
@frozen
class DataFingerprint(Record):
    """By which a table of numbers is known again, in any dtype. The hash is not R's."""

    algorithm: ClassVar[str] = "sha256"
    method: ClassVar[str] = "object"

    hash: str
    n_rows: int
    column_names: tuple[str, ...]

    @classmethod
    def of(cls, names: tuple[str, ...], block: Floats) -> "DataFingerprint":
        digest = sha256(ascii(names).encode())
        for column in block:
            digest.update((column + 0.0).data)  # Adding 0 turns -0 into 0.
        return cls(digest.hexdigest(), block.shape[1], names)

    @property
    def n_cols(self) -> int:
        return len(self.column_names)

    def __str__(self) -> str:
        items = {
            "hash": f"{self.hash[:12]}... ({self.algorithm}, {self.method})",
            "dim": f"{self.n_rows} x {self.n_cols}",
            "source": None,
            "computed_by": "Python / matrix",
        }
        return f"<DataFingerprint>\n{listing(items, classes=False)}"
