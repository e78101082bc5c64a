"""What every learner provides: options that fit a model, and a model that predicts."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config, Path
from pyrtemis.core.errors import ConfigError, DataError, quoted
from pyrtemis.core.records import Record
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.resampling.context import Context

STANDARDIZED = "Standardized coefficient"
"""The name of a coefficient times the standard deviation of its column in the training rows."""


@frozen(eq=False)
class Model(Record, ABC):
    """A fitted learner. One that keeps training rows to predict sets `holds_rows` to True."""

    @abstractmethod
    def predict(self, x: Table) -> Prediction:
        """Score rows that have the training columns, though a factor's levels may differ.

        A class that training lacked gets probability 0. A row that cannot be scored gets NaN; the
        caller warns of it.
        """

    def transform(self, x: Table) -> Table:
        """The rows as the innermost model takes them. `predict` is this, and then `finish`."""
        return x

    def finish(self, x: Table) -> Prediction:
        return self.predict(x)

    def at_times(self, times: Floats) -> "Model":
        """For survival, the same model, but giving its risks at these times."""
        raise ConfigError(f"{type(self).__name__} gives no risks at other times. Leave out times.")

    def ignored(self) -> set[str]:
        """Columns that it takes in and drops unread."""
        return set()

    def n_coded_columns(self) -> int:
        """For a linear or additive model, its columns once the factors are coded. Otherwise 0."""
        return 0

    def varimp(self) -> "pd.Series[float] | None":
        """The importance of each variable, named after its measure, if the learner has one."""
        return None

    def comparable_varimp(self) -> "pd.Series[float] | None":
        """`varimp()` on a scale that the variables' units do not change, and so fit to rank."""
        return self.varimp()

    def explainer(self) -> Explainer | None:
        """Its own exact way to explain rows from `transform`. Any model can be sampled instead."""
        return None

    def origins(self, x: Table) -> dict[str, str | None]:
        """For each column of `transform(x)`, the column of `x` that it comes from, if just one."""
        return {name: name for name in x.names}

    def within(self, whole: "Model", x: Table) -> "Model":
        """The same model, told that `whole` wraps it in steps and was trained on `x`.

        One that describes itself can then do so by the columns of `x`.
        """
        return self

    def found(self) -> dict[str, Any]:
        """The values that this fit found for the options in `Learner.searched()`."""
        return {}


@frozen(eq=False)
class Fitted:
    """A model, with the rows that `Model.finish` takes. Training rows may be cross-fitted."""

    model: Model
    training: Table
    """The rows of positive weight."""
    validation: Table | None


@frozen(kw_only=True)
class Learner(Config, ABC):
    """The options of anything that fits a model. A wrapper's options hold other learners."""

    description: ClassVar[str] = "A learner of your own"
    """Its long name, for the summary."""
    outcomes: ClassVar[tuple[type[Outcome], ...]] = NumericOutcome, BinaryOutcome, MulticlassOutcome
    """The kinds of outcome that it takes."""

    @abstractmethod
    def fit(self, cases: Cases, context: Context) -> Model:
        """Fit on `cases`, which it does not write to. Every option has a single value."""

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        cases, validation = cases.weighing(), context.validation
        return Fitted(
            self.fit(cases, context), cases.x, None if validation is None else validation.x
        )

    @property
    def algorithm(self) -> str:
        return self.core.setup_name().removeprefix("setup_")

    @property
    def core(self) -> "Learner":
        """The learner within any steps, tuning and the like."""
        return self

    def as_fitted(self, model: Model) -> "Learner":
        """Itself, with the values that its `model` took for options that were left unset."""
        return self

    def members(self) -> dict[Path, "Learner"]:
        return {path: part for path, part in self.parts().items() if isinstance(part, Learner)}

    def check(self, cases: Cases) -> None:
        """Refuse, before any work, cases that it or a learner within it cannot take."""
        if not isinstance(y := cases.outcome, self.outcomes):
            takes = " or ".join(kind.holds for kind in self.outcomes)
            has = f"holds {y.holds}"
            if y.levels and BinaryOutcome in self.outcomes:
                takes, has = "at most two classes", f"has {len(y.levels)} ({quoted(y.levels, 4)})"
            fix = (
                "Use another learner, such as setup_GLMNET() or setup_Ranger(), or move the real "
                "outcome to the last column with set_outcome()."
            )
            if isinstance(y, SurvivalOutcome):
                fix = "Use setup_Cox(), setup_GLMNET(), setup_Ranger() or setup_SuperLearner()."
            elif self.outcomes == (SurvivalOutcome,):
                fix = "Name the column of times to the event or to censoring, with followup."
            raise DataError(
                f"{self.algorithm} takes {takes}, but the outcome {y.name!r} {has}. {fix}"
            )
        for member in self.members().values():
            member.check(cases)

    def reserved(self) -> set[str]:
        """Columns that it needs as the caller gave them, so that steps must leave them be."""
        return set().union(*(member.reserved() for member in self.members().values()))

    def balances_classes(self) -> bool:
        """Whether it, or a candidate of it, weighs cases so that all classes count equally."""
        return any(member.balances_classes() for member in self.members().values())

    def searched(self) -> dict[str, Path]:
        """Where the unset options lie that a fit finds for itself, such as a number of rounds.

        `train()` then fits on each tuning split, aggregates `Model.found()`, and fits once more
        with those values set.
        """
        return {}

    def fits_at_once(self, x: Table) -> int | None:
        """A limit, to spare memory, on the resamples of `x` that are fitted side by side.

        Only a learner that can keep the other cores busy within one fit should set one.
        """
        return None
