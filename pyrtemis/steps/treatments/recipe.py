"""What the engine is asked to build. Each face checks its own options and fills one in."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from attrs import field, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.steps.treatments.impacts import Impact

Fill: TypeAlias = float | Callable[[Floats, Floats], Any]
"""A number, or a function of a column's good values and their weights."""

R_CODES = ("clean", "isBAD", "lev", "catP", "catB", "catN", "catD")
IMPACT_CODES = frozenset({"catB", "catN"})


@frozen(eq=False)
class CustomCoder:
    """A caller's code: `function(name, x, y, weights)` gives one score per row, or None."""

    code: str
    function: Callable[..., Any]
    center: bool


@frozen(kw_only=True)
class CodingRules:
    """`codes` have R's names, and may include `hash` and `rank`. Most fields are R's arguments."""

    codes: Collection[str]
    impact: Impact
    min_fraction: float
    rare_count: float
    rare_sig: float | None
    collar_prob: float
    fill: Fill | None
    fills: Mapping[str, Fill] = field(factory=dict)
    """By column; they take the place of `fill`."""
    custom: tuple[CustomCoder, ...] = ()
    """Of categorical columns."""
    curves: tuple[CustomCoder, ...] = ()
    """The custom coders of numeric columns."""
    categorical: Collection[str] = ()
    n_buckets: int = 0
    minor_fraction: float = 0
    """The share of rows, beyond a column's two commonest levels, that earns it level codes."""
    n_cases: float | None = None
    """If set, only those of the `codes` are made that so many cases can afford."""
    decide_once: bool = False
    """Whether all rows, and not each fold's, settle what is rare, the fills and the collars."""
    weights_are_counts: bool = True
    """Whether tests take a weight for that many rows, as in R, or go by the effective rows."""
    by_group: bool = False
    """Whether the folds hold whole groups, which may differ in their outcomes and their levels."""
    logistic_slopes: bool = False
    per_class: bool = False
    """Whether each class is coded against the rest even if there are only two."""
