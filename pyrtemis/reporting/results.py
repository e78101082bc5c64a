"""How well the model did: in its own test, by subgroup, beside others, and elsewhere."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.assessing.assessment import scores_of
from pyrtemis.assessing.held_out import HeldOut
from pyrtemis.assessing.performance import on_rows, performance
from pyrtemis.assessing.review import review
from pyrtemis.assessing.wording import figure, metric_name
from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import counted
from pyrtemis.core.records import NamedList
from pyrtemis.data.dtypes import label_of
from pyrtemis.metrics.catalog import label
from pyrtemis.metrics.intervals import n_independent
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.plots import predictions
from pyrtemis.plots.samples import Plotted
from pyrtemis.plots.survival import plot_survival
from pyrtemis.reporting.digits import p_values, with_intervals
from pyrtemis.reporting.methods import in_brief, in_plain_words
from pyrtemis.reporting.page import Block, Listing, Picture
from pyrtemis.reporting.study import FEWEST, Study
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

_Tested = Supervised | SupervisedRes
_CALIBRATION = "oe_ratio", "calibration_slope", "calibration_intercept"
_MOST_CLASSES = 12
_OF_TEST_ROWS = "CALIBRATION|BASELINE|LEAK_DUPLICATE|UNSCORED|CLASS_NEVER|CONSTANT|TEST_GROUPS"


def _is_one_risk(y: Outcome) -> bool:
    return y.has_risks and len(y.levels) <= 2


def _metrics(study: Study) -> list[str]:
    y = study.y
    more = _CALIBRATION if _is_one_risk(y) else ("auc", "brier_score") * y.has_risks
    return [*y.printed_metrics, *more, *["poisson_deviance"] * study.are_counts]


def main_metric(y: Outcome) -> str:
    return "auc" if len(y.levels) == 2 else y.reported_metric


def _estimates(title: str, table: pd.DataFrame, level: float = 0.95, note: str = "") -> Listing:
    """From `performance()`, or a table like it."""
    index, shown = table.index, []
    for k, name in enumerate(index.names):
        is_metric = k == index.nlevels - 1 and name == "metric"
        texts = map(label if is_metric else _level, index.get_level_values(k))
        shown.append(pd.Series(list(texts), name="Metric" if is_metric else name))
    columns = with_intervals(table[["estimate", "lower", "upper"]], "Estimate", level)
    columns["Cases"] = [f"{n:,}" for n in table["n"]]
    if table.columns.name:
        note = f"{note} Estimates are under the case weights; counts are of cases.".strip()
    if "events" in table:
        columns["Events"] = [f"<{FEWEST}" if 0 < n < FEWEST else f"{n:,}" for n in table["events"]]
    return Listing(title, table, pd.concat([*shown, pd.DataFrame(columns)], axis=1), note)


def _level(value: Any) -> str:
    return "(missing)" if pd.isna(value) else label_of(value)


def performance_section(study: Study) -> Iterator[Block]:
    tested, y = study.tested, study.y
    if not (study.is_tested and study.has_rows):
        sample = "test" if study.is_tested else "training"
        yield (
            "The model was saved without its rows, so there are no intervals or curves."
            if study.is_tested
            else "With no test sample, these figures are from the cases that the model learned "
            "from. They say little of new cases."
        )
        scores = pd.Series(scores_of(tested, sample), name="estimate").rename_axis("metric")
        shown = pd.DataFrame(
            {"Metric": scores.index.map(label), "Estimate": scores.map(figure).array}
        )
        yield Listing(f"Performance on the {sample} cases", scores.to_frame(), shown)
        return
    note = "Calibration is right where O/E and the slope are 1, and the intercept is 0."
    table = performance(tested, _metrics(study))
    yield _estimates("Performance", table, note=(note * _is_one_risk(y) + _units(tested)).strip())
    counts = getattr(tested.metrics_test, "confusion_matrix", None)
    if counts is not None and len(counts) <= _MOST_CLASSES:
        shown = counts.map("{:,}".format).add_prefix("Predicted ").reset_index(names="True class")
        yield Listing("Test predictions by class", counts, shown)
    yield from _pictures(tested, "")


def _units(mod: _Tested) -> str:
    """What the intervals rest on, if not on the cases. That may be why they are wide."""
    tested = HeldOut.of(mod)
    if (time := mod.config.time_column()) is not None and tested.truth.times is None:
        return f" These cases came without {time}, so the intervals take no account of their order."
    if (groups := tested.scoring.groups) is None or (n := len(np.unique(groups))) == tested.n_cases:
        return ""
    if (name := mod.config.group_column()) is None:
        units = f"{counted(n, 'period')}, or fewer and longer ones where a score drifts,"
        return f" The intervals take {units} as independent, and not each case."
    if tested.scoring.periods is not None:
        return f" The intervals allow for what cases share by {name}, and by period."
    if mod.config.time_column() is not None:
        return f" The intervals go by {name}, and by the period in which each starts."
    worth = n_independent(len(groups), groups)
    return (
        f" The intervals go by {name}, and so rest on {counted(n, 'group')}, "
        f"worth {worth:,.{int(worth < 10)}f} of equal size."
    )


def _pictures(mod: _Tested, of: str) -> Iterator[Picture]:
    y = mod.outcome
    if y.has_risks and len(y.levels) <= _MOST_CLASSES:
        size = (5, 5) if len(y.levels) <= 4 else (7.5, 5)
        caption = "Observed against predicted risks. On the diagonal they agree."
        yield Picture.of(
            f"Calibration{of}", caption, partial(predictions.plot_calibration, mod), size
        )
        if Plotted.of(mod, "test", "report").pooled.aimed.counts.any(axis=1).sum() > 1:
            caption = "Sensitivity against 1 - specificity, over all thresholds."
            yield Picture.of(f"ROC curve{of}", caption, partial(predictions.plot_roc, mod), size)
            if _is_one_risk(y):
                caption = "Acting on the model helps where its line is above the other two."
                draw = partial(predictions.plot_decision_curve, mod)
                yield Picture.of(f"Decision curve{of}", caption, draw)
    if isinstance(y, SurvivalOutcome):
        caption = "Kaplan and Meier's curves, for thirds of the cases by their predicted risk."
        draw = partial(plot_survival, mod, marks_censored=False)
        yield Picture.of(f"Survival by predicted risk{of}", caption, draw)
    elif not y.has_risks:
        caption = "The mean outcome of cases with like predictions. On the diagonal they agree."
        yield Picture.of(f"Calibration{of}", caption, partial(predictions.plot_calibration, mod))


def subgroup_section(study: Study) -> Iterator[Block]:
    y = study.y
    metrics = [main_metric(y), *(_CALIBRATION[:2] if _is_one_risk(y) else [y.loss_metric])]
    for k, by in enumerate(study.subgroups, 1):
        table = performance(study.tested, list(dict.fromkeys(metrics)), by)
        if len(y.tally()) == 2:
            table["events"] = (events := _events(study, by)).repeat(len(table) // len(events))
        name = "subgroup" + f" {k}" * (k > 1) if by.name is None else str(by.name)
        table, n_all = table[table["n"] >= FEWEST], len(table)
        note = "Each estimate is from all the test predictions of its subgroup together."
        note += " Events are those of the whole follow-up." * isinstance(y, SurvivalOutcome)
        note += " The external cases are not among them." * bool(study.externals)
        note += f" Subgroups of under {FEWEST} cases are left out." * (len(table) < n_all)
        yield _estimates(f"Performance by {name}", table.rename_axis([name, "metric"]), note=note)


def _events(study: Study, by: "pd.Series[Any]") -> Ints:
    """Among the scored cases of each subgroup, in the order of `performance()`."""
    tested = HeldOut.of(study.tested)
    codes, values = pd.factorize(on_rows(by, tested, "by"), sort=True, use_na_sentinel=False)
    scored = tested.prediction.is_scored
    rows, firsts = np.unique(tested.rows[scored], return_index=True)
    had_event = tested.truth.y.values[rows] > 0
    return np.bincount(codes[scored][firsts][had_event], minlength=len(values))


def comparison_section(study: Study) -> Iterator[Block]:
    if (made := study.comparison) is None:
        return
    yield in_plain_words(" ".join(made.lines()))
    yield from (f"{name}: {in_brief(other)}." for name, other in study.others.items())
    metric, level, pairs = metric_name(made.metric), made.confidence_level, made.table
    yield _estimates(f"Models by test {metric}", made.ranking.rename_axis("Model"), level)
    shown = {
        "Pair": [f"{a} less {b}" for a, b in zip(pairs["first"], pairs["second"], strict=True)],
        **with_intervals(pairs[["difference", "lower", "upper"]], "Difference", level),
        "p (Holm)": p_values(pairs["p_value"]),
    }
    note = "The p-values allow for the number of pairs, and the intervals do not."
    note *= len(pairs) > 1
    yield Listing(f"Differences in test {metric}", pairs, pd.DataFrame(shown), note)


def external_section(study: Study) -> Iterator[Block]:
    for name, each in study.externals.items():
        table = performance(each.mod, _metrics(study))
        note, findings = _units(each.mod), review(each.mod).findings
        if study.has_weights and not table.columns.name:
            note += " These cases came without weights, so each counts once."
        for message in findings["message"][findings["code"] == "UNDEFINED_METRIC"]:
            note += f" {message}" * message.startswith("Test")
        yield _estimates(f"Performance: {name}", table, note=note.strip())
        findings = findings[findings["code"].str.match(_OF_TEST_ROWS)]
        findings = findings.query("severity == 'warning'")
        yield from (findings["message"] + " " + findings["plain"])
        yield from _pictures(each.mod, f": {name}")


def _without_ids(study: Study) -> _Tested:
    """A resample that leaves out one group is named after it, and findings name resamples."""
    tested = study.tested
    if not (isinstance(tested, SupervisedRes) and study.leaves_out_groups):
        return tested
    names = {name: f"Fold_{k}" for k, name in enumerate(tested.outer_resampler.names, 1)}
    models = NamedList.of((names[name], mod) for name, mod in tested.models.items())
    resampler = evolve(tested.outer_resampler, names=tuple(names.values()))
    return evolve(tested, models=models, outer_resampler=resampler)


def review_section(study: Study) -> Iterator[Block]:
    if not study.has_rows:
        return
    made = review(_without_ids(study))
    findings = made.findings
    shown = pd.DataFrame(
        {
            "Kind": findings["severity"],
            "Finding": findings["message"] + " " + findings["plain"],
            "What to do": findings["suggestion"],
        }
    )
    yield Listing("The review's findings", findings, shown)
    if (tuning := made.tables().get("Tuning")) is not None:
        yield Listing("Tuned options", made.tuning, tuning)
    yield from made.limitations
