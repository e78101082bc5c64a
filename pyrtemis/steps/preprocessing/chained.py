"""Imputation by chained models with predictive mean matching: `missRanger` and `micePMM`."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.kish import effective_count
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import DISCRETE, LABELLED, NUMERIC, Column, Field, Kind
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.moments import finite, moments
from pyrtemis.steps.preprocessing.predictors import Forest, Linear, Target, fit_forests, fit_linear

MAX_LEVELS = 50
"""A factor with more levels is neither predicted nor a predictor."""

_MICE_DONORS = _MICE_ROUNDS = 5
_MOST_DONORS = 5_000
_MOST_WIDENING = 5
_WIDEST_SHARE = 0.02
_SWEEPS = 5
_LEAST_GAIN = 0.01
_LARGEST_SCORE = 1e6
_ENOUGH_DRAWS = 100

_Fitter: TypeAlias = Callable[
    [Floats, list[Target], Floats | None], Iterable[tuple[Linear | Forest, Floats]]
]


@stored("ImputerFeature")
@frozen(eq=False)
class Feature:
    """A column as the models see it: a number, or an indicator for each level in `field`.

    These stand in `rows` of the design, less `centers` and over `spreads`.
    """

    field: Field
    rows: Ints
    centers: Floats
    spreads: Floats

    def encode(self, column: Column) -> Floats:
        """The design's rows. A value that is missing or infinite stands at the mean."""
        with np.errstate(over="ignore"):
            scores = (_numbers(column, self.field) - self.centers[:, None]) / self.spreads[:, None]
        return np.where(np.isfinite(scores), scores, 0).clip(-_LARGEST_SCORE, _LARGEST_SCORE)

    def decode(self, scores: Floats) -> Array:
        """The predicted number, or the code of the likeliest level."""
        values = scores * self.spreads[:, None] + self.centers[:, None]
        if self.field.levels:
            return np.asarray(values.argmax(axis=0))
        return np.asarray(values[0].round() if self.field.kind is Kind.INTEGER else values[0])


def _numbers(column: Column, field: Field) -> Floats:
    if not field.levels:
        return column.values[None]
    codes = column.codes_in(field)
    return np.where(codes < 0, np.nan, codes == np.arange(len(field.levels))[:, None])


@stored("ImputerDonors")
@frozen(eq=False)
class Donors:
    """Training values, in the order of their predictions. One of the `k` nearest is drawn."""

    holds_rows = True

    k: int
    predictions: Floats
    values: Floats

    def draw(self, predictions: Floats, draws: Ints) -> Floats:
        n, k = len(self.values), min(self.k, len(self.values))
        width = min(2 * k, n)
        first = (self.predictions.searchsorted(predictions) - k).clip(0, n - width)
        distances = np.abs(
            self.predictions[first[:, None] + np.arange(width)] - predictions[:, None]
        )
        ranks = distances.argsort(axis=1, kind="stable")
        drawn = self.predictions[first + ranks[np.arange(len(first)), draws % k]]
        # Donors with the same prediction are equally near, however many they are.
        low, high = (self.predictions.searchsorted(drawn, side) for side in ("left", "right"))
        return np.asarray(self.values[low + draws // k % (high - low)])


@stored("ImputerLink")
@frozen(eq=False)
class Link:
    """What fills one feature: a model, and for a number maybe donors."""

    feature: Feature
    model: Linear | Forest
    donors: Donors | None


@stored("ChainedImputer")
@frozen(eq=False)
class ChainedImputer(Step):
    """Predicts each case's missing features from its others, in turn and several times over."""

    links: tuple[Link, ...]
    seed: int

    def apply(self, x: Table) -> Table:
        columns = [x[link.feature.field.name] for link in self.links]
        gaps = np.array([column.is_missing() for column in columns], dtype=bool)
        if not gaps.any():
            return x
        cases = np.flatnonzero(gaps.any(axis=0))
        gaps = gaps[:, cases]
        design = _design([link.feature for link in self.links], x.take(cases))
        draws = _draws(design, self.seed)
        _complete(design, self.links, gaps)
        filled = []
        for link, column, missing in zip(self.links, columns, gaps, strict=True):
            if missing.any():
                scores = design[np.ix_(link.feature.rows, missing)]
                if link.donors:
                    # Each feature of a case draws a donor of its own.
                    own = _hashed(draws[missing] + link.feature.rows[0])
                    fills = link.donors.draw(scores[0], own)
                else:
                    fills = link.feature.decode(scores)
                filled.append(_filled(column, link.feature.field, cases[missing], fills))
        return x.replace(filled)


def _design(features: Iterable[Feature], x: Table) -> Floats:
    return np.concatenate([feature.encode(x[feature.field.name]) for feature in features])


def _hashed(numbers: Array) -> Ints:
    bits = pd.util.hash_array(numbers.ravel().view(np.uint64)) >> np.uint64(2)
    return bits.astype(np.int64).reshape(numbers.shape)


def _draws(design: Floats, seed: int) -> Ints:
    """A random number for each case, which depends on the seed and on that case's values alone."""
    salts = _hashed(np.arange(len(design), dtype=np.int64) + seed)
    return _hashed(_hashed((design + 0.0).view(np.int64) ^ salts[:, None]).sum(axis=0))


def _complete(design: Floats, links: Iterable[Link], gaps: Array) -> None:
    """Write predictions into the gaps. A case with a single gap needs only one sweep."""
    several = gaps & (gaps.sum(axis=0) > 1)
    for sweep in range(_SWEEPS):
        for link, missing in zip(links, several if sweep else gaps, strict=True):
            if len(cases := np.flatnonzero(missing)):
                scores = link.model.predict(design.take(cases, axis=1))
                design[np.ix_(link.feature.rows, cases)] = scores


def _filled(column: Column, field: Field, cases: Ints, fills: Array) -> Column:
    if column.kind in LABELLED:
        column = Column(column.field.followed_by(field.levels), column.values)
        fills = np.array([column.field.positions[label] for label in field.levels])[fills]
    values = column.values.copy()
    values[cases] = fills
    return Column(column.field, values)


def learn_linear_imputer(x: Table, weights: Floats | None, seed: int) -> ChainedImputer:
    return _learn_chain(x, weights, fit_linear, _MICE_DONORS, _MICE_ROUNDS, seed)


def learn_forest_imputer(
    x: Table, weights: Floats | None, params: Mapping[str, float], seed: int, n_threads: int
) -> ChainedImputer:
    fit = partial(fit_forests, n_trees=int(params["num.trees"]), seed=seed, n_threads=n_threads)
    return _learn_chain(x, weights, fit, int(params["pmm.k"]), int(params["maxiter"]), seed)


def _learn_chain(
    x: Table, weights: Floats | None, fit: _Fitter, n_donors: int, n_rounds: int, seed: int
) -> ChainedImputer:
    """Fit the incomplete features and refill them, until their predictions stop improving.

    A complete feature gets a linear model, which costs little, for the gaps of later cases.
    """
    features = _features(x)
    if len(features) < 2:
        return ChainedImputer((), seed)
    design = _design(features, x)
    columns = {feature: x[feature.field.name] for feature in features}
    gaps = {feature: column.is_missing() for feature, column in columns.items()}
    incomplete = [feature for feature in features if gaps[feature].any()]
    cases = np.flatnonzero(np.any(list(gaps.values()), axis=0))
    draws = _draws(design.take(cases, axis=1), seed)

    def donors_for(f: Feature, known: Bools, predictions: Floats) -> Donors:
        """Cases that share a draw would move together, so they get the value nearest their mean."""
        values = columns[f].values[known]
        if _are_mostly_twins(draws[gaps[f][cases]] if f in incomplete else predictions):
            distinct, firsts = np.unique(values, return_index=True)
            return _donors(1, design[f.rows[0], known][firsts], distinct)
        if weights is not None:
            return _weighted_donors(n_donors, predictions, values, weights[known])
        return _donors(n_donors, predictions, values)

    def fit_links(fitter: _Fitter, chosen: list[Feature]) -> tuple[list[Link], float]:
        """The links, and the mean share of variance that they leave unexplained."""
        targets = [(f.rows, ~gaps[f] & np.isfinite(columns[f].values)) for f in chosen]
        links, error = [], 0.0
        for f, target, (model, scores) in zip(
            chosen, targets, fitter(design, targets, weights), strict=True
        ):
            matched = n_donors and not f.field.levels
            donors = donors_for(f, target[1], scores[0]) if matched else None
            links.append(Link(f, model, donors))
            error += np.square(design[np.ix_(*target)] - scores).mean() / len(chosen)
        return links, error

    links, least = fit_links(fit, incomplete)
    for _ in range(n_rounds - 1 if len(incomplete) > 1 else 0):
        _complete(design, links, np.array([gaps[feature] for feature in incomplete]))
        refitted, error = fit_links(fit, incomplete)
        links = refitted if error < least else links
        if error > least - _LEAST_GAIN:
            break
        least = error
    links += fit_links(fit_linear, [f for f in features if f not in incomplete])[0]
    return ChainedImputer(tuple(sorted(links, key=lambda link: link.feature.rows[0])), seed)


def _features(x: Table) -> list[Feature]:
    """The numbers and factors that vary in these rows."""
    fields = []
    for column in x.of_kind(NUMERIC | DISCRETE):
        if column.kind in DISCRETE:
            factor = column.as_factor()
            if 1 < np.count_nonzero(factor.level_counts()) <= MAX_LEVELS:
                fields.append(factor.drop_unused().field)
        elif len(values := finite(column.values)) and values.min() < values.max():
            fields.append(column.field)
    widths = {field.name: len(field.levels) or 1 for field in fields}
    check_cells("imputer's matrix", max(x.n_rows, sum(widths.values())), widths)
    features, first = [], 0
    for field, width in zip(fields, widths.values(), strict=True):
        found = moments(_numbers(x[field.name], field), range(width), [field.name] * width)
        rows = np.arange(first, first + width)
        features.append(Feature(field, rows, found.means, found.spreads(found.means)))
        first += width
    return features


def _are_mostly_twins(keys: Array) -> bool:
    """Whether one draw for each distinct key amounts to few, and to under half of the cases'."""
    n_effective = effective_count(np.bincount(pd.factorize(keys)[0]))
    return n_effective < min(len(keys) / 2, _ENOUGH_DRAWS)


def _donors(k: int, predictions: Floats, values: Floats) -> Donors:
    order = predictions.argsort(kind="stable")[:: -(-len(values) // _MOST_DONORS)]
    return Donors(k, predictions[order], values[order])


def _weighted_donors(k: int, predictions: Floats, values: Floats, weights: Floats) -> Donors:
    """Evenly along their predictions, each is a donor as often as its weight warrants.

    Copies of a donor are no more often the nearest than one is. They count only among several
    neighbours, so `k` grows by Kish's design effect, as far as the neighbours stay near.
    """
    n, order = len(values), predictions.argsort(kind="stable")
    reached = weights[order].cumsum()
    order = order[reached.searchsorted(np.linspace(0, reached[-1], 2 * n + 1)[1::2])]
    widening = min(n / effective_count(weights), _MOST_WIDENING)
    wider = round(min(k * widening, _WIDEST_SHARE * n))
    return _donors(max(k, wider), predictions[order], values[order])
