"""What the functions of `pyrtemis.vtreat` return, under R's property names."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.base_r.layout import aligned, grid_lines
from pyrtemis.base_r.printing import escaped
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.html import html_report
from pyrtemis.core.numbers import format_numbers
from pyrtemis.core.options import instance
from pyrtemis.core.records import Record
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Kind
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.r_plans import SplitPlan
from pyrtemis.steps.treatments.score_frame import score_frame

_PRINTED = ("origName", "varName", "code", "rsq", "sig", "extraModelDegrees", "recommended")
_TREATMENT_NAMES = {
    "clean": "Scalable pass through",
    "isBAD": "is.bad",
    "lev": "Categoric Indicators",
    "catP": "Prevalence Code",
    "catB": "Bayesian Impact Code",
    "catN": "Scalable Impact Code",
    "catD": "Deviation Fact",
}
_R_TYPES = {
    Kind.DOUBLE: "double,numeric",
    Kind.DATE: "double,Date",
    Kind.DATETIME: "double,POSIXct POSIXt",
    Kind.FACTOR: "integer,factor",
    Kind.ORDERED: "integer,ordered factor",
}


@frozen(eq=False)
class OneTreatment(Record):
    """R's `vtreatment`: the variables `newvars` that one code makes of the column `origvar`."""

    origvar: str
    newvars: list[str]
    treatmentCode: str
    kind: Kind

    @property
    def treatmentName(self) -> str:
        return _TREATMENT_NAMES.get(self.treatmentCode, f"Custom Code: {self.treatmentCode}")

    def __str__(self) -> str:
        types = _R_TYPES.get(self.kind, f"{self.kind},{self.kind}")
        read = "character" if self.kind in LABELLED else "numeric"
        names = ",".join(f"'{name}'" for name in self.newvars)
        text = f"vtreat '{self.treatmentName}'('{self.origvar}'({types})->{read}->{names})"
        return f"[1] {escaped(text, quote=True)}"


_ONE = instance(OneTreatment, "one item of a plan's treatments, such as plan.treatments[0]")


def vorig(x: OneTreatment) -> str:
    """The column that one of a plan's `treatments` reads."""
    return str(_ONE("x", x).origvar)


def vnames(x: OneTreatment) -> list[str]:
    """The variables that one of a plan's `treatments` writes."""
    return list(_ONE("x", x).newvars)


@stored("TreatmentPlan")
@frozen(eq=False)
class TreatmentPlan(Record):
    """R's `treatmentplan`, for `prepare()`.

    - `scoreFrame`: each variable's source, code and significance.
    - `treatments`: one for each column and code, for `vorig` and `vnames`.
    - `outcomename`, `outcomeType`, `meanY`: as in R.
    - `dropped`: the columns and variables that were left out, each with the reason.
    """

    learned: Treatments
    meanY: float | None
    arguments: dict[str, Any]
    """The call's options, so that R can repeat it. A function is given by its name."""
    score_folds: Ints | None
    """The fold, from 1, in which each row's codes were tested, if any were; 0 for no fold."""

    @property
    def outcomename(self) -> str | None:
        return None if self.learned.outcome is None else self.learned.outcome.name

    @property
    def outcomeType(self) -> str:
        if self.learned.outcome is None:
            return "None"
        return ("Numeric", "Binary", "Multinomial")[min(len(self.learned.classes), 2)]

    @property
    def treatments(self) -> list[OneTreatment]:
        names = defaultdict(list)
        for variable in self.learned.variables:
            names[variable.source, variable.code].append(variable.name)
        # Within a column, R makes the indicators before the other codes of levels.
        codes = sorted(names, key=lambda pair: pair[1] in ("catP", "catB", "catN", "catD"))
        fields = {field.name: (at, field.kind) for at, field in enumerate(self.learned.schema)}
        return [
            OneTreatment(source, names[source, code], code, fields[source][1])
            for source, code in sorted(codes, key=lambda pair: fields[pair[0]])
        ]

    @property
    def dropped(self) -> dict[str, str]:
        return dict(self.learned.dropped)

    @property
    def scoreFrame(self) -> pd.DataFrame:
        plan = self.learned
        variables, positions = plan.variables, range(len(plan.variables))
        if len(plan.classes) < 2:
            pairs = [(at, 0) for at in positions]
        else:
            # R lists the shared variables by name for each class, and then each class's own.
            shared = [at for at in positions if variables[at].response is None]
            shared.sort(key=lambda at: variables[at].name)
            pairs = [(at, response) for response in plan.classes for at in shared]
            pairs += [(at, v.response) for at, v in enumerate(variables) if v.response is not None]
        rows, responses = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        return score_frame(variables, plan.scores, rows, responses, plan.class_labels)

    def __str__(self) -> str:
        if len(self.learned.classes) > 1:
            return '[1] "Multi Class Plan"'
        return f'[1] "treatmentplan"\n{score_text(self.scoreFrame)}'

    def _repr_html_(self) -> str:
        return html_report("Treatment plan", [], {"scoreFrame": self.scoreFrame})


def score_text(scores: pd.DataFrame) -> str:
    """The main columns."""
    return frame_text(scores.filter(_PRINTED))


def frame_text(frame: pd.DataFrame) -> str:
    """As R prints a data.frame."""
    columns = []
    for name in frame.columns:
        values, kind = frame[name].tolist(), frame[name].dtype.kind
        cells = format_numbers(values) if kind == "f" else list(map(escaped, values))
        columns.append(aligned([name, *cells]))
    margin = aligned(["", *map(str, range(1, len(frame) + 1))], left=True)
    return "\n".join(grid_lines(margin, columns, 80))


@stored("CrossFrameExperiment")
@frozen(eq=False)
class Experiment(Record):
    """What `mkCrossFrameCExperiment`, `N` and `M` return.

    - `treatments`, or `treat_m`: the plan for new rows.
    - `crossFrame`, or `cross_frame`: the design rows, each coded by the other folds.
    - `score_frame`: the plan's `scoreFrame`.
    - `crossWeights`: the weight of each row.
    - `evalSets`: the folds, each with its `train` and `app` rows, counted from 0.
    """

    holds_rows = True

    treatments: TreatmentPlan
    crossFrame: pd.DataFrame
    crossWeights: Floats
    evalSets: SplitPlan

    @property
    def treat_m(self) -> TreatmentPlan:
        return self.treatments

    @property
    def cross_frame(self) -> pd.DataFrame:
        return self.crossFrame

    @property
    def score_frame(self) -> pd.DataFrame:
        return self.treatments.scoreFrame

    def __str__(self) -> str:
        return score_text(self.score_frame)

    def _repr_html_(self) -> str:
        return self.treatments._repr_html_()
