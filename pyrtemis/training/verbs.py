"""What is asked of a finished model: its coefficients and its variables' importance."""

from typing import Any

import pandas as pd

from pyrtemis.core.errors import ConfigTypeError
from pyrtemis.core.records import NamedList
from pyrtemis.learners.base import Model
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised


def models_of(mod: object, verb: str, *, with_rows: bool = True) -> NamedList[Supervised]:
    """A resampled model's models, or a single model as a list of one."""
    if not isinstance(mod, Supervised | SupervisedRes):
        raise ConfigTypeError(f"{verb}() takes a model from train(), not {type(mod).__name__}.")
    models = mod.models if isinstance(mod, SupervisedRes) else NamedList((mod.algorithm,), (mod,))
    if with_rows:
        models[0].check_has_rows(f"{verb}()")
    return models


def learner_method(mod: object, name: str, has_it: str) -> Any:
    """A method of the fitted learner, which `mod` is or holds."""
    if isinstance(mod, SupervisedRes):
        raise ConfigTypeError(f"{name}() takes one model. Pick a resample's: mod.models[0].")
    model = mod if isinstance(mod, Model) else models_of(mod, name, with_rows=False)[0].model
    if not hasattr(model, name):
        raise ConfigTypeError(f"{name}() is for {has_it}. See also get_varimp().")
    return getattr(model, name)


def coef(mod: Model | Supervised | SupervisedRes) -> Any:
    """A linear model's coefficients, named as in R; those of aliased terms are NaN.

    A multinomial model gives a column per class, and a resampled model a column per resample.
    """
    if isinstance(mod, SupervisedRes):
        return pd.concat({name: coef(model) for name, model in mod.models.items()}, axis=1)
    return learner_method(mod, "coef", "linear models, such as GLM and GLMNET")()


def summary(mod: Model | Supervised) -> pd.DataFrame:
    """A GLM's table of coefficients, standard errors, test statistics and p-values, as in R."""
    table: pd.DataFrame = learner_method(mod, "summary", "GLM models")()
    return table


def get_varimp(mod: Supervised | SupervisedRes) -> "pd.Series[float] | pd.DataFrame | None":
    """Each variable's importance, by the learner's own measure, or None if it has none.

    A resampled model gives a column per resample, with NaN where that model lacked the variable.
    """
    each = {
        name: model.varimp for name, model in models_of(mod, "get_varimp", with_rows=False).items()
    }
    found = {name: varimp for name, varimp in each.items() if varimp is not None}
    if not found:
        return None
    return pd.concat(found, axis=1) if isinstance(mod, SupervisedRes) else mod.varimp
