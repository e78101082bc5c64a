"""`describe()`: a model in a few sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pyrtemis.assessing.assessment import scores_of
from pyrtemis.assessing.overviews import level_counts, ranking
from pyrtemis.assessing.wording import metric_name
from pyrtemis.core.notices import write_line
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import integer
from pyrtemis.core.records import NamedList
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of


def describe(
    mod: Any,
    verbosity: int = 1,
    *,
    metric: Any = None,
    decimal_places: int = 3,
    max_n: int = 5,
    return_ordered: bool = True,
) -> str:
    """Print and return a paragraph on a model: its learner, its steps, and how well it did.

    - `mod`: from `train()`; a list or dict of such models, to rank them; or a factor, to count its
      levels. For a table, use `check_data()`.
    - `verbosity`: 0 only returns the text.
    - `metric`, `decimal_places`: for several models, the test metric that ranks them, by default
      balanced accuracy or R², and its digits. `compare()` says whether they really differ.
    - `max_n`, `return_ordered`: for a factor, the most levels to show, and whether the commonest
      come first.
    """
    if isinstance(mod, pd.Series | pd.Categorical):
        text = level_counts(mod, max_n, return_ordered)
    elif isinstance(mod, list | tuple | Mapping | NamedList):
        text = ranking(mod, metric, decimal_places)
    else:
        first = models_of(mod, "describe", with_rows=False)[0]
        use = f"{first.hyperparameters.description} was used for {first.type.lower()}."
        text = " ".join([use, *first.outcome.told(), *mod.sentences(), _results(mod)])
    if integer()("verbosity", verbosity) > 0:
        write_line(f"{text} ")
    return text


def _results(mod: Supervised | SupervisedRes) -> str:
    metric = mod.outcome.reported_metric
    name, on = ("R-squared", "on") if metric == "rsq" else (metric_name(metric), "in")
    training, test = (dd_sci(scores_of(mod, sample)[metric]) for sample in ("training", "test"))
    text = f"{name} was {training} {on} the training set"
    if isinstance(mod, SupervisedRes):
        tested = "pooled test sets" if mod.is_pooled else "test set"
        return f"Mean {text} and {test} {on} the {tested} across {mod.outer_resampler.describe()}."
    if "test" in mod.metrics:
        text += f" and {test} {on} the test set"
    return f"{text[0].upper()}{text[1:]}."
