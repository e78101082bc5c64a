"""`compare()`: paired tests of models that were tested on the same rows."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.assessing.held_out import HeldOut, tested_model
from pyrtemis.assessing.performance import a_level, headed, weights_for
from pyrtemis.assessing.wording import figure, metric_name, percent, span
from pyrtemis.base_r.adjusting import p_adjust
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, ConfigTypeError, DataError, counted
from pyrtemis.core.html import html_report
from pyrtemis.core.notices import UnscoredWarning, legible, warn
from pyrtemis.core.options import flag, optional
from pyrtemis.core.records import Record
from pyrtemis.metrics.catalog import a_metric, chosen_metric
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

_Tested = Supervised | SupervisedRes


@frozen(eq=False)
class ModelComparison(Record):
    """The result of `compare()`.

    - `ranking`: each model's `estimate`, `lower`, `upper` and `n`, from the best down.
    - `table`: for each pair, the `difference` of `first` less `second`, with its own interval from
      `lower` to `upper`, and a `p_value` that Holm's method adjusts for the number of pairs.
    - `maximize`: whether a higher `metric` is better, or None if that is not known.
    """

    metric: str
    maximize: bool | None
    confidence_level: float
    tested_on: str
    ranking: pd.DataFrame
    table: pd.DataFrame

    def lines(self) -> list[str]:
        order = {True: "Higher is better", False: "Lower is better", None: "Highest first"}
        return [f"Tested on {self.tested_on}. {order[self.maximize]}."]

    def __str__(self) -> str:
        from tabulate import tabulate

        interval = f"{percent(self.confidence_level)} interval"
        ranks = [
            (str(name), figure(estimate), span(lower, upper))
            for name, estimate, lower, upper, _ in self.ranking.itertuples()
        ]
        pairs = [
            (f"{first} - {second}", figure(difference), span(lower, upper), figure(p_value))
            for first, second, difference, lower, upper, p_value in self.table.to_numpy()
        ]
        style: dict[str, Any] = {"disable_numparse": True, "colalign": ("left", "right")}
        tables = [
            tabulate(ranks, ["Model", "Estimate", interval], "plain", **style),
            tabulate(pairs, ["Pair", "Difference", interval, "p (Holm)"], "plain", **style),
        ]
        head = "\n".join([f"<Comparison by test {metric_name(self.metric)}>", *self.lines()])
        return legible("\n\n".join([head, *tables]))

    def _repr_html_(self) -> str:
        tables = {"Ranking": self.ranking, "Pairs (p-values by Holm's method)": self.table}
        return html_report(f"Comparison by test {metric_name(self.metric)}", self.lines(), tables)


def compare(
    models: Mapping[str, _Tested],
    metric: Any = None,
    confidence_level: float = 0.95,
    *,
    maximize: bool | None = None,
    weights: "bool | pd.Series[Any] | None" = None,
) -> ModelComparison:
    """Rank models that were tested on the same rows and splits, and test each pair.

    One test set compares the fitted models, and resamples compare the procedures. Tests go by
    group if `groups` were declared.

    - `models`: a dict from names to models of `train()`, `evaluate()` or `refit()`.
    - `metric`: a name, a function or a `Metric`; by default balanced accuracy, or MSE. One whose
      best value is 1 or 0, such as `calibration_slope`, is compared by its distance from that.
    - `maximize`: for a function, whether higher is better. It only orders the ranking.
    - `weights`: as for `performance()`. By default, all are scored under those that any declared.
    """
    if not isinstance(models, Mapping):
        raise ConfigTypeError(
            "compare() takes a dict of models, such as {'GLM': glm, 'Forest': forest}, "
            f"not {type(models).__name__}."
        )
    if len(models) < 2:
        raise ConfigError("compare() needs two models or more. For one, use performance().")
    level = a_level("confidence_level", confidence_level)
    given = optional(a_metric)("metric", metric)
    maximize = optional(flag)("maximize", maximize)
    mods = {name: tested_model(mod, "compare") for name, mod in models.items()}
    tested, first = _on_shared_rows(mods, weights), next(iter(mods.values()))
    shared = next(iter(tested.values()))
    chosen = chosen_metric(given, first.outcome, maximize is not False)
    maximize = maximize if callable(given) else chosen.maximize
    ranking = pd.DataFrame(
        [(*each.interval(chosen, level), each.n_cases) for each in tested.values()],
        pd.Index(list(tested), name="model", tupleize_cols=False),
        headed(["estimate", "lower", "upper", "n"], shared.weights),
    )
    estimates, pairs = dict(zip(tested, ranking["estimate"], strict=True)), []
    for one, other in combinations(tested, 2):
        ends, p_value = tested[one].against(tested[other], chosen, level)
        pairs.append((one, other, estimates[one] - estimates[other], *ends, p_value))
    columns = ["first", "second", "difference", "lower", "upper", "p_value"]
    table = pd.DataFrame(pairs, columns=headed(columns, shared.weights))
    table["p_value"] = p_adjust(table["p_value"].to_numpy(float), "holm")
    ranking = ranking.sort_values("estimate", ascending=maximize is False, kind="stable")
    return ModelComparison(chosen.name, maximize, level, _design(first, shared), ranking, table)


def _design(mod: _Tested, tested: HeldOut) -> str:
    cases = counted(tested.n_cases, "case" if tested.weights is None else "weighted case")
    if (groups := tested.truth.groups) is not None:
        cases += f" in {counted(len(np.unique(groups[tested.rows])), 'group')}"
    return cases if isinstance(mod, Supervised) else f"{cases}, by {mod.outer_resampler.describe()}"


def _on_shared_rows(mods: dict[str, _Tested], given: Any) -> dict[str, HeldOut]:
    """The predictions for the rows that every model scored, in the groups that any declared."""
    tested = {name: HeldOut.unweighted(mod) for name, mod in mods.items()}
    for one, other in combinations(mods, 2):
        if cause := _mismatch(mods[one], mods[other], tested[one], tested[other]):
            raise DataError(f"{one!r} and {other!r} cannot be compared, as {cause}")
    grouped = [each.truth for each in tested.values() if each.truth.groups is not None]
    if not grouped and (blind := [name for name, each in tested.items() if not each.knows_groups]):
        raise DataError(
            f"The rows of {blind[0]!r} are in groups, but its test rows came without the column "
            f"{mods[blind[0]].config.group_column()!r}, so no test is valid. Add it to them."
        )
    timed = [each.truth for each in tested.values() if each.truth.times is not None]
    scored = np.all([each.prediction.is_scored for each in tested.values()], axis=0)
    if gaps := [str(name) for name, each in tested.items() if not each.prediction.is_scored.all()]:
        message = "Some test rows got no prediction from {}, and are left out for every model."
        warn(UnscoredWarning, message, gaps)
    shared: dict[str, Any] = {"truth": grouped[0]} if grouped else {}
    if timed:
        shared["truth"] = evolve((grouped or timed)[0], times=timed[0].times)
    weights = _shared_weights(tested, given)
    return {
        name: evolve(each, knows_groups=True, **shared).where(scored).weighted(weights)
        for name, each in tested.items()
    }


def _shared_weights(tested: dict[str, HeldOut], given: Any) -> Floats | None:
    """A model that was fitted without weights is for the same population as one that had them."""
    own = {k: w / w.max() for k, each in tested.items() if (w := each.truth.weights) is not None}
    first, *others = own or tested
    for other in others if own and (given is None or given is True) else ():
        if not np.allclose(own[first], own[other], atol=0):
            raise DataError(
                f"{first!r} and {other!r} have different case weights, and only one set can score "
                "both. Give compare() that set, as in weights=x['weight'], or weights=False."
            )
    return weights_for(tested[first], given)


def _mismatch(one: _Tested, other: _Tested, ours: HeldOut, theirs: HeldOut) -> str | None:
    """Why two models' test results are not paired, and what to do."""
    a, b = ours.truth, theirs.truth
    same_table = "Test both on the same table."
    if isinstance(one, Supervised) != isinstance(other, Supervised):
        return "one was resampled and the other has one test set. Test both in the same way."
    if len(a.index) != len(b.index):
        return f"their tables have {len(a.index):,} and {len(b.index):,} rows. {same_table}"
    if not a.index.equals(b.index):
        return f"the index of their rows differs, in its labels or their order. {same_table}"
    if not a.y.equals(b.y):
        return f"their outcomes differ, in values, classes or horizon. {same_table}"
    if _features(one) == _features(other) and _differ(a.digests, b.digests):
        return (
            f"the same features hold other values in their rows. {same_table} If the cases are the "
            "same and a feature was transformed for one model, give it a name of its own."
        )
    if _differ(a.groups, b.groups):
        return "they put the rows in different groups. Give both the same groups."
    if not _same_splits(one, other):
        return (
            "their splits differ, or some failed for one model only. Give both the same "
            "outer_resampling_config, with a seed, and the same groups."
        )
    return None


def _differ(ours: Any, theirs: Any) -> bool:
    return ours is not None and theirs is not None and not np.array_equal(ours, theirs)


def _features(mod: _Tested) -> list[tuple[str, object]]:
    """Rows' digests can be compared only where these are equal."""
    return [(f.name, f.kind) for f in models_of(mod, "compare")[0].predictor.schema.fields]


def _same_splits(one: _Tested, other: _Tested) -> bool:
    if isinstance(one, Supervised) or isinstance(other, Supervised):
        return True
    return len(one.models) == len(other.models) and not any(
        _differ(ours.samples[sample].rows, theirs.samples[sample].rows)
        for ours, theirs in zip(one.models, other.models, strict=True)
        for sample in ("training", "test")
    )
