"""Resamples, alone or inside a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.core.arrays import Ints
from pyrtemis.core.errors import ConfigError
from pyrtemis.data.columns import DISCRETE, Column, Field, Kind
from pyrtemis.data.frames import to_table
from pyrtemis.files.configs.verbs import config_to_json
from pyrtemis.outcomes.cases import as_groups
from pyrtemis.parity.exchange import Parts, Place, table_json
from pyrtemis.parity.job import EXACT, STOPPED, Known, RJob, not_the_same
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.resampling.draws import Strata
from pyrtemis.resampling.groups import Groups
from pyrtemis.resampling.resampler import Resampler


def resampler_job(folds: Resampler, frame: pd.DataFrame) -> RJob:
    config = folds.config
    check_r_can_split(config)
    if not is_repeatable(folds):
        raise ConfigError(
            f"R cannot draw these resamples again, since {config.setup_name()}() had "
            + ("no seed. Give the config a seed." if config.repeats == 1 else "n_repeats.")
        )
    if len(frame) != folds.n_rows or frame.empty:
        raise not_the_same("x", f"it has {len(frame):,} rows, not {folds.n_rows:,}")
    [strata] = to_table(frame, [config.strata_column or frame.columns[-1]])
    groups = None if config.id_column is None else as_groups(frame, config.id_column)
    if not all(map(np.array_equal, config.draw(strata, groups).training, folds.resamples)):
        raise not_the_same("x", "the config draws other resamples from it")
    ids = [] if config.id_column == strata.name else id_columns(config.id_column, groups)
    request: dict[str, Any] = {
        "package": "rtemis",
        "job": "resample",
        "x": table_json([*ids, strata]),
        "resampler": config_to_json(config),
    }
    known = list(known_of_folds(folds, strata, groups))
    return RJob(request, fold_parts(folds), {"folds": EXACT}, known, [])


def check_r_can_split(config: ResamplerConfig | None) -> None:
    if config is not None and not config.is_in_rtemis:
        raise ConfigError(
            f"R cannot repeat these {config.noun}, since rtemis tests on all the rows that it does "
            "not train on. Compare one of them, as a model with dat_test."
        )


def is_repeatable(folds: Resampler) -> bool:
    return (
        folds.config.options().get("seed", "needs none") is not None and folds.config.repeats == 1
    )


def id_columns(name: str | None, groups: Ints | None) -> list[Column]:
    if name is None or groups is None:
        return []
    return [Column(Field(name, Kind.INTEGER), groups.astype(float))]


def fold_parts(folds: Resampler) -> Parts:
    pairs = folds.resamples.items()
    return {Place("folds", name, "training rows"): pd.Series(rows + 1) for name, rows in pairs}


def known_of_folds(folds: Resampler, strata: Column, groups: Ints | None) -> Iterator[Known]:
    return (Known(text, ("folds", STOPPED)) for text in _conditions(folds, strata, groups))


def _conditions(folds: Resampler, strata: Column, groups: Ints | None) -> Iterator[str]:
    options = folds.config.options()
    if groups is not None:
        grouped = Groups.of(groups)
        firsts, strata = strata.take(grouped.first_rows), grouped.strata(strata)
        if strata.kind in DISCRETE and not np.array_equal(
            firsts.as_factor().values, strata.as_factor().values
        ):
            yield "A group's stratum is its rarest class here, and its first row's class in R."
        if "Boot" in folds.type:
            yield "An id that a bootstrap draws twice appears twice here, and once in R."
    # Among n rows, n! / n^n of bootstraps leave none out: one in a million at 16.
    if folds.type == "Bootstrap" and len(strata) < 16:
        yield "A bootstrap that leaves no row to test on is drawn again here, and kept in R."
    if "strat_n_bins" not in options:
        return
    sizes = Strata.of(strata, options["strat_n_bins"]).sizes
    if len(sizes) == 1:
        yield "There is one stratum. Here the resamples are then unstratified, and R fails."
    if strata.is_missing().any():
        yield f"Missing values of {strata.name!r} form a stratum here. R never tests those rows."
    counts = strata.as_factor().level_counts() if strata.kind in DISCRETE else np.ones(1)
    if len(counts) > options["strat_n_bins"] or not counts.all():
        yield (
            f"Each level of {strata.name!r} is a stratum here, as in rtemis 1.4. Version 1.3.7 "
            "merges levels if some are unused, or if they outnumber strat_n_bins."
        )
    if folds.type == "KFold" and sizes.max() < options["n_resamples"]:
        yield "Every stratum has fewer rows than there are folds, so R can leave a fold empty."
    shares = options.get("train_p", 0) * sizes
    if (np.floor(shares) != np.floor(shares.round(9))).any():
        yield "train_p of a stratum is a whole number of rows, which R rounds down by one."
    if folds.type == "StratBoot" and np.floor(shares).sum() == 1:
        yield "A subsample of one row is topped up with its copies here, and with other rows in R."
