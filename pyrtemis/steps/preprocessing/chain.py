"""Rows on their way through a preprocessor, which copies their numbers only once."""

from abc import abstractmethod

from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.data.table import Table
from pyrtemis.steps.base import Step


@frozen(eq=False)
class NumbersStep(Step):
    """A step that can work within a block of numbers."""

    @abstractmethod
    def overwrite(self, x: Table) -> Table:
        """`apply`, for a table whose numbers a `Chain` made and has shown to no one."""

    def apply(self, x: Table) -> Table:
        return Chain(x).apply(self)


class Chain:
    def __init__(self, x: Table) -> None:
        self.x = x
        self._own: Floats | None = None

    def own_numbers(self) -> Table:
        """The rows, with numbers that are no other table's."""
        if self._own is None or self.x.numbers is not self._own:
            self._own = self.x.copy_of_numbers()
            self.x = Table(self.x.schema, self._own, self.x.codes)
        return self.x

    def apply(self, step: Step) -> Table:
        if isinstance(step, NumbersStep):
            self.x = step.overwrite(self.own_numbers())
        else:
            self.x = step.apply(self.x)
        return self.x
