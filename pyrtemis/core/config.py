"""The base of every `setup_` class."""

from collections.abc import Mapping
from inspect import cleandoc
from typing import Any, ClassVar, Self

from attrs import NOTHING, Attribute, Factory, fields, frozen

from pyrtemis.core.errors import ConfigTypeError, suggestion
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Candidates
from pyrtemis.core.records import Record


@frozen(kw_only=True)
class Config(Record):
    """A frozen set of options, each declared with `option`. The class is its own constructor."""

    refused: ClassVar[Mapping[str, str]] = {}
    """R's arguments that cannot be honoured here, each with the reason."""

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        super().__attrs_init_subclass__()
        summary = cleandoc(cls.__doc__ or "")
        cls.__doc__ = "\n\n".join([summary, *map(_documented, fields(cls))])

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        """Say what was meant, where `__init__` would only say that an argument is unexpected."""
        specs = fields(cls)
        names = [spec.name for spec in specs]
        for name in kwargs.keys() - names:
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
        """The options that were given `tune_over(...)`, with their candidates."""
        options = self.options().items()
        return {name: value.values for name, value in options if isinstance(value, Candidates)}

    def __str__(self) -> str:
        return f"<{type(self).__name__}>\n{listing(self.options())}"


def _documented(spec: "Attribute[Any]") -> str:
    """An option's paragraph in `help()` and in the reference."""
    derived = spec.default is NOTHING or isinstance(spec.default, Factory)  # type: ignore[arg-type]
    default = "" if derived or "\n" in repr(spec.default) else f" = {spec.default!r}"
    tunable = " Takes `tune_over(...)`." if spec.metadata["tunable"] else ""
    expects = spec.metadata["rule"].expects
    return f"`{spec.name}{default}`\n    {spec.metadata['doc']} Must be {expects}.{tunable}"
