"""`report()`: a whole study in one HTML file."""

from collections.abc import Iterable
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from attrs import frozen

from pyrtemis.assessing.wording import metric_name
from pyrtemis.core.errors import counted, needs_extra
from pyrtemis.core.notices import one_warning_per_cause
from pyrtemis.core.options import flag
from pyrtemis.core.records import Record
from pyrtemis.files.paths import a_path, writing
from pyrtemis.reporting import results
from pyrtemis.reporting.cases import cases_section
from pyrtemis.reporting.checklist import checklist_section
from pyrtemis.reporting.digits import with_intervals
from pyrtemis.reporting.equation import equation_section
from pyrtemis.reporting.explanation import explanation_section
from pyrtemis.reporting.fit import fit_section
from pyrtemis.reporting.methods import learner_name, methods, reproduction_section, target
from pyrtemis.reporting.page import OPENING, Block, Listing, Picture, page
from pyrtemis.reporting.study import Study
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_UP_FRONT = 50


@frozen(eq=False)
class Report(Record):
    """What `report()` wrote to `path`: the `methods` paragraph, and its `tables` and `figures`.

    A table holds its numbers in full, and all its rows. A figure is matplotlib's.
    """

    path: Path
    methods: str
    tables: dict[str, pd.DataFrame]
    figures: "dict[str, Figure]"

    def __str__(self) -> str:
        parts = counted(len(self.tables), "table"), counted(len(self.figures), "figure")
        return f"<Report>\n{self.path}: {' and '.join(parts)}"


@one_warning_per_cause()
def report(
    mod: Supervised | SupervisedRes,
    path: str | PathLike[str],
    x: Any = None,
    external: Any = None,
    compare: Any = None,
    *,
    by: Any = None,
    overwrite: bool = False,
) -> Report:
    """Write a study as one HTML file, which runs and fetches nothing, and shows no single case.

    - `mod`: any model; best one from `refit()`, which has both its test results and one equation.
    - `x`: its training table or that table's path, for Table 1, the explanation and the equation.
    - `external`: other cases, as a table, a path or the result of `evaluate()`, or a dict of those.
    - `compare`: a dict of other models on the same splits, or the result of `compare()`.
    - `by`: subgroups: the name of a column of `x`, a Series on the tested rows, or a list of those.
    - `overwrite`: whether to replace a file that is no report. An earlier report is replaced.
    """
    with needs_extra("plot", "report()"):
        import matplotlib  # noqa: F401
    file, overwrite = a_path("path", path), flag("overwrite", overwrite)
    with writing(file, overwrite or _is_report(file)) as stream:
        study = Study.of(mod, x, external, compare, by)
        paragraph = methods(study)
        sections = _sections(study, paragraph)
        blocks = [block for own in sections.values() for block in own]
        tables = {each.title: each.data for each in blocks if isinstance(each, Listing)}
        title = mod.question or f"A model of {target(study).rstrip(',')}"
        stream.write(page(title, _lead(study, tables), sections).encode(errors="backslashreplace"))
    figures = {each.title: each.figure for each in blocks if isinstance(each, Picture)}
    return Report(file, paragraph, tables, figures)


def _is_report(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(OPENING)) == OPENING.encode()


def _sections(study: Study, paragraph: str) -> dict[str, list[Block]]:
    every: dict[str, Iterable[Block]] = {
        "Cases": cases_section(study),
        "Methods": [paragraph],
        "Performance": results.performance_section(study),
        "Subgroups": results.subgroup_section(study),
        "Comparison": results.comparison_section(study),
        "External validation": results.external_section(study),
        "Explanation": explanation_section(study),
        "The model": chain(equation_section(study), fit_section(study)),
        "Review": results.review_section(study),
        "Versions and seeds": reproduction_section(study),
    }
    if len(study.first.predictor.schema) > _MOST_UP_FRONT:
        # Pages of Table 1 would bury the results.
        for name in "Cases", "Versions and seeds":
            every[name] = every.pop(name)
    sections = {name: blocks for name, each in every.items() if (blocks := list(each))}
    titles = {each.title for own in sections.values() for each in own if isinstance(each, Listing)}
    # These two may be of external cases alone, which is not what the checklist asks for.
    titles -= {"The cases of each table"} if study.cases is None else set()
    titles -= set() if study.has_rows else {"Cases in each sample"}
    # The section on performance counts only if it has the table with intervals.
    return sections | {"Checklist": list(checklist_section(titles | {*sections} - {"Performance"}))}


def _lead(study: Study, tables: dict[str, pd.DataFrame]) -> str:
    """The main results, and whether the review has anything against them."""
    metric, learner = results.main_metric(study.y), learner_name(study.mod)
    sentences = [f"The learner was {learner}."]
    own = "over resamples" if isinstance(study.tested, SupervisedRes) else "on the test sample"
    named = {own: "Performance"} | {
        f"on the table {k!r}": f"Performance: {k}" for k in study.externals
    }
    for sample, table in ((k, tables[title]) for k, title in named.items() if title in tables):
        row = table.loc[[metric]]
        [estimate], [interval] = with_intervals(row[["estimate", "lower", "upper"]], "").values()
        interval = interval and f" (95% interval, {interval})"
        sentences.append(
            f"The {metric_name(metric)} {sample} was {estimate}{interval}, "
            f"in {counted(int(row['n'].item()), 'case')}."
        )
    findings = tables.get("The review's findings")
    if findings is not None and (n_warnings := int((findings["severity"] == "warning").sum())):
        sentences.append(f"The review has {counted(n_warnings, 'warning')}.")
    return " ".join(sentences)
