"""A file's contents, on disk or unpacked in memory."""

import bz2
import gzip
import lzma
from io import BytesIO
from pathlib import Path
from typing import IO, Any, BinaryIO
from zipfile import ZipFile

import pyarrow as pa
from attrs import frozen

from pyrtemis.core.errors import FileError, SizeError, quoted

MAX_BYTES = 2_000_000_000

_PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


@frozen
class Source:
    """`content` stands in for the file at `path`, which then gives only the name."""

    path: Path
    content: bytes | None = None

    @property
    def ending(self) -> str:
        return self.path.suffix.lower()

    def holding(self, content: bytes) -> "Source":
        return Source(self.path, content)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.content is None else BytesIO(self.content)

    def open_native(self) -> Any:
        """A stream that Arrow's threads can read without Python."""
        return pa.OSFile(str(self.path)) if self.content is None else pa.BufferReader(self.content)

    def read(self, n_bytes: int = -1, start: int = 0) -> bytes:
        with self.open() as stream:
            stream.seek(start)
            return stream.read(n_bytes)


def unpacked(path: Path) -> Source:
    """The file or, if its name says that it is packed, the one file inside."""
    check_size(path.stat().st_size, MAX_BYTES)
    if packer := _PACKERS.get(path.suffix.lower()):
        return Source(path.with_suffix(""), _read_within_limit(packer.open(path)))
    if path.suffix.lower() != ".zip":
        return Source(path)
    with ZipFile(path) as archive:
        # A Mac adds a hidden twin of each file.
        names = [n for n in archive.namelist() if n[-1] != "/" and Path(n).name[0] != "."]
        if len(names) != 1:
            raise FileError(f"it holds {quoted(names) or 'nothing'}. Unpack it, and read one file.")
        return Source(Path(names[0]), _read_within_limit(archive.open(names[0])))


def _read_within_limit(stream: IO[bytes]) -> bytes:
    content = BytesIO()
    with stream:
        while content.write(stream.read(2**20)):
            check_size(content.tell(), MAX_BYTES)
    return content.getvalue()


def check_size(n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise SizeError(
            f"its contents are past the limit of {limit // 10**6:,} MB for this format. "
            "Read the part that you need with pandas or polars, and pass on that table."
        )
