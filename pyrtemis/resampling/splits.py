"""A pair of training and test rows, and a named list of such pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.core.records import NamedList
from pyrtemis.core.storage import stored


class Split(NamedTuple):
    """Positions of rows. A row may be in neither part, and more than once in `train`."""

    train: Ints
    test: Ints


@stored("Splits")
@frozen(eq=False)
class Splits:
    """Splits of one table. With no `tests`, each is tested on all the rows that it leaves out."""

    training: NamedList[Ints]
    n_rows: int
    tests: tuple[Ints, ...] = ()

    @classmethod
    def of(cls, splits: list[Split], n_rows: int, prefix: str = "Fold") -> "Splits":
        names = tuple([f"{prefix}_{number}" for number in range(1, len(splits) + 1)])
        training, tests = zip(*splits, strict=True)
        return cls(NamedList(names, training), n_rows, tests)

    @property
    def names(self) -> tuple[str, ...]:
        return self.training.keys()

    @property
    def of_row(self) -> Ints:
        """For folds, the one that tests each row, from 0; -1 if none does."""
        folds = np.full(self.n_rows, -1)
        for number, split in enumerate(self):
            folds[split.test] = number
        return folds

    @property
    def tested(self) -> Ints:
        """The rows that some split tests. In time order, the earliest are not among them."""
        return np.flatnonzero(self.of_row >= 0)

    def __len__(self) -> int:
        return len(self.training)

    def __getitem__(self, key: int | str) -> Split:
        train = self.training[key]
        if self.tests:
            return Split(train, self.tests[self.names.index(key) if isinstance(key, str) else key])
        unused = np.ones(self.n_rows, dtype=bool)
        unused[train] = False
        return Split(train, unused.nonzero()[0])

    def __iter__(self) -> Iterator[Split]:
        return map(self.__getitem__, range(len(self)))
