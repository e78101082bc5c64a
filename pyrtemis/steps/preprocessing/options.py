"""The options that `setup_Preprocessor` and `setup_SupervisedPreprocessor` share."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from attrs import Factory, frozen

from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, suggestion
from pyrtemis.core.options import (
    Rule,
    by_name,
    choice,
    either,
    flag,
    integer,
    many,
    number,
    option,
    optional,
    text,
)
from pyrtemis.data.dtypes import label_of
from pyrtemis.steps.preprocessing.fills import STATISTICS
from pyrtemis.steps.preprocessing.holidays import HOLIDAY_NAMES

MAX_BINS = 10_000
IMPUTERS = choice("missRanger", "micePMM", "meanMode")

_FOREST_DEFAULTS = {"pmm.k": 3.0, "maxiter": 10.0, "num.trees": 500.0}
_DESCRIPTIONS = {
    "complete-case filtering": "complete_cases",
    "high-missingness feature removal": "remove_features_thres",
    "high-missingness case removal": "remove_cases_thres",
    "imputation": "impute",
    "type conversion": "integer2factor integer2numeric logical2factor logical2numeric "
    "numeric2factor character2factor factor2integer",
    "centering": "center",
    "scaling": "scale",
    "constant-feature removal": "remove_constants",
    "duplicate removal": "remove_duplicates",
    "manual feature removal": "remove_features",
    "one-hot encoding": "one_hot",
    "date feature extraction": "add_date_features",
}


def _parse_forest_params(value: object) -> dict[str, float]:
    given = by_name(integer(0)).parse(value)
    params = _FOREST_DEFAULTS | {name.replace("_", "."): n for name, n in given.items()}
    if params.keys() != _FOREST_DEFAULTS.keys() or not (params["maxiter"] and params["num.trees"]):
        raise ValueError
    # R holds them as doubles, and prints them so.
    return {name: float(n) for name, n in params.items()}


def _parse_level(value: Any) -> str:
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        raise TypeError
    return label_of(value)


def _parse_levels(value: object) -> tuple[str, ...]:
    labels: tuple[str, ...] = many(Rule("a label", _parse_level)).parse(value)
    if not labels or len(set(labels)) < len(labels):
        raise ValueError
    return labels


def _parse_numeric_levels(value: object) -> tuple[str, ...]:
    labels = _parse_levels(value)
    if not all(math.isfinite(float(label)) for label in labels):
        raise ValueError
    return labels


def _parse_bin_count(value: object) -> int:
    if (count := integer(0, MAX_BINS).parse(value)) == 1:
        raise ValueError
    return int(count)


def _named_vector(rule: Rule) -> Rule:
    named = by_name(rule)
    return optional(Rule(named.expects, lambda value: pd.Series(named.parse(value), dtype=float)))


_forest_params = Rule(
    "a dict with any of 'pmm.k' (0 or more), 'maxiter' and 'num.trees' (1 or more)",
    _parse_forest_params,
)
_levels_by_name = optional(by_name(Rule("a list of distinct labels", _parse_levels)))
_bin_count = Rule(f"0, or a whole number from 2 to {MAX_BINS:,}", _parse_bin_count)


@frozen(kw_only=True, eq=False)
class ColumnOptions(Config):
    """The steps that give one row for each row."""

    missingness: bool = option(
        False, "Add a factor `<feature>_missing` for each feature with gaps in training.", flag
    )
    impute: bool = option(False, "Fill missing values. Dates are left alone.", flag)
    impute_type: str = option(
        "missRanger", "Fill from random forests, linear models, or the mean and mode.", IMPUTERS
    )
    impute_missRanger_params: Mapping[str, float] = option(
        _FOREST_DEFAULTS, "Donors per value, most rounds, and trees per forest.", _forest_params
    )
    impute_discrete: str = option(
        "get_mode",
        "The fill of integers, rounded. Factors, text and logicals always take the mode.",
        choice(*STATISTICS),
    )
    impute_continuous: str = option("mean", "The fill of doubles.", choice(*STATISTICS))
    integer2factor: bool = option(False, "Convert integers to factors.", flag)
    integer2numeric: bool = option(False, "Convert integers to doubles.", flag)
    logical2factor: bool = option(False, "Convert logicals to factors.", flag)
    logical2numeric: bool = option(False, "Convert logicals to 0 and 1.", flag)
    numeric2factor: bool = option(False, "Convert doubles and integers to factors.", flag)
    numeric2factor_levels: Sequence[str | float] | None = option(
        None,
        "The levels for `numeric2factor`. Other values become missing.",
        optional(Rule("a list of distinct numbers", _parse_numeric_levels)),
    )
    numeric_cut_n: int = option(0, "Cut numbers into this many bins of equal width.", _bin_count)
    numeric_cut_labels: bool = option(False, "Label those bins by interval, not by number.", flag)
    numeric_quant_n: int = option(
        0, "Cut numbers at this many quantiles, which gives one bin fewer.", _bin_count
    )
    numeric_quant_NAonly: bool = option(
        False, "Cut at quantiles only the features with gaps in training.", flag
    )
    unique_len2factor: int = option(
        0, "If above 1, convert features with at most this many values to factors.", integer(0)
    )
    character2factor: bool = option(False, "Convert text to factors.", flag)
    factorNA2missing: bool = option(False, "Make a level of a factor's missing values.", flag)
    factorNA2missing_level: str = option("missing", "The label of that level.", text)
    factor2integer: bool = option(False, "Replace factors by their codes.", flag)
    factor2integer_startat0: bool = option(True, "Count those codes from 0, not from 1.", flag)
    factor2integer_levels: Mapping[str, Sequence[Any]] | None = option(
        None, "Levels to code, in place of a feature's own.", _levels_by_name
    )
    scale: bool = option(False, "Divide numeric features by their spread.", flag)
    center: bool = option(
        Factory(lambda self: self.scale, takes_self=True),
        "Subtract the mean from numeric features. Follows `scale` unless given.",
        flag,
    )
    scale_centers: pd.Series[float] | Mapping[str, float] | None = option(
        None, "Centers to use in place of the training means.", _named_vector(number())
    )
    scale_coefficients: pd.Series[float] | Mapping[str, float] | None = option(
        None,
        "Divisors to use in place of the training spreads.",
        _named_vector(number(0, above=True)),
    )
    remove_constants: bool = option(False, "Drop features that are constant in training.", flag)
    remove_constants_skip_missing: bool = option(
        True, "Count a feature with one value and some gaps as constant.", flag
    )
    remove_features: Sequence[str] | None = option(None, "Features to drop.", optional(many(text)))
    one_hot: bool = option(False, "Replace each factor by one 0/1 column per level.", flag)
    one_hot_levels: Mapping[str, Sequence[Any]] | None = option(
        None, "Levels to encode, in place of a feature's own.", _levels_by_name
    )
    add_date_features: bool = option(False, "Add the `date_features` of each date.", flag)
    date_features: Sequence[str] = option(
        ("weekday", "month", "year"),
        "The parts of a date to add.",
        many(choice("weekday", "month", "year")),
    )
    add_holidays: bool = option(False, "Add a factor `<feature>_holidays` for each date.", flag)
    holidays: Sequence[str] = option(
        ("USLaborDay", "NewYearsDay", "ChristmasDay"),
        "The holidays, by their names in R's timeDate.",
        many(text),
    )
    exclude: Sequence[int | str] | int | None = option(
        None,
        "Columns to leave as they are and put last, by 0-based position or by name.",
        optional(many(either(integer(0), text))),
    )

    def __attrs_post_init__(self) -> None:
        for name in self.holidays:
            if name not in HOLIDAY_NAMES:
                raise ConfigError(
                    f"holidays has no rule for {name!r}. {suggestion(name, HOLIDAY_NAMES)}"
                )

    def describe(self) -> list[str]:
        """The active steps, in R's words and order."""
        options = self.options()
        return [
            words for words, names in _DESCRIPTIONS.items() if any(map(options.get, names.split()))
        ]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._comparable() == other._comparable()

    def _comparable(self) -> list[object]:
        """The options, with each Series as a dict, since `==` on a Series gives no one answer."""
        values = self.options().values()
        return [value.to_dict() if isinstance(value, pd.Series) else value for value in values]
