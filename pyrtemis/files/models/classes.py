"""Finding the class behind a tag. Only a class that declares itself `stored` can be built."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import Any

from pyrtemis.core.storage import Component, component_of, declared

_HOMES = (
    *("steps", "learners", "execution", "tuning", "ensembles", "training"),
    "clustering",
    *("regions.configs", "explaining.config"),
)
"""The packages and modules that declare components, or import those that do."""


@cache
def components() -> dict[str, Component]:
    """All of ours, and those of the user's own modules that have been imported."""
    for home in (import_module(f"pyrtemis.{name}") for name in _HOMES):
        for module in walk_packages(getattr(home, "__path__", ()), f"{home.__name__}."):
            import_module(module.name)
    return declared()


def component_tagged(tag: str) -> Component | None:
    """Most tags are known already, which spares importing every learner and step."""
    return declared().get(tag) or components().get(tag)


def name_of(kind: type) -> str | None:
    """The name of a class in files, if it has one."""
    component = component_of(kind)
    return None if component is None else component.tag


def class_named(name: str) -> Any:
    return components()[name].kind
