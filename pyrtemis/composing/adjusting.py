"""What calibration and thresholds share: they learn from a learner's out-of-fold predictions."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from pyrtemis.composing.cells import cases_out_of_fold
from pyrtemis.composing.out_of_fold import N_FOLDS, out_of_fold
from pyrtemis.composing.wrapper import Wrapper, WrapperModel
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError
from pyrtemis.learners.base import Fitted, Learner, Model
from pyrtemis.learners.sweep import Sweep
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.weighting import are_cells
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splits import Splits

_MOST_HELD_OUT, ENOUGH_CASES = 0.75, 100

HeldOut = Callable[[], Scoring]
"""Gives the training rows with their out-of-fold predictions, which are made when first needed."""


@frozen(kw_only=True)
class Adjusting(Wrapper):
    """A wrapper that leaves the rows alone, and changes what its learner predicts.

    One directly around another shares its out-of-fold predictions, as the inner one adjusts them.
    That is sound, since an adjustment keeps the rows' order, and so has next to no room to overfit.
    """

    fewest_outside: ClassVar[int] = 10
    """The cases of each class that it needs beside a group that holds most rows."""

    @abstractmethod
    def around(self, model: Model, held_out: HeldOut) -> WrapperModel:
        """The inner learner's model, with the adjustment."""

    @property
    def _unadjusted(self) -> Learner:
        return self.inner._unadjusted if isinstance(self.inner, Adjusting) else self.inner

    def fitted(self, cases: Cases, context: Context) -> Fitted:
        inner = self._unadjusted.fitted(cases, context)
        found = inner.model.found()
        for sweep in (each for each in found.values() if isinstance(each, Sweep)):
            portable = evolve(context, validation=None, learned=None)
            return evolve(inner, model=_AdjustedSweep(self, sweep, found, cases, portable))
        return evolve(inner, model=self._adjusted(inner.model, found, cases, context)[0])

    def _adjusted(
        self, model: Model, found: dict[str, Any], cases: Cases, context: Context
    ) -> tuple[WrapperModel, HeldOut]:
        if isinstance(self.inner, Adjusting):
            model, held_out = self.inner._adjusted(model, found, cases, context)
        else:
            # The folds take what this fit found, such as its number of rounds.
            settled = {path: found[name] for name, path in self.inner.searched().items()}
            learner = self.inner.with_options(settled)
            if isinstance(learner, Wrapper) and isinstance(model, WrapperModel):
                learner = learner.as_repeated(model)
            held_out = cache(
                lambda: _held_out(learner, cases.weighing(), context, self.fewest_outside)
            )
        own = self.around(model, held_out)
        return own, lambda: evolve(rows := held_out(), prediction=own.after(rows.prediction))


@frozen(eq=False)
class _AdjustedSweep(Sweep):
    """The adjustment must wait for the value that all the splits of a search choose."""

    adjusting: Adjusting
    sweep: Sweep
    finds: dict[str, Any]
    cases: Cases
    context: Context

    @classmethod
    def choose(cls, sweeps: Sequence[Self]) -> float:
        return sweeps[0].sweep.choose([each.sweep for each in sweeps])

    def found(self) -> dict[str, Any]:
        return {name: self if own is self.sweep else own for name, own in self.finds.items()}

    def at(self, value: float) -> Model:
        found = {name: value if own is self.sweep else own for name, own in self.finds.items()}
        return self.adjusting._adjusted(self.sweep.at(value), found, self.cases, self.context)[0]


def _held_out(learner: Learner, cases: Cases, context: Context, needed: int) -> Scoring:
    if are_cells(cases):
        return cases_out_of_fold(learner, cases, context)
    _check_classes(cases, "")
    folds = context.folds(cases, N_FOLDS)
    if len(tested := folds.tested) < cases.n_rows:
        _check_classes(cases.take(tested), " of the later half")
    prediction = out_of_fold(learner, cases, context, _without_starved(folds, cases, needed))
    return Scoring.of(cases.outcome, prediction, cases.weights, cases.groups)


def _without_starved(folds: Splits, cases: Cases, needed: int) -> Splits:
    """Where one group holds most rows, the model of the few others is unlike that of them all."""
    kept = [split for split in folds if len(split.test) <= _MOST_HELD_OUT * cases.n_rows]
    if len(kept) == len(folds):
        return folds
    y = cases.outcome
    others = y.values[[row for split in kept for row in split.test]]
    counts = np.bincount(others, minlength=len(y.levels))
    if (fewest := int(counts[np.unique(y.values)].min())) < needed:
        raise DataError(
            "One group holds most of the training rows, so a calibration or a threshold rests "
            f"on the folds without it. They need {needed} cases of each "
            f"class of {y.name!r}, and have {fewest} of one. Leave out calibration_config, and "
            "give threshold as a number. Or, if new cases will come from these same groups, leave "
            "out groups."
        )
    return Splits.of(kept, cases.n_rows) if fewest >= ENOUGH_CASES else folds


def _check_classes(cases: Cases, which: str) -> None:
    y = cases.outcome
    units = np.arange(len(y)) if cases.groups is None else cases.groups
    found_in = [units[y.values == code] for code in range(len(y.levels))]
    scarce = [k for k, own in zip(y.levels, found_in, strict=True) if (own == own[:1]).all()]
    if len(y.levels) - len(scarce) < 2:
        unit = "row" if cases.declared_groups is None else "group"
        raise DataError(
            f"At most one training {unit}{which} has the class {scarce[0]!r} of {y.name!r}, which "
            "is too few to learn a calibration or a threshold from. Leave out calibration_config, "
            "and give threshold as a number."
        )


def relative_weights(rows: Scoring) -> Floats:
    """The rows' weights, with a mean of 1."""
    return np.ones(len(rows.y)) if rows.weights is None else rows.weights / rows.weights.mean()
