"""The order of the steps, which is R's."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, suggestion
from pyrtemis.data.columns import NUMERIC, Kind
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Table
from pyrtemis.steps.base import Step
from pyrtemis.steps.preprocessing.chain import Chain
from pyrtemis.steps.preprocessing.chained import learn_forest_imputer, learn_linear_imputer
from pyrtemis.steps.preprocessing.conversions import (
    ToDoubles,
    few_valued,
    learn_factors,
    learn_given_levels,
)
from pyrtemis.steps.preprocessing.cuts import learn_equal_cuts, learn_quantile_cuts
from pyrtemis.steps.preprocessing.dates import Holidays, learn_date_features
from pyrtemis.steps.preprocessing.encodings import IntegerCodes, OneHot, encoded_fields
from pyrtemis.steps.preprocessing.fills import (
    learn_indicators,
    learn_label_fills,
    learn_missing_level,
    learn_number_fills,
)
from pyrtemis.steps.preprocessing.options import ColumnOptions
from pyrtemis.steps.preprocessing.scaling import learn_scaling


class _Sequence(Chain):
    """The steps learned so far, and the training rows as those steps leave them."""

    def __init__(self, config: ColumnOptions, x: Table, removed: Collection[str]) -> None:
        super().__init__(x)
        self.config, self.removed = config, removed
        self.steps: list[Step] = []

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.apply(step)

    def names(self, kinds: Collection[Kind]) -> tuple[str, ...]:
        return tuple([field.name for field in self.x.schema if field.kind in kinds])

    def given(self, option: str) -> dict[str, Any]:
        """An option that holds values by column, less those of columns that were removed."""
        if (values := getattr(self.config, option)) is None:
            return {}
        given = {name: value for name, value in values.items() if name not in self.removed}
        for name in given:
            if name not in self.x:
                raise ConfigError(
                    f"{option} names {name!r}, which is not a feature at that step. "
                    f"{suggestion(name, self.x.names)} "
                    "To replay a fitted preprocessor, use apply_preprocessor()."
                )
        return given


def learn_steps(
    config: ColumnOptions,
    x: Table,
    removed: Collection[str],
    seed: Callable[[], int],
    n_threads: int,
    weights: Floats | None,
) -> tuple[tuple[Step, ...], Table]:
    """Learn each step from the rows as the steps before it leave them."""
    run = _Sequence(config, x, removed)
    if config.add_date_features:
        run.add(learn_date_features(run.x, config.date_features))
    if config.add_holidays:
        run.add(Holidays(tuple(config.holidays)))
    _convert_types(run, config)
    if config.numeric_cut_n:
        run.add(learn_equal_cuts(run.x, config.numeric_cut_n, config.numeric_cut_labels))
    if config.numeric_quant_n:
        run.add(learn_quantile_cuts(run.x, config.numeric_quant_n, config.numeric_quant_NAonly))
    if config.factorNA2missing:
        run.add(learn_missing_level(run.x, config.factorNA2missing_level, imputed=config.impute))
    coded = set()
    if config.factor2integer:
        fields = encoded_fields(run.x, run.given("factor2integer_levels"))
        run.add(IntegerCodes(fields, 0 if config.factor2integer_startat0 else 1))
        coded = {field.name for field in fields}
    if config.missingness:
        run.add(learn_indicators(run.x))
    if config.impute:
        _impute(run, seed, n_threads, weights)
    if config.scale or config.center:
        centers = run.given("scale_centers") or ({} if config.center else None)
        coefficients = run.given("scale_coefficients") or ({} if config.scale else None)
        run.add(learn_scaling(run.own_numbers(), coded, centers, coefficients))
    if config.one_hot and (fields := encoded_fields(run.x, run.given("one_hot_levels"))):
        run.add(OneHot(fields))
    return tuple(run.steps), run.x


def _convert_types(run: _Sequence, config: ColumnOptions) -> None:
    if config.integer2factor:
        run.add(learn_factors(run.x.of_kind({Kind.INTEGER})))
    if config.logical2factor:
        run.add(learn_factors(run.x.of_kind({Kind.LOGICAL})))
    if config.numeric2factor and config.numeric2factor_levels:
        run.add(learn_given_levels(run.x, config.numeric2factor_levels))
    elif config.numeric2factor:
        run.add(learn_factors(run.x.of_kind(NUMERIC)))
    if config.character2factor:
        texts = run.x.of_kind({Kind.CHARACTER})
        if config.one_hot and not (config.factor2integer or config.one_hot_levels):
            # Sorting a million labels would hold up the refusal for seconds.
            widths = {text.name: int(np.count_nonzero(text.level_counts())) for text in texts}
            check_cells("one-hot table", run.x.n_rows, dict.fromkeys(run.x.names, 1) | widths)
        run.add(learn_factors(texts))
    if config.unique_len2factor > 1:
        run.add(learn_factors(few_valued(run.x, config.unique_len2factor)))
    if config.integer2numeric:
        run.add(ToDoubles(run.names({Kind.INTEGER})))
    if config.logical2numeric:
        run.add(ToDoubles(run.names({Kind.LOGICAL})))


def _impute(
    run: _Sequence, seed: Callable[[], int], n_threads: int, weights: Floats | None
) -> None:
    """The mean and mode come last in any case, for the columns that no model can predict."""
    x, config = run.own_numbers(), run.config
    weights = weights / weights.mean() if weights is not None and np.ptp(weights) else None
    if config.impute_type == "missRanger":
        run.add(
            learn_forest_imputer(x, weights, config.impute_missRanger_params, seed(), n_threads)
        )
    elif config.impute_type == "micePMM":
        run.add(learn_linear_imputer(x, weights, seed()))
    run.add(learn_label_fills(x, weights))
    run.add(learn_number_fills(x, weights, config.impute_discrete, config.impute_continuous))
