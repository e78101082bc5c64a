"""A finished model's predictions, labels, standard errors and quantiles for new rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.notices import Notices, gather_warnings, one_warning_per_cause
from pyrtemis.core.options import choice, many, number
from pyrtemis.core.records import NamedList
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.columns import Field, Kind
from pyrtemis.data.expectations import blanked, watching
from pyrtemis.data.frames import to_series, to_table_like
from pyrtemis.data.table import Table
from pyrtemis.files.tables.read import new_rows
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.steps.base import with_known_labels
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import learner_method, models_of

_CELLS_FOR_MEDIANS = 10_000_000
_some_times = many(number(0))


def new_frame(model: Supervised, newdata: Any, argument: str, *also: Field) -> pd.DataFrame:
    """The caller's new rows. Text is read by the types of the features, and of those in `also`."""
    schema, expected = model.predictor.schema, model.expected
    empty, known = (expected.empty, expected.closed + expected.odd) if expected else ((), ())
    ids = next((sample.truth.group_ids for sample in model.samples.values()), None)
    if ids is not None and isinstance(ids[0], str):  # Or the id 1.10 would be read as 1.1.
        also = *also, Field(str(model.config.group_column()), Kind.CHARACTER)
    if empty or also or (known and not isinstance(newdata, pd.DataFrame)):
        fields = [field for field in schema if field.name not in empty]
        schema = with_known_labels([*fields, *also], known)
    return blanked(new_rows(newdata, schema, argument), empty)


def new_table(models: NamedList[Supervised], newdata: Any) -> tuple[Table, "pd.Index[Any]"]:
    """The features of the caller's new rows, and their index."""
    frame = new_frame(models[0], newdata, "newdata")
    return to_table_like(frame, models[0].predictor.schema, "newdata"), frame.index


def each_prediction(models: NamedList[Supervised], x: Table) -> Iterator[Prediction]:
    merged = Notices()
    for model in models:
        check_cancelled()
        with gather_warnings() as notices:
            prediction = model.predictor.predict(x)
        merged.add_from_same_rows(notices)
        yield prediction
    merged.relay()


def _median(models: NamedList[Supervised], x: Table) -> Prediction:
    """In blocks of rows, since a median needs every model's prediction at once."""
    blocks = np.array_split(np.arange(x.n_rows), 1 + x.n_rows * len(models) // _CELLS_FOR_MEDIANS)
    each = (list(each_prediction(models, x.take(rows))) for rows in blocks)
    return Prediction.joined([parts[0].median(parts) for parts in each])


def _at_times(models: NamedList[Supervised], times: Floats) -> NamedList[Supervised]:
    if not isinstance(y := models[0].outcome, SurvivalOutcome):
        raise ConfigError("times is for survival, as in train(followup=...). Leave it out.")
    if not len(times):
        raise ConfigError("times is empty. Give one or more, or leave it out.")
    y.check_followed("times", times)
    predictors = (evolve(m.predictor, model=m.predictor.model.at_times(times)) for m in models)
    moved = (evolve(m, predictor=each) for m, each in zip(models, predictors, strict=True))
    return NamedList(models.keys(), tuple(moved))


def predict(
    mod: Supervised | SupervisedRes,
    newdata: Any,
    *,
    type: str = "avg",
    avg_fn: str = "mean",
    on_unseen: str = "warn",
    times: Any = None,
    verbosity: int = 1,
) -> Any:
    """Predict one result per row of `newdata`, on its index, replaying every fitted step.

    `newdata` is a table, a file's path, which is read by the training table's types, or a dict of
    one case's values. Columns are matched by name, and extra ones are ignored. A regression gives
    a Series. Two classes give a Series of the positive class's probability, named after that class;
    more give a DataFrame with a column per class. A row that cannot be scored gets NaN, and a
    warning. A level or a gap that training made unlikely gets a warning too or, with
    `on_unseen="error"`, is refused.

    Survival gives a Series of risks by the horizon or, with none, of risk scores. `times` gives a
    DataFrame of risks, with a column for each.

    A resampled model averages its resamples' predictions, by `avg_fn` ("mean" or "median").
    `type="all"` gives each of them: a column per resample, or for more than two classes a list of
    DataFrames. `type="metrics"` gives those as `predictions`, with each row's `mean` and `sd`.

    `verbosity` is R's argument. Nothing is printed at any level.
    """
    models = models_of(mod, "predict", with_rows=False)
    type = choice("avg", "all", "metrics")("type", type)
    by_median = choice("mean", "median")("avg_fn", avg_fn) == "median"
    if times is not None:
        times = _some_times("times", times)
        models = _at_times(models, np.array(times))
    x, index = new_table(models, newdata)

    def shaped(prediction: Prediction) -> Any:
        if times is None:
            return prediction.to_pandas(mod.outcome.field, index)
        columns = pd.Index([int(t) if t % 1 == 0 else t for t in times], name=mod.config.followup)
        return pd.DataFrame(prediction.whole, index.view(), columns, copy=True)

    with watching(mod.expected, x, on_unseen):
        if type == "avg":
            return shaped(
                _median(models, x) if by_median else Prediction.mean(each_prediction(models, x))
            )
        each = list(each_prediction(models, x))
    every: Any = NamedList(models.keys(), tuple(map(shaped, each)))
    if isinstance(every[0], pd.Series):
        every = pd.DataFrame(np.transpose([p.values for p in each]), index, list(models.keys()))
    if type == "all":
        return every
    values = np.array([prediction.whole for prediction in each])
    sd = mod.outcome.prediction(values.std(axis=0, ddof=1) if len(each) > 1 else values[0] * np.nan)
    return NamedList(
        ("predictions", "mean", "sd"), (every, shaped(Prediction.mean(each)), shaped(sd))
    )


def predict_labels(
    mod: Supervised | SupervisedRes, newdata: Any, *, on_unseen: str = "warn"
) -> "pd.Series[Any]":
    """Predict each row's class, as a Categorical of the outcome's own values.

    That is the positive class from a probability of 0.5 up, or the likeliest of more than two,
    unless the model has a rule of its own. The arguments are those of `predict()`.
    """
    models = models_of(mod, "predict_labels", with_rows=False)
    if not mod.outcome.levels:
        raise ConfigError(
            f"The outcome {mod.outcome.name!r} holds {mod.outcome.holds}, so it has no classes. "
            "Use predict()."
        )
    x, index = new_table(models, newdata)
    with watching(mod.expected, x, on_unseen):
        labels = Prediction.mean(each_prediction(models, x)).labels()
    return to_series(mod.outcome.as_given(labels), index)


@one_warning_per_cause()
def _from_learner(
    mod: Supervised, newdata: Any, verb: str, has_it: str, *arguments: Any
) -> tuple[Floats, "pd.Index[Any]"]:
    """What the learner's own method gives for new rows after the steps, and their index."""
    method = learner_method(mod, verb, has_it, instead="conformal")
    x, index = new_table(models_of(mod, verb, with_rows=False), newdata)
    with watching(mod.expected, x):
        return method(mod.predictor.model.transform(x), *arguments), index


def se(mod: Supervised, newdata: Any) -> "pd.Series[float]":
    """The standard error of a GLM's or GAM's predictions, on the scale of its link.

    For classes that is the log odds, and for counts and `family="gamma"` the log of the mean.
    """
    return pd.Series(*_from_learner(mod, newdata, "se", "GLM and GAM models"), name="se")


def predict_quantiles(
    mod: Supervised, newdata: Any, quantiles: float | Sequence[float] = (0.1, 0.5, 0.9)
) -> pd.DataFrame:
    """Predict quantiles of each row's outcome, in a column for each, on `newdata`'s index.

    - `mod`: a model trained with `setup_Ranger(quantreg=True)`.
    - `newdata`: as in `predict()`.
    - `quantiles`: the probabilities, from 0 to 1.
    """
    shares = many(number(0, 1))("quantiles", quantiles)
    forests = "forests from setup_Ranger(quantreg=True)"
    values, index = _from_learner(mod, newdata, "predict_quantiles", forests, shares)
    return pd.DataFrame(values, index, pd.Index(shares, name="quantile"))
