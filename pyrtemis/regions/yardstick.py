"""The scores of held-out rows, and the regions that they give new rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.errors import DataError, counted
from pyrtemis.core.threads import check_cancelled

_ROUNDING = 1e-12
"""Numbers this close are equal, so that no rank or tie hangs on a last digit."""
_SUMMING = 1e-9
"""Sums of the same weights, in another order, differ by less than this share."""
_CELLS_PER_BLOCK = 250_000


class _Weighing(NamedTuple):
    """One way to count the scores, and the count that a region must reach."""

    weights: Floats
    needed: float


@frozen(eq=False)
class Yardstick:
    """Held-out `scores` in rising order, with the model that gave each. A split has one model."""

    scores: Floats
    models: Ints
    weighings: list[_Weighing]

    @classmethod
    def of(
        cls,
        scores: Floats,
        models: Ints,
        units: Ints,
        noun: str,
        alpha: float,
        weights: Floats | None = None,
    ) -> "Yardstick":
        """`units` number what is exchangeable: rows or, as `noun` then says, groups.

        A new unit counts as one more, whose scores may be the worst (Lee, Barber and Willett,
        2023). If units differ in size, regions must cover with each unit counted once, which is
        the guarantee, and with each row counted once, which is what a user will measure.
        They must also cover the population that any case `weights` stand for.
        """
        order = np.argsort(scores)
        _, units, sizes = np.unique(units[order], return_inverse=True, return_counts=True)
        share = (1 - alpha) * (1 - _ROUNDING)
        if share * (len(sizes) + 1) > len(sizes):
            raise DataError(
                f"alpha={alpha:g} needs at least {counted(int(np.ceil(share / (1 - share))), noun)}"
                f" to calibrate on, but there are {len(sizes):,}. Give more, or raise alpha."
            )
        n, new_unit = len(scores), sizes @ sizes / len(scores)
        weighings = [_Weighing(np.ones(n), min(share * (n + new_unit), n))]
        if sizes.min() < sizes.max():
            weighings.append(_Weighing(1 / sizes[units], share * (len(sizes) + 1)))
        if weights is not None and np.ptp(weights):
            masses = np.bincount(units, weights := weights[order] / weights.max())
            total = masses.sum()
            needed = min(share * (total + masses @ masses / total), total * (1 - _SUMMING))
            weighings.append(_Weighing(weights, needed))
        return cls(scores[order], models[order], weighings)

    @property
    def quantile(self) -> float:
        """The score that a new row's stays within, at the stated rate."""
        return float(self.scores[max(map(self._position, self.weighings))])

    def _position(self, weighing: _Weighing) -> int:
        return int(np.searchsorted(weighing.weights.cumsum(), weighing.needed))

    def admits(self, by_model: Iterable[Floats]) -> Bools:
        """Whether few enough held-out scores beat some candidates' scores under each model."""
        order = np.argsort(self.models, kind="stable")
        own_rows = np.split(order, np.bincount(self.models).cumsum()[:-1])
        weights, needed = map(np.array, zip(*self.weighings, strict=True))
        beaten = np.zeros(1)
        for rows, candidates in zip(own_rows, by_model, strict=False):
            counts = np.zeros((len(rows) + 1, len(needed)))
            counts[1:] = weights[:, rows].T.cumsum(axis=0)
            beaten = beaten + counts[np.searchsorted(self.scores[rows], candidates - _ROUNDING)]
        return np.asarray((beaten < needed).any(axis=-1))

    def upper_ends(self, predictions: Floats) -> Floats:
        """For each row, the quantile of: a held-out score plus its model's prediction of the row.

        `predictions` has a column for each model. Lower ends are those of the negated predictions.
        """
        ends = np.full(len(predictions), np.nan)
        for weighing in self.weighings:
            for rows, near in self._blocks(predictions, self._position(weighing)):
                sums = predictions[rows].take(self.models[near], axis=1) + self.scores[near]
                needed = weighing.needed - weighing.weights[: near.start].sum()
                ends[rows] = np.fmax(ends[rows], _reaching(sums, weighing.weights[near], needed))
        # An outcome whose score ties with the quantile must not be lost to the sum's rounding.
        ends += 4 * np.finfo(float).eps * (np.abs(ends) + np.abs(predictions[:, 0]))
        return ends

    def _blocks(self, predictions: Floats, position: int) -> Iterator[tuple[Ints, slice]]:
        """Rows whose models disagree about equally, with the scores that can decide their ends.

        A score further from the quantile than the models are apart stays on its side of it.
        """
        spreads = np.ptp(predictions, axis=1)
        rows = np.argsort(spreads)[: np.isfinite(spreads).sum()][::-1]
        while len(rows):
            check_cancelled()
            quantile, spread = self.scores[position], spreads[rows[0]]
            start = min(int(np.searchsorted(self.scores, quantile - spread, "right")), position)
            stop = max(int(np.searchsorted(self.scores, quantile + spread)), position + 1)
            size = 1 + _CELLS_PER_BLOCK // (stop - start)
            yield rows[:size], slice(start, stop)
            rows = rows[size:]


def _reaching(values: Floats, weights: Floats, needed: float) -> Floats:
    """In each row, the least value at which the weights of those up to it reach `needed`."""
    if (weights == 1).all():
        rank = int(np.ceil(needed)) - 1
        values.partition(rank, axis=1)
        return values[:, rank]
    order, rows = values.argsort(axis=1), np.arange(len(values))
    ranks = (weights[order[:, :-1]].cumsum(axis=1) < needed).sum(axis=1)
    return values[rows, order[rows, ranks]]  # type: ignore[no-any-return]
