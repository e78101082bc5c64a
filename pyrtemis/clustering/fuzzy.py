"""Fuzzy c-means and its online form, as e1071 has them."""

from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.base_r.random import Stream
from pyrtemis.clustering.base import WEIGHTS, ClusteringConfig, features_option, row_weights, spans
from pyrtemis.clustering.centers import CELLS_PER_CALL, Centers, check_k, distinct_starts, nearest
from pyrtemis.clustering.distances import dist_option, in_slices, measure
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import Rule, by_name, choice, integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table

RATE = 0.3
RELTOL = float(np.sqrt(np.finfo(float).eps))

_Passes = Iterator[tuple[Floats, float]]
"""The centres and their objective, after one pass over the rows after another."""


def _shares(
    points: Floats, block: Floats, manhattan: bool, m: float
) -> Iterator[tuple[slice, Floats, Floats]]:
    """For one slice of the rows after another, their distances and their memberships."""
    for rows, gaps in in_slices(points, block, manhattan):
        # Relative to the least, so that no power overflows. A row on a centre is wholly its own.
        with np.errstate(invalid="ignore"):
            shares = np.fmin(gaps.min(axis=0) / gaps, 1) ** (1 / (m - 1))
        shares /= shares.sum(axis=0)
        yield rows, gaps, shares


@stored("FuzzyCenters", observed=("membership",))
@frozen(eq=False)
class FuzzyCenters(Centers):
    """As e1071's `cmeans`: `centers`, `size`, `membership`, `iter` and `withinerror`."""

    m: float
    withinerror: float
    membership: pd.DataFrame | None = None

    def memberships(self, block: Floats) -> Floats:
        memberships = np.empty((self.k, block.shape[1]))
        for rows, _, shares in _shares(self.points, block, self.manhattan, self.m):
            memberships[:, rows] = shares
        return memberships

    def observing(self, x: Table, index: "pd.Index[Any]") -> Self:
        shares = self.memberships(x.numbers).T
        return evolve(self, membership=pd.DataFrame(shares, index.view(), self.labels, copy=False))


def _parse_control(value: object) -> dict[str, float]:
    control: dict[str, float] = by_name(number(0, above=True)).parse(value)
    if control.keys() - {"reltol"}:
        raise ValueError
    return control


@stored("CMeansConfig", observed=("weights",))
@frozen(kw_only=True)
class CMeansConfig(ClusteringConfig):
    """Fuzzy c-means: each row has a share in every cluster, and is labelled by its largest."""

    description = "Fuzzy C-means Clustering"

    k: int = option(2, "The number of clusters.", integer(2))
    max_iter: int = option(100, "The most passes over the rows.", integer(1))
    dist: str = dist_option()
    method: str = option(
        "cmeans",
        'The centres move after each pass or, with `"ufcl"`, after each row.',
        choice("cmeans", "ufcl"),
    )
    m: float = option(2.0, "The fuzziness: near 1, memberships are 0 or 1.", number(1, above=True))
    rate_par: float | None = option(
        None, 'The first learning rate of `"ufcl"`; by default 0.3.', optional(number(0, 1))
    )
    weights: float | tuple[float, ...] = option(1.0, "Case weights, in the rows' order.", WEIGHTS)
    control: dict[str, float] = option(
        {},
        "`reltol` is the relative change of the objective at which it stops; by default 1.5e-8.",
        Rule('a dict with at most a positive "reltol"', _parse_control),
    )
    features: tuple[str, ...] | None = features_option()

    def fit(self, x: Table, stream: Stream) -> tuple[FuzzyCenters, Ints]:
        block, weights = x.numbers, row_weights(self.weights, x.n_rows)
        weights /= weights.sum()
        check_k(x, self.k)
        points = block.T[stream.sample_int(x.n_rows, self.k)]
        if len(np.unique(points, axis=0)) < self.k:
            points = distinct_starts(x, np.arange(x.n_rows), self.k, stream)
        order = stream.permutation(x.n_rows)
        passes = self._in_batches(points, block, weights)
        _, error = next(passes)
        if self.method == "ufcl":
            passes = self._online(points, block.T[order], weights[order])
        points, done, error = self._settle(passes, error)
        winners = nearest(points, block, self.manhattan)
        counts = np.bincount(winners, minlength=self.k)
        found = FuzzyCenters(x.names, points, counts, self.manhattan, done, self.m, error)
        return found, winners + 1

    def _settle(self, passes: _Passes, error: float) -> tuple[Floats, int, float]:
        """The final centres, the number of passes that changed the objective, and its value."""
        reltol = self.control.get("reltol", RELTOL)
        for done in range(self.max_iter):
            before, (points, error) = error, next(passes)
            # R always adds reltol, and so stops at once on data in very small units.
            if abs(before - error) <= reltol * (before + min(reltol, before)):
                return points, done, error
        if self.method == "cmeans":
            warn(FitWarning, f"CMeans had not settled in {self.max_iter} passes. Raise max_iter.")
        return points, self.max_iter, error

    def _in_batches(self, points: Floats, block: Floats, weights: Floats) -> _Passes:
        """After the start itself, each centre is the mean or median under its pulls, if any."""
        pulls, orders = np.empty((self.k, len(weights))), cache(block.argsort)
        while True:
            error = 0.0
            for rows, gaps, shares in _shares(points, block, self.manhattan, self.m):
                np.multiply(shares**self.m, weights[rows], out=pulls[:, rows])
                error += float(np.einsum("ij,ij", pulls[:, rows], gaps))
            yield points, error
            points, totals = points.copy(), pulls.sum(axis=1, keepdims=True)
            if self.manhattan:
                for j in np.flatnonzero(totals):
                    _fill_medians(block, orders(), pulls[j], totals[j, 0] / 2, points[j])
            else:
                np.divide(pulls @ block.T, totals, out=points, where=totals > 0)

    def _online(self, points: Floats, rows: Floats, weights: Floats) -> _Passes:
        """The rate falls evenly to 0. The objective takes each row as it is when its turn comes."""
        centers, first = points.T.copy(), RATE if self.rate_par is None else self.rate_par
        for done in count(1):
            rate, error = first * (1 - done / self.max_iter), 0.0
            for start, stop in spans(len(rows), CELLS_PER_CALL // points.size):
                part = slice(start, stop)
                error += _follow(rows[part], weights[part], centers, rate, self.manhattan, self.m)
            yield centers.T.copy(), error


@kernel
def _fill_medians(block: Floats, orders: Ints, pulls: Floats, half: float, out: Floats) -> None:
    for feature in range(len(block)):
        below = 0.0
        for row in orders[feature]:
            below += pulls[row]
            if below >= half:
                out[feature] = block[feature, row]
                break


@kernel
def _follow(
    rows: Floats, weights: Floats, centers: Floats, rate: float, manhattan: bool, m: float
) -> float:
    """Each row in turn draws every centre down the slope of its distance, by its membership."""
    k = centers.shape[1]
    gaps, pulls, error = np.empty(k), np.empty(k), 0.0
    for i in range(len(rows)):
        row, least, total = rows[i], np.inf, 0.0
        measure(row, centers, 0, manhattan, gaps)
        for j in range(k):
            least = min(least, gaps[j])
        for j in range(k):
            ratio = least / gaps[j] if gaps[j] > least else 1.0
            pulls[j] = ratio if m == 2 else ratio ** (1 / (m - 1))
            total += pulls[j]
        for j in range(k):
            share = pulls[j] / total
            pulls[j] = weights[i] * (share * share if m == 2 else share**m)
            error += pulls[j] * gaps[j]
        for feature in range(len(row)):
            for j in range(k):
                gap = row[feature] - centers[feature, j]
                centers[feature, j] += (
                    rate * pulls[j] * ((gap > 0) - (gap < 0) if manhattan else gap)
                )
    return error


setup_CMeans = CMeansConfig
