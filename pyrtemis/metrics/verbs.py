"""Metrics of predictions that the caller brings."""

from typing import Any, cast

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, DataTypeError, quoted
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.options import flag, integer, optional, text
from pyrtemis.data.columns import FACTORS, NUMERIC, Column, Field, Kind
from pyrtemis.data.dtypes import as_column, label_of
from pyrtemis.metrics.results import (
    ClassificationMetrics,
    RegressionMetrics,
    measure,
    measured,
)
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.classes import BinaryOutcome, BinaryPrediction, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome, NumericPrediction


def regression_metrics(
    true: Any, predicted: Any, *, sample: str | None = None
) -> RegressionMetrics:
    """MAE, MSE, RMSE and R² of `predicted` against `true`, over the rows that have both.

    `sample` names the rows in the printed title, such as "Test".
    """
    columns = aligned_columns(true=true, predicted=predicted)
    rows = complete_rows(columns)
    y, values = (finite_numbers(column.take(rows)) for column in columns)
    outcome, sample = NumericOutcome(Field("true"), y), optional(text)("sample", sample)
    return cast(RegressionMetrics, measure(outcome, NumericPrediction(values), sample))


def classification_metrics(
    true_labels: Any,
    predicted_labels: Any,
    predicted_prob: Any = None,
    *,
    binclasspos: int | None = None,
    calc_auc: bool = True,
    calc_brier: bool = True,
    sample: str | None = None,
) -> ClassificationMetrics:
    """The confusion matrix and its metrics, over the rows that have every value.

    Labels are matched by their text, and the classes are the levels of `true_labels`. With two
    classes, `binclasspos` says which is positive, counting from 1 as in R, and `predicted_prob`
    adds the AUC and the Brier score. It is the positive class's probability, unless it is a Series
    named after a class, as `predict()` gives, or a table with a column for each. By default the
    class that such a Series names is positive, or else the second. `sample` names the rows in the
    printed title, such as "Test". `calc_auc=False` and `calc_brier=False` leave those out.
    """
    rows = _of_labels(true_labels, predicted_labels, predicted_prob, binclasspos)
    has_risks = isinstance(rows.prediction, BinaryPrediction)
    asked = {"auc": flag("calc_auc", calc_auc), "brier_score": flag("calc_brier", calc_brier)}
    lacking = [name for name, wanted in asked.items() if not (wanted and has_risks)]
    names = [name for name in rows.y.printed_metrics if name not in lacking]
    return cast(ClassificationMetrics, measured(rows, names, optional(text)("sample", sample)))


def _of_labels(
    true_labels: Any, predicted_labels: Any, predicted_prob: Any, binclasspos: int | None
) -> Scoring:
    given = {"true_labels": true_labels, "predicted_labels": predicted_labels}
    position = optional(integer(1, 2))("binclasspos", binclasspos)
    named = getattr(predicted_prob, "name", None)
    if predicted_prob is not None and _shape(predicted_prob)[1:] in ((1,), (2,)):
        position = position or 2
        named, predicted_prob = list(_by_label(predicted_prob).items())[:position][-1]
    # As in R, the probabilities of more than two classes enter no metric.
    if predicted_prob is not None and _shape(predicted_prob)[1:] <= (2,):
        given["predicted_prob"] = predicted_prob
    columns = aligned_columns(**given)
    rows = complete_rows(columns)
    true, predicted, *probabilities = (column.take(rows) for column in columns)
    classes = _classes(true, predicted)
    if len(classes.levels) == 2 and (position == 1 if position else named == classes.levels[0]):
        classes = classes.with_levels([1, 0])
    kind = BinaryOutcome if len(classes.levels) == 2 else MulticlassOutcome
    y, labels = kind(classes, true.codes_in(classes)), predicted.codes_in(classes)
    if probabilities and kind is BinaryOutcome:
        risks = _probabilities(probabilities[0])
        risks = 1 - risks if named == classes.levels[0] else risks
        return Scoring(y, BinaryPrediction(risks).labelled(labels))
    # Without probabilities, the labels' codes are all that the other metrics read.
    return Scoring(y, NumericPrediction(labels))  # type: ignore[arg-type]


def _by_label(probabilities: Any) -> dict[str | int, Any]:
    """A table's columns by their names as text or, if they are only numbered, by position."""
    if isinstance(probabilities, pd.DataFrame):
        names, columns = list(probabilities), [column for _, column in probabilities.items()]
    else:
        columns = list(np.asarray(probabilities).T)
        names = list(getattr(probabilities, "column_names", getattr(probabilities, "columns", ())))
    is_numbered = all(repr(name) == str(i) for i, name in enumerate(names))
    if is_numbered or len({*names}) < len(names):
        return dict(enumerate(columns))
    return dict(zip(map(label_of, names), columns, strict=True))


def _shape(values: Any) -> tuple[int, ...]:
    """A ragged list counts as one column, which is refused when it is read."""
    return np.shape(np.array(values, dtype=object) if isinstance(values, list | tuple) else values)


def given_risks(true_labels: Any, predicted_prob: Any, binclasspos: int | None) -> Scoring:
    """Classes and their probabilities, read as `classification_metrics()` reads them."""
    table = _by_label(predicted_prob) if len(_shape(predicted_prob)) == 2 else {}
    if len(table) <= 2:
        rows = _of_labels(true_labels, true_labels, predicted_prob, binclasspos)
        if isinstance(rows.prediction, BinaryPrediction):
            return rows
    elif len((true := as_column("true_labels", true_labels).as_factor()).levels) == len(table):
        own = {str(name): values for name, values in table.items()}
        order = true.levels if {*own} == {*true.levels} else own
        columns = aligned_columns(true_labels=true_labels, **{f"class {k}": own[k] for k in order})
        kept = complete_rows(columns)
        y = MulticlassOutcome(true.field, true.values[kept])
        risks = [_probabilities(column.take(kept)) for column in columns[1:]]
        return Scoring(y, y.prediction(np.column_stack(risks)))
    raise DataError("With more than two classes, predicted_prob needs a column for each class.")


def _probabilities(column: Column) -> Floats:
    risks: Floats = finite_numbers(column)
    if risks.min() < 0 or risks.max() > 1:
        raise DataError("predicted_prob holds values outside 0 to 1. Give probabilities.")
    return risks


def aligned_columns(**vectors: Any) -> list[Column]:
    columns = [as_column(name, values) for name, values in vectors.items()]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name} {len(column):,}" for column in columns)
        raise DataError(f"The lengths differ ({lengths}). Give one value per case in each.")
    indexes = [values.index for values in vectors.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise DataError(
            f"{' and '.join(vectors)} are Series on different indexes. Align them with .loc, "
            "or pass .to_numpy() to match by position."
        )
    return columns


def complete_rows(columns: list[Column]) -> Ints:
    incomplete = np.any([column.is_missing() for column in columns], axis=0)
    if incomplete.all():
        raise DataError(f"No case has all of {quoted(c.name for c in columns)}; nothing to score.")
    if incomplete.any():
        gaps = {column.name: int(column.is_missing().sum()) for column in columns}
        message = "Cases with a missing value were left out of the metrics: {}."
        warn(DataWarning, message, {name: n for name, n in gaps.items() if n})
    return np.flatnonzero(~incomplete)


def finite_numbers(column: Column) -> Any:
    if column.kind not in NUMERIC:
        raise DataTypeError(f"{column.name} must be numbers, not {column.kind} values.")
    if np.isinf(column.values).any():
        raise DataError(f"{column.name} holds infinite values. Drop those cases first.")
    return column.values


def _classes(true: Column, predicted: Column) -> Field:
    classes = true.as_factor().field
    if extra := predicted.unseen_in(classes):
        if true.kind in FACTORS or true.kind is not predicted.kind:
            raise DataError(
                f"predicted_labels holds {quoted(extra)}, but the classes of true_labels are "
                f"{quoted(classes.levels)}. Pass labels, not probabilities, and give true_labels "
                "as a Categorical with every class."
            )
        labels = [*classes.levels, *extra]
        both = labels if true.kind is Kind.CHARACTER else np.append(true.values, predicted.values)
        classes = as_column(true.name, both).as_factor().field
    if not 2 <= len(classes.levels) <= 1000:
        raise DataError(
            f"true_labels has the classes {quoted(classes.levels)}, but 2 to 1,000 are needed. "
            "Give it as a Categorical with every class, or use regression_metrics() for numbers."
        )
    return classes
