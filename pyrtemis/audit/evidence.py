"""What the leakage audit needs to know of the rows, gathered while `train()` still has them.

Nothing here reaches a fit. Rows are sampled with a generator of its own, on a fixed seed, so the
evidence depends on the tables and their splits alone.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from pyrtemis.audit.copies import Copies, find_copies
from pyrtemis.audit.drift import Drift, Test, dates_of, find_drift
from pyrtemis.audit.estimates import GivenEstimates, given_estimates
from pyrtemis.audit.suspects import Identifier, Proxy, find_suspects
from pyrtemis.audit.traces import traces_of_means
from pyrtemis.core.arrays import Ints
from pyrtemis.core.storage import stored
from pyrtemis.data.digests import odd_numbers
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.steps.preprocessing.options import ColumnOptions

_SAMPLE_PER_ROOT = 20
"""A sample of 20 sqrt(n) rows holds both rows of about 200 subjects who have two, whatever n is."""
_MINORITY = 0.45
"""Weights that were meant to balance two classes may miss a half by rounding."""
_UNEVEN_WEIGHTS = 1.5


@stored("LeakEvidence")
@frozen
class Evidence:
    """Signs of leakage, the strongest of each kind first. `review()` turns them into findings."""

    copies: Copies | None
    identifiers: tuple[Identifier, ...]
    proxies: tuple[Proxy, ...]
    centered: tuple[str, ...]
    """Columns that were centered on, or filled with, a mean that takes in the tested rows."""
    given: GivenEstimates | None = None
    weights_favour_a_class: bool = False
    drift: Drift | None = None


def resampled_evidence(
    cases: Cases, splits: Resampler, preprocessor: ColumnOptions | None
) -> Evidence:
    return _gather(cases, _sides(splits), preprocessor, cases)


def resampled_drift(cases: Cases, splits: Resampler, tests: Sequence[Test]) -> Drift | None:
    return find_drift(cases, _sides(splits), tests) if dates_of(cases) else None


def held_out_drift(
    training: Cases, held_out: Sequence[Cases], predict: Callable[[Table], Prediction]
) -> Drift | None:
    if not (held_out and dates_of(training)):
        return None
    cases = _stacked([training, *held_out])
    sides = np.where(np.arange(cases.n_rows) < training.n_rows, 0, 1)
    return find_drift(cases, sides, [(np.flatnonzero(sides), predict)])


def _sides(splits: Resampler) -> Ints:
    sides = np.zeros(splits.n_rows, dtype=np.int64)
    marks = odd_numbers(len(splits.resamples)) >> np.uint64(24)
    for position, mark in enumerate(marks.tolist()):
        sides[splits.held_out(position)] += mark
    return sides


def held_out_evidence(
    training: Cases, held_out: Sequence[Cases], preprocessor: ColumnOptions | None
) -> Evidence:
    parts = [training, *held_out]
    sides = np.repeat([0] + [1] * len(held_out), [part.n_rows for part in parts])
    return _gather(_stacked(parts) if held_out else training, sides, preprocessor, training)


def _stacked(parts: list[Cases]) -> Cases:
    """One table under another, in the levels of the first."""
    schema = parts[0].x.schema
    numbers = np.concatenate([part.x.numbers for part in parts], axis=1)
    codes = np.empty((len(schema.code_fields), numbers.shape[1]), dtype=np.int32)
    for row, field in zip(codes, schema.code_fields, strict=True):
        np.concatenate([part.x[field.name].codes_in(field) for part in parts], out=row)
    y = Outcome.joined([part.outcome for part in parts])
    groups = parts[0].groups
    if groups is not None:
        # Held-out rows are known to share no group with the training rows.
        groups = np.concatenate([groups, np.arange(len(groups), len(y))])
    return Cases(Table(schema, numbers, codes), y, groups=groups)


def _gather(
    cases: Cases, sides: Ints, preprocessor: ColumnOptions | None, training: Cases
) -> Evidence:
    """Some split parts two rows exactly if they differ in `sides`, which is 0 if never tested."""
    size = min(cases.n_rows, math.ceil(_SAMPLE_PER_ROOT * math.sqrt(cases.n_rows)))
    sample = np.random.default_rng(0).choice(cases.n_rows, size, replace=False)
    # Infinite and missing values are welcome here, whatever arithmetic makes of them.
    with np.errstate(all="ignore"):
        copies, centered = None, traces_of_means(cases.x, sample) if sides.any() else ()
        given = (
            given_estimates(preprocessor, cases.x, sides)
            if preprocessor is not None and sides.any()
            else None
        )
        if sides.any() and (found := find_copies(cases, sides, sample)):
            copies, surplus = found
            # Or else each column with many values would look like an id.
            sample = sample[~np.isin(sample, surplus)]
        suspects = find_suspects(cases, sides, sample)
        return Evidence(copies, *suspects, centered, given, _favour_a_class(training))


def _favour_a_class(cases: Cases) -> bool:
    """Whether one class's rows weigh clearly more than another's. Rows of weight 0 are absent.

    Heavy controls that leave the events in the minority undo a case-control design.
    """
    if cases.weights is None or not cases.outcome.levels:
        return False
    y = cases.outcome.values
    means = np.bincount(y, cases.weights) / np.bincount(y, cases.weights > 0)
    if len(means) == 2 and means[0] > means[1] and np.average(y, weights=cases.weights) < _MINORITY:
        return False
    return bool(np.nanmax(means) > _UNEVEN_WEIGHTS * np.nanmin(means))
