"""The fitted preprocessor."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import DataError, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.records import NamedList
from pyrtemis.core.storage import stored
from pyrtemis.data.expectations import Expectations
from pyrtemis.data.table import Schema, Table
from pyrtemis.steps.base import Step, traced, with_known_labels
from pyrtemis.steps.preprocessing.chain import Chain
from pyrtemis.steps.preprocessing.conversions import ToFactors
from pyrtemis.steps.preprocessing.encodings import IntegerCodes, OneHot
from pyrtemis.steps.preprocessing.filters import CaseFilter
from pyrtemis.steps.preprocessing.options import ColumnOptions
from pyrtemis.steps.preprocessing.scaling import Scaling
from pyrtemis.steps.preprocessing.sequence import learn_steps


@stored("Preprocessor", observed=("preprocessed",))
@frozen(eq=False)
class Preprocessor(Step):
    """What `preprocess()` or `train()` learned. `apply_preprocessor()` replays it.

    - `config`: the options, as given.
    - `preprocessed`: the transformed table, or a named list of `training`, `validation` and
      `test` tables. It is None in a model, which keeps no rows.
    - `values`: the learned values that R reports.
    - `schema`: the training columns that `steps` read. The others were `excluded` or `removed`.
    - `expected`: where `preprocess()` imputes, the columns in which a gap is no surprise.
    """

    config: ColumnOptions
    schema: Schema
    excluded: tuple[str, ...]
    removed: tuple[str, ...]
    steps: tuple[Step, ...]
    case_filters: tuple[CaseFilter, ...] = ()
    preprocessed: pd.DataFrame | NamedList[pd.DataFrame] | None = None
    expected: Expectations | None = None

    def apply(self, x: Table) -> Table:
        chain = Chain(x.select(self.schema.names))
        for step in self.steps:
            chain.apply(step)
        return _with_excluded(chain.x, x, self.excluded)

    def coded_from(self, x: Table) -> dict[str, str | None]:
        return traced(self.steps, x.select(self.schema.names))

    def ignored(self) -> tuple[str, ...]:
        return self.removed

    @property
    def values(self) -> NamedList[Any]:
        """Centers and divisors as Series, levels as dicts, and the features removed by name."""
        named = self.config.remove_features
        values: dict[str, Any] = {
            "scale_centers": None,
            "scale_coefficients": None,
            "one_hot_levels": None,
            "factor2integer_levels": None,
            "remove_features": list(named) if named else None,
        }
        for step in self.steps:
            if isinstance(step, Scaling):
                values["scale_centers"] = _named_vector(step.names, step.centers)
                values["scale_coefficients"] = _named_vector(step.names, step.coefficients)
            elif isinstance(step, OneHot | IntegerCodes):
                name = "one_hot_levels" if isinstance(step, OneHot) else "factor2integer_levels"
                values[name] = {field.name: list(field.levels) for field in step.fields} or None
        return NamedList.of(values.items())

    def __str__(self) -> str:
        items = {"config": self.config, "preprocessed": self.preprocessed, "values": self.values}
        return f"<Preprocessor>\n{listing(items)}"


def _named_vector(names: tuple[str, ...], values: Floats | None) -> "pd.Series[float] | None":
    return None if values is None or not names else pd.Series(values, list(names), copy=True)


def _with_excluded(result: Table, x: Table, excluded: tuple[str, ...]) -> Table:
    return result.append([x[name] for name in excluded if name in x])


def learn_preprocessor(
    config: ColumnOptions,
    x: Table,
    excluded: tuple[str, ...],
    removed: tuple[str, ...],
    *,
    seed: Callable[[], int],
    n_threads: int,
    weights: Floats | None = None,
) -> tuple[Preprocessor, Table]:
    """Learn from the columns that are neither excluded nor removed; transform the same rows.

    `seed` is called only by an imputer that draws at random, and only imputers read `weights`.
    """
    set_aside = (*excluded, *removed)
    kept = x.drop(set_aside) if set_aside else x
    if not kept.names:
        raise DataError(
            f"No column is left to preprocess after excluding or removing {quoted(set_aside)}. "
            "Check exclude and the remove_ options."
        )
    steps, result = learn_steps(config, kept, removed, seed, n_threads, weights)
    known = [field for step in steps if isinstance(step, ToFactors) for field in step.fields]
    schema = with_known_labels(kept.schema, known) if known else kept.schema.without_dictionaries()
    preprocessor = Preprocessor(config, schema, excluded, removed, steps)
    return preprocessor, _with_excluded(result, x, excluded)
