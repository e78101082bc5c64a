"""`conformal()` and `conformal_metrics()`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.applying.models import each_prediction, new_table
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, counted, quoted
from pyrtemis.core.notices import DataWarning, one_warning_per_cause, say, warn
from pyrtemis.core.options import instance, integer, optional
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import NUMERIC
from pyrtemis.data.digests import row_digests
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.expectations import watching
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.reading import outcome_like
from pyrtemis.regions.configs import (
    ConformalConfig,
    CVPlusConfig,
    ScoredConfig,
    SplitConformalConfig,
)
from pyrtemis.regions.held_out import UnseenRows, folds_of, stored_test_of, supplied
from pyrtemis.regions.results import PredictionInterval, PredictionRegion, PredictionSet
from pyrtemis.regions.scores import conformity_for, every_class, held_out_draws, new_draws
from pyrtemis.regions.yardstick import Yardstick
from pyrtemis.training.exposure import algorithms_in, has_log_link
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import learner_method, models_of

_CONFIG = optional(instance(ConformalConfig, "a conformal config, such as setup_SplitConformal(),"))
_REGION = instance(PredictionRegion, "the result of conformal()")
_PREDICTIONS_AT_ONCE = 4_000_000
_ANSCOMBE = 3 / 8
"""Without it, a root would put 0 too far from the means at which it is a usual count."""


@one_warning_per_cause()
def conformal(
    x: Supervised | SupervisedRes,
    newdata: Any,
    calibration: Any = None,
    config: ConformalConfig | None = None,
    verbosity: int = 1,
    *,
    on_unseen: str = "warn",
) -> Any:
    """For each new row, an interval or a set of classes that holds its outcome at a stated rate.

    - `x`: a model from `train()` or `refit()`.
    - `newdata`, `on_unseen`: as for `predict()`. A row that cannot be scored gets no region.
    - `calibration`: rows that one model never saw, with their outcome and any column of groups.
      By default its test sample is used.
    - `config`: `setup_SplitConformal()`, `setup_CVPlus()` or `setup_CQR()`. The default is CV+ for
      a resampled model, or a refitted one with no other rows, and else split. It has the model's
      seed.
    - `verbosity`: 1 or more says on stderr what was calibrated on.

    Gives a `PredictionInterval` or a `PredictionSet`. The rate is an average over rows that are
    drawn as the held-out ones were; with groups, over rows of new groups.
    """
    mod, config = _method(x, calibration, _CONFIG("config", config))
    verbosity = integer()("verbosity", verbosity)
    models = models_of(mod, "conformal", with_rows=calibration is None)
    new = _NewRows(mod, models, *new_table(models, newdata), on_unseen, verbosity)
    if isinstance(config, ScoredConfig):
        return _from_predictions(new, calibration, config)
    return _from_quantiles(new, calibration, config)


def _method(
    mod: Supervised | SupervisedRes, calibration: Any, config: ConformalConfig | None
) -> tuple[Supervised | SupervisedRes, ConformalConfig]:
    """The model whose errors count, and a method that suits it."""
    first = models_of(mod, "conformal", with_rows=False)[0]
    if first.config.followup is not None:
        raise ConfigError(
            "conformal() needs each held-out row's error, which censoring hides. For survival, "
            "use predict(times=...) for each row's curve, and plot_calibration() to check it."
        )
    has_rows = calibration is not None or "test" in first.samples
    if isinstance(config, CVPlusConfig) or (config is None and not has_rows):
        mod = first.assessment or mod
    resampled = isinstance(mod, SupervisedRes)
    if config is None:
        seed = getattr(mod.execution_config, "seed", None) or 0
        config = (CVPlusConfig if resampled else SplitConformalConfig)(seed=seed)
    if resampled != isinstance(config, CVPlusConfig):
        raise ConfigError(
            f"{config.setup_name()}() is for one model, but this one is resampled. Use "
            "setup_CVPlus(), or refit() it and pass new rows as calibration."
            if resampled
            else "setup_CVPlus() needs a model with outer_resampling_config=setup_KFold(). For "
            "one model, use setup_SplitConformal()."
        )
    if resampled and calibration is not None:
        raise ConfigError(
            "CV+ calibrates on the model's own folds. Leave calibration out, or refit() the model."
        )
    return mod, config


@frozen(eq=False)
class _NewRows:
    """The rows that `mod` is to give regions."""

    mod: Supervised | SupervisedRes
    models: NamedList[Supervised]
    x: Table
    index: "pd.Index[Any]"
    on_unseen: str
    verbosity: int

    def blocks(self) -> Iterator[tuple[Table, list[Prediction]]]:
        """Some rows at a time, with each model's prediction: there may be a model for every row."""
        cells = self.x.n_rows * len(self.models) * max(len(self.mod.outcome.levels), 1)
        with watching(self.mod.expected, self.x, self.on_unseen):
            for rows in np.array_split(np.arange(self.x.n_rows), 1 + cells // _PREDICTIONS_AT_ONCE):
                block = self.x if len(rows) == self.x.n_rows else self.x.take(rows)
                yield block, list(each_prediction(self.models, block))

    def calibrated(
        self, held_out: UnseenRows, scores: Floats, config: ConformalConfig, score: str
    ) -> tuple[Yardstick, dict[str, Any]]:
        """The yardstick, and what a region says of it."""
        yardstick, n = held_out.yardstick(scores, config.alpha)
        group = self.mod.config.group_column()
        by_group = f", by {group!r}: the guarantee is for new groups" if group else ""
        say(self.verbosity, f"Calibrated on {counted(n, 'held-out case')}{by_group}.")
        return yardstick, {
            "outcome": self.mod.outcome,
            "algorithm": self.mod.algorithm,
            "config": config,
            "method": self._method_name(config),
            "score": score,
            "q": yardstick.quantile if len(self.models) == 1 else None,
            "n_calibration": n,
        }

    def _method_name(self, config: ConformalConfig) -> str:
        if isinstance(self.mod, Supervised):
            return config.type
        if self.mod.outcome.levels:
            return "CrossConformal"
        return "JackknifePlus" if self.mod.outer_resampler.type == "LOOCV" else "CVPlus"

    @property
    def are_counts(self) -> bool:
        """Whether the model refuses a negative outcome, and expects larger ones to vary more."""
        learners = algorithms_in(self.models[0].hyperparameters)
        return self.mod.config.exposure is not None or all(map(has_log_link, learners))

    def interval(
        self, about: dict[str, Any], predicted: Floats, *ends: Floats
    ) -> PredictionInterval:
        named = zip(("predicted", "lower", "upper"), (predicted, *ends), strict=True)
        series: Any = {
            name: pd.Series(values, self.index.view(), name=name) for name, values in named
        }
        return PredictionInterval(**about, **series)


def _held_out_predictions(new: _NewRows, calibration: Any) -> tuple[UnseenRows, Prediction]:
    if isinstance(new.mod, SupervisedRes):
        held_out = folds_of(new.mod)
    elif calibration is None:
        held_out = stored_test_of(new.mod)
    else:
        held_out, x = supplied(new.mod, calibration)
        return held_out, new.mod.predictor.predict(x)
    return held_out, Prediction.joined([model.samples["test"].prediction for model in new.models])


def _root(counts: Floats) -> Floats:
    return np.asarray(np.sqrt(counts.clip(0) + _ANSCOMBE))


def _from_predictions(new: _NewRows, calibration: Any, config: ScoredConfig) -> PredictionRegion:
    conformity = conformity_for(new.mod.outcome, config.score)
    held_out, prediction = _held_out_predictions(new, calibration)
    y, parts = held_out.truth.y.values[held_out.rows], []
    if (of_classes := conformity.of_classes) is None:
        # A count's root varies about as much whatever its mean.
        by_root = new.are_counts and config.score is None
        scale = _root if by_root else np.asarray
        errors = np.abs(scale(y) - scale(prediction.values))
        name = "root" if by_root else conformity.name
        yardstick, about = new.calibrated(held_out, errors, config, name)
        for _, each in new.blocks():
            centers = scale(np.column_stack([prediction.values for prediction in each]))
            ends = np.array([-yardstick.upper_ends(-centers), yardstick.upper_ends(centers)])
            ends = np.square(ends.clip(0)) - _ANSCOMBE if by_root else ends
            ends = ends.clip(0) if new.are_counts else ends
            parts.append([Prediction.mean(each).values, *ends])
        return new.interval(about, *map(np.concatenate, zip(*parts, strict=True)))
    digests, seed = held_out.digests, config.seed or 0
    scores = of_classes(every_class(prediction), held_out_draws(digests, held_out.units, seed))
    yardstick, about = new.calibrated(
        held_out, scores[np.arange(len(y)), y], config, conformity.name
    )
    for x, each in new.blocks():
        draws = new_draws(row_digests(x), digests, seed)
        holds: Any = yardstick.admits(of_classes(every_class(own), draws) for own in each)
        parts.append([every_class(Prediction.mean(each)), holds])
    probabilities, holds = map(np.concatenate, zip(*parts, strict=True))
    table = pd.DataFrame(probabilities, new.index.view(), list(new.mod.outcome.levels))
    return PredictionSet(**about, predicted_prob=table, holds=holds)


def _from_quantiles(new: _NewRows, calibration: Any, config: ConformalConfig) -> PredictionInterval:
    [mod] = new.models
    if not getattr(mod.hyperparameters, "quantreg", False) or mod.outcome.levels:
        can = not mod.outcome.levels and mod.config.exposure is None
        fix = "Train with setup_Ranger(quantreg=True), or use" if can else "Use"
        raise ConfigError(
            f"setup_CQR() needs a regression that predicts quantiles, which this {mod.algorithm} "
            f"model does not. {fix} setup_SplitConformal()."
        )
    if calibration is None:
        raise ConfigError(
            "setup_CQR() needs the features of held-out rows, which a model does not keep. Pass "
            "them, with their outcome, as calibration."
        )

    def quantiles(x: Table) -> Floats:
        tails = np.array([config.alpha / 2, 1 - config.alpha / 2])
        of_learner = learner_method(mod, "quantiles", "forests")
        return np.transpose(of_learner(mod.predictor.model.transform(x), tails))

    held_out, x = supplied(mod, calibration)
    (low, high), y = quantiles(x), held_out.truth.y.values
    yardstick, about = new.calibrated(held_out, np.maximum(low - y, y - high), config, "absolute")
    with watching(mod.expected, new.x, new.on_unseen):
        low, high = quantiles(new.x)
    lower, upper = -yardstick.upper_ends(-low[:, None]), yardstick.upper_ends(high[:, None])
    # A negative quantile can make the ends cross. They then meet, which covers no less.
    middle = (low + high) / 2
    return new.interval(about, middle, np.minimum(lower, middle), np.maximum(upper, middle))


@one_warning_per_cause()
def conformal_metrics(region: PredictionRegion, true_outcome: Any) -> pd.DataFrame:
    """How often the regions from `conformal()` held `true_outcome`, and their size, as one row.

    Intervals give `coverage`, `mean_width`, `median_width` and `n`. Sets give `coverage`,
    `mean_set_size`, `singleton_rate`, `empty_rate` and `n`. Rows that lack an outcome or a region
    are left out, with a warning.
    """
    sizes, column = _REGION("region", region).sizes, as_column(region.outcome.name, true_outcome)
    if len(column) != len(sizes):
        raise DataError(
            f"true_outcome has {counted(len(column), 'value')} for "
            f"{counted(len(sizes), 'region')}. Give one for each row of newdata."
        )
    if isinstance(true_outcome, pd.Series) and not true_outcome.index.equals(sizes.index):
        raise DataError(
            "true_outcome is a Series on another index than newdata's. Align it with .loc, or "
            "pass .to_numpy() to match by position."
        )
    rows = np.flatnonzero(~column.is_missing() & sizes.notna().to_numpy())
    if not len(rows):
        raise DataError(
            "No row has both a region and a true_outcome, so there is nothing to score."
        )
    if not region.outcome.levels and column.kind not in NUMERIC:
        raise DataTypeError(
            f"true_outcome must be numbers, as {column.name!r} was, not {column.kind} values. "
            "Convert it with pd.to_numeric()."
        )
    if region.outcome.levels and (unseen := column.unseen_in(region.outcome.field)):
        raise DataError(
            f"true_outcome holds {quoted(sorted(unseen))}, but the classes are "
            f"{quoted(region.outcome.levels)}. Give those labels."
        )
    if lacking := len(sizes) - len(rows):
        text = "Cases with no outcome or no region were left out of the metrics: {}."
        warn(DataWarning, text, {column.name: lacking})
    y = outcome_like(column.take(rows), region.outcome, "true_outcome")
    return pd.DataFrame([region.measured(rows, y) | {"n": len(rows)}])
