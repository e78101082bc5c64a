"""A finished model's predictions for rows in which some features have been given other values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.applying.models import new_frame
from pyrtemis.assessing.study import cases_like, check_same_table
from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.errors import DataError
from pyrtemis.core.notices import gather_warnings
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.digests import row_digests
from pyrtemis.data.expectations import FILL_ANY
from pyrtemis.data.frames import to_table_like
from pyrtemis.data.table import Table
from pyrtemis.learners.base import Model
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases, as_groups, as_weights
from pyrtemis.training.data import Truth, held_out_set
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.verbs import models_of

Change = Mapping[str, Array]
"""By its name, a feature's new numbers or codes: one for each row."""

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 20_000, 1_000_000


@frozen(eq=False)
class Probe:
    """Some models, each with the rows that it is asked about, and what it predicts of them.

    Of the `whole` table, `cases` holds one model's rows after another's, and `owners` the position
    of each row's model. Rows of weight 0, and those that get no prediction, are left out.
    """

    models: Sequence[Model]
    whole: Table
    cases: Cases
    owners: Ints
    prediction: Prediction

    @classmethod
    def of(cls, mod: Supervised | SupervisedRes, x: Any, verb: str, *, scored: bool) -> "Probe":
        """A resample's model gets its test rows. If `scored`, `x` must hold the outcome."""
        models = models_of(mod, verb, with_rows=isinstance(mod, SupervisedRes))
        if isinstance(mod, SupervisedRes):
            whole = assessed_cases(mod, x)
            tested = [np.asarray(model.samples["test"].rows) for model in models]
        else:
            whole = given_cases(mod, x, scored)
            tested = [np.arange(whole.n_rows)]
        kept, predictions = [], []
        for model, given in zip(models, tested, strict=True):
            rows = given if whole.weights is None else given[whole.weights[given] > 0]
            prediction = model.predictor.predict(whole.x.take(rows))
            kept.append(rows[at := np.flatnonzero(prediction.is_scored)])
            predictions.append(prediction.take(at))
        if not len(rows := np.concatenate(kept)):
            raise DataError(
                f"{verb}() needs rows that the model can predict, and x has none. Give it some, "
                f"or train with {FILL_ANY} if they have gaps."
            )
        owners = np.arange(len(kept)).repeat([len(own) for own in kept])
        inner = [model.predictor.model for model in models]
        return cls(inner, whole.x, whole.take(rows), owners, Prediction.joined(predictions))

    @cached_property
    def weights(self) -> Floats:
        return np.ones(self.cases.n_rows) if self.cases.weights is None else self.cases.weights

    @cached_property
    def parts(self) -> list[Ints]:
        """The positions of each model's rows, for those that have any."""
        return np.split(np.arange(len(self.owners)), np.flatnonzero(np.diff(self.owners)) + 1)

    def predictions(self, changes: Iterator[Change], n_changes: int) -> Iterator[Prediction]:
        """The prediction of every row under each change in turn. Small tables go in batches."""
        x = self.cases.x
        most = max(min(_ROWS_AT_ONCE // x.n_rows, _CELLS_AT_ONCE // x.n_cells), 1)
        size = math.ceil(n_changes / math.ceil(n_changes / most))
        benches = [_Bench.of(self.models[self.owners[at[0]]], x, at, size) for at in self.parts]
        for start in range(0, n_changes, size):
            check_cancelled()
            batch = [next(changes) for _ in range(min(size, n_changes - start))]
            # The rows as they are have already given every warning that is due.
            with gather_warnings():
                each = [bench.predict(batch) for bench in benches]
            yield from map(Prediction.joined, zip(*each, strict=True))


@frozen(eq=False)
class _Bench:
    """Copies of a model's rows, in which a change is written and then undone.

    So a change costs one column, however wide the table is.
    """

    model: Model
    x: Table
    rows: slice
    copies: Table

    @classmethod
    def of(cls, model: Model, x: Table, at: Ints, n_copies: int) -> "_Bench":
        return cls(model, x, slice(at[0], at[-1] + 1), x.take(np.tile(at, n_copies)))

    def predict(self, batch: Sequence[Change]) -> list[Prediction]:
        n_rows, copies = self.rows.stop - self.rows.start, self.copies
        places = [slice(i * n_rows, (i + 1) * n_rows) for i in range(len(batch))]
        for place, change in zip(places, batch, strict=True):
            for name, values in change.items():
                copies[name].values[place] = values[self.rows]
        whole = self.model.predict(Table(copies.schema, copies.numbers, copies.codes))
        each = [whole.combined([whole], lambda own: own[0][at].copy()) for at in places]  # noqa: B023
        for place, change in zip(places, batch, strict=True):
            for name in change:
                copies[name].values[place] = self.x[name].values[self.rows]
        return each


def _kept_of(mod: Supervised, x: Table) -> Truth | None:
    """What a model keeps of the table that `train()` had, if `x` is that very table."""
    training = mod.samples.get("training")
    if training is None or training.truth.digests is None or len(training.truth.y) != x.n_rows:
        return None
    return training.truth if np.array_equal(training.truth.digests, row_digests(x)) else None


def is_training_table(mod: Supervised, x: Table) -> bool:
    """Whether `x` is the very table that a model, which is no resample's, was trained on."""
    return _kept_of(mod, x) is not None and mod.samples["training"].rows is None


def assessed_cases(mod: SupervisedRes, x: Any) -> Cases:
    first = mod.models[0]
    frame = new_frame(first, x, "x", *mod.outcome.sources)
    given = held_out_set(frame, cases_like(first), None, "x")
    then = first.samples["test"].truth
    declared: dict[str, Any] = {"groups": then.groups, "weights": then.weights}
    check_same_table(mod, evolve(given, truth=evolve(given.truth, times=then.times, **declared)))
    return evolve(given.cases, **declared)


def given_cases(mod: Supervised, x: Any, scored: bool) -> Cases:
    """With the weights and groups in their columns or, for the training table, in the model."""
    frame = new_frame(mod, x, "x", *mod.outcome.sources * scored)
    if scored:
        cases = held_out_set(frame, cases_like(mod), None, "x").cases
    else:
        cases = Cases(to_table_like(frame, mod.predictor.schema, "x"))
    if (name := mod.config.group_column()) is not None and name in frame:
        cases = evolve(cases, groups=as_groups(frame, name))
    elif name is not None and (then := _kept_of(mod, cases.x)):
        cases = evolve(cases, groups=then.groups)
    return evolve(cases, weights=given_weights(mod, frame, cases.x))


def given_weights(mod: Supervised, frame: pd.DataFrame, x: Table) -> Floats | None:
    """The weights of `frame`, whose features are `x`, as for `given_cases`."""
    if (name := mod.config.weights) is not None and name in frame:
        return as_weights(frame[name], frame)
    return then.weights if (then := _kept_of(mod, x)) else None
