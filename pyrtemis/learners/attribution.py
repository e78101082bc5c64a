"""How a model splits its own predictions into Shapley values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.records import Record
from pyrtemis.data.table import Table
from pyrtemis.linear.design import Design
from pyrtemis.outcomes.cases import Cases

Shares = tuple[Floats, Floats]
"""Contributions, as rows x columns x outputs, and the baseline of each output.

The outputs are those of the model's `Prediction`: one, or one for each of more than two classes.
"""


@frozen(eq=False)
class Explanation(Record, ABC):
    """What `explain()` gives."""

    @property
    @abstractmethod
    def varimp(self) -> pd.DataFrame:
        """Each feature's importance, for each output."""


@frozen(eq=False, kw_only=True)
class Explainer(ABC):
    """A way to split a model's scores among `columns`, each of which comes from one of `sources`.

    `link` says what the scores are: the prediction itself (`identity`), its `logit` or `log`, or
    what `softmax` or `normalize` turn into the probabilities of several classes.
    """

    perturbation: ClassVar[str] = "interventional"
    """An absent feature takes its values from a background, or else is `conditional`."""

    estimator: str
    link: str
    columns: tuple[str, ...]
    sources: tuple[str, ...]
    exact: bool = True

    @abstractmethod
    def __call__(self, x: Table, background: Cases) -> Shares:
        """Those of the rows of `x`. The model can score every row of `background`."""


@frozen(eq=False, kw_only=True)
class AdditiveExplainer(Explainer):
    """For scores that are an intercept and slopes, times a `matrix` with a row for each column."""

    estimator: str = "LinearSHAP"
    matrix: Callable[[Table], Floats]
    coefficients: Floats
    """A row for each output, which starts with the intercept."""

    def __call__(self, x: Table, background: Cases) -> Shares:
        weights = np.ones(background.n_rows) if background.weights is None else background.weights
        means = self.matrix(background.x) @ weights / weights.sum()
        slopes = self.coefficients[:, 1:]
        values = (self.matrix(x).T - means)[:, :, None] * slopes.T
        return values, self.coefficients[:, 0] + slopes @ means


@frozen(eq=False, kw_only=True)
class TreeExplainer(Explainer):
    """For trees, in which an absent feature sends a row every way that training rows went."""

    perturbation: ClassVar[str] = "conditional"

    estimator: str = "TreeSHAP"
    shares: Callable[[Table], Shares]

    def __call__(self, x: Table, background: Cases) -> Shares:
        return self.shares(x)


def linear_explainer(design: Design, coefficients: Floats, link: str) -> Explainer:
    return AdditiveExplainer(
        link=link,
        columns=design.names,
        sources=design.sources,
        matrix=design.matrix,
        coefficients=coefficients,
    )


def link_of(family: str) -> str:
    """The families of counts and of other positive numbers all have the log link."""
    links = {"gaussian": "identity", "binomial": "logit", "multinomial": "softmax"}
    return links.get(family, "log")
