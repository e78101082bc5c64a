"""`permutation_importance()`: how much worse a model does when a feature is shuffled."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.assessing.held_out import HeldOut
from pyrtemis.assessing.study import n_trained_on
from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import ConfigError, DataError
from pyrtemis.core.notices import LeakageWarning, one_warning_per_cause, warn
from pyrtemis.core.options import by_name, either, flag, integer, many, optional, text
from pyrtemis.data.digests import row_digests
from pyrtemis.data.table import Table
from pyrtemis.explaining.probing import Change, Probe, is_training_table
from pyrtemis.metrics.catalog import a_metric, chosen_metric
from pyrtemis.resampling.overlap import TO_WARN
from pyrtemis.training.data import Truth
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

_FEATURES = optional(either(by_name(many(text)), many(text)))


@one_warning_per_cause()
def permutation_importance(
    mod: Supervised | SupervisedRes,
    x: Any,
    metric: Any = None,
    *,
    features: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    n_repeats: int = 5,
    seed: int = 0,
    maximize: bool | None = None,
) -> pd.DataFrame:
    """How much worse a metric gets when each feature takes its values from other rows.

    Returns a row for each of your own columns, the most important first, with the mean loss as
    `importance` and its `sd` over the repeats. Case weights count, and a feature that is constant
    within each group is shuffled between whole groups.

    - `mod`: any model. Each resample's model is tested on its own held-out rows.
    - `x`: a table or path, with the outcome. For a resampled model, the one that `train()` had;
      for a single model, rows that it has not seen.
    - `metric`: a name, a function or a `Metric`. By default, the MSE or the Brier score.
    - `features`: the columns to try, or a dict of named sets that are each shuffled together.
    - `n_repeats`, `seed`: the number of shuffles, and their seed.
    - `maximize`: for a function, whether higher is better.
    """
    n_repeats, seed = integer(1, 10_000)("n_repeats", n_repeats), integer(0)("seed", seed)
    probe = Probe.of(mod, x, "permutation_importance", scored=True)
    if isinstance(mod, Supervised):
        is_whole, digests = is_training_table(mod, probe.whole), row_digests(probe.cases.x)
        if is_whole and mod.assessment is not None:
            mod = mod.assessment
            probe = Probe.of(mod, x, "permutation_importance", scored=True)
        elif is_whole or n_trained_on(mod, digests, probe.cases.outcome, TO_WARN):
            warn(
                LeakageWarning,
                "x holds the model's training rows, so a feature that it overfitted will look "
                "important. Give other rows, or the whole training table to a model with "
                f"{mod.config.how_to_resample()}.",
            )
    given = mod.outcome.loss_metric if metric is None else a_metric("metric", metric)
    chosen = chosen_metric(given, mod.outcome, optional(flag)("maximize", maximize))
    cases, sets = probe.cases, _named_sets(features, probe.cases.x)
    if cases.n_rows < 2:
        raise DataError("permutation_importance() needs two rows or more to shuffle. Give more.")
    # A resample that holds out one case, or one group, has nothing to exchange within itself.
    by_fold = isinstance(mod, SupervisedRes) and not mod.is_pooled
    # Nor do a few groups, or one period, show the range of a feature that they share.
    is_clustered = cases.declared_groups is not None or mod.config.time_column() is not None
    pools = probe.parts if by_fold and not is_clustered else [np.arange(cases.n_rows)]
    shuffles = _Shuffles(probe, pools, n_repeats, seed)
    truth = Truth(cases.outcome, pd.RangeIndex(cases.n_rows), (), cases.declared_groups)
    folds = probe.owners if by_fold else None
    tested = HeldOut(truth, np.arange(cases.n_rows), probe.prediction, folds, weights=cases.weights)
    changes = (change for names in sets.values() for change in shuffles.of(names))
    predictions = probe.predictions(changes, len(sets) * n_repeats)
    scores = np.array([evolve(tested, prediction=each).estimate(chosen) for each in predictions])
    before = tested.estimate(chosen)
    losses = (before - scores if chosen.maximize else scores - before).reshape(len(sets), -1)
    columns = {
        "importance": losses.mean(axis=1),
        "sd": losses.std(axis=1, ddof=1) if n_repeats > 1 else np.nan,
    }
    table = pd.DataFrame(columns, pd.Index(list(sets), name="feature"))
    return table.sort_values("importance", ascending=False, kind="stable")


def _named_sets(features: object, x: Table) -> dict[str, Sequence[str]]:
    given = x.names if features is None else _FEATURES("features", features)
    sets = dict(given) if isinstance(given, Mapping) else {name: [name] for name in given}
    if not (sets and all(sets.values())):
        raise ConfigError("features names no column. Name some, or leave it out for all.")
    for name in (name for names in sets.values() for name in names):
        x.schema.locate(name)
    return sets


@frozen(eq=False)
class _Shuffles:
    """Exchanges of values within each pool of rows. Every feature gets the same ones."""

    probe: Probe
    pools: list[Ints]
    n_repeats: int
    seed: int

    def of(self, names: Sequence[str]) -> Iterator[Change]:
        columns = {name: self.probe.cases.x[name].values for name in names}
        whole = self._leaders is not None and all(
            np.array_equal(values, values[self._leaders], equal_nan=True)
            for values in columns.values()
        )
        for donors in self._between_groups if whole else self._between_rows:
            yield {name: values.take(donors) for name, values in columns.items()}

    @cached_property
    def _leaders(self) -> Ints | None:
        """The first row of each row's group."""
        if (groups := self.probe.cases.groups) is None:
            return None
        _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
        return firsts[places] if len(firsts) > 1 else None

    @cached_property
    def _between_rows(self) -> Ints:
        return self._drawn(np.arange(self.probe.cases.n_rows))

    @cached_property
    def _between_groups(self) -> Ints:
        return self._drawn(np.asarray(self._leaders))

    def _drawn(self, units: Ints) -> Ints:
        """For each repeat, the row from which each takes its value. A unit's rows share one."""
        random, each = np.random.default_rng(self.seed), []
        for pool in self.pools:
            leaders, places = np.unique(units[pool], return_inverse=True)
            weights = np.bincount(places, self.probe.weights[pool])
            each.append([leaders[_donors(weights, random)][places] for _ in range(self.n_repeats)])
        return np.hstack(each)


def _donors(weights: Array, random: np.random.Generator) -> Ints:
    """For each unit another, so that each gives as often as its weight warrants.

    A systematic sample is drawn around a shuffled circle, and handed to the opposite side. With
    equal weights that is a permutation in which no unit keeps its value.
    """
    n = len(weights)
    order, donors = random.permutation(n), np.empty(n, np.intp)
    reached = weights[order].cumsum()
    drawn = np.searchsorted(reached / reached[-1], (random.random() + np.arange(n)) / n)
    donors[order] = np.roll(order[drawn], n // 2)
    return donors
