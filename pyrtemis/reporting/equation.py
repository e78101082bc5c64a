"""A linear model's coefficients, and the equation by which a reader can work out a prediction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyrtemis.composing.calibrators import LogisticCalibrator
from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import listed
from pyrtemis.core.notices import gather_warnings
from pyrtemis.data.columns import DISCRETE, LABELLED, MISSING, TIMES, Column, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import AdditiveExplainer
from pyrtemis.reporting.digits import p_values, with_intervals
from pyrtemis.reporting.methods import target
from pyrtemis.reporting.page import Block, Listing
from pyrtemis.reporting.study import Study
from pyrtemis.reporting.terms import Terms
from pyrtemis.training.results import Supervised

_MOST_PROBED_CELLS, _N_CHECKED = 20_000_000, 500
_ROUNDING = 1e-12
_IS_MISSING = " is missing"
_INVERSES = {
    "identity": "the score",
    "logit": "1 / (1 + exp(-score))",
    "log": "exp(score)",
    "cloglog": "1 - exp(-exp(score))",
    "softmax": "each class's exp(score) over the sum of those of all classes",
}
_RATIOS = {
    "binomial": "Odds ratio",
    "poisson": "Rate ratio",
    "quasipoisson": "Rate ratio",
    "gamma": "Ratio of means",
}


class _Term(NamedTuple):
    """A predictor's `value`, at which the score is probed. A level of one case is not `shared`."""

    name: str
    label: str
    value: float
    shared: bool = True


def equation_section(study: Study) -> Iterator[Block]:
    mod, linear = study.mod, study.first.model.explainer()
    if not (isinstance(linear, AdditiveExplainer) and hasattr(study.first.model, "coef")):
        return
    if linear.estimator != "LinearSHAP" or linear.link not in _INVERSES:
        return
    if not isinstance(mod, Supervised):
        yield "Each resample has its own coefficients. For one equation, report on refit(mod, x)."
        return
    terms, x = Terms.of(study), study.fitted_x
    if hasattr(mod.model, "summary") and np.isfinite(mod.model["coef"]()).any():
        yield _coefficients(study, mod, terms)
    yield " ".join(_formula(study, mod, linear.link))
    if x is not None and (table := _in_own_columns(mod, linear, x)) is not None:
        note = (
            "A predictor's term is its value times its coefficient, or the coefficient of its "
            "level. Any other level of the training cases adds 0."
        )
        if table.index.str.endswith(_IS_MISSING).any():
            note += (
                " A missing value adds the coefficient of 'is missing' instead. Where that is not "
                "listed, the equation does not cover the gap."
            )
        if any((each.as_factor().level_counts() == 1).any() for each in x.of_kind(DISCRETE)):
            note += " The term of a level that one case alone has is withheld."
    else:
        table = pd.DataFrame(linear.coefficients.T, ["(Intercept)", *linear.columns])
        table = table.drop(terms.withheld, errors="ignore")
        table = table[(table != 0).any(axis=1) | (table.index == "(Intercept)")]
        note = "The terms are the columns of the learner, coded as in R. Any other adds 0."
        if mod.predictor.steps:
            note += " They come after the steps, so predicting needs the saved model too."
        note = f"{note} {terms.why}".strip()
    table.columns = pd.Index(study.y.levels if table.shape[1] > 1 else ["Coefficient"])
    table = table.rename_axis("Term")
    shown = table.map(lambda value: f"{value:z.8g}").reset_index(allow_duplicates=True)
    yield Listing("The equation", table, shown, note)


def _coefficients(study: Study, mod: Supervised, terms: Terms) -> Listing:
    is_cox, fit = mod.config.followup is not None, mod.model["fit"]
    ratio = "Hazard ratio" if is_cox else _RATIOS.get(fit.family)
    table = mod.model["summary"](ratio is not None, 0.95).drop(terms.withheld, errors="ignore")
    shown = {
        "Term": [terms.labels.get(term, term) for term in table.index],
        **with_intervals(table[["Estimate", "lower", "upper"]], ratio or "Coefficient"),
        "p": p_values(table.iloc[:, 3]),
    }
    listed_terms, caveats = pd.DataFrame(shown), list(_caveats(mod, ratio, terms))
    if getattr(fit, "divergence", None) is not None or np.isinf(table["upper"]).any():
        caveats.append(
            "Some coefficient has no finite estimate, as for a level with no event. Its size here "
            "and in the equation is where the fit stopped."
        )
    if fit.is_robust if is_cox else fit.sandwich is not None:
        groups = mod.config.group_column()
        caveats.append(f"Standard errors are robust{f', by {groups}' * bool(groups)}.")
    elif study.has_weights or study.is_balanced:
        caveats.append(
            "As in R, the intervals take case weights for numbers of cases, or for precisions. For "
            "sampling weights, give train() each case's id in groups."
        )
    return Listing("Coefficients", table, listed_terms, " ".join(caveats))


def _caveats(mod: Supervised, ratio: str | None, terms: Terms) -> Iterator[str]:
    yield "Each is adjusted for the others, and a number's is for one unit more of its column."
    coefficients = mod.model["coef"]()
    if mod.predictor.steps:
        yield "The steps made those columns, and the intervals take them as given."
        yield "A step that scales changes the unit, which follows 'per' where it is known."
    if ratio is not None and "(Intercept)" in coefficients:
        yield "The intercept is no ratio, but the baseline that the others multiply."
    if getattr(mod, "calibration", None) is not None:
        yield "They are the learner's, before calibration."
    if len(aliased := coefficients.index[coefficients.isna()].difference(terms.withheld)):
        yield f"Left out, as the other terms determine them: {listed(aliased)}."
    if coefficients.index.str.contains(r"_cat[BN]$").any():
        yield "A term that ends in catB or catN is an impact code; the equation has its levels."
    if terms.why:
        yield terms.why


def _formula(study: Study, mod: Supervised, link: str) -> Iterator[str]:
    inverse = _INVERSES[link] + (f" times {mod.config.exposure}" if mod.config.exposure else "")
    yield "A case's score is the intercept plus its terms."
    if mod.config.followup is not None and not mod.outcome.has_risks:
        yield "It is the log of the case's hazard ratio."
    else:
        yield f"The model's prediction of {target(study)} is {inverse}."
    if isinstance(line := getattr(mod, "calibration", None), LogisticCalibrator):
        intercepts = ", ".join(f"{value:.8g}" for value in line.intercepts[1:])
        each = " (for each class but the first)" * (len(line.intercepts) > 2)
        added = f", and add {intercepts}{each}" * bool(line.intercepts.any())
        yield f"To calibrate, first multiply the score by {line.slope:.8g}{added}."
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

    # A table of coefficients has R's references, and the equation should agree with it.
    factors = mod.model["design"].factors if hasattr(mod.model, "summary") else {}
    firsts = {name: own.field.levels[0] for name, own in factors.items()}
    terms = {column.name: list(_terms(column, firsts.get(column.name))) for column in x}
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
    # That a gap adds 0 needs saying, unless its predictor has no term at all.
    used = {others[k].name for k in shown if slopes[k].any()}
    shown = [
        k
        for k in shown
        if slopes[k].any() or (others[k].name in used and others[k].label.endswith(_IS_MISSING))
    ]
    return pd.DataFrame(
        [intercept, *slopes[shown]], ["(Intercept)", *(others[k].label for k in shown)]
    )


def _terms(column: Column, reference: str | None) -> Iterator[_Term]:
    """The reference, and then what differs from it: levels or a second number, and a gap."""
    name, gaps = column.name, column.is_missing()
    values, counts = np.unique(
        column.values[~gaps & np.isfinite(column.values)], return_counts=True
    )
    if column.kind in DISCRETE:
        labels = column.levels if column.kind in LABELLED else ("FALSE", "TRUE")
        # Failing that it is the commonest level, and never one that is withheld.
        given = [k for k, v in enumerate(values) if labels[int(v)] == reference and counts[k] > 1]
        first = given[0] if given else counts.argmax() if len(counts) else 0
        for k in sorted(range(len(values)), key=lambda k: k != first):
            yield _Term(name, f"{name} = {labels[int(values[k])]}", values[k], bool(counts[k] > 1))
    elif len(values):
        unit = "days" if column.kind is Kind.DATE else "seconds"
        label = f"{name} ({unit} since 1970)" if column.kind in TIMES else name
        low, high = values[len(values) // 4], values[3 * len(values) // 4]
        yield from (_Term(name, label, value) for value in (low, high + (high == low)))
    if gaps.any() and len(values):
        yield _Term(name, name + _IS_MISSING, MISSING if column.kind in LABELLED else np.nan)


def _coded(column: Column, term: _Term) -> Array:
    if np.isnan(term.value):
        return column.is_missing()
    return column.values == term.value if column.kind in DISCRETE else np.nan_to_num(column.values)
