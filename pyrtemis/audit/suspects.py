"""Features that give the outcome away: a subject's id, or the outcome itself in another form.

Sort the rows by one feature, and see how much the outcomes of neighbouring rows differ. For a proxy
they hardly ever do. For an id they agree within a value, but the next value is a stranger's, which
sets it apart from an honest strong signal. Numbers are compared by rank, and classes as unordered,
so neither the shape of the relation nor an outlier matters.
"""

import math
import re
from heapq import nsmallest

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.audit.ties import sorted_columns, surprise
from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column, Field, Kind
from pyrtemis.outcomes.cases import Cases

# Each limit is on the outcome's differences, as a share of those between rows picked at random.
_FINE_PROXY_OF_CLASSES = 0.1
_COARSE_PROXY_OF_CLASSES = 0.15
_PROXY_OF_NUMBERS = 0.03
_WITHIN_SUBJECTS = 0.3
_BETWEEN_STRANGERS = 0.6
_WORTH_A_LOOK = 0.6

_AN_ID = re.compile(r"(?i:(^|[\W_])(id|subject|patient)$)|[a-z]I[dD]$")
_FEWEST_SUBJECTS = 15
_PAIRS_PER_VALUE = 8
_ODDS_AGAINST_CHANCE = 500
_LEAST_PROMISE = 2
_MOST_EXAMINED = 20


@stored("LeakProxy")
@frozen
class Proxy:
    """A feature that alone accounts for the share `explained` of the outcome's variation."""

    name: str
    explained: float


@stored("LeakIdentifier")
@frozen
class Identifier:
    """A feature whose `n_values` repeat, and account for `explained` of the outcome's variation.

    `n_exposed` of the `n_tested` rows had their value in training.
    """

    name: str
    explained: float
    n_values: int
    n_exposed: int
    n_tested: int


@frozen(eq=False)
class _Comparable:
    """The sampled rows' classes, or ranks. `chance` is the mean difference between any two."""

    values: Array
    n_classes: int
    chance: float

    @classmethod
    def of(cls, y: Column) -> "_Comparable":
        if y.levels:
            shares = y.level_counts() / len(y)
            return cls(y.values, len(shares), float(1 - shares @ shares))
        _, codes, counts = np.unique(y.values, return_inverse=True, return_counts=True)
        ranks, shares = (counts.cumsum() - counts / 2)[codes], counts / len(y)
        # Scaled so that, as for classes, `chance` is also the chance that two outcomes differ.
        chance = float(1 - shares @ shares)
        return cls(ranks * math.sqrt(chance / (2 * ranks.var() or 1)), 0, chance)

    def differences(self, places: Ints) -> Array:
        """Between each of the rows at `places` and the next."""
        y = self.values.take(places)
        steps: Array = y[..., 1:] != y[..., :-1] if self.n_classes else np.diff(y) ** 2
        return steps

    def promise(self, differences: Array, n_pairs: int | Ints) -> Floats:
        """For each feature, a quick lower bound on the `surprise` of so few differences."""
        expected = self.chance * n_pairs
        left = differences.sum(axis=1) / expected
        return np.where(left <= _WORTH_A_LOOK, expected * (1 - np.sqrt(left)) ** 2, 0)

    def explained(self, differences: Array, limit: float, n_features: int) -> float | None:
        """The share of variation that is absent, if at most `limit` is left, and not by chance."""
        observed, expected = float(differences.sum()), self.chance * len(differences)
        needed = math.log(_ODDS_AGAINST_CHANCE * n_features)
        if observed > limit * expected or surprise(observed, expected) < needed:
            return None
        return 1 - observed / expected


@frozen(eq=False)
class _Sorted:
    """The sampled rows in one feature's order. `tied` tells of each pair of neighbours."""

    field: Field
    places: Ints
    tied: Bools

    @property
    def is_measured(self) -> bool:
        return self.field.kind is Kind.DOUBLE


def find_suspects(
    cases: Cases, sides: Ints, sample: Ints
) -> tuple[tuple[Identifier, ...], tuple[Proxy, ...]]:
    """Look among the rows of `sample`, which are in random order."""
    each = [_suspects(cases, sides, sample, facet) for facet in cases.outcome.facets]
    identifiers = {one.name: one for found, _ in each for one in found}
    proxies = {one.name: one for _, found in each for one in found}
    return (*identifiers.values(),), (*sorted(proxies.values(), key=lambda one: -one.explained),)


def _suspects(
    cases: Cases, sides: Ints, sample: Ints, y: Column
) -> tuple[list[Identifier], list[Proxy]]:
    if len(sample) < 2 or not (outcome := _Comparable.of(y.take(sample))).chance:
        return [], []
    identifiers, proxies, n_features = [], [], len(cases.x.names)
    for column in _screen(cases, sample, outcome):
        name, rows = column.field.name, sample[column.places]
        differences = outcome.differences(column.places)
        # Rows of one declared group may agree as much as they like.
        unrelated = _steps(rows if cases.groups is None else cases.groups[rows])
        parted = _first_pairs(column.tied) & unrelated & _steps(sides[rows])
        n_values = len(rows) - np.count_nonzero(column.tied)
        is_fine = n_values >= max(_FEWEST_SUBJECTS, math.sqrt(cases.n_rows))
        # Ids that were numbered by the outcome are no strangers, and only their name tells.
        is_named = is_fine and not column.is_measured and _AN_ID.search(name)
        if is_named or (is_fine and _are_strangers(column, parted, outcome)):
            limit = _WORTH_A_LOOK if is_named else _WITHIN_SUBJECTS
            if explained := outcome.explained(differences[parted], limit, n_features):
                identifiers.append(_identifier(cases.x[name], explained, sides))
            if explained or not is_named:
                continue
        if is_fine and _are_strangers(column, unrelated, outcome):
            continue
        limit = _COARSE_PROXY_OF_CLASSES if outcome.n_classes else _PROXY_OF_NUMBERS
        if is_fine and outcome.n_classes:
            limit = _FINE_PROXY_OF_CLASSES
            # Even a perfect proxy must get from one class to the next.
            differences[np.flatnonzero(differences)[: outcome.n_classes - 1]] = False
        pairs = unrelated if is_fine else unrelated & column.tied
        if explained := outcome.explained(differences[pairs], limit, n_features):
            proxies.append(Proxy(name, explained))
    return identifiers, proxies


def _steps(values: Array) -> Bools:
    steps: Bools = values[..., 1:] != values[..., :-1]
    return steps


def _screen(cases: Cases, sample: Ints, outcome: _Comparable) -> list[_Sorted]:
    """The few features most worth a closer look. Those that are not measurements come first."""
    found: list[tuple[float, _Sorted]] = []
    for fields, keys, places in sorted_columns(cases.x, sample):
        tied, differences = ~_steps(keys), outcome.differences(places)
        promise = outcome.promise(differences, len(sample) - 1)
        if tied.any():
            promise = np.fmax(promise, outcome.promise(differences * tied, tied.sum(axis=1)))
        found += [
            (promise[j], _Sorted(fields[j], places[j].copy(), tied[j].copy()))
            for j in np.flatnonzero(promise > _LEAST_PROMISE).tolist()
        ]
        found = nsmallest(_MOST_EXAMINED, found, lambda pair: (-pair[0], pair[1].is_measured))
    return sorted((column for _, column in found), key=lambda column: column.is_measured)


def _first_pairs(tied: Bools) -> Bools:
    """The first few pairs within each value, so that a common value such as 0 decides nothing."""
    places = np.arange(1, len(tied) + 1)
    first: Bools = tied & (places - np.maximum.accumulate(places * ~tied) <= _PAIRS_PER_VALUE)
    return first


def _are_strangers(column: _Sorted, pairs: Bools, outcome: _Comparable) -> bool:
    """Whether, among the values that have `pairs`, one says little of the next one's outcome."""
    at = np.flatnonzero(pairs)
    firsts = at[np.unique((~column.tied).cumsum()[at], return_index=True)[1]]
    if len(firsts) < _FEWEST_SUBJECTS // 2:
        return False
    between = outcome.differences(column.places[firsts]).mean()
    return bool(between >= _BETWEEN_STRANGERS * outcome.chance)


def _identifier(column: Column, explained: float, sides: Ints) -> Identifier:
    known = ~column.is_missing()
    ids, own = pd.factorize(column.values[known])[0], sides[known]
    one_side = np.empty(ids.max() + 1, dtype=own.dtype)
    one_side[ids] = own
    parted = np.bincount(ids, own != one_side[ids]) > 0
    n_exposed, n_tested = np.count_nonzero(own[parted[ids]]), np.count_nonzero(sides)
    return Identifier(column.name, explained, len(parted), int(n_exposed), int(n_tested))
