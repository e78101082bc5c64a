"""What the design of one source column provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Bools, Ints
from pyrtemis.linear.one_variable import Points
from pyrtemis.steps.chance import Chance
from pyrtemis.steps.treatments.names import r_name
from pyrtemis.steps.treatments.recipe import CodingRules
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.variables import Clean, Coder, Lookup, Variable


@frozen(eq=False)
class Fitting:
    """The samples of all fits, and the fold that holds out each row."""

    recipe: CodingRules
    samples: list[FitRows]
    fold_of_row: Ints
    chance: Chance | None
    """That of fit 0's rows, if they come in groups or in time order."""

    def unit(self, response: int) -> float:
        """The weight that tests take for one row."""
        return 1.0 if self.recipe.weights_are_counts else self.samples[0].test_unit(response)


class Candidate(NamedTuple):
    """A variable, the column that it came from, and the fits in which it exists.

    As in R, a fold that would not have built a variable takes it from fit 0. Codes of the
    outcome exist in every fit, since fit 0 has seen the fold's outcomes.
    """

    variable: Variable
    source: "ColumnCodes"
    built: Bools
    unused: str | None = None
    """Why it is only scored, and not written."""

    def changed(self, **changes: Any) -> "Candidate":
        return self._replace(variable=evolve(self.variable, **changes))


@frozen(eq=False)
class ColumnCodes(ABC):
    """One column's values in all design rows, as the reader at `position` gave them."""

    name: str
    position: int
    values: Array
    fitting: Fitting

    @abstractmethod
    def candidates(self) -> Iterator[Candidate]:
        """The variables that vary on the design rows, in vtreat's order."""

    @abstractmethod
    def points(self, variable: Variable, response: int, fit: int) -> Points:
        """A variable against a response, on the rows that `fit` learned from."""

    @abstractmethod
    def held_out_points(self, variable: Variable, response: int) -> Points:
        """A variable against a response, with each row coded by the fold that holds it out."""

    def varies_out_of_fold(self, variable: Variable) -> bool:
        """False for the codes of an identifier, whose levels no other fold has seen."""
        return True

    def _candidate(
        self,
        code: str,
        suffix: str,
        coder: Coder,
        built: Bools,
        response: int | None = None,
        n_levels: int = 0,
    ) -> Candidate:
        if isinstance(coder, Clean | Lookup):
            coder.learned[~built] = coder.learned[0]
        name = r_name(self.name + suffix)
        variable = Variable(name, self.name, code, self.position, coder, response, n_levels)
        return Candidate(variable, self, built)
