"""An object as a flat list of JSON nodes, with its arrays and estimators set aside, and back.

A node is a tag followed by its parts. A part is None, a bool, a finite number or text, or
`[i]` for the value of an earlier node. So an object that many others share is stored once.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
from attrs import define, field, fields

from pyrtemis.core.arrays import Array
from pyrtemis.core.errors import DataTypeError, FileError, quoted
from pyrtemis.core.storage import declared
from pyrtemis.files.models.classes import class_named, components, name_of
from pyrtemis.files.models.values import CODECS, UnsavedFunction

ALIGNMENT = 16
_PLAIN = frozenset({type(None), bool, int, str})
_DTYPE = re.compile(r"[<>|][biufcmM]\d+(\[\w+\])?")


@cache
def field_names(kind: Any) -> dict[str, str]:
    """The attribute behind each of a class's fields, by the name that files and `__init__` use."""
    return {spec.alias: spec.name for spec in fields(kind)}


@cache
def _splitter(kind: type) -> tuple[str, Callable[[Any], Iterable[Any]]] | None:
    if name := name_of(kind):
        attributes = field_names(kind).values()
        return name, lambda value: [getattr(value, attribute) for attribute in attributes]
    fitting = ((tag, codec.split) for tag, codec in CODECS.items() if issubclass(kind, codec.kind))
    return next(fitting, None)


@define
class Graph:
    """What `add` has taken apart. The last node is the object that was added last."""

    nodes: list[list[Any]] = field(factory=list)
    arrays: list[tuple[int, Array]] = field(factory=list)
    """Each array, in C order, and where its bytes start."""
    n_bytes: int = 0
    estimators: list[Any] = field(factory=list)
    functions: list[str] = field(factory=list)
    """The names of the functions that were left out."""
    _seen: dict[int, tuple[list[int], object]] = field(factory=dict)
    """By `id`. It holds the value too, or a temporary's `id` could be used again."""

    def add(self, value: Any) -> Any:
        """The part that stands for a value."""
        kind = type(value)
        if kind in _PLAIN or (kind is float and math.isfinite(value)):
            return value
        if (seen := self._seen.get(id(value))) is None:
            self.nodes.append(self._node(value))
            seen = self._seen[id(value)] = [len(self.nodes) - 1], value
        return seen[0]

    def _node(self, value: Any) -> list[Any]:
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OU":
            return self._array(value)
        if splitter := _splitter(type(value)):  # type: ignore[arg-type]
            tag, split = splitter
            return [tag, *map(self.add, split(value))]
        if hasattr(value, "get_params") or type(value).__module__.startswith("sklearn."):
            self.estimators.append(value)
            return ["estimator", len(self.estimators) - 1]
        if callable(value):
            self.functions.append(getattr(value, "__name__", type(value).__name__))
            return self._node(UnsavedFunction(self.functions[-1]))
        raise DataTypeError(
            f"A value of type {type(value).__name__} cannot be saved. If it is in your table's "
            "index or an excluded column, convert that with .astype(str); if it is an option's "
            "value, leave the option out."
        )

    def _array(self, array: Array) -> list[Any]:
        # The order is kept, since the last digits of a matrix product depend on it.
        order = "F" if array.flags.fnc else "C"
        start = self.n_bytes + -self.n_bytes % ALIGNMENT
        self.arrays.append((start, array.T if order == "F" else array))
        self.n_bytes = start + array.nbytes
        return ["array", array.dtype.str, order, start, *array.shape]

    def classes(self) -> dict[str, list[str]]:
        """The fields, in the order of a node's parts, of each of our classes that occurs."""
        names = sorted({node[0] for node in self.nodes} & declared().keys())
        return {name: list(field_names(class_named(name))) for name in names}


def rebuild(
    nodes: list[list[Any]], classes: dict[str, list[str]], content: Array, estimators: list[Any]
) -> Any:
    """The value of the last node. Arrays are views of the bytes in `content`."""
    joins = {tag: codec.join for tag, codec in CODECS.items()}
    joins |= {name: _constructor(name, names) for name, names in classes.items()}
    joins |= {"array": partial(_view, content), "estimator": estimators.__getitem__}
    values: list[Any] = []
    for tag, *parts in nodes:
        values.append(joins[tag](*[values[p[0]] if type(p) is list else p for p in parts]))
    return values[-1]


def _constructor(name: str, names: list[str]) -> Callable[..., Any]:
    """A field that the file lacks takes its default, so a class can gain fields later."""
    if name not in components():
        raise _too_new(f"the class {name!r}")
    kind = class_named(name)
    if unknown := sorted(names - field_names(kind).keys()):
        raise _too_new(f"{quoted(unknown)} of {name}")
    return lambda *parts: kind(**dict(zip(names, parts, strict=True)))


def _too_new(what: str) -> FileError:
    return FileError(f"it holds {what}, which this pyrtemis lacks. Install a newer pyrtemis.")


def _view(content: Array, dtype: str, order: Any, start: int, *shape: int) -> Array:
    if not _DTYPE.fullmatch(dtype) or min((start, *shape)) < 0:
        raise ValueError(f"{dtype!r} of shape {shape} is no array of numbers")
    return np.ndarray(shape, dtype, content, start, order=order)
