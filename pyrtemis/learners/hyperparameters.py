"""The base of learners that are algorithms themselves, and not wrappers of others."""

from abc import abstractmethod
from typing import Any, ClassVar

from attrs import evolve, fields, frozen

from pyrtemis.core.errors import ConfigError, DataError, FitError, counted, listed
from pyrtemis.core.listing import listing
from pyrtemis.core.options import flag, option
from pyrtemis.data.limits import check_levels
from pyrtemis.learners.base import Learner, Model
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context


def ifw_option() -> bool:
    """Declare this as `ifw`, and `fit` turns it into weights."""
    return option(False, "Weigh cases so that all classes count equally.", flag, tunable=True)


@frozen(kw_only=True)
class Hyperparameters(Learner):
    """The options of an algorithm. A subclass declares them, and defines `estimate`."""

    takes_missing: ClassVar[bool] = False
    """Whether features may be missing. None is ever infinite."""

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
                "Fill missing values inside train(), with preprocessor_config="
                "setup_SupervisedPreprocessor(impute=True), or both kinds with "
                "treatment_config=setup_Treatments()."
            )
        if self.balances_classes() and (weights := cases.outcome.balancing_weights()) is not None:
            cases = evolve(cases, weights=weights)
        return self.estimate(cases, context)

    def balances_classes(self) -> bool:
        return getattr(self, "ifw", False) is not False

    def check(self, cases: Cases) -> None:
        super().check(cases)
        if cases.weights is not None and cases.outcome.levels and self.balances_classes():
            raise ConfigError(
                "weights cannot be combined with ifw=True, which sets weights of its own. "
                f"Use {self.setup_name()}(ifw=False)."
            )

    def __str__(self) -> str:
        options = {name.removesuffix("_"): value for name, value in self.options().items()}
        searched = [name.removesuffix("_") for name in (*self.candidates(), *self.searched())]
        n_tunable = sum(spec.metadata["tunable"] for spec in fields(type(self)))
        given = {name: value for name, value in options.items() if value is not None}
        items: dict[str, Any] = {"hyperparameters": given}
        if unset := [name for name in options if name not in given]:
            items["unset"] = ", ".join(unset)
        items |= {
            "tunable_hyperparameters": n_tunable,
            "fixed_hyperparameters": len(options) - n_tunable,
            "tuned": 0 if searched else -1,
            "resampled": 0,
            "n_workers": 1,
        }
        return f"<{type(self).__name__}>\n{listing(items)}\n\n  {_tuning_note(searched)}\n"


def _tuning_note(names: list[str]) -> str:
    if not names:
        return "No search values defined for tunable hyperparameters."
    if len(names) == 1:
        return f"Hyperparameter {names[0]} needs tuning."
    last = f"{',' if len(names) > 2 else ''} and {names[-1]}"
    return f"Hyperparameters {', '.join(names[:-1])}{last} need tuning."
