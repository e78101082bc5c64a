"""Rows that must stay together. Each group is resampled as one of its rows."""

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.data.columns import DISCRETE, MISSING, Column


@frozen(eq=False)
class Groups:
    """The group of each row, numbered in order of first appearance, and each group's first row."""

    of_row: Ints
    first_rows: Ints

    @classmethod
    def of(cls, ids: Ints) -> "Groups":
        of_row = pd.factorize(ids)[0]
        is_new = np.diff(np.maximum.accumulate(of_row), prepend=-1) > 0
        return cls(of_row, is_new.nonzero()[0])

    def strata(self, column: Column) -> Column:
        """Each group's value: that of its first row, as in rtemis, but its rarest class.

        Otherwise subjects who have the event only at a later visit would not be spread over folds.
        """
        if column.kind not in DISCRETE:
            return column.take(self.first_rows)
        factor = column.as_factor()
        # Rarest first, and a missing class, whose code is -1, last.
        order = np.append(factor.level_counts(), len(column) + 1).argsort(kind="stable")
        ranks = order.argsort().take(factor.values)
        np.minimum.at(rarest := ranks.take(self.first_rows), self.of_row, ranks)
        codes = np.where(order == len(factor.levels), MISSING, order).astype(np.int32)
        return Column(factor.field, codes.take(rarest))

    def rows_of(self, drawn: Ints) -> Ints:
        """The rows of the groups drawn, in order, each as often as its group was drawn."""
        times = np.bincount(drawn, minlength=len(self.first_rows))
        rows = (times > 0).take(self.of_row).nonzero()[0]
        return rows if times.max() == 1 else rows.repeat(times.take(self.of_row.take(rows)))
