"""How a class says that it can be saved: by a tag, which files use in place of its name."""

from collections.abc import Callable
from typing import Any, TypeVar

from attrs import frozen

from pyrtemis.core.errors import ConfigError

K = TypeVar("K", bound=type)
Upgrade = Callable[[int, dict[str, Any]], dict[str, Any]]


@frozen
class Component:
    """A class that files can ask for."""

    kind: type
    tag: str
    version: int
    upgrade: Upgrade | None
    observed: tuple[str, ...]


_BY_TAG: dict[str, Component] = {}


def stored(
    tag: str, version: int = 1, upgrade: Upgrade | None = None, observed: tuple[str, ...] = ()
) -> Callable[[K], K]:
    """Let `save` and `load` take an attrs class whose fields hold plain data or such classes.

    - `tag`: the class's name in files, for ever. Start your own with your package's name and a dot.
    - `version`: raise it when a field is renamed, removed or changes its meaning. A new field with
      a default needs no new version.
    - `upgrade`: given an older version and its fields by name, returns the next version's fields.
    - `observed`: the fields that tell of single rows and are not needed to predict. They are stored
      apart, and need defaults.
    """

    def register(kind: K) -> K:
        known = _BY_TAG.get(tag)
        if known and known.kind.__qualname__ != kind.__qualname__:
            raise ConfigError(f"The tag {tag!r} belongs to {known.kind.__name__}. Choose another.")
        if version > 1 and upgrade is None:
            raise ConfigError(f"Version {version} of {tag!r} needs an upgrade from the older ones.")
        # On the class itself, so that a copy which a worker sends back can be saved too.
        _BY_TAG[tag] = Component(kind, tag, version, upgrade, observed)
        kind.__stored__ = _BY_TAG[tag]  # type: ignore[attr-defined]
        return kind

    return register


def component_of(kind: type) -> Component | None:
    """A class's own declaration. A subclass does not inherit it."""
    return vars(kind).get("__stored__")


def declared() -> dict[str, Component]:
    """The components of all modules that have been imported, by tag."""
    return _BY_TAG
