"""`effects()`: how a model's prediction moves with one feature.

Partial dependence is from Friedman (2001), Annals of Statistics 29(5), and accumulated local
effects from Apley and Zhu (2020), JRSS B 82(4).
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.assessing.performance import a_level
from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, SizeError, quoted
from pyrtemis.core.notices import gather_warnings, one_warning_per_cause
from pyrtemis.core.options import choice, integer, text
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.columns import DISCRETE, LABELLED, MISSING, Column, Kind
from pyrtemis.data.frames import to_series, to_table_like
from pyrtemis.data.table import Schema, Table
from pyrtemis.explaining.probing import Probe
from pyrtemis.learners.gam import GAMModel
from pyrtemis.metrics.intervals import t_quantile
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

MAX_POINTS = 1000
_BINS_COMPARED = 100


@one_warning_per_cause()
def effects(
    mod: Supervised | SupervisedRes,
    x: Any,
    feature: str,
    method: str = "partial",
    *,
    n_points: int = 20,
    grid: Any = None,
    confidence_level: float = 0.95,
) -> pd.DataFrame:
    """The `estimate` of a feature's effect at each of its values, which are the index.

    It is on the scale of `predict()`. More than two classes add an outer index level, and case
    weights count.

    - `mod`: any model. Each resample's model is asked about its own held-out rows.
    - `x`: a table or path. For a resampled model, the one that `train()` had.
    - `feature`: one of your own columns, before any step.
    - `method`: `"partial"` is the mean prediction if every row had the value. `"accumulated"` moves
      each row only to nearby values, which suits correlated features, and is centered on 0.
      `"smooth"` is a GAM's centered term on the scale of its link, with `lower` and `upper`.
    - `n_points`: the most quantiles of a number that are tried. Every level is tried.
    - `grid`: the values to try instead. Accumulated effects take none.
    - `confidence_level`: that of a smooth's pointwise band.
    """
    method = choice("partial", "accumulated", "smooth")("method", method)
    n_points = integer(2, MAX_POINTS)("n_points", n_points)
    level = a_level("confidence_level", confidence_level)
    probe = Probe.of(mod, x, "effects", scored=False)
    column = probe.cases.x[text("feature", feature)]
    if method == "accumulated" and grid is not None:
        raise ConfigError("Accumulated effects need rows between all points. Use n_points instead.")
    points = _usual_points(column, probe.weights, n_points) if grid is None else _read(grid, column)
    if len(points) > MAX_POINTS:
        raise SizeError(
            f"{feature!r} would be tried at {len(points):,} values, and the limit is "
            f"{MAX_POINTS:,}. Choose some with grid=[...]."
        )
    if method != "accumulated" and grid is None and column.is_missing().any():
        points = np.append(points, MISSING if column.kind in LABELLED else np.nan)
    points = points.astype(column.values.dtype)
    index = pd.Index(to_series(Column(column.field, points), pd.RangeIndex(len(points))))
    if method == "smooth":
        return pd.DataFrame(_smooth(mod, probe, column, points, level), index)
    values = (_partial if method == "partial" else _accumulated)(probe, column, points)
    curves = mod.outcome.prediction(values).to_pandas(mod.outcome.field, index)
    if curves.ndim > 1:
        curves = pd.concat(dict(curves.items()), names=[mod.outcome.name])
    return pd.DataFrame({"estimate": curves})


def _usual_points(column: Column, weights: Floats, n_points: int) -> Array:
    """The levels that have rows, or numbers that occur: all, or some at even quantiles."""
    known = ~column.is_missing() & np.isfinite(column.values)
    if not len(distinct := np.unique(values := column.values[known])):
        raise DataError(f"Column {column.name!r} of x has no value. Give rows that have some.")
    if column.kind is Kind.CHARACTER:
        return column.field.sorted_codes[np.isin(column.field.sorted_codes, distinct)]
    if column.kind in DISCRETE or len(distinct) <= n_points:
        return distinct
    shares = np.linspace(0, 1, n_points)
    return np.unique(np.quantile(values, shares, method="inverted_cdf", weights=weights[known]))


def _read(grid: Any, column: Column) -> Array:
    if np.asarray(grid, dtype=object).ndim != 1 or not len(grid):
        raise ConfigError(f"grid must be a list of values of {column.name!r}, not {grid!r:.40}.")
    frame = pd.DataFrame({column.name: list(grid)})
    given = to_table_like(frame, Schema((column.field,)), "grid")[column.name]
    if column.kind not in LABELLED:
        return given.values
    if unseen := given.unseen_in(column.field):
        raise DataError(
            f"grid holds {quoted(unseen)}, which {column.name!r} lacks. "
            f"Choose from {quoted(column.levels)}."
        )
    return given.codes_in(column.field)


def _partial(probe: Probe, column: Column, points: Array) -> Floats:
    changes = ({column.name: np.broadcast_to(point, len(column))} for point in points)
    shares = probe.weights / probe.weights.sum()
    return np.array([shares @ each.values for each in probe.predictions(changes, len(points))])


def _accumulated(probe: Probe, column: Column, points: Array) -> Floats:
    """Add up the mean change of the rows that lie between each two neighbouring points."""
    known = ~column.is_missing() & np.isfinite(column.values)
    weights, last = probe.weights * known, len(points) - 1
    order = np.arange(len(points))
    if column.kind in DISCRETE:
        places = pd.Index(points).get_indexer(pd.Index(column.values)).clip(0)
        if column.kind is not Kind.ORDERED and last > 1:
            order = _by_likeness(probe.cases.x.drop([column.name]), places, weights)
        places = order.argsort()[places]
        # A level's rows tell of the step up to it, and of the step on from it.
        visits = [places - 1, places, places + 1]
    else:
        places = np.interp(np.where(known, column.values, points[0]), points, order)
        visits = [(ends := np.ceil(places).astype(np.intp).clip(1)) - 1, ends]
    changes = ({column.name: points[order][at.clip(0, last)]} for at in visits)
    predicted = [each.values for each in probe.predictions(changes, len(visits))]
    rises = np.concatenate(np.diff(predicted, axis=0))
    steps, counts = np.concatenate(visits[1:]), np.tile(weights, len(visits) - 1)
    totals = np.bincount(steps, counts, last + 1)[1 : last + 1]
    curves = []
    for own in rises.reshape(len(rises), -1).T:
        means = np.bincount(steps, counts * own, last + 1)[1 : last + 1] / totals
        curve = np.append(0, means.cumsum())
        center = np.average(np.interp(places, np.arange(last + 1), curve), weights=weights)
        curves.append(curve[order.argsort()] - center)
    values: Floats = np.transpose(curves).reshape(len(points), *rises.shape[1:])
    return values


def _by_likeness(others: Table, places: Ints, weights: Floats) -> Ints:
    """An order of levels in which neighbours have like rows, by classical scaling.

    Two levels' distance adds up, over the other features, the Kolmogorov-Smirnov distance of
    numbers and the total variation of labels.
    """
    from scipy.spatial.distance import cdist

    n_levels = places.max() + 1
    distances = np.zeros((n_levels, n_levels))
    for other in others:
        if is_labelled := other.kind in LABELLED:
            commonest = np.argsort(-np.bincount(other.values + 1), kind="stable")
            bins = commonest.argsort()[other.values + 1].clip(max=_BINS_COMPARED)
        else:
            cuts = np.linspace(0, len(other) - 1, _BINS_COMPARED).astype(np.intp)
            bins = np.searchsorted(np.sort(other.values)[cuts], other.values)
        cells = np.bincount(bins * n_levels + places, weights, (bins.max() + 1) * n_levels)
        shares = cells.reshape(-1, n_levels).T / np.bincount(places, weights)[:, None]
        if is_labelled:
            distances += cdist(shares, shares, "cityblock") / 2
        else:
            distances += cdist(below := shares.cumsum(axis=1), below, "chebyshev")
    centering = np.eye(n_levels) - 1 / n_levels
    sizes, axes = np.linalg.eigh(-centering @ distances**2 @ centering)
    return np.argsort(axes[:, -1] * sizes[-1], kind="stable")


def _smooth(
    mod: Supervised | SupervisedRes, probe: Probe, column: Column, points: Array, level: float
) -> dict[str, Floats]:
    """The mean basis at each point, less that of the rows as they are, holds through any step."""
    if not (isinstance(mod, Supervised) and isinstance(gam := mod.model, GAMModel)):
        raise ConfigError(
            'method="smooth" takes one model from setup_GAM(). Use method="partial" or, for a '
            "resampled GAM, refit(mod, x)."
        )
    x, shares = probe.cases.x, probe.weights / probe.weights.sum()

    def mean_basis(values: Array) -> Floats:
        check_cancelled()
        changed = x.replace([Column(column.field, values)])
        means: Floats = gam.basis.matrix(mod.predictor.model.transform(changed)) @ shares
        return means

    with gather_warnings():
        contrasts = np.array([mean_basis(np.full(x.n_rows, point)) for point in points])
        contrasts -= mean_basis(column.values)
    estimate = contrasts @ gam.coefficients[1:]
    errors = np.sqrt(np.vecdot(contrasts @ gam.covariance[1:, 1:], contrasts).clip(0))
    reach = t_quantile(level, math.inf) * errors
    return {"estimate": estimate, "lower": estimate - reach, "upper": estimate + reach}
