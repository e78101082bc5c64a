"""A finished review, and its forms: tables of text, the console, HTML and Markdown."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from textwrap import fill
from typing import Any

import pandas as pd
from attrs import frozen

from pyrtemis.assessing.sections import Sample
from pyrtemis.assessing.wording import figure, percent, span
from pyrtemis.core.html import html_report
from pyrtemis.core.records import Record
from pyrtemis.data.dtypes import label_of
from pyrtemis.files.paths import writing
from pyrtemis.metrics.catalog import label

_WIDTH = 88
_INFORMATIVE = {"Regression": "Cases", "Classification": "Smallest class", "Survival": "Events"}
_FINDINGS, _LIMITATIONS = "Findings", "Limitations"
# Within a word, an underscore is no markup. `@`, `://` and `www.` would start links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)


@frozen(kw_only=True, eq=False)
class Review(Record):
    """What `review()` found. Print it, or read its sections.

    - `sample`: the numbers of cases, resamples and columns. `class_counts`: cases by class.
    - `performance`: each metric in training and test, with its interval or its pooled value.
    - `baseline`: the model beside a guess that ignores the features.
    - `tuning`: each tuned option's grid, and the value selected.
    - `findings`: `code`, `severity`, `message`, `plain` and `suggestion`, with warnings first.
    - `limitations`: what no review can establish.
    """

    algorithm: str
    type: str
    description: str
    question: str | None
    confidence_level: float
    min_cases_per_predictor: float
    sample: Sample
    class_counts: pd.DataFrame | None
    performance: pd.DataFrame
    baseline: pd.DataFrame
    tuning: pd.DataFrame
    findings: pd.DataFrame
    limitations: tuple[str, ...]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The sections as they are shown, by title and in order. Every cell is plain text."""
        interval = f"{percent(self.confidence_level)} interval"
        sections: dict[str, Mapping[str, Sequence[str]]] = {
            "Sample": _sample(self),
            "Classes": _classes(self.class_counts),
            "Performance": _performance(self.performance, interval),
            "Baseline": _baseline(self.baseline, interval, self.sample.n_resamples),
            "Tuning": _tuning(self.tuning),
            _FINDINGS: {str(name).title(): list(cells) for name, cells in self.findings.items()},
            _LIMITATIONS: {"Limitation": self.limitations},
        }
        filled = {title: _filled(columns) for title, columns in sections.items()}
        return {title: pd.DataFrame(columns) for title, columns in filled.items() if columns}

    def write_text(self, path: str | PathLike[str]) -> None:
        """Save the review as Markdown. A file of that name is replaced only by a whole one."""
        with writing(path, overwrite=True) as stream:
            stream.write(_markdown(self).encode(errors="backslashreplace"))

    def _repr_html_(self) -> str:
        return html_report(f"Review of a {self.type} Model", _opening(self), self.tables())

    def __str__(self) -> str:
        return _text(self)


def _filled(columns: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    return {name: cells for name, cells in columns.items() if any(cells)}


def _figures(values: "pd.Series[Any]") -> list[str]:
    return ["" if math.isnan(value) else figure(value) for value in values]


def _sample(review: Review) -> dict[str, Sequence[str]]:
    sample = review.sample
    fewest = "" if sample.n_resamples is None else ", fewest"
    rows = {
        f"Training cases{fewest}": f"{sample.n_training:,}",
        "Test cases": f"{sample.n_test_cases:,}",
        "Test predictions": sample.n_test > sample.n_test_cases and f"{sample.n_test:,}",
        "Resamples": fewest and f"{sample.n_resamples:,} of {sample.n_resamples_requested:,}",
        "Predictors": f"{sample.n_predictors:,}",
        f"{sample.decomposition} components": sample.n_components and f"{sample.n_components:,}",
        "Learner's columns": f"{sample.n_learner_columns:,}",
        f"{_INFORMATIVE[review.type]} per column{fewest}": f"{sample.cases_per_predictor:,.1f}",
    }
    shown = {name: text for name, text in rows.items() if text}
    return {"Quantity": list(shown), "Value": list(shown.values())}


def _classes(counts: pd.DataFrame | None) -> dict[str, Sequence[str]]:
    if counts is None:
        return {}
    numbers = {name.title(): [f"{n:,}" for n in counts[name]] for name in ("training", "test")}
    return {"Class": list(counts["level"]), **numbers}


def _performance(rows: pd.DataFrame, interval: str) -> dict[str, Sequence[str]]:
    def with_sd(sample: str) -> list[str]:
        pairs = zip(rows[sample], _figures(rows[f"{sample}_sd"]), strict=True)
        return [figure(mean) + (sd and f" ({sd})") for mean, sd in pairs]

    sd = {name: " (SD)" * bool(rows[f"{name}_sd"].notna().any()) for name in ("training", "test")}
    return {
        "Metric": list(map(label, rows["metric"])),
        f"Training{sd['training']}": with_sd("training"),
        f"Test{sd['test']}": with_sd("test") if rows["test"].notna().any() else [],
        interval: list(map(span, rows["lower"], rows["upper"])),
        "Pooled": _figures(rows["pooled"]),
        "Difference": _figures(rows["difference"]),
    }


def _baseline(
    rows: pd.DataFrame, interval: str, n_resamples: int | None
) -> dict[str, Sequence[str]]:
    wins = rows["resamples_better"]
    return {
        "Metric": list(map(label, rows["metric"])),
        "Model": list(map(figure, rows["model"])),
        "Baseline": list(map(figure, rows["baseline"])),
        "Reference": list(rows["reference"]) if n_resamples else [],
        "Gain": list(map(figure, rows["difference"])),
        interval: list(map(span, rows["difference_lower"], rows["difference_upper"])),
        "p": _figures(rows["p_value"]),
        "Verdict": ["" if pd.isna(outcome) else outcome for outcome in rows["outcome"]],
        "Better in": ["" if pd.isna(n) else f"{n:,.0f} of {n_resamples:,}" for n in wins],
    }


def _tuning(rows: pd.DataFrame) -> dict[str, Sequence[str]]:
    ends = zip(rows["min"], rows["max"], strict=True)
    return {
        "Option": list(rows["hyperparameter"]),
        "Grid": ["" if math.isnan(low) else f"{low:g} to {high:g}" for low, high in ends],
        "Values": list(map(str, rows["n_values"])),
        "Selected": [f"{v:g}" if isinstance(v, float) else label_of(v) for v in rows["selected"]],
        "At an edge": list(map(str, rows["n_at_edge"])),
    }


def _grid(table: pd.DataFrame, style: str) -> str:
    from tabulate import tabulate

    numeric = table.map(lambda cell: re.match(r"-?[0-9]|NA$|$", cell) is not None).all()
    sides = ["left", *("right" if is_numeric else "left" for is_numeric in numeric.iloc[1:])]
    cells, headers = table.to_numpy().tolist(), list(table.columns)
    return tabulate(cells, headers, style, colalign=sides, disable_numparse=True)


def _opening(review: Review) -> list[str]:
    return [*([f"Question: {review.question}"] if review.question else []), review.description]


def _text(review: Review) -> str:
    head = [f"<Review of a {review.type} Model>", *map(_wrapped, _opening(review))]
    blocks = ["\n".join(head)]
    for title, table in review.tables().items():
        if title == _FINDINGS:
            lines = list(_finding_lines(review.findings))
        elif title == _LIMITATIONS:
            lines = [_wrapped(each, "- ", "  ") for each in review.limitations]
        else:
            lines = _grid(table, "simple").splitlines()
        blocks.append("\n  ".join([title, *"\n".join(lines).splitlines()]))
    return "\n\n".join(blocks)


def _wrapped(words: str, first: str = "", rest: str = "") -> str:
    indents: dict[str, Any] = {"initial_indent": first, "subsequent_indent": rest}
    return fill(words, _WIDTH - 2, break_long_words=False, break_on_hyphens=False, **indents)


def _finding_lines(findings: pd.DataFrame) -> Iterator[str]:
    for code, severity, message, plain, suggestion in findings.itertuples(index=False):
        yield f"[{severity}] {code}"
        yield _wrapped(f"{message} {plain}", "  ", "  ")
        if suggestion:
            yield _wrapped(suggestion, "  > ", "    ")


def _markdown(review: Review) -> str:
    blocks = [f"# Review of a {review.type.lower()} model", *map(_escaped, _opening(review))]
    for title, table in review.tables().items():
        cells = table.map(_escaped)
        if title == _FINDINGS:
            rows = cells.itertuples(index=False)
            body = [
                f"- **{code}** ({kind}). {' '.join(rest)}".rstrip() for code, kind, *rest in rows
            ]
        elif title == _LIMITATIONS:
            body = [f"- {each}" for each in cells["Limitation"]]
        else:
            body = [_grid(cells, "pipe")]
        blocks += [f"## {title}", "\n".join(body)]
    return "\n\n".join(blocks) + "\n"


def _escaped(words: str) -> str:
    """One line of Markdown that shows `words` as they are, provided that it starts no block."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
