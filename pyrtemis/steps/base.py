"""The one shape of a step: a config learns a state from training rows; the state applies itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from attrs import evolve, frozen

from pyrtemis.core.config import Config
from pyrtemis.core.errors import DataError, suggestion
from pyrtemis.core.records import Record, Telling
from pyrtemis.data.columns import Field, Kind
from pyrtemis.data.table import Schema, Table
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

    def coded_from(self, x: Table) -> Mapping[str, str | None]:
        """For each new column of `apply(x)`, the column that it comes from, or None if several."""
        return {}


def traced(steps: Iterable[Step], x: Table) -> dict[str, str | None]:
    """For each column that the steps leave, the column of `x` that it comes from, if just one."""
    origins: dict[str, str | None] = {name: name for name in x.names}
    for step in steps:
        new, x = step.coded_from(x), step.apply(x)
        sources = {name: new.get(name, name) for name in x.names}
        origins = {name: None if own is None else origins.get(own) for name, own in sources.items()}
    return origins


def check_features(option: str, names: Iterable[str], x: Table) -> None:
    """Refuse a name in an option that is no feature when the step's turn comes."""
    for name in names:
        if name not in x:
            raise DataError(
                f"{option} names {name!r}, but this step is given no column {name!r}. It gets the "
                f"features as any earlier steps leave them. {suggestion(name, x.names)}"
            )


def with_known_labels(fields: Iterable[Field], known: Iterable[Field]) -> Schema:
    """Give columns of text the labels that were learned, by which a file's new rows are read."""
    labels = {field.name: field.levels for field in known}
    return Schema(
        tuple(
            evolve(field, levels=labels.get(field.name, ()))
            if field.kind is Kind.CHARACTER
            else field
            for field in fields
        )
    )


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
