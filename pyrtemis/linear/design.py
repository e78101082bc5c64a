"""R's `model.matrix`: learned from training rows, and replayed on any others."""

import math
import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from operator import mul

import numpy as np
from attrs import frozen

from pyrtemis.base_r.printing import escaped
from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.notices import UnseenLevelWarning, warn
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import DISCRETE, Column, Field, Kind
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Table
from pyrtemis.linear.matrix import BlockMatrix

_MOST_DENSE_LEVELS = 16
_SYNTACTIC = re.compile(r"([^\W\d_]|\.(?!\d))[\w.]*")
_RESERVED = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN"
    r"|NA(_(integer|real|character|complex)_)?"
)


@stored("DesignLevels")
@frozen(eq=False)
class Levels:
    """The levels that a factor had in training rows, and each one's share of their weight."""

    field: Field
    shares: Floats

    @classmethod
    def learn(cls, column: Column, weights: Floats | None = None) -> "Levels":
        factor = column.as_factor()
        if 0 in (totals := factor.level_counts().tolist()):
            factor, totals = factor.drop_unused(), list(filter(None, totals))
        if weights is not None:
            totals = np.bincount(factor.values + 1, weights, len(totals) + 1)[1:].tolist()
        whole = sum(totals) or 1.0
        return cls(factor.field, np.array([total / whole for total in totals]))

    def codes(self, column: Column, taken_as: str = "an average level") -> Ints:
        """Each row's level: -1 if missing, and one past the last, with a warning, if unseen."""
        codes = column.codes_in(self.field)
        if codes is not column.values and (codes == len(self.shares)).any():
            unseen = column.unseen_in(self.field).items()
            warn(
                UnseenLevelWarning,
                f"Levels that the training rows lack were taken as {taken_as}: {{}}. "
                "Check their spelling, or merge rare levels, for example with setup_Treatments().",
                {f"{column.name}={level!r}": count for level, count in unseen},
            )
        return codes


@stored("Design")
@frozen(eq=False)
class Design:
    """How features become columns: numbers as they are, factors by R's default contrasts.

    Text and logical columns are factors, and dates are numbers. Only levels with training rows
    count. With `one_hot`, each level has an indicator, and no factor is taken as ordered.
    """

    features: tuple[str, ...]
    factors: dict[str, Levels]
    one_hot: bool = False

    @classmethod
    def learn(cls, x: Table, weights: Floats | None = None, *, one_hot: bool = False) -> "Design":
        factors = {column.name: Levels.learn(column, weights) for column in x.of_kind(DISCRETE)}
        return cls(x.names, factors, one_hot)

    @cached_property
    def widths(self) -> dict[str, int]:
        """The number of columns that each feature becomes."""
        lost = not self.one_hot
        factors = {name: max(len(f.shares) - lost, 0) for name, f in self.factors.items()}
        return dict.fromkeys(self.features, 1) | factors

    @cached_property
    def places(self) -> dict[str, range]:
        """The columns of each feature."""
        ends = [0, *accumulate(self.widths.values())]
        return dict(zip(self.widths, map(range, ends, ends[1:]), strict=True))

    @property
    def n_columns(self) -> int:
        return sum(self.widths.values())

    @property
    def sources(self) -> tuple[str, ...]:
        """The feature behind each column."""
        return tuple(name for name, width in self.widths.items() for _ in range(width))

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, as in R."""
        return tuple(_in_formula(name) + end for name in self.features for end in self._ends(name))

    def _ends(self, name: str) -> tuple[str, ...]:
        if name not in self.factors:
            return ("",)
        if self._is_polynomial(name):
            powers = (f"^{power}" for power in range(4, self.widths[name] + 1))
            return (".L", ".Q", ".C", *powers)[: self.widths[name]]
        return self.factors[name].field.levels[not self.one_hot :]

    def _is_polynomial(self, name: str) -> bool:
        return self.factors[name].field.kind is Kind.ORDERED and not self.one_hot

    @cached_property
    def _number_columns(self) -> list[int]:
        return [place.start for name, place in self.places.items() if name not in self.factors]

    def numbers(self, x: Table) -> Floats:
        """The numeric features' values. They are copied only if there are logicals to leave out."""
        if len(x.numbers) == len(self._number_columns):
            return x.numbers
        return x.numbers[[field.name not in self.factors for field in x.schema.number_fields]]

    def coded(self, x: Table) -> Iterator[tuple[str, Ints]]:
        """Each factor's name, and its rows' levels."""
        for name, levels in self.factors.items():
            field, row = x.schema.locate(name)
            yield name, x.codes[row] if field is levels.field else levels.codes(x[name])

    def _contrasts(self, name: str, codes: Ints) -> Array:
        """A factor's columns, for rows at training levels."""
        n_levels = len(self.factors[name].shares)
        if self._is_polynomial(name):
            return _polynomials(n_levels).take(codes, axis=1, mode="clip")
        indicators: Array = codes == _codes(not self.one_hot, n_levels)
        return indicators

    def matrix(self, x: Table) -> Floats:
        """One row per column, with no intercept. An unseen level gets the training average."""
        check_cells("design matrix", x.n_rows, self.widths)
        result = np.empty((self.n_columns, x.n_rows))
        result[self._number_columns] = self.numbers(x)
        for name, codes in self.coded(x):
            shares, place = self.factors[name].shares, self.places[name]
            block = result[place.start : place.stop]
            block[:] = self._contrasts(name, codes)
            if (unseen := codes == len(shares)).any():
                average = self._contrasts(name, np.arange(len(shares))) @ shares
                block[:, unseen] = average[:, None]
            block[:, codes < 0] = np.nan
        return result

    def predictor(self, intercept: float, coefficients: Floats) -> "LinearPredictor":
        """The function `intercept + coefficients @ matrix(x)`."""
        effects, values, places = {}, coefficients.tolist(), self.places
        for name, levels in self.factors.items():
            own, shares = values[places[name].start : places[name].stop], levels.shares.tolist()
            if self._is_polynomial(name):
                own = (own @ _polynomials(len(shares))).tolist()
            own = [0.0] * (len(shares) - len(own)) + own
            effects[name] = np.array([*own, sum(map(mul, own, shares)), math.nan])
        return LinearPredictor(self, intercept, coefficients.take(self._number_columns), effects)

    def with_intercept(self, x: Table, n_threads: int) -> tuple[BlockMatrix, Ints]:
        """The training rows' matrix in compact form, and where each column is stored in it."""
        indicators: list[Array] = [np.ones((1, x.n_rows), dtype=bool)]
        curves, many = [], []
        # The design's columns that are sparse, indicators and curves. The intercept is -1.
        sparse: list[int] = []
        few, ordered = [-1], sparse.copy()
        for name, codes in self.coded(x):
            if self._is_polynomial(name):
                curves.append(self._contrasts(name, codes))
                ordered += self.places[name]
            elif self.widths[name] > _MOST_DENSE_LEVELS:
                many.append((name, codes))
                sparse += self.places[name]
            else:
                indicators.append(self._contrasts(name, codes))
                few += self.places[name]
        parts = np.concatenate(indicators), *curves, self.numbers(x)
        stored = [*sparse, *few, *ordered, *self._number_columns]
        return BlockMatrix(parts, self._sparse(many), n_threads), np.array(stored).argsort()

    def _sparse(self, factors: list[tuple[str, Ints]]) -> object:
        if not factors:
            return None
        from scipy import sparse

        blocks = [
            sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
            for _, codes in factors
        ]
        return sparse.vstack([block[int(not self.one_hot) :] for block in blocks], format="csc")


@frozen(eq=False)
class LinearPredictor:
    """Scores rows with no design matrix, by looking up each level's effect. NaN if not finite."""

    design: Design
    intercept: float
    slopes: Floats
    effects: dict[str, Floats]
    """For each factor: its levels' effects, then that of an unseen level, then NaN for missing."""

    @np.errstate(invalid="ignore", over="ignore")
    def __call__(self, x: Table) -> Floats:
        result: Floats = self.slopes @ self.design.numbers(x) + self.intercept
        for name, codes in self.design.coded(x):
            result += self.effects[name].take(codes)
        np.putmask(result, np.isinf(result), np.nan)
        return result


def _in_formula(name: str) -> str:
    plain = _SYNTACTIC.fullmatch(name) and not _RESERVED.fullmatch(name)
    return name if plain else "`" + escaped(name).replace("`", "\\`") + "`"


@lru_cache
def _codes(first: int, n_levels: int) -> Ints:
    return np.arange(first, n_levels, dtype=np.int32)[:, None]


@cache
def _polynomials(n_levels: int) -> Floats:
    """R's `contr.poly`, one row per degree: orthonormal, with positive leading coefficients."""
    scores = np.linspace(-1, 1, n_levels)
    q, r = np.linalg.qr(np.polynomial.legendre.legvander(scores, max(n_levels - 1, 0)))
    polynomials: Floats = (q * np.where(r.diagonal() < 0, -1, 1)).T[1:]
    return polynomials
