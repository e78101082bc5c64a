"""What `describe()` says of several models, and of a factor."""

from typing import Any

import numpy as np

from pyrtemis.assessing.assessment import scores_of
from pyrtemis.assessing.held_out import HeldOut, as_tested, tested_model
from pyrtemis.base_r.labels import labelify
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, in_words, quoted
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import flag, integer, optional
from pyrtemis.data.columns import DISCRETE
from pyrtemis.data.dtypes import as_column
from pyrtemis.learners.base import Learner
from pyrtemis.metrics.catalog import a_metric, chosen_metric
from pyrtemis.metrics.metric import Metric, is_ours
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of


def ranking(given: Any, metric: Any, decimal_places: int) -> str:
    """The models by their test scores, from the best down. An undefined score comes last."""
    mods = list(given.values() if hasattr(given, "keys") else given)
    firsts = [models_of(mod, "describe", with_rows=False)[0] for mod in mods]
    names = list(map(str, given.keys())) if hasattr(given, "keys") else [m.algorithm for m in mods]
    mods = list(map(as_tested, mods))
    if len(mods) < 2:
        raise ConfigError("describe() ranks two or more models. Give a single one without a list.")
    if len({(mod.type, isinstance(mod, SupervisedRes)) for mod in mods}) > 1:
        raise DataError(
            "describe() ranks models of one type, which are all resampled or all not. "
            "Describe these one by one."
        )
    outcomes = [(mod.outcome.name, mod.outcome.levels, mod.outcome.told()) for mod in mods]
    if others := [name for name, own in zip(names, outcomes, strict=True) if own != outcomes[0]]:
        raise DataError(
            f"describe() ranks models of one outcome, but that of {others[0]!r} differs from the "
            "first model's, in its name, classes or horizon. Describe these one by one."
        )
    singles = () if isinstance(mods[0], SupervisedRes) else zip(names, mods, strict=True)
    if untested := [name for name, mod in singles if "test" not in mod.metrics]:
        raise DataError(
            f"{quoted(untested)} has no test results to rank. Train it with dat_test or "
            "outer_resampling_config."
        )
    y, digits = mods[0].outcome, integer(0, 15)("decimal_places", decimal_places)
    by = chosen_metric(optional(a_metric)("metric", metric) or y.reported_metric, y)
    scores = np.array([_score_of(mod, by) for mod in mods])
    best, *rest = np.argsort(-scores if by.maximize else scores, kind="stable")
    learners = [_titled(first.hyperparameters) for first in firsts]
    return (
        f"{in_words(learners)} were used for {mods[0].type}.\n"
        f"The top-performing model was {names[best]} with a test-set "
        f"{labelify(by.name)} of {dd_sci(scores[best], digits)}, followed by "
        f"{in_words([names[i] for i in rest])} with {by.name} of "
        f"{in_words([dd_sci(scores[i], digits) for i in rest])} respectively."
    )


def _score_of(mod: Supervised | SupervisedRes, metric: Metric) -> float:
    """As the model prints it, for which it needs no rows, or else as it would print it."""
    if metric.name in mod.outcome.printed_metrics and is_ours(metric):
        return scores_of(mod, "test")[metric.name]
    return HeldOut.unweighted(tested_model(mod, "describe")).estimate(metric)


def _titled(learner: Learner) -> str:
    name, description = learner.algorithm, learner.description
    return description if description.startswith(f"{name} (") else f"{description} ({name})"


def level_counts(values: Any, max_n: int, return_ordered: bool) -> str:
    """The levels that occur, each with its number of cases."""
    max_n, by_count = integer(1)("max_n", max_n), flag("return_ordered", return_ordered)
    if (column := as_column("x", values)).kind not in DISCRETE:
        raise DataTypeError(
            f"describe() counts a factor's levels, but this holds {column.kind} values. "
            "Use the Series's own .describe()."
        )
    factor = column.as_factor()
    counts = factor.level_counts()
    order = np.argsort(-counts, kind="stable") if by_count else np.arange(len(counts))
    order = order[counts[order] > 0]
    text = "; ".join(f"{factor.levels[i]}: {counts[i]}" for i in order[:max_n])
    head = f"({'Top' if by_count else 'First'} {max_n} of {len(order)})"
    return f"{head} {text}" if len(order) > max_n else text
