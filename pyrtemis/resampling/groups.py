"""Rows that must stay together. Each group is resampled as its first row, as in rtemis."""

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Ints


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

    def rows_of(self, drawn: Ints) -> Ints:
        """The rows of the groups drawn, in order, each as often as its group was drawn."""
        times = np.bincount(drawn, minlength=len(self.first_rows))
        rows = (times > 0).take(self.of_row).nonzero()[0]
        return rows if times.max() == 1 else rows.repeat(times.take(self.of_row.take(rows)))
