"""Checks the arguments of `pyrtemis.vtreat`, under R's names, and makes a recipe of them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from inspect import signature
from typing import Any

from pyrtemis.core.errors import ConfigError, suggestion
from pyrtemis.core.options import (
    Rule,
    by_name,
    either,
    flag,
    function,
    integer,
    many,
    number,
    optional,
    text,
)
from pyrtemis.steps.treatments.impacts import SmoothingFactor
from pyrtemis.steps.treatments.r_plans import a_split_function
from pyrtemis.steps.treatments.recipe import R_CODES, CodingRules, CustomCoder, Fill

_NAMES = many(text)
_FILL = optional(either(number(), function))
_RULES: dict[str, Rule] = {
    "varlist": _NAMES,
    "outcomename": text,
    "minFraction": number(0),
    "smFactor": number(0),
    "rareCount": number(0),
    "rareSig": optional(number(0)),
    "collarProb": number(0, 0.5, below=True),
    "codeRestriction": optional(_NAMES),
    "customCoders": optional(by_name(function)),
    "splitFunction": a_split_function,
    "ncross": integer(2),
    "y_dependent_treatments": _NAMES,
    "missingness_imputation": _FILL,
    "imputation_map": optional(by_name(_FILL)),
    "pruneSig": optional(number(0)),
    "varRestriction": optional(_NAMES),
    "trackedValues": optional(by_name(many(optional(text)))),
    "extracols": optional(_NAMES),
    **dict.fromkeys(("scale", "doCollar", "forceSplit", "catScaling"), flag),
    **dict.fromkeys(("verbose", "use_parallel", "check_for_duplicate_frames"), flag),
}


def checked(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A function's arguments, each checked and converted by its rule, if it has one."""
    return {
        name: _RULES[name](name, value) if name in _RULES else value
        for name, value in arguments.items()
    }


def check_known(argument: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(f"{argument} has the unknown {name!r}. {suggestion(name, known)}")


def as_recipe(given: Mapping[str, Any], *, classes: bool) -> CodingRules:
    """From `checked` arguments. Those that a function lacks have no effect."""
    coders = [_custom_coder(*item) for item in (given["customCoders"] or {}).items()]
    known = (*R_CODES, *(coder.code for _, coder in coders))
    check_known("codeRestriction", given["codeRestriction"] or (), known)
    codes = set(given["codeRestriction"] or known)
    if per_class := "y_dependent_treatments" in given:
        dependent = {"catB", *(coder.code for _, coder in coders)}
        check_known("y_dependent_treatments", given["y_dependent_treatments"], dependent)
        codes -= dependent - set(given["y_dependent_treatments"])
    fill, fills = as_fills(given)
    kind = "c" if classes else "n"
    wanted = [(reads, coder) for reads, coder in coders if coder.code in codes]
    return CodingRules(
        codes=codes,
        impact=SmoothingFactor(given.get("smFactor", 0)),
        min_fraction=given["minFraction"],
        rare_count=given["rareCount"],
        rare_sig=given.get("rareSig"),
        collar_prob=given["collarProb"],
        fill=fill,
        fills=fills,
        custom=tuple(coder for reads, coder in wanted if reads == kind),
        curves=tuple(coder for reads, coder in wanted if reads == f"{kind}.num"),
        logistic_slopes=given.get("catScaling", False),
        per_class=per_class,
    )


def _custom_coder(key: str, coder: Callable[..., Any]) -> tuple[str, CustomCoder]:
    """What a coder is for (`c`, `n`, `c.num` or `n.num`), and the coder."""
    kind, _, rest = key.partition(".")
    code, *extras = rest.split(".")
    is_taken = code in (*R_CODES, "hash", "")
    if kind not in ("c", "n") or is_taken or set(extras) - {"center", "num"}:
        raise ConfigError(
            f"customCoders has the key {key!r}. Use 'c.NAME' for classes or 'n.NAME' for a numeric "
            "outcome, with a new NAME. Add '.num' for numeric columns, and '.center' to centre."
        )
    return kind + ".num" * ("num" in extras), CustomCoder(code, coder, "center" in extras)


def as_fills(given: Mapping[str, Any]) -> tuple[Fill | None, dict[str, Fill]]:
    """From `checked` arguments: the fill of any column, and those of single columns."""
    fills = given["imputation_map"] or {}
    check_known("imputation_map", fills, given["varlist"])
    own = {name: _as_fill(fill) for name, fill in fills.items() if fill is not None}
    return _as_fill(given["missingness_imputation"]), own


def _as_fill(fill: Any) -> Any:
    """Give a function the weights only if it needs a second argument; `np.median`'s is an axis."""
    if not callable(fill):
        return fill
    try:
        signature(fill).bind(None)
    except TypeError:
        return fill
    except ValueError:
        pass  # Built-ins such as `max` have no signature.
    return lambda values, _: fill(values)
