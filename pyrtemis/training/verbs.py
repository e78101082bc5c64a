"""What is asked of a finished model: its coefficients and its variables' importance."""

from typing import Any

import pandas as pd

from pyrtemis.core.errors import ConfigTypeError
from pyrtemis.core.options import flag, number, optional
from pyrtemis.core.records import NamedList, Record
from pyrtemis.learners.attribution import Explanation
from pyrtemis.learners.base import Model
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

_APPLIED_BY = {
    "Clustering": "apply_clustering",
    "Decomposition": "apply_decomp",
    "Preprocessor": "apply_preprocessor",
    "Treatments": "apply_treatments",
}


def models_of(mod: object, verb: str, *, with_rows: bool = True) -> NamedList[Supervised]:
    """A resampled model's models, or a single model as a list of one."""
    if not isinstance(mod, Supervised | SupervisedRes):
        kind = type(mod).__name__
        own = f" Use {_APPLIED_BY[kind]}()." if verb == "predict" and kind in _APPLIED_BY else ""
        raise ConfigTypeError(f"{verb}() takes a model from train(), not {kind}.{own}")
    models = mod.models if isinstance(mod, SupervisedRes) else NamedList((mod.algorithm,), (mod,))
    if with_rows:
        models[0].check_has_rows(f"{verb}()")
    return models


def one_model(mod: object, verb: str) -> Supervised:
    """`mod`, which may have been saved without its rows, unless it is resampled."""
    first = models_of(mod, verb, with_rows=False)[0]
    if isinstance(mod, SupervisedRes):
        fix = "Fit it with refit(mod, x), or pick" if first.samples else "Pick"
        raise ConfigTypeError(f"{verb}() takes one model. {fix} a resample's: mod.models[0].")
    return first


def learner_method(mod: object, verb: str, has_it: str, instead: str | None = None) -> Any:
    """The fitted learner's method for a verb. `mod` is that learner, or holds it."""
    model = mod if isinstance(mod, Model) else models_of(mod, verb, with_rows=False)[0].model
    if not hasattr(model, name := verb.removeprefix("predict_")):
        ranking = "permutation_importance" if model.varimp() is None else "get_varimp"
        instead = instead or ("coef" if hasattr(model, "coef") else ranking)
        raise ConfigTypeError(f"{verb}() is for {has_it}. See also {instead}().")
    return getattr(mod if isinstance(mod, Model) else one_model(mod, verb).model, name)


def _side_by_side(each: dict[str, Any]) -> pd.DataFrame:
    """Aligned by name. Names may repeat, as do rules, and are then matched in turn."""
    numbered = {
        resample: own.set_axis([own.index, own.groupby(level=0).cumcount()])
        for resample, own in each.items()
    }
    table: pd.DataFrame = pd.concat(numbered, axis=1, sort=False)
    return table.droplevel(1)


def coef(mod: Model | Supervised | SupervisedRes) -> Any:
    """A linear model's coefficients, named as in R; those of aliased terms are NaN.

    A multinomial model gives a column per class, and a resampled model a column per resample.
    """
    if isinstance(mod, SupervisedRes):
        return _side_by_side({name: coef(model) for name, model in mod.models.items()})
    return learner_method(mod, "coef", "linear models, such as GLM and GLMNET")()


def summary(
    mod: Model | Supervised | Record,
    exponentiate: bool = False,
    confidence_level: float | None = None,
) -> pd.DataFrame:
    """R's table of coefficients, standard errors, test statistics and p-values.

    A GAM's table ends with a row for each smooth. With groups, all of it is cluster-robust.
    The result of `massGLM()` gives its own `summary`.

    - `exponentiate`: give `Estimate` and its interval as ratios, such as a logistic model's odds
      ratios. The standard error and the test stay on the scale of the link.
    - `confidence_level`: add the Wald interval that agrees with the test, as `lower` and `upper`.
    """
    level = optional(number(0, 1, above=True, below=True))("confidence_level", confidence_level)
    exponentiate = flag("exponentiate", exponentiate)
    if isinstance(own := getattr(mod, "summary", None), pd.DataFrame):
        if exponentiate or level:
            raise ConfigTypeError(f"summary() has no options for a {type(mod).__name__}.")
        return own.copy()
    method = learner_method(mod, "summary", "GLM, GAM and Cox models")
    table: pd.DataFrame = method(exponentiate, level)
    return table


def get_varimp(
    mod: Supervised | SupervisedRes | Explanation,
) -> "pd.Series[float] | pd.DataFrame | None":
    """Each variable's importance, by the learner's own measure, or None if it has none.

    A resampled model gives a column per resample, with NaN where that model lacked the variable.
    The result of `explain()` gives the mean absolute contribution, in a column for each output.
    """
    if isinstance(mod, Explanation):
        return mod.varimp
    each = {
        name: model.varimp for name, model in models_of(mod, "get_varimp", with_rows=False).items()
    }
    found = {name: varimp for name, varimp in each.items() if varimp is not None}
    if not found:
        return None
    return _side_by_side(found) if isinstance(mod, SupervisedRes) else mod.varimp
