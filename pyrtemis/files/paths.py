"""Opening the files that pyrtemis writes and reads back: whole or not at all, with clear errors."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pyrtemis.core.errors import FileError
from pyrtemis.core.options import Rule, flag


def _parse_path(value: str) -> Path:
    if not (name := os.fsdecode(value)) or b"\0" in os.fsencode(name):
        raise ValueError
    return Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's fails on a name like ~old)


a_path = Rule("a path", _parse_path)


@contextmanager
def _failures_named(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise FileError(f"Cannot {verb} {path}: {error}") from error.__cause__
    except OSError as error:
        raise FileError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


@contextmanager
def reading(path: object, max_bytes: int) -> Iterator[BinaryIO]:
    """Open a file. The message of a `FileError` in the block follows "Cannot read <path>: "."""
    file: Path = a_path("path", path)
    with _failures_named("read", file):
        if file.is_dir():
            raise FileError("it is a folder. Name a file in it.")
        if not file.is_file():
            raise FileError(f"there is no such file. The working folder is {Path.cwd()}.")
        check_size(file.stat().st_size, max_bytes)
        with file.open("rb") as stream:
            yield stream


def check_size(n_bytes: int, max_bytes: int) -> None:
    if n_bytes > max_bytes:
        raise FileError(
            f"it takes {n_bytes / 1e6:,.0f} MB, past the limit of {max_bytes / 1e6:,.0f} MB."
        )


@contextmanager
def writing(path: object, overwrite: object) -> Iterator[BinaryIO]:
    """Write a file under another name, and give it its own only once it is complete."""
    given: Path = a_path("path", path)
    overwrite = flag("overwrite", overwrite)
    with _failures_named("write", given):
        file = Path(os.path.realpath(given))
        if exists := file.exists():
            if not file.is_file():
                raise FileError("it is a folder or a device. Name a file.")
            if not overwrite:
                raise FileError("it exists already. Choose another name, or pass overwrite=True.")
        elif not file.parent.is_dir():
            raise FileError(f"there is no folder {file.parent}. Create it first.")
        draft = file.with_name(f".pyrtemis-{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as stream:
                if exists:
                    shutil.copymode(file, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if not overwrite:
                # Another process may have taken the name meanwhile.
                file.touch(exist_ok=False)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
