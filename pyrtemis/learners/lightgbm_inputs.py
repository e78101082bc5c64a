"""What LightGBM is given, checked against the table: a bad input there can end the process."""

import re
from typing import Any

import numpy as np
from attrs import evolve

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, counted
from pyrtemis.data.columns import Column, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.backend import Target
from pyrtemis.learners.lightgbm_options import CLASS_OBJECTIVES, REGRESSION_OBJECTIVES, TreeOptions
from pyrtemis.learners.trees import Ordinal
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.counts import Rates

_NOT_FOR_LIGHTGBM = {
    *("ifw", "nrounds", "max_nrounds", "force_nrounds", "early_stopping_rounds"),
    *("ifw_lightgbm", "ifw_glmnet", "alpha_glmnet", "lambda_glmnet"),
}
_SHIFTABLE_OBJECTIVES = {None, "regression", "regression_l1", "huber", "fair", "quantile"}
_FAR_FROM_ZERO = 1000
"""Standard deviations from zero at which an outcome keeps only four digits in float32."""
_LEAST_OUTCOME, _LARGEST_OUTCOME = 1e-9, 1e12
"""Beyond these sizes, gains are lost in LightGBM's tolerances, or overflow its float32."""
_LEAST_RATE = 1e-4
"""A count's Hessian grows with its mean, and a leaf needs a sum of 1e-3."""
_MOST_GRADIENT_BINS = 127
"""A rounded gradient is held in a signed byte."""
_ROWS_FOR_MEDIANS = 5000


def scaled_target(config: TreeOptions, y: Column) -> Target:
    """The outcome as it is, as in R, unless its origin or unit would hide its signal."""
    target = Target.learn(y)
    if target.n_classes:
        return target
    if isinstance(y, Rates):
        # Gradients and Hessians are then those of the counts, with the log exposure as an offset.
        return evolve(target, spread=1 / y.unit)
    shiftable = config.objective in _SHIFTABLE_OBJECTIVES and not config.reg_sqrt
    if shiftable and abs(y.values.mean()) > _FAR_FROM_ZERO * y.values.std():
        target = evolve(target, center=float(y.values.mean()))
    size = float(np.abs(target.encode(y)).mean())
    least = _LEAST_RATE if config.objective in ("poisson", "tweedie") else _LEAST_OUTCOME
    return evolve(target, spread=size) if 0 < size < least or size > _LARGEST_OUTCOME else target


def parameters_for(
    config: TreeOptions, cases: Cases, target: Target, n_threads: int
) -> dict[str, Any]:
    given = {
        name: _per_feature(name, value, len(cases.x.names)) if isinstance(value, tuple) else value
        for name, value in config.options().items()
        if value is not None and name not in _NOT_FOR_LIGHTGBM
    }
    _check_interactions(config.interaction_constraints or "", len(cases.x.names))
    if (config.num_grad_quant_bins or 0) > _MOST_GRADIENT_BINS:
        raise ConfigError(
            f"num_grad_quant_bins is {config.num_grad_quant_bins}, but LightGBM's gradients "
            f"overflow above {_MOST_GRADIENT_BINS}. Lower it."
        )
    # These three draw, or add up, by thread.
    serial = given.get("data_sample_strategy") == "goss"
    serial |= config.use_quantized_grad or config.linear_tree
    return {
        **given,
        **_objective(config, target),
        # Memory is set aside for every leaf, whether or not there are rows to fill it.
        "num_leaves": min(given["num_leaves"], max(cases.n_rows, 2)),
        "num_threads": 1 if serial else n_threads,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }


def coding_for(config: TreeOptions, cases: Cases) -> Ordinal:
    """An ordered factor with a direction is a number, even at a level that has no rows."""
    directions = zip(cases.x.names, config.monotone_constraints or (), strict=False)
    directed = cases.x.select([name for name, direction in directions if direction])
    return Ordinal.learn(cases).with_declared_order(directed)


def categories(config: TreeOptions, coding: Ordinal) -> list[int]:
    """The positions of the factors, but for ordered ones with a direction: those are numbers."""
    positions, directions = [], config.monotone_constraints
    for position, name in enumerate(coding.names):
        if name not in coding.factors:
            continue
        if not (directions and directions[position]):
            positions.append(position)
        elif coding.factors[name].levels.field.kind is not Kind.ORDERED:
            raise ConfigError(
                f"monotone_constraints gives a direction to {name!r}, whose levels have no order. "
                "Give it 0, or make it an ordered Categorical."
            )
    return positions


def gap_fills(config: TreeOptions, coding: Ordinal, x: Table) -> Floats:
    """The median of each number that has no gap in `x`, and NaN for the other features.

    LightGBM learns no side for such a number's gaps, and would score one as a 0.
    """
    some = x.take(np.arange(0, x.n_rows, 1 + x.n_rows // _ROWS_FOR_MEDIANS))
    fills: Floats = np.median(coding.matrix(some), axis=1)
    gappy = x.unusable(missing=True)
    fills[[config.zero_as_missing or name in gappy for name in coding.names]] = np.nan
    fills[categories(config, coding)] = np.nan
    return fills


def filled_rows(coding: Ordinal, fills: Floats | None, x: Table) -> Floats:
    """One row per case, as LightGBM takes them."""
    rows = coding.matrix(x).T
    if fills is not None:
        np.copyto(rows, fills, where=np.isnan(rows))
    return rows


def _per_feature(name: str, values: tuple[float, ...], n_features: int) -> list[float]:
    if len(values) != n_features:
        raise ConfigError(
            f"{name} has {counted(len(values), 'value')}, but the learner gets "
            f"{counted(n_features, 'feature')}. Give one for each."
        )
    return list(values)


def _check_interactions(constraints: str, n_features: int) -> None:
    if (last := max(map(int, re.findall(r"\d+", constraints)), default=0)) >= n_features:
        raise ConfigError(
            f"interaction_constraints holds {last}, but the learner gets "
            f"{counted(n_features, 'feature')}. Count their positions from 0."
        )


def _objective(config: TreeOptions, target: Target) -> dict[str, Any]:
    allowed = (
        CLASS_OBJECTIVES[target.n_classes > 2 :] if target.n_classes else REGRESSION_OBJECTIVES
    )
    objective = config.objective or allowed[0]
    if objective not in allowed:
        raise ConfigError(
            f"objective {objective!r} does not suit this outcome. "
            f"Use {allowed[0]!r}, or leave it out."
        )
    if objective.startswith("multiclass"):
        return {"objective": objective, "num_class": max(target.width, 2)}
    return {"objective": objective}
