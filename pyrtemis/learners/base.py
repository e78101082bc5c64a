"""What every learner provides: options that fit a model, and a model that predicts."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import pandas as pd
from attrs import fields, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config
from pyrtemis.core.listing import listing
from pyrtemis.core.options import flag, option
from pyrtemis.core.records import Record
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases


@frozen(eq=False)
class Model(Record, ABC):
    """A fitted learner."""

    @abstractmethod
    def predict(self, x: Table) -> Floats:
        """Score rows that have the training columns, though a factor's levels may differ.

        Regression gives one value per row, two classes the probability of the second, and more
        classes a row of probabilities, 0 for a class that training lacked. A row that cannot
        be scored gets NaN; the caller warns of it.
        """

    def varimp(self) -> "pd.Series[float] | None":
        """The importance of each variable, named after its measure, if the learner has one."""
        return None

    def comparable_varimp(self) -> "pd.Series[float] | None":
        """`varimp()` on a scale that the variables' units do not change, and so fit to rank."""
        return self.varimp()

    def found(self) -> dict[str, float]:
        """The values that this fit found for the options in `Hyperparameters.searched()`."""
        return {}


STANDARDIZED = "Standardized coefficient"
"""The name of a coefficient times the standard deviation of its column in the training rows."""


def ifw_option() -> bool:
    return option(False, "Weigh cases so that all classes count equally.", flag, tunable=True)


@frozen(kw_only=True)
class Hyperparameters(Config, ABC):
    """The options of a learner. Every subclass declares `ifw`, which `train()` turns to weights."""

    description: ClassVar[str]
    """The learner's long name, as rtemis prints it."""
    multiclass: ClassVar[bool] = True
    takes_missing: ClassVar[bool] = False
    """Whether features may be missing. If not, `fit` is given none that are, nor any infinity."""

    @property
    def algorithm(self) -> str:
        return self.setup_name().removeprefix("setup_")

    @abstractmethod
    def fit(self, cases: Cases, validation: Cases | None, n_threads: int) -> Model:
        """Fit on `cases`, with options that are all single values, on at most `n_threads`.

        `validation` is an inner split's held-out rows, for early stopping. It is given only
        while tuning, and is never test rows.
        """

    def fits_at_once(self, x: Table) -> int | None:
        """A limit, to spare memory, on the resamples of `x` that are fitted side by side.

        Only a learner that can keep the other cores busy within one fit should set one.
        """
        return None

    def searched(self) -> tuple[str, ...]:
        """Unset options that a fit finds for itself, such as a penalty or a number of rounds.

        `train()` then fits on each tuning split, aggregates `Model.found()`, and fits once more
        with those values set.
        """
        return ()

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
