"""The base of learners that are algorithms themselves, and not wrappers of others."""

from abc import abstractmethod
from collections.abc import Mapping
from copy import copy
from functools import cache
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, fields, frozen

from pyrtemis.core.errors import ConfigError, DataError, FitError, counted, in_words, listed
from pyrtemis.core.listing import listing
from pyrtemis.core.options import flag, option
from pyrtemis.data.expectations import how_to_fill
from pyrtemis.data.limits import check_levels
from pyrtemis.learners.base import Learner, Model
from pyrtemis.linear.family import Family
from pyrtemis.linear.precisions import Precisions
from pyrtemis.linear.sandwich import Dependence, Succession, steps_of
from pyrtemis.linear.scales import are_of_a_survey, may_count_cases
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.weighting import are_set_by_outcome
from pyrtemis.resampling.context import Context


def ifw_option() -> bool:
    """Declare this as `ifw`, and `fit` turns it into weights."""
    return option(False, "Weigh cases so that all classes count equally.", flag, tunable=True)


class _Origin:
    """How a model came by its setup. This is no option: it is not compared, copied or saved."""

    __slots__ = ("_tuned", "_variant")


def as_chosen(learner: Learner, **how: object) -> Learner:
    """A copy that tells its `variant`, or that it was `tuned`."""
    if not isinstance(learner, Hyperparameters):
        return learner
    chosen = copy(learner)
    for name, value in ({"variant": learner.variant} | how).items():
        object.__setattr__(chosen, f"_{name}", value)
    return chosen


@frozen(kw_only=True)
class Hyperparameters(Learner, _Origin):
    """The options of an algorithm. A subclass declares them, and defines `estimate`."""

    takes_missing: ClassVar[bool] = False
    """Whether features may be missing. None is ever infinite."""
    constants: ClassVar[Mapping[str, object]] = {}
    """The settings that make it this algorithm, which are no arguments in R either."""
    r_order: ClassVar[str] = ""
    """Names in the order in which R prints and tunes them, where they are declared in another.

    An option that is not named follows the one that is declared before it.
    """

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        super().__attrs_init_subclass__()
        for name, value in cls.constants.items():
            setattr(cls, name, value)

    def options(self) -> dict[str, Any]:
        names = (name for name in _in_r_order(type(self)) if name not in self.inert)
        return {name: getattr(self, name) for name in names}

    @abstractmethod
    def estimate(self, cases: Cases, context: Context) -> Model:
        """`fit`, on cases that have been checked. Any weights are positive."""

    def fit(self, cases: Cases, context: Context) -> Model:
        cases = cases.weighing()
        if not cases.x.names:
            raise FitError(
                "The steps left no feature for the learner. Loosen their limits on significance."
            )
        check_levels(cases.x)
        if gaps := cases.x.unusable(missing=not self.takes_missing):
            where = listed(f"{name!r} ({counted(n, 'case')})" for name, n in gaps.items())
            raise DataError(
                f"{self.algorithm} cannot be fitted on "
                f"{'' if self.takes_missing else 'missing or '}infinite values, found in {where}. "
                f"Fill them inside train(), with {how_to_fill(cases.x, gaps)}."
            )
        if getattr(self, "ifw", False) and cases.outcome.levels:
            cases = evolve(cases, weights=cases.outcome.balancing_weights())
        return self.estimate(cases, context)

    def as_fitted(self, model: Model) -> Learner:
        fitted = copy(self)
        for name, value in self.resolved(model).items():
            if getattr(self, name) is None:
                object.__setattr__(fitted, name, value)
        return as_chosen(fitted, variant=self.variant, tuned=self.tuned)

    def resolved(self, model: Any) -> dict[str, Any]:
        """The values that its `model` took for options whose default follows the data."""
        return {}

    def reserved(self) -> set[str]:
        return set()

    def independent_units(self, cases: Cases, family: Family) -> Dependence | Precisions | None:
        """Those by which errors must be robust, lest rows pass for more cases than they are."""
        _, weights, _ = cases.outcome.with_offset(cases.weights)
        has_classes = bool(cases.outcome.levels)
        is_sample = (
            not (family.has_dispersion or may_count_cases(weights))
            or (has_classes and self.balances_classes())
            or are_set_by_outcome(cases)
            or are_of_a_survey(cases)
        )
        plain: Dependence | None = cases.declared_groups
        sampled: Dependence = np.arange(cases.n_rows) if cases.groups is None else cases.groups
        if cases.times is not None and (steps := steps_of(cases.times.values)) is not None:
            plain = Succession(steps, has_classes, False, cases.declared_groups)
            sampled = evolve(plain, is_sample=True)
        if is_sample:
            return sampled
        if family.has_dispersion and weights is not None and np.ptp(weights):
            return Precisions(weights, plain, sampled)
        return plain

    def balances_classes(self) -> bool:
        return getattr(self, "ifw", False) is not False

    def check(self, cases: Cases) -> None:
        super().check(cases)
        if cases.weights is not None and cases.outcome.levels and self.balances_classes():
            raise ConfigError(
                "weights cannot be combined with ifw=True, which sets weights of its own. "
                f"Use {self.setup_name()}(ifw=False)."
            )

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """Every setting's value, by its name: the constants, the options and R's inert ones."""
        given = {**self.inert, **self.options()}
        ordered = {name: given[name] for name in _in_r_order(type(self)) if name in given}
        return {**self.constants, **ordered}

    @property
    def constant_hyperparameters(self) -> list[str]:
        return list(self.constants)

    @property
    def tunable_hyperparameters(self) -> list[str]:
        """The options that take `tune_over`."""
        tunable = {spec.name for spec in fields(type(self)) if spec.metadata["tunable"]}
        return [name for name in self.options() if name in tunable]

    @property
    def fixed_hyperparameters(self) -> list[str]:
        others = {*self.constants, *self.tunable_hyperparameters}
        return [name for name in self.hyperparameters if name not in others]

    @property
    def tuned(self) -> int:
        """1 if tuning chose it, 0 if it needs tuning, -1 if not, and -2 if nothing is tunable."""
        if self.candidates() or self.searched():
            return 0
        return getattr(self, "_tuned", -1 if self.tunable_hyperparameters else -2)

    @property
    def variant(self) -> str | None:
        """For a model's own, its name in the list of setups that `train()` was given."""
        return getattr(self, "_variant", None)

    def __str__(self) -> str:
        options = {name.removesuffix("_"): value for name, value in self.hyperparameters.items()}
        searched = [name.removesuffix("_") for name in (*self.candidates(), *self.searched())]
        given = {name: value for name, value in options.items() if value is not None}
        items: dict[str, Any] = {"hyperparameters": given}
        if unset := [name for name in options if name not in given]:
            more = [f"(+{n} more)"] if (n := len(unset) - _MOST_UNSET) > 0 else []
            items["unset"] = ", ".join(unset[:_MOST_UNSET] + more)
        items |= {
            "tunable_hyperparameters": len(self.tunable_hyperparameters),
            "fixed_hyperparameters": len(self.fixed_hyperparameters),
            "tuned": self.tuned,
            "resampled": 0,
            "n_workers": 1,
        }
        note = _TUNED_NOTES.get(self.tuned) or _tuning_note(searched)
        return f"<{type(self).__name__}>\n{listing(items)}\n\n  {note}\n"


@cache
def _in_r_order(kind: type[Hyperparameters]) -> list[str]:
    """Its options and its inert arguments."""
    declared = [*(spec.name for spec in fields(kind)), *kind.inert]
    runs: dict[str, list[str]] = {name: [] for name in ("", *kind.r_order.split())}
    run = runs[""]
    for name in declared:
        run = runs.get(name, run)
        run.append(name)
    return [name for run in runs.values() for name in run]


_MOST_UNSET = 6
_TUNED_NOTES = {
    -2: "No hyperparameters are tunable.",
    -1: "No search values defined for tunable hyperparameters.",
    1: "Hyperparameters are tuned.",
}


def _tuning_note(names: list[str]) -> str:
    if len(names) == 1:
        return f"Hyperparameter {names[0]} needs tuning."
    return f"Hyperparameters {in_words(names)} need tuning."
