"""What is asked of a finished model: predictions, coefficients, standard errors, importance."""

from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, ConfigTypeError
from pyrtemis.core.notices import Notices, gather_warnings, one_warning_per_cause
from pyrtemis.core.options import choice
from pyrtemis.core.records import NamedList
from pyrtemis.data.frames import as_frame, to_table_like
from pyrtemis.learners.base import Model
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised, as_labels, as_values

_AVERAGES: dict[str, Any] = {"mean": np.mean, "median": np.median}


def models_of(mod: object, verb: str) -> NamedList[Supervised]:
    """A resampled model's models, or a single model as a list of one."""
    if isinstance(mod, SupervisedRes):
        return mod.models
    if isinstance(mod, Supervised):
        return NamedList((mod.algorithm,), (mod,))
    raise ConfigTypeError(f"{verb}() takes a model from train(), not {type(mod).__name__}.")


def _predictions(models: NamedList[Supervised], frame: pd.DataFrame) -> Floats:
    """Each model's predictions, along the first axis."""
    x = to_table_like(frame, models[0].pipeline.schema, "newdata")
    merged, predictions = Notices(), []
    for model in models:
        with gather_warnings() as notices:
            predictions.append(model.pipeline.predict(x))
        merged.add_from_same_rows(notices)
    merged.relay()
    return np.array(predictions)


def predict(
    mod: Supervised | SupervisedRes, newdata: Any, *, type: str = "avg", avg_fn: str = "mean"
) -> Any:
    """Predict one result per row of `newdata`, on its index, replaying every fitted step.

    Columns are matched by name, and extra ones are ignored. A regression gives a Series. Two
    classes give a Series of the positive class's probability, named after that class; more give a
    DataFrame with a column per class. A row that cannot be scored gets NaN, and a warning.

    A resampled model averages its resamples' predictions, by `avg_fn` ("mean" or "median").
    `type="all"` gives each of them: a column per resample, or for more than two classes a list of
    DataFrames. `type="metrics"` gives those as `predictions`, with each row's `mean` and `sd`.
    """
    models, frame = models_of(mod, "predict"), as_frame(newdata, "newdata")
    type = choice("avg", "all", "metrics")("type", type)
    average = _AVERAGES[choice(*_AVERAGES)("avg_fn", avg_fn)]
    each = _predictions(models, frame)

    def shaped(values: Floats) -> Any:
        return as_values(mod.outcome, values, frame.index)

    if type == "avg":
        return shaped(average(each, axis=0))
    every: Any = NamedList(models.keys(), tuple(map(shaped, each)))
    if each.ndim == 2:
        every = pd.DataFrame(each.T, frame.index, list(models.keys()))
    if type == "all":
        return every
    sd = each.std(axis=0, ddof=1) if len(each) > 1 else each[0] * np.nan
    return NamedList(("predictions", "mean", "sd"), (every, shaped(each.mean(axis=0)), shaped(sd)))


def predict_labels(mod: Supervised | SupervisedRes, newdata: Any) -> "pd.Series[Any]":
    """Predict each row's class: the positive one from a probability of 0.5 up, or the likeliest."""
    models, frame = models_of(mod, "predict_labels"), as_frame(newdata, "newdata")
    if not mod.outcome.levels:
        raise ConfigError(
            f"The outcome {mod.outcome.name!r} is numeric, so it has no classes. Use predict()."
        )
    return as_labels(mod.outcome, _predictions(models, frame).mean(axis=0), frame.index)


def _method(mod: object, name: str, has_it: str) -> Any:
    """A method of the fitted learner, which `mod` is or holds."""
    if isinstance(mod, SupervisedRes):
        raise ConfigTypeError(f"{name}() takes one model. Pick a resample's: mod.models[0].")
    model = mod if isinstance(mod, Model) else models_of(mod, name)[0].model
    if not hasattr(model, name):
        raise ConfigTypeError(f"{name}() is for {has_it}. See also get_varimp().")
    return getattr(model, name)


def coef(mod: Model | Supervised | SupervisedRes) -> Any:
    """A linear model's coefficients, named as in R; those of aliased terms are NaN.

    A multinomial model gives a column per class, and a resampled model a column per resample.
    """
    if isinstance(mod, SupervisedRes):
        return pd.concat({name: coef(model) for name, model in mod.models.items()}, axis=1)
    return _method(mod, "coef", "linear models, such as GLM and GLMNET")()


def summary(mod: Model | Supervised) -> pd.DataFrame:
    """A GLM's table of coefficients, standard errors, test statistics and p-values, as in R."""
    table: pd.DataFrame = _method(mod, "summary", "GLM models")()
    return table


@one_warning_per_cause()
def se(mod: Supervised, newdata: Any) -> "pd.Series[float]":
    """The standard error of a GLM's or GAM's predictions; for classes, of their log odds."""
    errors, frame = _method(mod, "se", "GLM and GAM models"), as_frame(newdata, "newdata")
    pipeline = models_of(mod, "se")[0].pipeline
    x = pipeline.transform(to_table_like(frame, pipeline.schema, "newdata"))
    return pd.Series(errors(x), frame.index, name="se")


def get_varimp(mod: Supervised | SupervisedRes) -> "pd.Series[float] | pd.DataFrame | None":
    """Each variable's importance, by the learner's own measure, or None if it has none.

    A resampled model gives a column per resample, with NaN where that model lacked the variable.
    """
    each = {name: model.varimp for name, model in models_of(mod, "get_varimp").items()}
    found = {name: varimp for name, varimp in each.items() if varimp is not None}
    if not found:
        return None
    return pd.concat(found, axis=1) if isinstance(mod, SupervisedRes) else mod.varimp
