"""The ways to resample."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from attrs import frozen

from pyrtemis.base_r.random import Stream, stream
from pyrtemis.core.arrays import Ints
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, DataError, SizeError, counted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import (
    Rule,
    integer,
    number,
    option,
    optional,
    random_seed,
    required,
    text,
)
from pyrtemis.core.records import NamedList
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Column
from pyrtemis.data.limits import MAX_CELLS
from pyrtemis.resampling import draws
from pyrtemis.resampling.draws import Strata
from pyrtemis.resampling.groups import Groups
from pyrtemis.resampling.rolling import Timeline
from pyrtemis.resampling.splits import Split, Splits

MAX_RESAMPLES = 100_000
MAX_LEAVE_ONE_OUT = 10_000


# R lists the shared options in another order for each type, so they cannot be inherited.
def _n_resamples(least: int = 1) -> int:
    return option(10, "The number of resamples.", integer(least))


def _train_p() -> float:
    doc = "The share of each stratum to train on, rounded down to whole rows."
    return option(0.75, doc, number(0, 1, above=True, below=True))


def _stratify_var() -> str | None:
    return option(None, "The column to stratify by, if not the last.", optional(text))


def _strat_n_bins() -> int:
    return option(4, "The most equal-width bins that numbers are stratified into.", integer(1))


def _id_strat() -> str | None:
    return option(None, "A column of ids. Rows that share one stay together.", optional(text))


def _seed() -> int | None:
    return option(None, "The seed, which gives the rows that it gives in R.", random_seed)


@frozen(kw_only=True)
class ResamplerConfig(Config):
    """The base of `setup_KFold` and the other ways to resample."""

    prefix: ClassVar[str]
    """What the resamples' names start with."""
    noun: ClassVar[str]
    """What the resamples are called in a summary."""

    @property
    def type(self) -> str:
        return self.setup_name().removeprefix("setup_")

    @property
    def strata_column(self) -> str | None:
        """`stratify_var`, for the types that have it."""
        return getattr(self, "stratify_var", None)

    @property
    def id_column(self) -> str | None:
        """`id_strat`, for the types that have it."""
        return getattr(self, "id_strat", None)

    @property
    def time_column(self) -> str | None:
        """`order_by`, for the type that has it."""
        return getattr(self, "order_by", None)

    @property
    def is_in_rtemis(self) -> bool:
        """Whether R has such splits: it always tests on all the rows that it does not train on."""
        return True

    def check_keeps_order(self, name: str) -> None:
        """Refuse to split at random rows that the column `name` puts in order."""
        raise ConfigError(
            f"The rows are in the order of {name!r}, but {self.setup_name()}() would train on "
            f"later rows than it tests. Use setup_RollingOrigin(order_by={name!r})."
        )

    @property
    def repeats(self) -> int:
        """`n_repeats`, for the type that has it."""
        return getattr(self, "n_repeats", 1)

    def draw(
        self,
        strata: Column,
        groups: Ints | None = None,
        *,
        seed: int | None = None,
        times: Column | None = None,
    ) -> Splits:
        """Resample the rows of `strata`, keeping together those that share a number in `groups`.

        `seed` is used if the config has none. With neither, the global stream is.
        """
        if times is not None:
            self.check_keeps_order(times.name)
        grouped = None if groups is None else Groups.of(groups)
        units = strata if grouped is None else grouped.strata(strata)
        self._check_size(len(units), "row" if grouped is None else "group", len(strata))
        own_seed = getattr(self, "seed", None)
        random = stream(seed if own_seed is None else own_seed)
        repeats = [self._draw_once(units, grouped, random) for _ in range(self.repeats)]
        numbers = range(1, len(repeats[0][0]) + 1)
        ends = ["", *(f"_Repeat_{repeat}" for repeat in range(2, self.repeats + 1))]
        names = tuple([f"{self.prefix}_{number}{end}" for end in ends for number in numbers])
        training, tests = (tuple(chain.from_iterable(part)) for part in zip(*repeats, strict=True))
        return Splits(NamedList(names, training), len(strata), tests)

    def final_rows(self, times: Column) -> Ints | None:
        """The rows that a model for use from now on trains on, if not all."""
        return None

    def _draw_once(
        self, units: Column, grouped: Groups | None, random: Stream
    ) -> tuple[list[Ints], list[Ints]]:
        drawn = self._draw_units(units, random)
        if isinstance(drawn, list):
            return list(map(grouped.rows_of, drawn)) if grouped else drawn, []
        return draws.partition(drawn.take(grouped.of_row) if grouped else drawn)

    def _draw_units(self, units: Column, random: Stream) -> list[Ints] | Ints:
        """The training units of each resample or, if each is tested once, the fold of each unit.

        A unit is a row, or a group's first row.
        """
        raise NotImplementedError

    def _check_size(self, n_units: int, unit: str, n_rows: int) -> None:
        if n_units < 2:
            raise DataError(
                f"Cannot resample {counted(n_units, unit)}: it takes one to train on and one to "
                f"test on. Give at least 2 {unit}s."
            )
        n_resamples = (getattr(self, "n_resamples", None) or n_units) * self.repeats
        length = max(n_rows, (getattr(self, "target_length", None) or 0) * n_rows // n_units)
        if n_resamples > MAX_RESAMPLES or n_resamples * length > MAX_CELLS:
            raise SizeError(
                f"{counted(n_resamples, 'resample')} of {length:,} rows would be too many: the "
                f"limits are {MAX_RESAMPLES:,} resamples and {MAX_CELLS:,} rows in all. "
                "Ask for fewer or shorter resamples, for example with setup_KFold(n_resamples=5)."
            )

    def text(self, n_resamples: int | None) -> str:
        """The printed form. Two types learn their number of resamples only from the data."""
        shown = {"n_resamples": n_resamples} | self.options()
        shown.pop("resamples", None)
        return f"<{self.type}Config>\n{listing(shown, classes=False)}"

    def __str__(self) -> str:
        return self.text(None)


@stored("KFoldConfig")
@frozen(kw_only=True)
class KFoldConfig(ResamplerConfig):
    """Stratified k-fold cross-validation: every row is tested once in each repeat."""

    prefix = "Fold"
    noun = "independent folds"

    n_resamples: int = _n_resamples(least=2)
    stratify_var: str | None = _stratify_var()
    strat_n_bins: int = _strat_n_bins()
    id_strat: str | None = _id_strat()
    seed: int | None = _seed()
    n_repeats: int = option(
        1, "Draw the folds this many times. The first repeat is R's folds.", integer(1)
    )

    def options(self) -> dict[str, Any]:
        """rtemis has no `n_repeats`, so it is shown and written only where it is set."""
        return {k: v for k, v in super().options().items() if (k, v) != ("n_repeats", 1)}

    def _check_size(self, n_units: int, unit: str, n_rows: int) -> None:
        if 2 <= n_units < self.n_resamples:
            raise DataError(
                f"Cannot make {self.n_resamples:,} folds of {counted(n_units, unit)}. "
                f"Set n_resamples to {n_units} or less."
            )
        super()._check_size(n_units, unit, n_rows)

    def _draw_units(self, units: Column, random: Stream) -> Ints:
        return draws.folds(Strata.of(units, self.strat_n_bins), self.n_resamples, random)


@stored("StratSubConfig")
@frozen(kw_only=True)
class StratSubConfig(ResamplerConfig):
    """Stratified subsamples: each trains on a random share of every stratum."""

    prefix = "Subsample"
    noun = "stratified subsamples"

    n_resamples: int = _n_resamples()
    train_p: float = _train_p()
    stratify_var: str | None = _stratify_var()
    strat_n_bins: int = _strat_n_bins()
    id_strat: str | None = _id_strat()
    seed: int | None = _seed()

    def _draw_units(self, units: Column, random: Stream) -> list[Ints]:
        strata = Strata.of(units, self.strat_n_bins)
        return draws.subsamples(strata, self.n_resamples, self.train_p, random)


@stored("StratBootConfig")
@frozen(kw_only=True)
class StratBootConfig(ResamplerConfig):
    """Stratified bootstraps: stratified subsamples, topped up with copies of their own rows."""

    prefix = "StratBoot"
    noun = "stratified bootstraps"

    n_resamples: int = _n_resamples()
    stratify_var: str | None = _stratify_var()
    train_p: float = _train_p()
    strat_n_bins: int = _strat_n_bins()
    target_length: int | None = option(
        None,
        "The rows (or ids) to top up to. If unset or below the subsample's size, the table's.",
        optional(integer(1)),
    )
    id_strat: str | None = _id_strat()
    seed: int | None = _seed()

    def _draw_units(self, units: Column, random: Stream) -> list[Ints]:
        strata = Strata.of(units, self.strat_n_bins)
        subsamples = draws.subsamples(strata, self.n_resamples, self.train_p, random)
        target = self.target_length or 0
        length = target if target >= len(subsamples[0]) else len(units)
        return [draws.top_up(rows, length, random) for rows in subsamples]


@stored("BootstrapConfig")
@frozen(kw_only=True)
class BootstrapConfig(ResamplerConfig):
    """Bootstraps: each draws as many rows as there are, with replacement, and tests the rest."""

    prefix = "Bootstrap"
    noun = "bootstrap resamples"

    n_resamples: int = _n_resamples()
    id_strat: str | None = _id_strat()
    seed: int | None = _seed()

    def _draw_units(self, units: Column, random: Stream) -> list[Ints]:
        return draws.bootstraps(len(units), self.n_resamples, random)


@stored("LOOCVConfig")
@frozen(kw_only=True)
class LOOCVConfig(ResamplerConfig):
    """Leave-one-out cross-validation: one resample per row, or per group if there are groups."""

    prefix = "Fold"
    noun = "leave-one-out folds"

    def _check_size(self, n_units: int, unit: str, n_rows: int) -> None:
        if n_units > MAX_LEAVE_ONE_OUT:
            raise SizeError(
                f"Leave-one-out on {counted(n_units, unit)} would make as many resamples; the "
                f"limit is {MAX_LEAVE_ONE_OUT:,}. Use setup_KFold() instead."
            )
        super()._check_size(n_units, unit, n_rows)

    def _draw_units(self, units: Column, random: Stream) -> Ints:
        return np.arange(len(units))


@stored("RollingOriginConfig")
@frozen(kw_only=True)
class RollingOriginConfig(ResamplerConfig):
    """Splits in time: each tests one block of rows, and trains on rows that came before it.

    The rows are cut into `n_resamples + 1` blocks of about equal size, and the first is never
    tested. Rows of one time stay together.
    """

    prefix = "Origin"
    noun = "rolling origins"

    order_by: str = required("The column of dates or numbers that orders the rows.", text)
    n_resamples: int = option(5, "The number of blocks that are tested.", integer(1))
    window: float | None = option(
        None,
        "Train on only the latest span of this length: days, or the units of a numeric column.",
        optional(number(0, above=True)),
    )
    gap: float = option(
        0.0, "Leave this span unused before each test block, in the same units.", number(0)
    )

    def check_keeps_order(self, name: str) -> None:
        """It does."""

    @property
    def is_in_rtemis(self) -> bool:
        return False

    def draw(
        self,
        strata: Column,
        groups: Ints | None = None,
        *,
        seed: int | None = None,
        times: Column | None = None,
    ) -> Splits:
        if times is None:
            raise ConfigError(
                f"setup_RollingOrigin() needs times. Give train() order_by={self.order_by!r}."
            )
        self._check_size(len(times), "row", len(times))
        timeline, n = Timeline.of(times, groups), self.n_resamples
        if len(origins := timeline.origins(n, 1 / (n + 1), self.gap)) < n:
            raise timeline.too_short(n, f"Lower n_resamples{' or gap' if self.gap else ''}.")
        return Splits.of(timeline.splits(origins, self.window, self.gap), len(times), self.prefix)

    def final_rows(self, times: Column) -> Ints | None:
        return None if self.window is None else Timeline.of(times, None).before(np.inf, self.window)


def _named_positions(given: Any) -> NamedList[Ints | dict[str, Ints]]:
    if isinstance(given, str):
        raise TypeError
    if not isinstance(given, Mapping | NamedList):
        given = {f"Custom_{number}": rows for number, rows in enumerate(given, 1)}
    if not len(given):
        raise ValueError
    return NamedList.of((str(name), _resample(rows)) for name, rows in given.items())


def _resample(given: Any) -> Ints | dict[str, Ints]:
    if not isinstance(given, Mapping):
        return _positions(given)
    if given.keys() != set(Split._fields):
        raise ValueError
    return {part: _positions(given[part]) for part in Split._fields}


def _parts(resample: Ints | dict[str, Ints]) -> list[Ints]:
    """The training rows, and then the test rows if they are given."""
    return list(resample.values()) if isinstance(resample, dict) else [resample]


def _positions(given: Any) -> Ints:
    rows = np.asarray(given)
    if rows.ndim != 1 or rows.dtype.kind not in "iuf":
        raise TypeError
    if not len(rows) or not ((rows >= 0) & (rows < 2**53) & (rows == np.floor(rows))).all():
        raise ValueError
    return rows.astype(np.int64)


def _fault(split: Split, groups: Ints | None, times: Column | None) -> str | None:
    """What is wrong with a split of the caller's, and what to do."""
    train, test = split
    if not len(test):
        return "trains on every row. Leave out the rows to test on."
    if (counts := np.bincount(test)).max() > 1:
        return f"tests row {counts.argmax()} more than once. Name each test row once."
    if (leaks := np.isin(test, train)).any():
        return f"would both train and test on row {test[leaks][0]}. Put it on one side."
    if groups is not None and (leaks := np.isin(groups[test], groups[train])).any():
        return (
            f"would test row {test[leaks][0]} and train on other rows of its group. "
            "Put all the rows of a group on one side."
        )
    if times is not None and (leaks := times.values[test] <= times.values[train].max()).any():
        return (
            f"would test row {test[leaks][0]} and train on rows whose {times.name!r} is the same "
            'or later. Give each resample as {"train": earlier rows, "test": later rows}.'
        )
    return None


@stored("CustomConfig")
@frozen(eq=False)
class CustomConfig(ResamplerConfig):
    """Resamples of your own. Each is tested on the rows that you name, or else on all the rest."""

    noun = "custom resamples"

    resamples: NamedList[Ints | dict[str, Ints]] = option(
        None,  # type: ignore[arg-type]
        'Each resample\'s training rows, or its `{"train": rows, "test": rows}`. A dict\'s keys '
        "name the resamples.",
        Rule(
            "a list or dict of lists of 0-based row positions, none empty, or of "
            '{"train": rows, "test": rows}',
            _named_positions,
        ),
    )

    def check_keeps_order(self, name: str) -> None:
        """That is checked when the rows are known."""

    @property
    def is_in_rtemis(self) -> bool:
        return not any(isinstance(each, dict) for each in self.resamples)

    def draw(
        self,
        strata: Column,
        groups: Ints | None = None,
        *,
        seed: int | None = None,
        times: Column | None = None,
    ) -> Splits:
        n_rows, training, tests, has_pairs = len(strata), [], [], not self.is_in_rtemis
        for name, resample in self.resamples.items():
            train, *test = parts = _parts(resample)
            if (last := max(rows.max() for rows in parts)) >= n_rows:
                raise ConfigError(
                    f"Resample {name!r} holds row {last}, but the table has "
                    f"{counted(n_rows, 'row')}. Positions start at 0; subtract 1 from R's."
                )
            tested = test[0] if test else np.flatnonzero(np.bincount(train, minlength=n_rows) == 0)
            if fault := _fault(Split(train, tested), groups, times):
                raise ConfigError(f"Resample {name!r} {fault}")
            training.append(train)
            if has_pairs:
                tests.append(tested)
        return Splits(NamedList(self.resamples.keys(), tuple(training)), n_rows, tuple(tests))

    def among(self, positions: Ints) -> "CustomConfig":
        """For the table's rows at `positions`. A resample that is left with one side is dropped."""
        pairs = {}
        for name, resample in self.resamples.items():
            train, *test = _parts(resample)
            first, last = (np.searchsorted(np.sort(train), positions, s) for s in ("left", "right"))
            tested = np.flatnonzero(np.isin(positions, test[0]) if test else first == last)
            if len(tested) and (first < last).any():
                trained = np.arange(len(positions)).repeat(last - first)
                pairs[name] = {"train": trained, "test": tested}
        if not pairs:
            raise ConfigError(
                "No inner resample of setup_Custom() both trains and tests on rows of this "
                "training set. Its positions are the whole table's: give resamples that divide "
                "every training set, or use setup_KFold()."
            )
        return CustomConfig(NamedList.of(pairs.items()))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, CustomConfig)
            and self.resamples.keys() == other.resamples.keys()
            and self._as_lists() == other._as_lists()
        )

    def _as_lists(self) -> list[list[list[int]]]:
        return [[rows.tolist() for rows in _parts(each)] for each in self.resamples]

    def __hash__(self) -> int:
        return hash(self.resamples.keys())


setup_KFold = KFoldConfig
setup_StratSub = StratSubConfig
setup_StratBoot = StratBootConfig
setup_Bootstrap = BootstrapConfig
setup_LOOCV = LOOCVConfig
setup_RollingOrigin = RollingOriginConfig
setup_Custom = CustomConfig
