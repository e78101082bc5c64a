"""The one shape of a step: a config learns a state from training rows; the state applies itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from attrs import frozen

from pyrtemis.core.config import Config
from pyrtemis.core.records import Record, Telling
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context


@frozen(eq=False)
class Step(Record, ABC):
    """What a step learned. It holds plain data, and none of the rows that it was fitted on."""

    @abstractmethod
    def apply(self, x: Table) -> Table:
        """Transform any rows, one for one, each as it would be alone. `x` is not written to.

        `x` has the training columns in their order and kinds, but a factor's levels may differ.
        """

    def ignored(self) -> Iterable[str]:
        """Columns that it takes in and drops unread."""
        return ()


@frozen(kw_only=True)
class StepConfig(Config, ABC):
    """The options of a step that `train()` refits in every split."""

    @abstractmethod
    def learn(self, cases: Cases, context: Context) -> tuple[Step, Table]:
        """Estimate from training rows. Returns the state, and those rows transformed."""

    def told(self, step: Step) -> Telling:
        """What was done, where this config learned `step`."""
        name = self.setup_name().removeprefix("setup_")
        return Telling(f"▸ Applied {name}.", f"{name} was applied.")
