"""`save` and `load`: one zip file of JSON and raw arrays, from which no code is run."""

import json
from os import PathLike
from typing import Any, BinaryIO
from zipfile import ZipFile, ZipInfo

import numpy as np

from pyrtemis.core.arrays import Array
from pyrtemis.core.config import Config
from pyrtemis.core.errors import (
    ConfigError,
    ConfigTypeError,
    DataTypeError,
    FileError,
    MissingExtraError,
    quoted,
)
from pyrtemis.core.notices import PyrtemisWarning, warn
from pyrtemis.core.options import flag
from pyrtemis.core.records import Record
from pyrtemis.core.release import VERSION
from pyrtemis.files.models.classes import name_of
from pyrtemis.files.models.estimators import dump_estimators, load_estimators, sklearn_version
from pyrtemis.files.models.graph import Graph, rebuild
from pyrtemis.files.paths import check_size, reading, writing
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.training.resampled import SupervisedRes

FORMAT = 2
MAX_BYTES = 4_000_000_000

_MANIFEST, _ARRAYS, _ESTIMATORS = "pyrtemis.json", "arrays.bin", "estimators.skops"
_OBSERVED, _OBSERVED_ARRAYS = "observed.json", "observed.bin"
_BYTES_PER_READ = 2**18


def save(
    obj: Any, path: str | PathLike[str], overwrite: bool = False, *, rows: bool = True
) -> None:
    """Save a model, a fitted step, a clustering, a resampler or a config in one file.

    The file holds no pickle, and appears only once it is complete. It holds whatever the object
    does: a model's outcome, predictions and row index, or a preprocessor's transformed table.

    - `obj`: the object. A function in a model's config is left out, with a warning.
    - `path`: the file to write, by custom ending in `.pyrtemis`.
    - `overwrite`: replace the file if it exists.
    - `rows`: False leaves out all that was observed of single rows. The model then predicts and
      keeps its metrics. One that must hold training rows to predict, such as KNN, is refused.
    """
    if not isinstance(obj, Record) or name_of(type(obj)) is None:
        raise DataTypeError(
            "save() takes a model, preprocessor, treatment plan, decomposition, resampler or "
            f"config and then a path, not a {type(obj).__name__}."
        )
    with writing(path, overwrite) as stream:
        graph, members = pack(obj)
        if graph.functions and isinstance(obj, Config):
            raise ConfigTypeError(
                f"The config holds the function {quoted(graph.functions)}, which a file cannot. "
                "Save it without, and set that option after load() with attrs.evolve()."
            )
        if not flag("rows", rows):
            _check_holds_no_rows(obj, graph)
            graph.observed = None
            del members[_OBSERVED]
        _write(stream, graph, members)
    if graph.functions:
        warn(
            PyrtemisWarning,
            "The model was saved without the function {}, which a file cannot hold. It predicts "
            "as before; only training again from its config needs the function.",
            graph.functions,
        )


def _check_holds_no_rows(obj: object, graph: Graph) -> None:
    for holder in [obj] if isinstance(obj, Resampler) else graph.holders:
        if isinstance(holder, SupervisedRes):
            cause = (
                "under leave-one-out, each resample's metrics tell of one case or group. Assess "
                "with setup_KFold(), or save attrs.evolve(refit(mod, x), assessment=None)"
            )
        elif holder is obj:
            cause = "it is made of training rows. Of a cross-frame experiment, save .treatments"
        else:
            cause = (
                f"its {name_of(type(holder))} is made of training rows, as KNN, a radial SVM and "
                "an imputer that draws from donors are. Use another, or save it with its rows"
            )
        raise ConfigError(f"This cannot be saved with rows=False: {cause}.")


def pack(obj: object) -> tuple[Graph, dict[str, bytes]]:
    """Take an object apart. Returns its graph, and the members of its file but for the arrays."""
    graph, members = Graph(observed := Graph()), {}
    graph.add(obj)
    about = {"format": FORMAT, "release": VERSION}
    if graph.estimators:
        members[_ESTIMATORS] = dump_estimators(graph.estimators)
        about["scikit-learn"] = sklearn_version()
    members[_OBSERVED] = _manifest(observed, {})
    return graph, {_MANIFEST: _manifest(graph, about), **members}


def _manifest(graph: Graph, about: dict[str, Any]) -> bytes:
    manifest = about | {"classes": graph.classes, "nodes": graph.nodes}
    return json.dumps(
        manifest, separators=(",", ":"), check_circular=False, allow_nan=False
    ).encode()


def _write(stream: BinaryIO, graph: Graph, members: dict[str, bytes]) -> None:
    graphs = {_ARRAYS: graph} | ({_OBSERVED_ARRAYS: graph.observed} if graph.observed else {})
    n_bytes = sum(each.n_bytes for each in graphs.values()) + sum(map(len, members.values()))
    check_size(n_bytes, MAX_BYTES)
    with ZipFile(stream, "w") as archive:
        # A ZipInfo has a fixed date, so the same object gives the same file.
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content)
        for name, each in graphs.items():
            with archive.open(ZipInfo(name), "w", force_zip64=True) as member:
                end = 0
                for start, array in each.arrays:
                    if start > end:
                        member.write(bytes(start - end))
                    end = start + member.write(array.ravel().view(np.uint8).data)
    check_size(stream.tell(), MAX_BYTES)


def load(path: str | PathLike[str]) -> Any:
    """Load what `save` wrote, in this or any earlier release. No code in the file is run.

    A file that is cut short, altered, newer than this release or past 4 GB raises `FileError`.

    - `path`: the file.
    """
    with reading(path, MAX_BYTES) as stream:
        if (start := stream.read(4)) != b"PK\x03\x04":
            raise _foreign("a pickle, which could run code" if start[:1] == b"\x80" else None)
        try:
            with ZipFile(stream) as archive:
                return _unpack(archive)
        except (FileError, MissingExtraError, MemoryError):
            raise
        except Exception as error:  # Damage can surface in any library, as any error.
            raise FileError(
                f"it is cut short or altered ({error!r:.200}). Copy or save it again."
            ) from error


def _foreign(what: str | None) -> FileError:
    return FileError(
        f"it is {what or 'not a file that save() wrote'}. load() takes the files of save(), "
        "read() takes tables, and read_config() takes JSON configs."
    )


def _unpack(archive: ZipFile) -> Record:
    if _MANIFEST not in archive.namelist():
        raise _foreign(None)
    check_size(sum(member.file_size for member in archive.filelist), MAX_BYTES)
    manifest = json.loads(_content(archive, _MANIFEST).tobytes())
    if manifest["format"] not in (1, FORMAT):
        raise FileError(
            f"it has format {manifest['format']!r:.20}, from pyrtemis "
            f"{manifest.get('release')!s:.20}, and this one reads up to format {FORMAT}. "
            "Install a newer pyrtemis."
        )
    content, estimators = _content(archive, _ARRAYS), []
    if saved_under := manifest.get("scikit-learn"):
        estimators = load_estimators(_content(archive, _ESTIMATORS).tobytes(), saved_under)
    observed, builders = None, {}
    if manifest["format"] == 1:
        from pyrtemis.files.models import format1

        manifest["classes"], builders = format1.classes_of(manifest), format1.BUILDERS
    elif _OBSERVED in archive.namelist():
        nodes = json.loads(_content(archive, _OBSERVED).tobytes())
        observed = rebuild(nodes, _content(archive, _OBSERVED_ARRAYS), [])
    obj = rebuild(manifest, content, estimators, observed, builders)[-1]
    if not isinstance(obj, Record):
        raise _foreign(None)
    return obj


def _content(archive: ZipFile, name: str) -> Array:
    """A member's bytes, read in pieces and no further than its stated size. Checks its CRC."""
    content = np.empty(archive.getinfo(name).file_size, np.uint8)
    with archive.open(name) as member:
        for start in range(0, len(content), _BYTES_PER_READ):
            piece = content[start : start + _BYTES_PER_READ]
            piece[:] = np.frombuffer(member.read(len(piece)), np.uint8).reshape(piece.shape)
    return content
