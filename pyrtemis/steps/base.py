"""The one shape of a step: a config learns a state from training rows; the state applies itself."""

from abc import ABC, abstractmethod

from attrs import frozen

from pyrtemis.core.config import Config
from pyrtemis.core.records import Record
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases


@frozen(eq=False)
class Step(Record, ABC):
    """What a step learned. It holds plain data, and none of the rows that it was fitted on."""

    @abstractmethod
    def apply(self, x: Table) -> Table:
        """Transform any rows, one for one, each as it would be alone.

        `x` has the training columns in their order and kinds, but a factor's levels may differ.
        """


@frozen(kw_only=True)
class StepConfig(Config, ABC):
    """The options of a step that `train()` refits in every split."""

    @abstractmethod
    def learn(self, cases: Cases) -> tuple[Step, Table]:
        """Estimate from training rows. Returns the state, and those rows transformed."""
