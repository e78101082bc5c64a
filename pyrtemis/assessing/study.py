"""A finished model and a table: the one that it was assessed on, or one from elsewhere."""

from typing import Any

import numpy as np
from attrs import evolve

from pyrtemis.applying.models import new_frame
from pyrtemis.audit.copies import Copies
from pyrtemis.core.errors import DataError, counted, quoted
from pyrtemis.core.notices import LeakageWarning, one_warning_per_cause, warn
from pyrtemis.data.digests import Digests
from pyrtemis.data.dtypes import label_of
from pyrtemis.data.expectations import watching
from pyrtemis.data.table import Table
from pyrtemis.metrics.results import measure
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.overlap import TO_WARN, case_keys, n_copied
from pyrtemis.training.data import Dataset, Truth, held_out_set, n_not_later
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Scored, Supervised
from pyrtemis.training.verbs import one_model


def cases_like(mod: Supervised) -> Cases:
    """No rows, with the model's features and outcome."""
    return Cases(Table.empty(mod.predictor.schema, 0), mod.outcome)


def check_same_table(mod: SupervisedRes, given: Dataset) -> None:
    """An assessment says nothing of a model that is fitted on other rows."""
    first = mod.models[0]
    test, schema, ours = first.samples["test"], first.predictor.schema, given.truth
    then = test.truth

    def differ(name: str) -> bool:
        return getattr(then, name) is not None and not np.array_equal(
            getattr(then, name), getattr(ours, name)
        )

    if len(ours.y) != len(then.y):
        cause = f"it has {len(ours.y):,} rows, not {len(then.y):,}"
    elif given.cases.x.names != schema.names:
        cause = f"its features are not {quoted(schema.names)}"
    elif not ours.y.equals(then.y):
        cause = f"its outcome {ours.y.name!r} differs, or the order of its rows"
    elif columns := [name for name in ("groups", "times", "weights") if differ(name)]:
        cause = f"its {columns[0]} differ"
    elif differ("digests"):
        row = int(np.flatnonzero(np.not_equal(then.digests, ours.digests))[0])  # type: ignore[arg-type]
        cause = f"its features differ, first in the row at position {row}"
    else:
        return
    raise DataError(
        f"x is not the table that the model was assessed on: {cause}. Pass that table, or assess "
        "the procedure on this one with train()."
    )


@one_warning_per_cause()
def evaluate(mod: Supervised, new: Any) -> Supervised:
    """Test a finished model on other cases, such as another hospital's. Nothing is refitted.

    Returns the same model with `new` as its test sample, for `review`, `performance`, `compare`
    and the plots. It warns if `new` holds rows that the model was trained on or, under `order_by`,
    rows that are no later than those.

    - `mod`: one model, from `train()`, `refit()` or `load()`.
    - `new`: a table or a file's path, with the features, the outcome and any column of groups.
    """
    mod = one_model(mod, "evaluate")
    like, config = cases_like(mod), mod.config
    frame = new_frame(mod, new, "new", *mod.outcome.sources)
    test = held_out_set(
        frame, like, config.group_column(), "new", config.weights, order_by=config.time_column()
    )
    if training := mod.samples.get("training"):
        _check_groups_apart(training, test.truth, config.group_column())
        _check_later(training, test.truth, config.time_column())
    copies = _copies(mod, test.truth)
    with watching(mod.expected, test.cases.x):
        prediction = mod.predictor.predict(test.cases.x)
    scored = Scored(test.truth, None, prediction, measure(test.truth.y, prediction, "Test"))
    # The other evidence was about the rows that were tested before.
    evidence = mod.evidence and evolve(
        mod.evidence, copies=copies, identifiers=(), centered=(), given=None, drift=None
    )
    return evolve(
        mod,
        metrics=mod.metrics | {"test": scored.metrics},
        samples=mod.samples | {"test": scored},
        evidence=evidence,
    )


def _check_groups_apart(training: Scored, new: Truth, name: str | None) -> None:
    ids, groups = training.truth.group_ids, training.truth.groups
    if ids is None or groups is None or new.group_ids is None:
        return
    trained = set(map(label_of, ids if training.rows is None else ids[groups[training.rows]]))
    if shared := [label for label in map(label_of, new.group_ids) if label in trained]:
        raise DataError(
            f"Column {name!r} of new has {counted(len(shared), 'group')} that the model was "
            f"trained on ({quoted(shared, 3)}). Drop them or, if they are other subjects with the "
            f"same ids, tell them apart: new[{name!r}] = 'new ' + new[{name!r}].astype(str)."
        )


def _check_later(training: Scored, new: Truth, name: str | None) -> None:
    if (times := training.truth.times) is not None and training.rows is not None:
        times = times[training.rows]
    if n_early := n_not_later(new, times):
        warn(
            LeakageWarning,
            f"In {counted(n_early, 'row')} of new, {{}} is not after the last that the model was "
            "trained on, so its test results are not those of a forecast.",
            [str(name)],
        )


def n_trained_on(mod: Supervised, digests: Digests | None, y: Outcome, level: float) -> int:
    """`n_copied` of some rows among a model's training rows, or 0 if it has not kept those."""
    training = mod.samples.get("training")
    if training is None or training.truth.digests is None or digests is None:
        return 0
    rows = slice(None) if training.rows is None else np.unique(training.rows)
    trained = case_keys(training.truth.digests, training.truth.y)[rows]
    return n_copied(trained, case_keys(digests, y), level)


def _copies(mod: Supervised, new: Truth) -> Copies | None:
    if not (n_seen := n_trained_on(mod, new.digests, new.y, TO_WARN)):
        return None
    warn(
        LeakageWarning,
        f"{n_seen:,} of the {len(new.y):,} rows of new are rows that the model was trained on, so "
        "its test results are too good. Leave those out.",
    )
    return Copies(n_seen, len(new.y), (0, 0))
