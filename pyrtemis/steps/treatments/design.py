"""The engine: from design rows to candidate variables, their scores, a cross frame and a plan."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress, product

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Ints
from pyrtemis.core.errors import DataError, SizeError, counted
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import LABELLED, Column, Field, Kind
from pyrtemis.data.table import Table
from pyrtemis.linear.one_variable import Points, finite_logistic, least_squares
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.plans import MAX_FOLD_CELLS
from pyrtemis.resampling.splits import Splits
from pyrtemis.steps.chance import Chance
from pyrtemis.steps.treatments.curves import CurveFit, CurveKey, learn_curve
from pyrtemis.steps.treatments.levels import BucketSource, LevelSource
from pyrtemis.steps.treatments.names import distinct, r_name
from pyrtemis.steps.treatments.numbers import NumberSource
from pyrtemis.steps.treatments.plan import Treatments
from pyrtemis.steps.treatments.readers import (
    BucketReader,
    LevelReader,
    NumberReader,
    Reader,
    as_labels,
    digest,
)
from pyrtemis.steps.treatments.recipe import IMPACT_CODES, CodingRules
from pyrtemis.steps.treatments.samples import FitRows
from pyrtemis.steps.treatments.scores import Scores, score
from pyrtemis.steps.treatments.sources import Candidate, ColumnCodes, Fitting
from pyrtemis.steps.treatments.variables import Variable, Writer
from pyrtemis.steps.treatments.width import suited


@frozen(eq=False)
class DesignRows:
    """The design rows, read once for any number of fold plans."""

    cases: Cases
    recipe: CodingRules
    classes: tuple[int, ...]
    """The classes that are coded, each against the rest."""
    whole: FitRows
    readers: tuple[Reader, ...]
    inputs: dict[int, Array]

    @classmethod
    def of(cls, cases: Cases, recipe: CodingRules) -> "DesignRows":
        if cases.n_rows < 2:
            raise DataError(
                f"Treatments need at least 2 rows to learn from, but got {cases.n_rows}. "
                "To treat new rows, apply a plan that was learned on more."
            )
        n_classes = 0 if cases.y is None else len(cases.y.levels)
        classes = (1,) if n_classes == 2 and not recipe.per_class else tuple(range(n_classes))
        _check_size(cases.n_rows, "rows", 1, classes)
        whole = FitRows.of(cases, classes, np.arange(cases.n_rows))
        readers: list[Reader] = []
        inputs: list[Array] = []
        for column in cases.x:
            if column.kind in LABELLED or column.name in recipe.categorical:
                levels, slots = _known_levels(as_labels(column), whole.rows)
                readers.append(levels)
                inputs.append(slots)
                if "hash" in recipe.codes:
                    readers.append(BucketReader(column.name, recipe.n_buckets))
                    inputs.append(readers[-1].read(cases.x))
            else:
                readers.append(NumberReader(column.name))
                inputs.append(column.values)
        return cls(cases, recipe, classes, whole, tuple(readers), dict(enumerate(inputs)))

    def design(self, folds: Splits | None = None) -> "Draft":
        """Learn from all rows, and from each fold's."""
        folds = folds or Splits(NamedList((), ()), self.cases.n_rows)
        n_slots = sum(
            reader.n_slots for reader in self.readers if not isinstance(reader, NumberReader)
        )
        for size, what in (self.cases.n_rows, "rows"), (n_slots, "levels"):
            _check_size(size, what, len(folds.training) + 1, self.classes)
        samples = [FitRows.of(self.cases, self.classes, rows) for rows in folds.training]
        fit_of_row = folds.of_row + 1
        if self.cases.times is not None and samples and not fit_of_row.all():
            # No outcome is known before the earliest rows, so a fit that knows none codes them.
            earliest = FitRows.of(self.cases, self.classes, np.flatnonzero(fit_of_row == 0))
            samples.append(evolve(earliest, responses=np.zeros_like(earliest.responses)))
            fit_of_row[fit_of_row == 0] = len(samples)
        fitting = Fitting(self.recipe, [self.whole, *samples], fit_of_row, self._chance)
        # Coders may draw random numbers, so they run in R's order: fit by fit, column by column.
        curves = {at: {key: [fit] for key, fit in own.items()} for at, own in self._curves.items()}
        for sample, own in product(samples, curves.values()):
            for key, fits in own.items():
                fits.append(self._curve(key, sample))
        sources = [self._source(at, fitting, curves.get(at, {})) for at in self.inputs]
        if self.recipe.n_cases:
            candidates = suited(sources, self.whole, self.recipe.n_cases)
        else:
            candidates = [candidate for source in sources for candidate in source.candidates()]
        candidates.sort(key=self._place)
        variables = [candidate.variable for candidate in candidates]
        names = distinct(
            [self._name(variable) for variable in variables],
            [variable.source for variable in variables],
            [] if self.cases.y is None else [self.cases.y.name],
        )
        for at, name in enumerate(names):
            if name != variables[at].name:
                candidates[at] = candidates[at].changed(name=name)
        return Draft(self, fitting, candidates)

    @cached_property
    def _chance(self) -> Chance | None:
        chance = Chance(self.cases.weighing(), self.whole.weights)
        return chance if len(self.whole.responses) and chance.is_clustered else None

    @cached_property
    def _curves(self) -> dict[int, dict[CurveKey, CurveFit]]:
        """By reader, the curves that vary when learned on all rows. Every fold plan shares them."""
        numeric = [at for at, reader in enumerate(self.readers) if isinstance(reader, NumberReader)]
        responses = range(len(self.whole.responses)) or [None]
        curves: dict[int, dict[CurveKey, CurveFit]] = {}
        for key in map(CurveKey._make, product(numeric, self.recipe.curves, responses)):
            if (fit := self._curve(key, self.whole)).knots.shape[1] > 1:
                curves.setdefault(key.position, {})[key] = fit
        return curves

    def _curve(self, key: CurveKey, sample: FitRows) -> CurveFit:
        name = self.readers[key.position].source
        return learn_curve(key, name, self.inputs[key.position], sample)

    def _source(
        self, position: int, fitting: Fitting, curves: dict[CurveKey, list[CurveFit]]
    ) -> ColumnCodes:
        reader, values = self.readers[position], self.inputs[position]
        if isinstance(reader, LevelReader):
            return LevelSource(reader.source, position, values, fitting, reader)
        if isinstance(reader, BucketReader):
            return BucketSource(reader.source, position, values, fitting, reader)
        return NumberSource(reader.source, position, values, fitting, curves)

    def _class_of(self, variable: Variable) -> int:
        """The class that a variable was learned for, if several are coded; otherwise -1."""
        return variable.response if len(self.classes) > 1 and variable.response is not None else -1

    def _place(self, candidate: Candidate) -> tuple[int, bool, bool]:
        """vtreat's order: indicators after the other codes, and each class's codes after those."""
        variable = candidate.variable
        return self._class_of(variable), variable.code == "hash", variable.code == "lev"

    def _name(self, variable: Variable) -> str:
        if (own := self._class_of(variable)) < 0:
            return variable.name
        return f"{r_name(self.cases.outcome.levels[own])}_{variable.name}"


def _check_size(size: int, what: str, n_fits: int, classes: tuple[int, ...]) -> None:
    if size * n_fits * (n_codes := max(len(classes), 1)) > MAX_FOLD_CELLS:
        raise SizeError(
            f"{size:,} {what}, times {counted(n_fits, 'fit')} and {counted(n_codes, 'code')} "
            f"for each, are past the limit of {MAX_FOLD_CELLS:,}. Use fewer folds, drop identifier "
            "columns, and check that the outcome is not one."
        )


def _known_levels(column: Column, rows: Ints) -> tuple[LevelReader, Ints]:
    """A reader of the labels that `rows` hold, and what it reads from the column."""
    slots = np.add(column.values, 1, dtype=np.intp)
    known = np.bincount(slots.take(rows), minlength=len(column.levels) + 1) > 0
    known[0] = True
    levels = column.levels
    if not known.all():
        levels = tuple(compress(levels, known[1:].tolist()))
        slots = np.where(known, known.cumsum() - 1, len(levels) + 1).take(slots)
    return LevelReader(Field(column.name, Kind.FACTOR, levels)), slots


@frozen(eq=False)
class Draft:
    """Candidate variables, learned on all design rows and on each fold's training rows."""

    rows: DesignRows
    fitting: Fitting
    candidates: list[Candidate]

    @property
    def variables(self) -> list[Variable]:
        return [candidate.variable for candidate in self.candidates]

    def with_lines(self, *, in_folds: bool) -> "Draft":
        """Add the slopes and means that `scale` uses; for each fold too if `in_folds`.

        With several classes, only each class's own variables have an outcome to be scaled by.
        """
        rows, candidates = self.rows, list(self.candidates)
        is_single = len(rows.whole.responses) == 1
        scaled: dict[int, Ints] = {}
        points: list[Points] = []
        for at, (variable, source, built, _) in enumerate(candidates):
            if is_single or variable.response is not None:
                built = built if in_folds else built[:1]
                scaled[at] = len(points) + (built.cumsum() - 1) * built
                fits = np.flatnonzero(built).tolist()
                points += [source.points(variable, variable.response or 0, fit) for fit in fits]
        logistic = rows.recipe.logistic_slopes and rows.classes
        lines = finite_logistic(points) if logistic else least_squares(points)
        line = np.column_stack([lines.slope, lines.mean])
        for at, of_fit in scaled.items():
            candidates[at] = candidates[at].changed(line=line[of_fit])
        return evolve(self, candidates=candidates)

    def scores(self, held_out: Sequence[bool], *, contingency: bool = False) -> Scores:
        return score(self.candidates, held_out, self.fitting, contingency)

    def constant(self, held_out: Sequence[bool]) -> list[bool]:
        """Whether each variable would have one value throughout the cross frame."""
        pairs = zip(self.candidates, held_out, strict=True)
        return [held and not c.source.varies_out_of_fold(c.variable) for c, held in pairs]

    def cross_frame(
        self, names: Collection[str], held_out: Sequence[bool], *, scale: bool, collar: bool
    ) -> Table:
        """The design rows' named variables; those in `held_out` by the fold of each row."""
        named = set(names)
        chosen = [variable.name in named for variable in self.variables]
        variables = list(compress(self.variables, chosen))
        fits = [self.fitting.fold_of_row if held else 0 for held in compress(held_out, chosen)]
        writer = Writer(variables, scale, collar)
        return writer.write(self.rows.inputs, fits, self.rows.cases.n_rows)

    def plan(self, scores: Scores, constant: Sequence[bool]) -> Treatments:
        """What fit 0 learned, without any row, and without the variables marked `constant`."""
        rows, cases = self.rows, self.rows.cases
        chosen = [at for at, is_constant in enumerate(constant) if not is_constant]
        candidates = [self.candidates[at] for at in chosen]
        sources = {candidate.variable.reader: candidate.source for candidate in candidates}
        renumbered = {reader: at for at, reader in enumerate(sources)}
        used = {variable.source for variable in self.variables}
        dropped = {c.name: _why_unused(c, rows.whole) for c in cases.x if c.name not in used}
        dropped |= {c.variable.name: c.unused for c in candidates if c.unused}
        for variable in compress(self.variables, constant):
            dropped[variable.name] = "the same in every row once cross-fitted"
        return Treatments(
            schema=cases.x.schema.without_dictionaries(),
            outcome=None if cases.y is None else cases.y.field,
            classes=rows.classes,
            readers=tuple([rows.readers[reader] for reader in sources]),
            digests=tuple([digest(source.values) for source in sources.values()]),
            variables=tuple([v.for_plan(renumbered[v.reader]) for v, *_ in candidates]),
            scores=scores.take(chosen),
            kept=tuple([at for at, candidate in enumerate(candidates) if not candidate.unused]),
            dropped=dropped,
            level_weights={
                variable.source: source.weight[0].copy()
                for variable, source, *_ in candidates
                if isinstance(source, LevelSource) and variable.code in IMPACT_CODES
            },
        )


def _why_unused(column: Column, whole: FitRows) -> str:
    column = column.take(whole.rows)
    if (column.is_missing() | np.isinf(column.values)).all():
        return "no values"
    return "one value" if (column.values == column.values[0]).all() else "no chosen code varies"
