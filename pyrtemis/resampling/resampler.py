"""The result of resampling: the training rows of each resample."""

from textwrap import indent
from typing import Any

from attrs import Factory, frozen

from pyrtemis.core.arrays import Ints
from pyrtemis.core.listing import listing
from pyrtemis.core.records import NamedList, Record
from pyrtemis.core.storage import stored
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.resampling.splits import Splits

_SHOWN_RESAMPLES = 12
_ROWS_TO_PRINT = 5


@stored("Resampler", observed=("splits",))
@frozen(eq=False)
class Resampler(Record):
    """Resamples of a table's rows, as `resample()` returns them.

    - `resamples`: the training rows of each, as 0-based positions for `.iloc`. As in R,
      `folds[0]` and `folds["Fold_1"]` are short for the same on `folds.resamples`.
    - `config`: the configuration that they were drawn with.
    - `n_rows`: the number of rows in the table.

    The printed form is R's, and counts rows from 1.
    """

    config: ResamplerConfig
    splits: Splits = Splits(NamedList((), ()), 0)  # noqa: RUF009
    names: tuple[str, ...] = Factory(lambda self: self.splits.names, takes_self=True)

    @property
    def resamples(self) -> NamedList[Ints]:
        return self.splits.training

    @property
    def n_rows(self) -> int:
        return self.splits.n_rows

    @property
    def type(self) -> str:
        """`KFold`, `StratSub`, `StratBoot`, `Bootstrap`, `LOOCV`, `RollingOrigin` or `Custom`."""
        return self.config.type

    def held_out(self, position: int | str) -> Ints:
        """The test rows of the resample with this position or name."""
        return self.splits[position].test

    def describe(self) -> str:
        """A phrase such as `10 independent folds`."""
        repeats = self.config.repeats
        once = f"{len(self.names) // repeats} {self.config.noun}"
        return once if repeats == 1 else f"{repeats} repeats of {once}"

    def __getitem__(self, name: int | str) -> Any:
        if isinstance(name, str) and name not in self.resamples.keys():  # noqa: SIM118
            return super().__getitem__(name)
        return self.resamples[name]

    def __str__(self) -> str:
        heads = {name: rows[:_ROWS_TO_PRINT] + 1 for name, rows in self.resamples.items()}
        own = {"type": self.type, "resamples": heads}
        config = indent(self.config.text(len(self.resamples)), " " * len("resamples: "))
        body = listing(own, classes=False, limit=_SHOWN_RESAMPLES)
        return f"<Resampler>\n{body}\n   config:\n{config}"
