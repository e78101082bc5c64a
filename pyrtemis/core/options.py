"""Declaring an option once: its default, its meaning, and the values that it takes."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from inspect import signature
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from attrs import NOTHING, Attribute, Converter, field, frozen

from pyrtemis.core.errors import ConfigError, ConfigTypeError, in_words, quoted
from pyrtemis.core.numbers import as_character
from pyrtemis.core.storage import stored

T = TypeVar("T")

_SHOWN_CANDIDATES = 6


@stored("Candidates")
@frozen(repr=False)
class Candidates:
    """The values that tuning tries for one option."""

    values: tuple[Any, ...]

    @property
    def candidates(self) -> list[Any]:
        """`values`, by rtemis's name."""
        return list(self.values)

    def __repr__(self) -> str:
        rest = [f"... ({len(self.values)} values)"] * (len(self.values) > _SHOWN_CANDIDATES)
        return "<tune> " + ", ".join(
            [*map(_candidate_text, self.values[:_SHOWN_CANDIDATES]), *rest]
        )


def _candidate_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return as_character(value) if isinstance(value, float) else str(value)


def tune_over(*candidates: Any) -> Any:
    """Mark an option for tuning: `alpha=tune_over(0, 0.5, 1)`, or `tune_over([0, 0.5, 1])`.

    `train()` tries every combination of candidates on resamples of its training rows. Options
    of learners, treatments, feature selection and decomposition can be tuned.
    """
    if len(candidates) == 1 and pd.api.types.is_list_like(candidates[0]):
        candidates = tuple(candidates[0])
    if len(candidates) < 2:
        raise ConfigError(
            "tune_over() needs at least two candidates. To fix an option, give it the value."
        )
    return Candidates(candidates)


@stored("SearchRange")
@frozen(repr=False)
class SearchRange:
    """The numbers among which tuning searches for one option. With whole ends, they are whole."""

    low: float
    high: float
    log: bool = False

    @property
    def values(self) -> tuple[float, float]:
        return self.low, self.high

    def snapped(self, value: float) -> float:
        """The end within a twentieth of the range from `value`, if any, as a search hits none."""
        low, at, high = map(math.log if self.log else float, (self.low, value, self.high))
        share = (at - low) / (high - low)
        return self.low if share < 0.05 else self.high if share > 0.95 else value

    def __repr__(self) -> str:
        ends = " to ".join(map(_candidate_text, self.values))
        return f"<tune> {ends}{' (log)' if self.log else ''}"


def tune_range(low: float, high: float, log: bool = False) -> Any:
    """Let `setup_OptunaSearch()` try any value of an option from `low` to `high`, ends included.

    An option that takes whole numbers gets whole ones. With `log`, each tenfold step is searched
    alike, as suits a penalty or a learning rate.
    """
    low, high, log = number()("low", low), number()("high", high), flag("log", log)
    if low >= high:
        raise ConfigError(f"tune_range() needs low below high, not {low:g} and {high:g}.")
    if log and low <= 0:
        raise ConfigError(f"tune_range() with log=True needs low above 0, not {low:g}.")
    return SearchRange(low, high, log)


class _TooLargeError(ValueError):
    """A whole number is past R's, which no rule's own words mention."""


@frozen
class Rule:
    """The values that an option takes.

    `parse` returns a value in its stored form, or raises `TypeError` or `ValueError`.
    `expects` completes the sentence "x must be ...". `bounds` are those of a number.
    """

    expects: str
    parse: Callable[[Any], Any]
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def __call__(self, name: str, value: object) -> Any:
        """Check and convert the value given for the argument `name`."""
        try:
            return self.parse(value)
        except ConfigError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            kind = ConfigTypeError if isinstance(error, TypeError) else ConfigError
            given = f"a {type(value).__name__}" if "\n" in repr(value) else repr(value)[:200]
            why = " As in R, whole numbers end below 2^31." * isinstance(error, _TooLargeError)
            raise kind(f"{name} must be {self.expects}, not {given}.{why}") from None


def option(default: T, doc: str, rule: Rule, *, tunable: bool = False) -> T:
    """An attrs field. Signature, validation, `help()`, printed form and JSON come from it."""
    metadata = {"doc": doc, "rule": rule, "tunable": tunable}
    return field(default=default, converter=_BY_RULE, metadata=metadata)


def _checked(value: object, spec: "Attribute[object]") -> object:
    rule, tunable = spec.metadata["rule"], spec.metadata["tunable"]
    if not isinstance(value, Candidates | SearchRange):
        try:
            return rule(spec.name, value)
        except ConfigTypeError as error:
            if not (tunable and pd.api.types.is_list_like(value)):
                raise
            raise ConfigTypeError(f"{error} To try each, use tune_over(...).") from None
    if not tunable:
        raise ConfigTypeError(f"{spec.name} cannot be tuned. Give it one value.")
    values = tuple(rule(spec.name, candidate) for candidate in value.values)
    if isinstance(value, Candidates):
        return Candidates(values)
    return SearchRange(values[0], values[1], value.log)


_BY_RULE = Converter(_checked, takes_field=True)


def required(doc: str, rule: Rule) -> Any:
    """An option with no default."""
    return option(NOTHING, doc, rule)


def _typed(value: object, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _real(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError
    if not math.isfinite(value):
        raise ValueError
    return float(value)


def _span(low: float, high: float, above: bool = False, below: bool = False) -> str:
    limits = []
    if low > -math.inf:
        limits.append(f"above {low:.10g}" if above else f"at least {low:.10g}")
    if high < math.inf:
        limits.append(f"below {high:.10g}" if below else f"at most {high:.10g}")
    return f" ({' and '.join(limits)})" if limits else ""


def number(
    low: float = -math.inf, high: float = math.inf, *, above: bool = False, below: bool = False
) -> Rule:
    """A finite float from `low` to `high`; `above` and `below` leave those ends out."""

    def parse(value: object) -> float:
        real = _real(value)
        if not low <= real <= high or (above and real == low) or (below and real == high):
            raise ValueError
        return real

    return Rule(f"a number{_span(low, high, above, below)}", parse, (low, high))


def integer(low: float = -math.inf, high: float = math.inf) -> Rule:
    """A whole number from `low` to `high`. As in R, 10.0 will do for 10."""

    def parse(value: object) -> int:
        real = _real(value)
        if not real.is_integer() or not low <= real <= high:
            raise ValueError
        if abs(real) >= 2**31:
            raise _TooLargeError
        return int(real)

    return Rule(f"a whole number{_span(low, high)}", parse, (low, high))


def choice(*choices: str) -> Rule:
    """One of a few words."""
    words = {word: word for word in choices}

    def parse(value: object) -> str:
        if _typed(value, str) not in words:
            raise ValueError
        return words[cast(str, value)]

    return Rule(f"one of {quoted(choices, 30)}", parse)


def instance(kind: Any, expects: str) -> Rule:
    """An object of a class, or of any class in a union."""
    return Rule(expects, lambda value: _typed(value, kind))


def optional(rule: Rule) -> Rule:
    """None, or what `rule` takes."""
    return Rule(
        f"{rule.expects} or None",
        lambda value: None if value is None else rule.parse(value),
        rule.bounds,
    )


def either(first: Rule, second: Rule) -> Rule:
    """What `first` takes or, if the value is of another type, what `second` takes."""

    def parse(value: object) -> object:
        try:
            return first.parse(value)
        except TypeError:
            return second.parse(value)

    return Rule(f"{first.expects} or {second.expects}", parse)


def many(rule: Rule) -> Rule:
    """A list, stored as a tuple. As in R, a single value is a list of one."""

    def parse(value: object) -> tuple[object, ...]:
        if isinstance(value, Mapping):
            raise TypeError
        items = cast(Iterable[object], value) if pd.api.types.is_list_like(value) else [value]
        return tuple(rule.parse(item) for item in items)

    return Rule(f"a list, each item {rule.expects}", parse)


def by_name(rule: Rule) -> Rule:
    """A dict or Series from column names to what `rule` takes, stored as a dict."""

    def parse(value: object) -> dict[str, object]:
        items = _typed(value, Mapping | pd.Series).items()
        return {str(name): rule.parse(item) for name, item in items}

    return Rule(f"a dict by column name, each value {rule.expects}", parse)


def function_of(*arguments: str) -> Rule:
    """A function that can be called with so many arguments, which the message names."""

    def parse(value: Any) -> Any:
        with suppress(ValueError):  # A compiled function may have no signature.
            signature(value).bind(*arguments)
        return value

    return Rule(f"a function of {in_words(arguments)}", parse)


flag = Rule("True or False", lambda value: bool(_typed(value, bool | np.bool_)))
text = Rule("text", lambda value: str(_typed(value, str)))
function = instance(Callable, "a function")
random_seed = optional(integer(0, 2**31 - 1))
