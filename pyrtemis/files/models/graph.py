"""An object as a flat list of JSON nodes, with its arrays and estimators set aside, and back.

A node is a tag followed by its parts. A part is None, a bool, a finite number or text, or
`[i]` for the value of an earlier node. So an object that many others share is stored once. What was
observed of single rows goes to a second graph, and `{"observed": part}` stands in its place.
"""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from attrs import define, field, fields, has

from pyrtemis.core.arrays import Array
from pyrtemis.core.errors import DataTypeError, FileError, quoted
from pyrtemis.core.storage import Component, component_of
from pyrtemis.files.models.classes import component_tagged
from pyrtemis.files.models.values import CODECS, Codec, UnsavedFunction

ALIGNMENT = 16
_PLAIN = frozenset({type(None), bool, int, str})
_DTYPE = re.compile(r"[<>|][biufcmM]\d+(\[\w+\])?")


@cache
def field_names(kind: Any) -> dict[str, str]:
    """The attribute behind each of a class's fields, by the name that files and `__init__` use."""
    return {spec.alias: spec.name for spec in fields(kind)}


@cache
def _codec(kind: type) -> tuple[str, Codec] | None:
    return next(((tag, each) for tag, each in CODECS.items() if issubclass(kind, each.kind)), None)


@define
class Graph:
    """What `add` has taken apart. The last node is the object that was added last."""

    observed: "Graph | None" = None
    nodes: list[list[Any]] = field(factory=list)
    classes: dict[str, dict[str, Any]] = field(factory=dict)
    """The version of each class that occurs, and its fields in the order of a node's parts."""
    arrays: list[tuple[int, Array]] = field(factory=list)
    """Each array, in C order, and where its bytes start."""
    n_bytes: int = 0
    estimators: list[Any] = field(factory=list)
    functions: list[str] = field(factory=list)
    """The names of the functions that were left out."""
    holders: list[Any] = field(factory=list)
    """The components that cannot do without single rows."""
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
        if component := component_of(type(value)):
            return self._component(value, component)
        if fitting := _codec(type(value)):  # type: ignore[arg-type]
            return [fitting[0], *map(self.add, fitting[1].split(value))]
        if hasattr(value, "get_params") or type(value).__module__.startswith("sklearn."):
            self.estimators.append(value)
            return ["estimator", len(self.estimators) - 1]
        if callable(value):
            self.functions.append(getattr(value, "__name__", type(value).__name__))
            return self._node(UnsavedFunction(self.functions[-1]))
        name = type(value).__name__
        if has(type(value)):
            fix = f'Declare it with @pyrtemis.extend.stored("your_package.{name}").'
        else:
            fix = (
                "If it is in your table's index or an excluded column, convert that with "
                ".astype(str); if a class of your own holds it, keep plain data or arrays there."
            )
        raise DataTypeError(f"A value of type {name} cannot be saved. {fix}")

    def _component(self, value: Any, component: Component) -> list[Any]:
        names = field_names(component.kind)
        if component.tag not in self.classes:
            self.classes[component.tag] = {"version": component.version, "fields": list(names)}
        if hasattr(component.kind, "holds_rows") and value.holds_rows:
            self.holders.append(value)
        node: list[Any] = [component.tag]
        for name, attribute in names.items():
            part = getattr(value, attribute)
            apart = self.observed if name in component.observed else None
            node.append(self.add(part) if apart is None else {"observed": apart.add(part)})
        return node

    def _array(self, array: Array) -> list[Any]:
        # The order is kept, since the last digits of a matrix product depend on it.
        order = "F" if array.flags.fnc else "C"
        start = self.n_bytes + -self.n_bytes % ALIGNMENT
        self.arrays.append((start, array.T if order == "F" else array))
        self.n_bytes = start + array.nbytes
        return ["array", array.dtype.str, order, start, *array.shape]


def rebuild(
    manifest: dict[str, Any],
    content: Array,
    estimators: list[Any],
    observed: list[Any] | None = None,
    builders: Mapping[str, Callable[..., Any]] = {},
) -> list[Any]:
    """Each node's value. Arrays are views of `content`. `builders` take the place of classes."""
    joins = {tag: codec.join for tag, codec in CODECS.items()}
    joins |= {"array": partial(_view, content), "estimator": estimators.__getitem__}
    for tag, layout in manifest["classes"].items():
        build = builders.get(tag) or _builder(tag, layout["version"])
        joins[tag] = partial(_by_name, build, layout["fields"], observed)
    values: list[Any] = []
    for tag, *parts in manifest["nodes"]:
        values.append(joins[tag](*[values[p[0]] if type(p) is list else _apart(p) for p in parts]))
    return values


class _Apart(NamedTuple):
    """Stands for a part of the observed graph."""

    part: Any


def _apart(part: Any) -> Any:
    return _Apart(part["observed"]) if type(part) is dict else part


def _by_name(
    build: Callable[..., Any], names: list[str], observed: list[Any] | None, *parts: Any
) -> Any:
    """A field that the file lacks takes its default, as do observed ones that were left out."""
    given = {}
    for name, value in zip(names, parts, strict=True):
        if type(value) is not _Apart:
            given[name] = value
        elif observed is not None:
            given[name] = observed[value.part[0]] if type(value.part) is list else value.part
    return build(**given)


def _builder(tag: str, version: int) -> Callable[..., Any]:
    if (component := component_tagged(tag)) is None:
        if "." in tag:
            raise FileError(
                f"it holds {tag!r}. Import the module that declares it, and load again."
            )
        raise _too_new(f"the class {tag!r}")
    if version > component.version:
        raise _too_new(f"version {version} of {tag}")

    def build(**given: Any) -> Any:
        for older in range(version, component.version):
            given = component.upgrade(older, given)  # type: ignore[misc]
        if unknown := sorted(given.keys() - field_names(component.kind).keys()):
            raise _too_new(f"{quoted(unknown)} of {tag}")
        return component.kind(**given)

    return build


def _too_new(what: str) -> FileError:
    return FileError(f"it holds {what}, which this pyrtemis lacks. Install a newer pyrtemis.")


def _view(content: Array, dtype: str, order: Any, start: int, *shape: int) -> Array:
    if not _DTYPE.fullmatch(dtype) or min((start, *shape)) < 0:
        raise ValueError(f"{dtype!r} of shape {shape} is no array of numbers")
    return np.ndarray(shape, dtype, content, start, order=order)
