"""A preprocessor, alone or inside a model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.applying.steps import apply_preprocessor
from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.core.records import NamedList
from pyrtemis.data.columns import DISCRETE, FACTORS, NUMERIC, R_CLASSES, TIMES, Kind
from pyrtemis.data.frames import to_table, to_table_like
from pyrtemis.data.table import Table
from pyrtemis.files.configs.verbs import config_to_json
from pyrtemis.parity.exchange import Parts, Place, table_json
from pyrtemis.parity.job import (
    ARITHMETIC,
    STOPPED,
    Known,
    RJob,
    levels_part,
    not_the_same,
    table_parts,
)
from pyrtemis.steps.preprocessing.options import ColumnOptions
from pyrtemis.steps.preprocessing.preprocessor import Preprocessor

RANDOM_FILLS = "missRanger and micePMM fill at random, so they agree with R only statistically."

_LEARNED_ANEW = {
    **dict.fromkeys(["remove_constants", "remove_features_thres", "missingness"], frozenset(Kind)),
    **dict.fromkeys(["remove_duplicates", "unique_len2factor"], frozenset(Kind)),
    **dict.fromkeys(["numeric_cut_n", "numeric_quant_n", "numeric2factor"], NUMERIC),
    "integer2factor": frozenset({Kind.INTEGER}),
    "logical2factor": frozenset({Kind.LOGICAL}),
    "character2factor": frozenset({Kind.CHARACTER}),
    "factorNA2missing": DISCRETE,
    "add_date_features": TIMES,
}
"""The options that R estimates again from new rows, with the kinds of column that they touch."""


def preprocessor_job(fitted: Preprocessor, frame: pd.DataFrame, test: pd.DataFrame | None) -> RJob:
    results = {"training rows": _checked_result(fitted, frame)}
    x, new = to_table(frame), None
    if test is not None:
        new = to_table_like(test, x.schema, "dat_test")
        results["test rows"] = apply_preprocessor(fitted, test, verbosity=0)
    parts = learned_parts("", fitted)
    for stage, result in results.items():
        parts |= _result_parts(stage, to_table(result))
    request = {
        "package": "rtemis",
        "job": "preprocess",
        "x": table_json(x),
        "dat_test": None if new is None else table_json(new),
        "config": config_json(fitted.config, x.names),
    }
    known = [
        *known_of_training(fitted.config, x, ("preprocessing", "training rows")),
        *([] if new is None else known_of_new_rows(fitted.config, new, "test rows")),
    ]
    random = fills_at_random(fitted.config)
    tolerances: dict[str, float | None]
    tolerances = dict.fromkeys(["preprocessing", *results], None if random else ARITHMETIC)
    return RJob(request, parts, tolerances, known, [RANDOM_FILLS] * random)


def _checked_result(fitted: Preprocessor, frame: pd.DataFrame) -> pd.DataFrame:
    if (result := fitted.preprocessed) is None:
        raise ConfigError("This preprocessor belongs to a model. Compare the model.")
    if isinstance(result, NamedList):
        result = result["training"]
    again, known = apply_preprocessor(fitted, frame, verbosity=0), {*result, *fitted.removed}
    if others := [name for name in frame if name not in known and name not in fitted.schema]:
        raise not_the_same("x", f"it has the further columns {quoted(others)}")
    replayed, kept = (pd.util.hash_pandas_object(table, index=False) for table in (again, result))
    # Duplicates are dropped only in training, so then the replay has more rows.
    thinned = fitted.config.options().get("remove_duplicates")
    if not (kept.isin(replayed).all() if thinned else np.array_equal(kept, replayed)):
        raise not_the_same("x", "the preprocessor makes another table of it")
    return result


def _result_parts(stage: str, result: Table) -> Parts:
    types = {field.name: R_CLASSES[field.kind] for field in result.schema}
    levels = {column.name: column.levels for column in result.of_kind(FACTORS)}
    return {
        Place(stage, "layout", "types"): pd.Series(types, dtype=object),
        **dict(levels_part(Place(stage, "layout", "levels"), levels)),
        **table_parts(stage, result),
    }


def config_json(config: ColumnOptions, names: Sequence[str]) -> dict[str, Any]:
    """R excludes columns only by position."""
    if isinstance(config.exclude, Iterable):
        at = [names.index(item) if isinstance(item, str) else item for item in config.exclude]
        config = evolve(config, exclude=at)
    return config_to_json(config)


def learned_parts(fit: str, fitted: Preprocessor) -> Parts:
    parts: Parts = {}
    for name, values in fitted.values.items():
        if isinstance(values, pd.Series):
            parts[Place("preprocessing", fit, name)] = values
        elif isinstance(values, dict):
            parts.update(levels_part(Place("preprocessing", fit, name), values))
    return parts


def fills_at_random(config: ColumnOptions) -> bool:
    return config.impute and config.impute_type != "meanMode"


def known_of_training(config: ColumnOptions, x: Table, stages: tuple[str, ...]) -> Iterator[Known]:
    """The documented differences in what is learned from these rows."""
    numbers, stages = x.of_kind(NUMERIC), (*stages, STOPPED)
    flat = [c.name for c in numbers if len(np.unique(c.values[~c.is_missing()])) < 2]
    infinite = [c.name for c in numbers if np.isinf(c.values).any()]
    gaps = [c for c in x if c.is_missing().any()]
    partial = [
        given
        for given in (config.scale_centers, config.scale_coefficients)
        if given is not None and len(given) < len(numbers)
    ]
    conditions = {
        f"Scaling a column that does not vary ({quoted(flat)}) gives NaN in R, and not here.": (
            config.scale and flat
        ),
        f"Means and spreads skip the infinite values of {quoted(infinite)} here, and not in R.": (
            infinite and (config.scale or config.center or config.impute)
        ),
        "unique_len2factor counts a missing value as a value in R, and not here.": any(
            len(np.unique(c.values[~c.is_missing()])) == config.unique_len2factor for c in gaps
        ),
        "R's quantile cut takes the value of a constant column for a number of bins.": (
            config.numeric_quant_n and flat
        ),
        "numeric_cut_labels=True fails in R.": config.numeric_cut_n and config.numeric_cut_labels,
        "Centers or divisors for only some columns fail in R.": partial,
        "impute_discrete is rounded here, and factors always take the mode.": (
            config.impute and gaps and config.impute_discrete != "get_mode"
        ),
        "factorNA2missing reuses a level that has its label here, and fails in R.": (
            config.factorNA2missing and any(config.factorNA2missing_level in c.levels for c in gaps)
        ),
        "logical2factor always gives both levels here, and only those that occur in R.": (
            config.logical2factor
            and any(not c.as_factor().level_counts().all() for c in x.of_kind({Kind.LOGICAL}))
        ),
        "A datetime gets date features and holidays here, and none in R.": (
            (config.add_date_features or config.add_holidays) and x.of_kind({Kind.DATETIME})
        ),
    }
    return (Known(text, stages) for text, is_met in conditions.items() if is_met)


def known_of_new_rows(config: ColumnOptions, new: Table, stage: str) -> Iterator[Known]:
    """The documented differences in how other rows are then transformed."""
    if config.impute and any(column.is_missing().any() for column in new):
        text = (
            "Gaps in test rows are filled from the training rows here, and from the test rows in R."
        )
        yield Known(text, (stage, STOPPED))
    for name, kinds in _LEARNED_ANEW.items():
        if config.options().get(name) and new.of_kind(kinds):
            text = f"{name} is decided by the training rows here, and anew by the test rows in R."
            yield Known(text, (stage, STOPPED))
