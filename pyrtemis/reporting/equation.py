"""A linear model's coefficients, and the equation by which a reader can work out a prediction."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyrtemis.assessing.wording import figure, rounded
from pyrtemis.composing.calibrators import LogisticCalibrator
from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.notices import gather_warnings
from pyrtemis.data.columns import DISCRETE, LABELLED, MISSING, TIMES, Column, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import AdditiveExplainer
from pyrtemis.reporting.methods import target
from pyrtemis.reporting.page import Block, Listing
from pyrtemis.reporting.study import Study
from pyrtemis.training.results import Supervised

_MOST_PROBED_CELLS, _N_CHECKED = 20_000_000, 500
_ROUNDING = 1e-12
_INVERSES = {
    "identity": "the score",
    "logit": "1 / (1 + exp(-score))",
    "log": "exp(score)",
    "cloglog": "1 - exp(-exp(score))",
    "softmax": "for each class, exp(score) over the sum of that for all classes",
}
_RATIOS = {"logit": "Odds ratio", "log": "Rate ratio"}


class _Term(NamedTuple):
    """A predictor's `value`, at which the score is probed. A level of one case is not `shared`."""

    name: str
    label: str
    value: float
    shared: bool = True


def lone_terms(mod: Supervised) -> list[str]:
    """The coefficients of levels that one case alone has, which would tell of that case."""
    if (design := getattr(mod.model, "design", None)) is None:
        return []
    names, n_cases = design.names, mod.census.counts.sum()
    return [
        names[place]
        for name, levels in design.factors.items()
        if levels.field.kind is not Kind.ORDERED
        for place, share in zip(design.places[name][::-1], levels.shares[::-1], strict=False)
        if share * n_cases < 1.5
    ]


def equation_section(study: Study) -> Iterator[Block]:
    mod, linear = study.mod, study.first.model.explainer()
    if not (isinstance(linear, AdditiveExplainer) and hasattr(study.first.model, "coef")):
        return
    if linear.estimator != "LinearSHAP" or linear.link not in _INVERSES:
        return
    if not isinstance(mod, Supervised):
        yield "Each resample has its own coefficients. For one equation, report on refit(mod, x)."
        return
    if hasattr(mod.model, "summary") and np.isfinite(mod.model["coef"]()).any():
        yield _coefficients(
            mod, "Hazard ratio" if mod.config.followup else _RATIOS.get(linear.link)
        )
    yield " ".join(_formula(study, mod, linear.link))
    note = "A predictor's term is its value times its coefficient, or the coefficient of its level."
    table = None if study.cases is None else _in_own_columns(mod, linear, study.cases.x)
    if table is None:
        table = pd.DataFrame(linear.coefficients.T, ["(Intercept)", *linear.columns])
        table = table.drop(lone_terms(mod), errors="ignore")
        note = "The terms are the columns of the learner, coded as in R."
        if mod.predictor.steps:
            note += " They come after the steps, so predicting needs the saved model too."
    table.columns = pd.Index(study.y.levels if table.shape[1] > 1 else ["Coefficient"])
    table = table[(table != 0).any(axis=1) | (table.index == "(Intercept)")].rename_axis("Term")
    shown = table.map(lambda value: f"{value:.8g}").reset_index(allow_duplicates=True)
    left_out = " Any other term is 0, but that of a level with one case is withheld."
    yield Listing("The equation", table, shown, note + left_out)


def _coefficients(mod: Supervised, ratio: str | None) -> Listing:
    table = mod.model["summary"](ratio is not None, 0.95).drop(lone_terms(mod), errors="ignore")
    estimates, lower, upper = zip(
        *map(_alike, table[["Estimate", "lower", "upper"]].to_numpy()), strict=True
    )
    shown = {
        "Term": table.index,
        ratio or "Coefficient": estimates,
        "95% interval": list(map("{} to {}".format, lower, upper)),
        "p": table.iloc[:, 3].map(figure).array,
    }
    note = "These are of the columns that the steps made, and ignore that those were estimated."
    return Listing("Coefficients", table, pd.DataFrame(shown), note * bool(mod.predictor.steps))


def _alike(numbers: Floats) -> list[str]:
    """An estimate and its interval, with the digits that tell the two ends apart."""
    width = numbers[2] - numbers[1]
    if not 1e-9 < width < 0.1:
        return list(map(rounded, numbers))
    return [f"{number:.{1 - math.floor(math.log10(width))}f}" for number in numbers]


def _formula(study: Study, mod: Supervised, link: str) -> Iterator[str]:
    inverse = _INVERSES[link] + (f" times {mod.config.exposure}" if mod.config.exposure else "")
    yield "A case's score is the intercept plus its terms."
    if mod.config.followup is not None and not mod.outcome.has_risks:
        yield "It is the log of the case's hazard ratio."
    else:
        yield f"The model's prediction of {target(study).rstrip(',')} is {inverse}."
    if isinstance(line := getattr(mod, "calibration", None), LogisticCalibrator):
        intercepts = ", ".join(f"{value:.8g}" for value in line.intercepts[1:])
        each = " (for each class but the first)" * (len(line.intercepts) > 2)
        yield f"To calibrate, first multiply the score by {line.slope:.8g},"
        yield f"and add {intercepts}{each}."
    elif line is not None:
        yield "That is then calibrated, by a curve that is in the saved model."


def _in_own_columns(mod: Supervised, linear: AdditiveExplainer, x: Table) -> pd.DataFrame | None:
    """The equation through all steps, if they leave it one of sums and products.

    It is read from the scores of a made-up case in which one predictor changes at a time, and is
    then checked on real ones.
    """

    def scores(rows: Table) -> Floats:
        with gather_warnings():
            matrix = linear.matrix(mod.predictor.model.transform(rows))
        return (linear.coefficients[:, 1:] @ matrix + linear.coefficients[:, :1]).T

    terms = {column.name: list(_terms(column)) for column in x}
    others = [term for own in terms.values() for term in own[1:]]
    if not all(terms.values()) or len(others) * len(terms) > _MOST_PROBED_CELLS:
        return None
    probes = []
    for column in x:
        base = terms[column.name][0].value
        values = [term.value if term.name == column.name else base for term in others]
        probes.append(Column(column.field, np.array([base, *values], dtype=column.values.dtype)))
    probed = scores(Table.of(probes, 1 + len(others)))
    checked = x.take(np.linspace(0, x.n_rows - 1, min(x.n_rows, _N_CHECKED)).astype(np.intp))
    slopes, intercept = probed[1:] - probed[0], probed[0].copy()
    slopes[np.abs(slopes) < _ROUNDING * np.nanmax(np.abs(probed))] = 0
    for k, term in enumerate(others):
        base = terms[term.name][0].value
        if x[term.name].kind in DISCRETE:
            continue
        if np.isnan(term.value):
            # It follows the predictor's slope, whose term a missing value lacks.
            slopes[k] += slopes[k - 1] * base
        else:
            slopes[k] /= term.value - base
            intercept -= slopes[k] * base
    columns = np.array([_coded(checked[term.name], term) for term in others]).reshape(
        -1, checked.n_rows
    )
    actual = scores(checked)
    known = np.isfinite(actual).all(axis=1)
    expected = intercept + columns.T @ np.nan_to_num(slopes)
    if not np.allclose(
        expected[known], actual[known], 1e-7, 1e-7 * np.abs(actual[known]).max(initial=0)
    ):
        return None
    shown = [k for k, term in enumerate(others) if term.shared and np.isfinite(slopes[k]).all()]
    return pd.DataFrame(
        [intercept, *slopes[shown]], ["(Intercept)", *(others[k].label for k in shown)]
    )


def _terms(column: Column) -> Iterator[_Term]:
    """The reference, and then what differs from it: levels or a second number, and a gap."""
    name, gaps = column.name, column.is_missing()
    values, counts = np.unique(
        column.values[~gaps & np.isfinite(column.values)], return_counts=True
    )
    if column.kind in DISCRETE:
        labels = column.levels if column.kind in LABELLED else ("FALSE", "TRUE")
        # The commonest level is the reference, and is never one that is withheld.
        for k in sorted(range(len(values)), key=lambda k: k != counts.argmax()):
            yield _Term(name, f"{name} = {labels[int(values[k])]}", values[k], bool(counts[k] > 1))
    elif len(values):
        unit = "days" if column.kind is Kind.DATE else "seconds"
        label = f"{name} ({unit} since 1970)" if column.kind in TIMES else name
        low, high = values[len(values) // 4], values[3 * len(values) // 4]
        yield from (_Term(name, label, value) for value in (low, high + (high == low)))
    if gaps.any() and len(values):
        yield _Term(name, f"{name} is missing", MISSING if column.kind in LABELLED else np.nan)


def _coded(column: Column, term: _Term) -> Array:
    if np.isnan(term.value):
        return column.is_missing()
    return column.values == term.value if column.kind in DISCRETE else np.nan_to_num(column.values)
