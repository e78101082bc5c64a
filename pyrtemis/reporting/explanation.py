"""What the model relies on, and how its predictions move with each of those features."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.assessing.wording import metric_name, rounded
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.notices import LeakageWarning, gather_warnings
from pyrtemis.data.columns import DISCRETE, Column
from pyrtemis.data.frames import to_series
from pyrtemis.explaining.config import SHAPConfig
from pyrtemis.explaining.importance import permutation_importance
from pyrtemis.explaining.verbs import explain
from pyrtemis.learners.attribution import AdditiveExplainer
from pyrtemis.plots.canvas import plain_each
from pyrtemis.plots.contributions import quantity
from pyrtemis.plots.effects import plot_effect
from pyrtemis.plots.variables import draw_varimp
from pyrtemis.reporting.page import Block, Listing, Picture
from pyrtemis.reporting.study import Study, common_levels
from pyrtemis.reporting.terms import Terms
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.verbs import models_of

_N_EXPLAINED, _N_PROBED = 300, 1000
_N_SHOWN, _N_EFFECTS, _MOST_LEVELS, _MOST_CLASSES = 20, 4, 12, 7
_CELLS_FOR_REPEATS, _PAIRS_OF_ROWS, _FEWEST_EXPLAINED = 10_000, 1_000_000, 50
_SHARES = np.linspace(0.05, 0.95, 15)


def explanation_section(study: Study) -> Iterator[Block]:
    if (found := _importance(study)) is None:
        return
    sizes, measure, how = found
    sizes = sizes[sizes.index != study.mod.config.exposure]
    if sizes.empty:
        return
    top = sizes.head(_N_SHOWN)
    top = top[top != 0] if top.any() else top
    yield f"{how} This tells of the model, and not of what causes the outcome."
    shown = pd.DataFrame({"Predictor": top.index, measure: top.map(rounded).array})
    note = f"The {len(top)} largest of {len(sizes):,}." * (len(top) < len(sizes))
    note += " The others have none." * bool(note and not sizes.iloc[len(top) :].any())
    yield Listing("Importance", sizes.rename("importance").to_frame(), shown, note)
    draw: Any = partial(draw_varimp, top, orientation="h", xlab=measure, labelify=False)
    width = max(7.5, 3.5 + max(map(len, plain_each(top.index))) / 13)
    yield Picture.of("Importance", note, draw, (width, 1.2 + 0.26 * len(top)))
    is_probed = study.has_rows or not isinstance(study.mod, SupervisedRes)
    if study.cases is None or not is_probed or len(study.y.levels) > _MOST_CLASSES:
        return
    rows = study.frame if isinstance(study.mod, SupervisedRes) else _some(study, _N_PROBED)
    x = study.cases.weighing().x
    for name in [name for name in top.index[top != 0] if name in x][:_N_EFFECTS]:
        if len(grid := _usual_values(x[name])) > 1:
            draw = partial(plot_effect, study.mod, rows, name, grid=grid)
            caption = "The mean prediction if every case had that value."
            yield Picture.of(f"Effect of {name}", caption, draw, (5.6, 3.9))


def _some(study: Study, n_rows: int) -> Any:
    """The training table, or rows that are drawn from it by weight, and so count alike."""
    if (frame := study.frame) is None or study.cases is None or len(frame) <= n_rows:
        return frame
    weights = study.cases.weights
    drawn = frame.sample(n_rows, replace=weights is not None, weights=weights, random_state=0)
    return drawn.drop(columns=study.mod.config.weights or [], errors="ignore")


def _n_explained(study: Study, n_rows: int) -> int:
    """Trees grow with their training rows, and so does the work of explaining one case."""
    if isinstance(study.first.model.explainer(), AdditiveExplainer):
        return _N_EXPLAINED
    return min(max(_PAIRS_OF_ROWS // n_rows, _FEWEST_EXPLAINED), _N_EXPLAINED)


def _importance(study: Study) -> tuple["pd.Series[float]", str, str] | None:
    """Each feature's, the greatest first, with its unit and meaning: by the best quick measure."""
    mod, frame = study.mod, study.frame
    models = models_of(mod, "report", with_rows=False)
    if frame is not None and study.cases is not None:
        with suppress(ConfigError):  # There is no exact method.
            rows = _some(study, max(_n_explained(study, len(frame)) // len(models), 20))
            config = SHAPConfig(estimator="exact")
            shares = explain(mod, rows, _some(study, _N_PROBED), config, verbosity=0)
            what = quantity(shares, shares.phi.keys()[0]) if len(shares.phi) == 1 else "the classes"
            how = f"Importance is the mean size of the Shapley values of {len(rows):,} cases."
            how += " Case weights count." * (study.cases.weights is not None)
            how += " They are of the prediction before calibration." * (
                shares.calibration == "before"
            )
            weights = study.cases.weights if rows is frame else None
            sizes = _by_size(shares.mean_sizes(weights).mean(axis=1))
            return sizes, f"Mean absolute contribution to {what}", how
    is_held_out = isinstance(study.tested, SupervisedRes) and study.has_rows
    if frame is not None and (is_held_out or not isinstance(mod, SupervisedRes)):
        probed, rows = (study.tested, frame) if is_held_out else (mod, _some(study, _N_PROBED))
        with gather_warnings() as notices:
            n_repeats = 5 if rows.size < _CELLS_FOR_REPEATS else 1
            losses = permutation_importance(probed, rows, n_repeats=n_repeats)["importance"]
        notices.relay(skip=(LeakageWarning,))
        metric, sample = metric_name(mod.outcome.loss_metric), ["training", "held-out"][is_held_out]
        how = f"Importance is how much worse the {metric} of {sample} cases gets if a predictor is "
        return losses, f"Loss in {metric}", f"{how}shuffled."
    each = [model.model.comparable_varimp() for model in models]
    if not (own := [varimp for varimp in each if varimp is not None]):
        return None
    sizes = pd.concat(own, axis=1).drop("(Intercept)", errors="ignore").fillna(0).mean(axis=1)
    measure = str(own[0].name).replace("_", " ")
    how = f"Importance is the learner's own measure: {measure.lower()}."
    sizes = sizes.drop(Terms.of(study).withheld, errors="ignore")
    return _by_size(sizes), measure.capitalize(), how


def _by_size(values: "pd.Series[float]") -> "pd.Series[float]":
    """Not for losses, of which one below 0 means no importance."""
    return values.sort_values(key=lambda own: -own.abs(), kind="stable")


def _usual_values(column: Column) -> list[Any]:
    """Common levels, or quantiles that leave out the extremes, which are single cases."""
    if column.kind in DISCRETE:
        column = column.as_factor()
        values = common_levels(column.level_counts(), _MOST_LEVELS).astype(column.values.dtype)
    else:
        known = column.values[np.isfinite(column.values)]
        values = np.unique(np.quantile(known, _SHARES, method="nearest")) if len(known) else known
    return list(to_series(Column(column.field, values), pd.RangeIndex(len(values))))
