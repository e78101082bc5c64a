"""`performance()`: test metrics with confidence intervals, overall or by subgroup."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.assessing.held_out import HeldOut, tested_model
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, ConfigTypeError, DataError, SizeError, counted, quoted
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.options import number
from pyrtemis.metrics.catalog import reported_metrics
from pyrtemis.metrics.metric import Metric
from pyrtemis.outcomes.cases import as_weights
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

MAX_SUBGROUPS = 1000
a_level = number(0, 1, above=True, below=True)


def performance(
    mod: Supervised | SupervisedRes,
    metrics: Any = None,
    by: "pd.Series[Any] | None" = None,
    confidence_level: float = 0.95,
    *,
    weights: "bool | pd.Series[Any] | None" = None,
) -> pd.DataFrame:
    """Each test metric's `estimate`, its interval from `lower` to `upper`, and the `n` cases.

    With one test set, the interval is for this model's performance on new cases. With resamples,
    it is for that of the procedure, and allows for their shared training rows. Intervals go by
    group if `groups` were declared, and are the same on every call. Case weights count, unlike in
    the model's printed metrics, and the table is then headed `weighted`.

    - `mod`: from `train()`, `evaluate()` or `refit()`.
    - `metrics`: names, functions of the true and predicted values, or `Metric`s. By default, those
      that the model prints.
    - `by`: a Series on the index of the tested table. Its values become an outer index level.
    - `weights`: by default the test rows' case weights, if they have any; True insists on those.
      False counts each row once, as the model prints. Other weights are a Series, as for `by`.
    """
    mod = tested_model(mod, "performance")
    level = a_level("confidence_level", confidence_level)
    chosen, tested = reported_metrics(metrics, mod.outcome), HeldOut.unweighted(mod)
    tested = tested.weighted(weights_for(tested, weights))
    if not tested.knows_groups:
        message = "There are no intervals, since the test rows came without the group column {}."
        warn(DataWarning, f"{message} Add it to them.", [str(mod.config.group_column())])
    if by is None:
        return _table(tested, chosen, level)
    codes, values = pd.factorize(on_rows(by, tested, "by"), sort=True, use_na_sentinel=False)
    if len(values) > MAX_SUBGROUPS:
        raise SizeError(
            f"by has {len(values):,} values, and the limit is {MAX_SUBGROUPS:,}. "
            "Put numbers into a few bins, with pd.cut() or pd.qcut()."
        )
    # A subgroup has too few rows in each fold for a mean over folds.
    whole = evolve(tested, folds=None) if len(values) > 1 else tested
    tables = [_table(whole.where(codes == code), chosen, level) for code in range(len(values))]
    return pd.concat(tables, keys=values, names=[by.name])


def _table(tested: HeldOut, metrics: list[Metric], level: float) -> pd.DataFrame:
    cells = [(*tested.interval(metric, level), tested.n_cases) for metric in metrics]
    index = pd.Index([metric.name for metric in metrics], name="metric")
    return pd.DataFrame(cells, index, headed(["estimate", "lower", "upper", "n"], tested.weights))


def headed(columns: list[str], weights: Floats | None) -> "pd.Index[str]":
    """A table of weighted figures says so in its corner."""
    return pd.Index(columns, name=None if weights is None else "weighted")


def weights_for(tested: HeldOut, given: Any) -> Floats | None:
    """What the argument `weights` comes to, for each row of the tested table."""
    weights = None if given is False else tested.truth.weights
    if not isinstance(given, bool | None):
        own = on_rows(given, tested, "weights")
        weights = np.zeros(len(tested.truth.index))
        weights[tested.rows] = as_weights(own, own.to_frame())
    elif given and weights is None:
        raise ConfigError(
            "weights=True needs case weights, but the model has none for its test rows. "
            "Give a Series instead, such as weights=x['weight']."
        )
    return weights


def on_rows(values: Any, tested: HeldOut, argument: str) -> "pd.Series[Any]":
    """The caller's value for each prediction."""
    if not isinstance(values, pd.Series):
        raise ConfigTypeError(
            f"{argument} must be a Series on the index of the tested table, such as x['site'], "
            f"not {type(values).__name__}. A model keeps none of the table's columns."
        )
    index = tested.truth.index
    if values.index.equals(index):
        return values.take(tested.rows)
    if not (index.is_unique and values.index.is_unique):
        raise DataError(
            f"{argument} cannot be matched to the test rows, since an index has repeated labels. "
            "Take it from the very table that was tested."
        )
    places = values.index.get_indexer(index)[tested.rows]
    if len(absent := index[np.unique(tested.rows[places < 0])]):
        raise DataError(
            f"{argument} has no value for {counted(len(absent), 'test row')}, with the labels "
            f"{quoted(absent, 3)}. Take it from the table that was tested."
        )
    return values.take(places)
