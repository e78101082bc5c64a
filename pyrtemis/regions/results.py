"""Intervals and sets for new rows, and how often they held the truth."""

from abc import abstractmethod
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Bools, Ints
from pyrtemis.core.errors import counted
from pyrtemis.core.numbers import dd_sci, format_numbers
from pyrtemis.core.records import Record
from pyrtemis.outcomes.base import Outcome
from pyrtemis.regions.configs import ConformalConfig

_METHODS = {
    "Split": "split conformal",
    "CVPlus": "CV+",
    "JackknifePlus": "jackknife+",
    "CrossConformal": "cross-conformal",
    "CQR": "CQR",
}


@frozen(eq=False, kw_only=True)
class PredictionRegion(Record):
    """What `PredictionInterval` and `PredictionSet` share."""

    type: ClassVar[str]

    outcome: Outcome
    algorithm: str
    config: ConformalConfig
    method: str
    """`Split`, `CVPlus`, `JackknifePlus`, `CrossConformal` or `CQR`."""
    score: str
    q: float | None
    """The quantile of the held-out scores. Methods with several models have none."""
    n_calibration: int

    @property
    def coverage(self) -> float:
        """The share of outcomes that regions are guaranteed to hold."""
        return self.config.guarantee

    @property
    @abstractmethod
    def sizes(self) -> "pd.Series[Any]":
        """Each region's width or number of classes; missing where the row could not be scored."""

    @abstractmethod
    def measured(self, rows: Ints, y: Outcome) -> dict[str, Any]:
        """The coverage and the sizes of some rows' regions."""

    def _text(self, regions: str, extent: str, size: str) -> str:
        stated, nominal = (
            format_numbers([100 * share])[0] for share in (self.coverage, 1 - self.config.alpha)
        )
        guarantee = f"{stated}% guaranteed" + f" ({nominal}% nominal)" * (stated != nominal)
        n, unscored = len(self.sizes), int(self.sizes.isna().sum())
        return (
            f"<Prediction{self.type}>\n{_METHODS[self.method]} {regions} for "
            f"{counted(n, 'case').replace(',', '')}{extent}, {guarantee}, "
            f"mean {size} {dd_sci(self.sizes.astype(float).mean())}"
        ) + f", {unscored} unscored" * bool(unscored)


@frozen(eq=False, kw_only=True)
class PredictionInterval(PredictionRegion):
    """Conformal intervals: `predicted`, `lower`, `upper` and `width`, on the new rows' index.

    `coverage` is the guarantee. `method`, `score`, `q` and `n_calibration` say what it rests on.
    """

    type = "Interval"

    predicted: "pd.Series[float]"
    lower: "pd.Series[float]"
    upper: "pd.Series[float]"

    @property
    def width(self) -> "pd.Series[float]":
        return (self.upper - self.lower).rename("width")

    sizes = width

    def measured(self, rows: Ints, y: Outcome) -> dict[str, Any]:
        lower, upper = self.lower.to_numpy()[rows], self.upper.to_numpy()[rows]
        return {
            "coverage": np.mean((lower <= y.values) & (y.values <= upper)),
            "mean_width": np.mean(upper - lower),
            "median_width": np.median(upper - lower),
        }

    def __str__(self) -> str:
        return self._text("intervals", "", "width")


@frozen(eq=False, kw_only=True)
class PredictionSet(PredictionRegion):
    """Conformal sets of `classes`: `sets`, `set_size` and `predicted_prob`, on the new rows' index.

    `coverage` is the guarantee. `method`, `score`, `q` and `n_calibration` say what it rests on.
    """

    type = "Set"

    predicted_prob: pd.DataFrame
    """A column for every class."""
    _holds: Bools

    @property
    def classes(self) -> list[Any]:
        """The outcome's own values."""
        return list(self.outcome.field.categories or self.outcome.levels)

    @property
    def sets(self) -> "pd.Series[Any]":
        """Each row's list of classes, which may be empty; None if it could not be scored."""
        classes, sizes = self.classes, self.set_size
        rows = zip(self._holds.tolist(), sizes.notna().tolist(), strict=True)
        sets = [list(compress(classes, holds)) if scored else None for holds, scored in rows]
        return pd.Series(sets, sizes.index, dtype=object, name="set")

    @property
    def set_size(self) -> "pd.Series[int]":
        unscored = self.predicted_prob.iloc[:, 0].isna().to_numpy()
        sizes = pd.arrays.IntegerArray(self._holds.sum(axis=1), unscored.copy())
        return pd.Series(sizes, self.predicted_prob.index, name="set_size")

    sizes = set_size

    def measured(self, rows: Ints, y: Outcome) -> dict[str, Any]:
        sizes = self._holds[rows].sum(axis=1)
        return {
            "coverage": self._holds[rows, y.values].mean(),
            "mean_set_size": sizes.mean(),
            "singleton_rate": np.mean(sizes == 1),
            "empty_rate": np.mean(sizes == 0),
        }

    def __str__(self) -> str:
        return self._text(f"{self.score} sets", f" over {len(self.classes)} classes", "size")
