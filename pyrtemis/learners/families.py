"""The option `family`, for learners that lack it in rtemis."""

from typing import Any

from attrs import frozen

from pyrtemis.learners.hyperparameters import Hyperparameters
from pyrtemis.linear.family import FAMILIES, Family, LogLinear
from pyrtemis.outcomes.cases import Cases


@frozen(kw_only=True)
class WithFamily(Hyperparameters):
    """A subclass declares `family`. Until that is set, it prints and is written as in R."""

    @property
    def given_family(self) -> Family | None:
        return FAMILIES.get(self["family"])

    @property
    def has_log_link(self) -> bool:
        return isinstance(self.given_family, LogLinear)

    def options(self) -> dict[str, Any]:
        return {k: v for k, v in super().options().items() if k != "family" or v is not None}

    def check(self, cases: Cases) -> None:
        super().check(cases)
        if self.given_family is not None:
            self.given_family.check(cases.outcome)
