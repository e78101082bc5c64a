"""`describe()`: a model in a few sentences."""

from collections.abc import Iterator
from typing import Any

from pyrtemis.assessing.assessment import scores_of
from pyrtemis.core.errors import counted
from pyrtemis.core.notices import write_line
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import integer
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of


def describe(mod: Supervised | SupervisedRes, verbosity: int = 1) -> str:
    """Print and return a paragraph on a model: its learner, its steps, and how well it did.

    - `mod`: from `train()`. For a table, use `check_data()`.
    - `verbosity`: 0 only returns the text.
    """
    first = models_of(mod, "describe")[0]
    text = " ".join([*_procedure(first), _results(mod)])
    if integer()("verbosity", verbosity) > 0:
        write_line(f"{text} ")
    return text


def _procedure(model: Supervised) -> Iterator[str]:
    yield f"{model.hyperparameters.description} was used for {model.type.lower()}."
    configs: dict[str, Any] = model.pipeline.recipe.steps
    if "preprocessor" in configs:
        steps = ", ".join(configs["preprocessor"].describe())
        yield f"Preprocessing was applied{steps and f' ({steps})'}."
    if "treatment" in configs:
        yield f"Features were treated using {configs['treatment'].describe()}."
    if "selection" in configs:
        yield f"Selection kept {configs['selection'].describe()}."
    if (step := model.decomposition) is not None:
        before, after = counted(len(step.features), "numeric feature"), counted(step.k, "component")
        change = f"{before} to {after}".replace(",", "")
        yield f"Decomposition was performed using {step.algorithm}, reducing {change}."
    if model.tuner is not None:
        yield f"Hyperparameter tuning was performed using {model.tuner.tuner_config.describe()}."


def _results(mod: Supervised | SupervisedRes) -> str:
    metric, name, on = "rsq", "R-squared", "on"
    if mod.outcome.levels:
        metric, name, on = "balanced_accuracy", "balanced accuracy", "in"
    training, test = (dd_sci(scores_of(mod, sample)[metric]) for sample in ("training", "test"))
    text = f"{name} was {training} {on} the training set"
    if isinstance(mod, SupervisedRes):
        tested = "test set" if mod.metrics_test.pooled is None else "pooled test sets"
        return f"Mean {text} and {test} {on} the {tested} across {mod.outer_resampler.describe()}."
    if "test" in mod.samples:
        text += f" and {test} {on} the test set"
    return f"{text[0].upper()}{text[1:]}."
