"""The base of every `setup_` class."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import cleandoc
from typing import Any, ClassVar, Self

from attrs import NOTHING, Attribute, Factory, evolve, fields, frozen

from pyrtemis.core.errors import ConfigTypeError, suggestion
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Candidates, SearchRange
from pyrtemis.core.records import Record

Path = tuple[str | int, ...]
"""Where an option lies among nested configs, such as `("steps", "selection", "k")`."""


@frozen(kw_only=True)
class Config(Record):
    """A frozen set of options, each declared with `option`. The class is its own constructor."""

    refused: ClassVar[Mapping[str, str]] = {}
    """R's arguments that cannot be honoured here, each with the reason."""
    inert: ClassVar[Mapping[str, object]] = {}
    """R's arguments that are no options here, each with R's default, which is passed over.

    So is any other value, since none changes a result, unless the argument is also `refused`.
    """
    prints_classes: ClassVar[bool] = True
    """Whether R prints each value after a tag such as `<int>`."""

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        summary = cleandoc(cls.__doc__ or "")
        cls.__doc__ = "\n\n".join([summary, *map(_documented, fields(cls))])
        for name, value in cls.inert.items():
            setattr(cls, name, value)
        if cls.inert:
            cls.__init__ = _without_inert(cls.__init__)  # type: ignore[method-assign]

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        """Say what was meant, where `__init__` would only say that an argument is unexpected."""
        specs = fields(cls)
        names = [spec.name for spec in specs]
        for name in kwargs.keys() - names:
            if not cls.passes_over(name, kwargs[name]):
                raise ConfigTypeError(cls._unknown_option(name))
        if len(args) > sum(not spec.kw_only for spec in specs):
            example = f", as in {names[0]}={args[0]!r:.40}" if names else ""
            raise ConfigTypeError(f"{cls.setup_name()}() takes its options by name{example}.")
        return super().__new__(cls)

    @classmethod
    def setup_name(cls) -> str:
        """The public name of the constructor: `setup_KFold` for `KFoldConfig`."""
        return "setup_" + cls.__name__.removesuffix("Config").removesuffix("Hyperparameters")

    @classmethod
    def passes_over(cls, name: str, value: object) -> bool:
        """Whether this argument of R's, which is no option here, changes nothing at this value."""
        if name not in cls.inert:
            return False
        is_default = isinstance(value, str | int | float) and value == cls.inert[name]
        return is_default or value is None or name not in cls.refused

    @classmethod
    def _unknown_option(cls, name: str) -> str:
        """The message for an option that the class lacks."""
        if name in cls.refused:
            return f"{cls.setup_name()}() cannot honour {name}: {cls.refused[name]} Leave it out."
        known = (spec.name for spec in fields(cls))
        return f"{cls.setup_name()}() has no option {name!r}. {suggestion(name, known)}"

    def options(self) -> dict[str, Any]:
        """Every option's value, by its Python name."""
        return {spec.name: getattr(self, spec.name) for spec in fields(type(self))}

    def candidates(self) -> dict[str, tuple[Any, ...]]:
        """The options that are to be tuned, with their candidates, or a range's ends."""
        options = self.options().items()
        return {k: each.values for k, each in options if isinstance(each, Candidates | SearchRange)}

    def parts(self) -> dict[Path, "Config"]:
        """The configs within this one, which an option holds alone, or in a dict or tuple."""
        parts: dict[Path, object] = {}
        for name, value in self.options().items():
            if isinstance(value, dict | tuple):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                parts |= {(name, key): item for key, item in items if isinstance(item, Config)}
            else:
                parts[name,] = value
        return {path: part for path, part in parts.items() if isinstance(part, Config)}

    def with_options(self, changes: Mapping[Path, object]) -> Self:
        """A copy with new values at some paths, which may run through its parts."""
        changed: Self = _replaced(self, changes)
        return changed

    def __str__(self) -> str:
        return f"<{type(self).__name__}>\n{listing(self.options(), classes=self.prints_classes)}"


def _without_inert(init: Callable[..., None]) -> Callable[..., None]:
    @wraps(init)
    def with_options(self: Config, *args: object, **kwargs: object) -> None:
        init(self, *args, **{k: value for k, value in kwargs.items() if k not in self.inert})

    return with_options


def _replaced(holder: Any, changes: Mapping[Path, object]) -> Any:
    if () in changes or not changes:
        return changes.get((), holder)
    new = {
        key: _replaced(holder[key], {path[1:]: v for path, v in changes.items() if path[0] == key})
        for key in {path[0] for path in changes}
    }
    if isinstance(holder, Config):
        return evolve(holder, **new)  # type: ignore[arg-type]
    if isinstance(holder, dict):
        return holder | new
    return tuple(new.get(position, item) for position, item in enumerate(holder))


def _documented(spec: "Attribute[Any]") -> str:
    """An option's paragraph in `help()` and in the reference."""
    derived = spec.default is NOTHING or isinstance(spec.default, Factory)  # type: ignore[arg-type]
    default = "" if derived or "\n" in (shown := repr(spec.default)) else f" = {shown}"
    tunable = " Takes `tune_over(...)`." if spec.metadata["tunable"] else ""
    expects = spec.metadata["rule"].expects
    return f"`{spec.name}{default}`\n    {spec.metadata['doc']} Must be {expects}.{tunable}"
