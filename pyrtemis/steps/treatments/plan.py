"""A treatment plan: what was learned, ready to apply to any rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from textwrap import TextWrapper

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import DataError, counted, listed, suggestion
from pyrtemis.core.html import html_report
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Field
from pyrtemis.data.expectations import Expectations
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.base import Step, with_known_labels
from pyrtemis.steps.treatments.readers import LevelReader, Reader, digest
from pyrtemis.steps.treatments.recipe import IMPACT_CODES
from pyrtemis.steps.treatments.score_frame import score_frame
from pyrtemis.steps.treatments.scores import Scores
from pyrtemis.steps.treatments.variables import Lookup, Variable, Writer


@stored("Treatments", observed=("treated",))
@frozen(eq=False, kw_only=True)
class Treatments(Step):
    """What `treat()` or `train()` learned. `apply_treatments()` replays it.

    - `score_frame`: each variable's source, code and significance.
    - `sources`: the source column of each output column.
    - `dropped`: the columns and variables that were left out, each with the reason.
    - `treated`: the training rows, cross-fitted. It is None in a model, which keeps no rows.
    - `schema`: the training columns.
    """

    schema: Schema
    outcome: Field | None
    classes: tuple[int, ...]
    """The outcome's classes that are coded, each against the rest."""
    readers: tuple[Reader, ...]
    digests: tuple[int, ...]
    """Of what each reader gave for the design rows."""
    variables: tuple[Variable, ...]
    scores: Scores
    kept: tuple[int, ...]
    """The positions of the variables that `apply` writes."""
    dropped: dict[str, str]
    level_weights: dict[str, Floats]
    """For each column with an impact code, the weight in each slot."""
    scale: bool = False
    collar: bool = False
    treated: pd.DataFrame | None = None
    expected: Expectations | None = None
    """Set by `treat()`. A model watches its new rows itself."""

    @cached_property
    def outputs(self) -> list[Variable]:
        """The variables that `apply` writes."""
        return [self.variables[position] for position in self.kept]

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self.outputs, self.scale, self.collar)

    @cached_property
    def needed(self) -> Schema:
        """The training columns that `apply` reads; those of text, with their known labels."""
        used = {variable.source for variable in self.outputs}
        known = [reader.known for reader in self.readers if isinstance(reader, LevelReader)]
        return with_known_labels([field for field in self.schema if field.name in used], known)

    @property
    def sources(self) -> dict[str, str]:
        return {variable.name: variable.source for variable in self.outputs}

    def apply(self, x: Table) -> Table:
        return self.write(self.read(x), x.n_rows)

    def coded_from(self, x: Table) -> dict[str, str]:
        return self.sources

    def ignored(self) -> set[str]:
        return {*self.schema.names}.difference(self.needed.names)

    def read(self, x: Table) -> dict[int, Array]:
        """What each reader that is needed gives for these rows."""
        needed = {variable.reader for variable in self.outputs}
        return {position: self.readers[position].read(x) for position in needed}

    def write(self, inputs: dict[int, Array], n_rows: int) -> Table:
        return self._writer.write(inputs, repeat(0), n_rows)

    def was_designed_on(self, inputs: dict[int, Array]) -> bool:
        """Whether `read` was given the design rows, in any order."""
        same = (digest(values) == self.digests[position] for position, values in inputs.items())
        return bool(inputs) and all(same)

    @property
    def class_labels(self) -> list[str] | None:
        """Of the coded classes; empty for a numeric outcome, and None if there is no outcome."""
        outcome = self.outcome
        return None if outcome is None else [outcome.levels[code] for code in self.classes]

    @property
    def score_frame(self) -> pd.DataFrame:
        """One row per variable, under vtreat's headings, and whether it was `kept`.

        With more than two classes, a row shows the class that the variable tells best.
        """
        rows = np.arange(len(self.variables))
        best = self.scores.best_response
        frame = score_frame(self.variables, self.scores, rows, best, self.class_labels)
        return frame.assign(kept=np.isin(rows, self.kept))

    def impact_table(self, column: str) -> pd.DataFrame:
        """A column's levels, commonest first: `level`, `n`, and each of its impact codes.

        `n` is the level's total weight. A missing `level` stands for the rows that have none.
        """
        if column not in self.level_weights:
            raise DataError(
                f"Column {column!r} has no impact code; only categorical columns with more than "
                f"two levels in real use get one. {suggestion(column, self.level_weights)}"
            )
        variables = [v for v in self.variables if v.source == column and v.code in IMPACT_CODES]
        reader, weights = self.readers[variables[0].reader], self.level_weights[column]
        assert isinstance(reader, LevelReader)
        seen = np.flatnonzero(weights).tolist()
        slots = sorted(seen, key=lambda slot: (-weights[slot], not slot, reader.label(slot)))
        n = weights[slots]
        levels = {
            "level": list(map(reader.label, slots)),
            "n": n if (n % 1).any() else n.astype(int),
        }
        codes = {
            v.name: v.coder.learned[0, slots] for v in variables if isinstance(v.coder, Lookup)
        }
        return pd.DataFrame(levels | codes)

    def _summary(self) -> list[str]:
        counts = Counter(variable.code for variable in self.outputs)
        by_reason = defaultdict(list)
        for name, reason in self.dropped.items():
            by_reason[reason].append(name)
        return [
            f"Outcome: {self._outcome_text()}",
            f"{counted(len(self.schema), 'column')} became {counted(len(self.kept), 'variable')}"
            + _after_colon(f"{n:,} {code}" for code, n in counts.items()),
            *(f"Dropped, {reason}: {listed(names)}" for reason, names in by_reason.items()),
        ]

    def _repr_html_(self) -> str:
        return html_report("Treatments", self._summary(), {"Scores": self.score_frame})

    def __str__(self) -> str:
        lines = self._summary()
        wrapper = TextWrapper(80, "  ", "    ", break_long_words=False, break_on_hyphens=False)
        return "\n".join(["<Treatments>", *map(wrapper.fill, lines)])

    def _outcome_text(self) -> str:
        if self.outcome is None:
            return "none"
        return f"{self.outcome.name} ({_kind_text(self.class_labels or [])})"


def _kind_text(classes: Sequence[str]) -> str:
    if len(classes) == 1:
        return f"positive class: {classes[0]}"
    return f"{len(classes)} classes" if classes else "numeric"


def _after_colon(items: Iterable[str]) -> str:
    text = ", ".join(items)
    return text and f": {text}"
