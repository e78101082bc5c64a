"""The base of objects that print as R prints them, and R's named list."""

from collections.abc import Iterable, Iterator, Sequence
from keyword import iskeyword
from typing import Any, Generic, NamedTuple, TypeVar, overload

from attrs import frozen

from pyrtemis.core.errors import listed, suggestion
from pyrtemis.core.storage import stored

T = TypeVar("T", covariant=True)


@frozen(eq=False)
class Record:
    """An object whose properties read as `obj.name` or `obj["name"]`, and whose repr is its text.

    Subclasses define `__str__`.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Before attrs sees the class, so that it compiles no repr of its own.
        cls.__repr__ = cls.__str__  # type: ignore[method-assign,assignment]

    def __str__(self) -> str:
        return f"<{type(self).__name__}>"

    def __getitem__(self, name: str) -> Any:
        if isinstance(name, str) and hasattr(type(self), own := name + "_" * iskeyword(name)):
            return getattr(self, own)
        public = [known for known in dir(self) if not known.startswith("_")]
        owner = type(self).__name__
        raise KeyError(f"{owner} has no property {name!r}. {suggestion(name, public)}")

    # Without this, Python would try to iterate by calling `obj[0]`.
    __iter__ = None


@stored("NamedList")
@frozen(eq=False, repr=False)
class NamedList(Sequence[T], Generic[T]):
    """R's named list: `x[0]`, `x["Fold_1"]`, `.keys()`, `.items()`. Iterating gives the values."""

    _names: tuple[str, ...]
    _values: tuple[T, ...]

    @classmethod
    def of(cls, items: Iterable[tuple[str, T]]) -> "NamedList[T]":
        """Build one from pairs of name and value."""
        pairs = list(items)
        return cls(tuple(name for name, _ in pairs), tuple(value for _, value in pairs))

    def keys(self) -> tuple[str, ...]:
        return self._names

    def values(self) -> tuple[T, ...]:
        return self._values

    def items(self) -> tuple[tuple[str, T], ...]:
        return tuple(zip(self._names, self._values, strict=True))

    @overload
    def __getitem__(self, key: int | str) -> T: ...
    @overload
    def __getitem__(self, key: slice) -> "NamedList[T]": ...
    def __getitem__(self, key: int | str | slice) -> "T | NamedList[T]":
        if isinstance(key, slice):
            return NamedList(self._names[key], self._values[key])
        if not isinstance(key, str):
            return self._values[key]
        if key not in self._names:
            raise KeyError(f"The list has no item {key!r}. {suggestion(key, self._names)}")
        return self._values[self._names.index(key)]

    def __getattr__(self, name: str) -> T:
        if name.startswith("_") or name not in self._names:
            raise AttributeError(f"The list has no item {name!r}.")
        return self[name]

    def __iter__(self) -> Iterator[T]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<NamedList of {len(self)}: {listed(self._names, 12)}>"


class Telling(NamedTuple):
    """One stage of a procedure, as a line of the summary and as a sentence of `describe()`."""

    line: str
    sentence: str
