"""What a learner that wraps one other shares, and what its model shares."""

from abc import abstractmethod
from typing import Any

import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Path
from pyrtemis.core.options import instance
from pyrtemis.core.records import Telling
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.base import Fitted, Learner, Model
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context

a_learner = instance(Learner, "the result of a learner's setup function, such as setup_GLM(),")


@frozen(kw_only=True)
class Wrapper(Learner):
    """A learner that does something before or after another, which is its option `learner`."""

    outcomes = (Outcome,)

    @property
    def inner(self) -> Learner:
        return self.learner  # type: ignore[attr-defined,no-any-return]

    @property
    def core(self) -> Learner:
        return self.inner.core

    def searched(self) -> dict[str, Path]:
        return {name: ("learner", *path) for name, path in self.inner.searched().items()}

    def as_repeated(self, model: "WrapperModel") -> Learner:
        """What folds must fit, for their predictions to be like those of this one's `model`."""
        return self

    def fits_at_once(self, x: Table) -> int | None:
        return self.inner.fits_at_once(x)

    def fit(self, cases: Cases, context: Context) -> Model:
        return self.fitted(cases, context).model

    @abstractmethod
    def fitted(self, cases: Cases, context: Context) -> Fitted:
        """The inner learner's `fitted`, with its model inside a `WrapperModel`."""


@frozen(eq=False)
class WrapperModel(Model):
    """`inner` was fitted by `learner`. Subclasses change the rows before it, or its prediction."""

    learner: Learner
    inner: Model

    @property
    def threshold(self) -> float | None:
        """The probability from which it predicts the positive class, if a wrapper has set one."""
        return self.inner.threshold if isinstance(self.inner, WrapperModel) else None

    def before(self, x: Table) -> Table:
        return x

    def after(self, prediction: Prediction) -> Prediction:
        return prediction

    @abstractmethod
    def told(self) -> list[Telling]:
        """What this wrapper did."""

    def transform(self, x: Table) -> Table:
        return self.inner.transform(self.before(x))

    def finish(self, x: Table) -> Prediction:
        return self.after(self.inner.finish(x))

    def predict(self, x: Table) -> Prediction:
        return self.finish(self.transform(x))

    def at_times(self, times: Floats) -> Model:
        return evolve(self, inner=self.inner.at_times(times))

    def ignored(self) -> set[str]:
        return self.inner.ignored()

    def varimp(self) -> "pd.Series[float] | None":
        return self.inner.varimp()

    def explainer(self) -> Explainer | None:
        """The inner model's, unless this one changes its prediction."""
        return self.inner.explainer() if type(self).after is WrapperModel.after else None

    def origins(self, x: Table) -> dict[str, str | None]:
        own, inner = self.own_origins(x), self.inner.origins(self.before(x))
        return {name: None if source is None else own[source] for name, source in inner.items()}

    def own_origins(self, x: Table) -> dict[str, str | None]:
        """`origins`, for the columns of `before(x)`."""
        return {name: name if name in x else None for name in self.before(x).names}

    def within(self, whole: Model, x: Table) -> Model:
        inner = self.inner.within(whole, x)
        return self if inner is self.inner else evolve(self, inner=inner)

    def found(self) -> dict[str, Any]:
        return self.inner.found()

    def layers(self) -> list["WrapperModel"]:
        """The wrappers' models, from the innermost to this one."""
        return [*(self.inner.layers() if isinstance(self.inner, WrapperModel) else ()), self]
