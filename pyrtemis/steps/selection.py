"""Selecting the features that are most associated with the outcome, one feature at a time."""

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from attrs import Factory, evolve, frozen

from pyrtemis.base_r import association
from pyrtemis.base_r.adjusting import ADJUSTMENTS, p_adjust
from pyrtemis.base_r.association import Association
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import ConfigError, DataError, DataTypeError, counted, listed, quoted
from pyrtemis.core.notices import DataWarning, warn
from pyrtemis.core.options import (
    Candidates,
    choice,
    either,
    function,
    integer,
    number,
    option,
    optional,
)
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Field, Kind
from pyrtemis.data.frames import to_frame, to_series
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig
from pyrtemis.steps.chance import Chance

_CELLS_PER_BLOCK = 300_000
_CLEAR = 0.01
"""The Bonferroni-adjusted p-value below which a feature is ranked by its strength."""
_METHODS = {
    "auto": "association with the outcome",
    "t_test": "Welch's t-test",
    "f_test": "the F-test",
    "chi_squared": "the chi-squared test",
    "correlation": "correlation",
}
_Test = Callable[[Any, Any, Floats], Association]
_TESTS: dict[tuple[str, str], dict[str, _Test]] = {
    ("numeric", "binary"): {
        "t_test": association.t_test,
        "f_test": association.f_test_by_class,
        "correlation": association.correlation_test,
    },
    ("numeric", "multiclass"): {"f_test": association.f_test_by_class},
    ("numeric", "numeric"): {
        "correlation": association.correlation_test,
        "f_test": association.f_test_of_slope,
    },
    ("categorical", "binary"): {"chi_squared": association.chi_squared_test},
    ("categorical", "multiclass"): {"chi_squared": association.chi_squared_test},
    ("categorical", "numeric"): {"f_test": association.f_test_by_level},
}
"""The tests for each kind of feature and of outcome. The first is the default."""
_OUTCOMES = {NumericOutcome: "numeric", BinaryOutcome: "binary", MulticlassOutcome: "multiclass"}


@stored("Selection")
@frozen(eq=False)
class Selection(Step):
    """The features that were selected, and every feature's score. Both come best first."""

    selected: tuple[str, ...]
    features: tuple[str, ...]
    tests: tuple[str, ...]
    statistics: Floats
    p_values: Floats
    p_adjusted: Floats

    @property
    def scores(self) -> pd.DataFrame:
        """A row per feature: `test`, `statistic`, `p_value`, `p_adjusted` and `selected`."""
        features = pd.Index(self.features, name="feature")
        columns = {
            "test": list(self.tests),
            "statistic": self.statistics,
            "p_value": self.p_values,
            "p_adjusted": self.p_adjusted,
            "selected": features.isin(self.selected),
        }
        return pd.DataFrame(columns, features)

    def apply(self, x: Table) -> Table:
        return x.select(self.selected)

    def ignored(self) -> set[str]:
        return {*self.features}.difference(self.selected)

    def __str__(self) -> str:
        total = counted(len(self.features), "feature")
        return f"<Selection>\n{len(self.selected):,} of {total}: {listed(self.selected, 10)}"


@stored("FeatureSelectionConfig")
@frozen(kw_only=True)
class FeatureSelectionConfig(StepConfig):
    """Keep the features most associated with the outcome, in `train(selection_config=)`.

    Features are ranked by p-value. A missing value leaves its case out of that feature's test,
    and a feature that cannot be tested, such as a constant, is never selected.
    """

    method: str | Callable[..., Any] = option(
        "auto",
        "The test. `auto` picks one to suit each feature and the outcome, and allows for "
        "rare classes, weights, groups and time order. A function gets the "
        "features and the outcome, as a DataFrame and a Series, and returns a score per feature "
        "(higher is better), or a tuple of scores and p-values.",
        either(choice(*_METHODS), function),
        tunable=True,
    )
    p_limit: float | None = option(
        None,
        "Keep only features whose adjusted p-value is at most this.",
        optional(number(0, 1, above=True)),
        tunable=True,
    )
    k: int | None = option(
        Factory(lambda self: 10 if self.p_limit is None else None, takes_self=True),
        "Keep at most this many features. By default 10, or all that meet `p_limit`.",
        optional(integer(1)),
        tunable=True,
    )
    p_adjust: str = option(
        "none",
        "The adjustment for multiple tests, as in R's `p.adjust()`.",
        choice(*ADJUSTMENTS),
        tunable=True,
    )

    def describe(self) -> str:
        """What is selected, in words: `the top 10 features by Welch's t-test`."""
        words = "the features" if self.k is None else f"the top {_in_words(self.k)} features"
        words = "the top feature" if self.k == 1 else words
        if self.p_limit is not None:
            adjusted = "" if self.p_adjust == "none" else f"{_in_words(self.p_adjust)}-adjusted "
            words += f" with {adjusted}p <= {_in_words(self.p_limit)}"
        return f"{words} by {_in_words(self.method)}"

    def told(self, step: Any) -> Telling:
        # There may have been fewer than k to choose from.
        words = (evolve(self, k=len(step.selected)) if self.p_limit is None else self).describe()
        return Telling(f"▽ Selected {words}.", f"Selection kept {words}.")

    def learn(self, cases: Cases, context: Context) -> tuple[Selection, Table]:
        x, cases = cases.x, evolve(cases, y=cases.outcome.response).weighing()
        if isinstance(self.method, str):
            names, tests, result, order = _tested(self.method, cases)
            usable = ~np.isnan(result.p_value)
        else:
            names, tests, result = self._scored(self.method, cases)
            order = np.argsort(-result.statistic, kind="stable")
            usable = ~np.isnan(result.statistic)
        adjusted = p_adjust(result.p_value, self.p_adjust)
        chosen = self._chosen(order[usable[order]], adjusted, cases)
        ranks = order.tolist()
        selection = Selection(
            tuple([names[i] for i in chosen.tolist()]),
            tuple([names[i] for i in ranks]),
            tuple([tests[i] for i in ranks]),
            result.statistic[order],
            result.p_value[order],
            adjusted[order],
        )
        return selection, selection.apply(x)

    def _chosen(self, ranked: Ints, adjusted: Floats, cases: Cases) -> Ints:
        if not len(ranked):
            raise DataError(
                f"None of {quoted(cases.x.names)} can be scored against {cases.outcome.name!r} in "
                f"these {counted(cases.n_rows, 'row')}. Both must vary, and a t-test needs 2 "
                "cases of each class."
            )
        passing = ranked if self.p_limit is None else ranked[adjusted[ranked] <= self.p_limit]
        if not len(passing):
            warn(
                DataWarning,
                "No feature met p_limit, so only the best was kept. Raise p_limit, or set k in "
                "its place.",
            )
            return ranked[:1]
        return passing[: self.k]

    def _scored(
        self, score: Callable[..., Any], cases: Cases
    ) -> tuple[list[str], list[str], Association]:
        """Call the user's function, on copies."""
        names, index = list(cases.x.names), pd.RangeIndex(cases.n_rows)
        weights = {} if cases.weights is None else {"weights": cases.weights.copy()}
        if weights and "weights" not in signature(score).parameters:
            raise ConfigError(
                f"The cases are weighted, but {_in_words(score)} takes no weights. "
                "Give it an argument named weights, or use a built-in method."
            )
        x = to_frame(evolve(cases.x, numbers=cases.x.numbers.copy()), index)
        returned = score(x, to_series(cases.outcome, index), **weights)
        if not (isinstance(returned, tuple) and len(returned) == 2 and np.ndim(returned[0])):
            if self.p_limit is not None:
                raise ConfigError(
                    f"p_limit needs p-values, but {_in_words(score)} gives only scores. "
                    "Return a tuple of scores and p-values, or set k instead."
                )
            returned = returned, np.full(len(names), np.nan)
        scores, p_values = (_per_feature(values, names, score) for values in returned)
        return names, [_in_words(score)] * len(names), Association(scores, p_values, scores)


def _in_words(value: object) -> str:
    if isinstance(value, Candidates):
        return " or ".join(map(_in_words, value.values))
    if callable(value):
        return f"{getattr(value, '__name__', type(value).__name__)}()"
    return _METHODS.get(str(value), str(value))


def _per_feature(values: Any, names: list[str], score: Callable[..., Any]) -> Floats:
    if isinstance(values, dict):
        values = pd.Series(values)
    if isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex):
        values = values.reindex(names)
    try:
        return np.asarray(values, dtype=np.float64).reshape(len(names))
    except (TypeError, ValueError):
        raise ConfigError(
            f"{_in_words(score)} must return a number for each of the "
            f"{counted(len(names), 'feature')}, in their order or in a Series by name."
        ) from None


def _tested(method: str, cases: Cases) -> tuple[list[str], list[str], Association, Ints]:
    """Each feature's name, the name of its test, the results, and their order from the best."""
    outcome = _OUTCOMES[type(cases.outcome)]
    weights = np.ones(cases.n_rows) if cases.weights is None else cases.weights
    names: list[str] = []
    tests: list[str] = []
    results, chance = [np.empty((4, 0))], Chance(cases, weights)
    for kind, fields, block in _blocks(cases.x, method):
        suited = _TESTS[kind, outcome]
        test = next(iter(suited)) if method == "auto" else method
        if test not in suited:
            raise DataTypeError(
                f"method={method!r} cannot test the {kind} {quoted(f.name for f in fields)} "
                f"against the {outcome} outcome {cases.outcome.name!r}. Use {quoted(suited)}, or "
                "leave method out to give each feature the test that suits it."
            )
        result = suited[test](block, cases.outcome.values, weights)
        undefined = np.flatnonzero(~np.isfinite(result.statistic))
        if len(rows := undefined[np.isinf(block[undefined]).any(axis=1)]):
            raise DataError(
                f"Feature selection cannot test the infinite values in "
                f"{quoted(fields[row].name for row in rows)}. Replace them, for example with NaN."
            )
        raised = result.p_value
        if method == "auto":
            result, raised = chance.allowed_for(test, block, result)
        results.append(np.array([result.statistic, result.p_value, result.evidence, raised]))
        names += [field.name for field in fields]
        tests += [test] * len(fields)
    statistics, nominal, evidence, p_values = np.hstack(results)
    # Once chance is ruled out, a strong feature of the group predicts better than a weak one of
    # the row, though fewer cases attest it.
    is_clear = p_values * len(names) <= _CLEAR
    order = np.lexsort((-evidence, np.where(is_clear, nominal, p_values)))
    return names, tests, Association(statistics, p_values, evidence), order


def _blocks(x: Table, method: str) -> Iterator[tuple[str, tuple[Field, ...], Any]]:
    """The numeric features, then the categorical ones, in blocks that stay in cache."""
    if method in ("auto", "chi_squared"):
        x = x.replace(column.as_factor() for column in x.of_kind({Kind.LOGICAL}))
    step = max(_CELLS_PER_BLOCK // x.n_rows, 1)
    for kind, fields, block in (
        ("numeric", x.schema.number_fields, x.numbers),
        ("categorical", x.schema.code_fields, x.codes),
    ):
        for start in range(0, len(fields), step):
            yield kind, fields[start : start + step], block[start : start + step]


setup_FeatureSelection = FeatureSelectionConfig
