"""What a learner gives the tuner when one fit tries every value of an option."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from attrs import frozen

from pyrtemis.data.table import Table
from pyrtemis.learners.base import Model
from pyrtemis.outcomes.base import Prediction


@frozen(eq=False)
class Sweep(Model):
    """The fits of one tuning split at many values of `option`, which the learner has `searched`.

    The tuner gathers the sweeps of all splits, has them choose one value, and scores each there.
    """

    option: ClassVar[str]

    @classmethod
    @abstractmethod
    def choose(cls, sweeps: Sequence[Self]) -> float: ...

    @abstractmethod
    def at(self, value: float) -> Model: ...

    def found(self) -> dict[str, Any]:
        return {self.option: self}

    def predict(self, x: Table) -> Prediction:
        return self.at(self.choose([self])).predict(x)
