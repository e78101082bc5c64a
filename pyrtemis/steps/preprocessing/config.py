"""`setup_Preprocessor` and `setup_SupervisedPreprocessor`."""

from __future__ import annotations

from functools import partial
from typing import Any

from attrs import Attribute, fields_dict, frozen

from pyrtemis.core.options import flag, number, option, optional
from pyrtemis.core.records import Telling
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.steps.base import Step, StepConfig
from pyrtemis.steps.preprocessing.filters import (
    constant_features,
    named_columns,
    unfillable_features,
)
from pyrtemis.steps.preprocessing.options import IMPUTERS, ColumnOptions
from pyrtemis.steps.preprocessing.preprocessor import Preprocessor, learn_preprocessor

_share = optional(number(0, 1, above=True))
_STANDS_BEFORE = {
    "complete_cases": "missingness",
    "remove_features_thres": "missingness",
    "remove_cases_thres": "missingness",
    "impute_type": "impute_missRanger_params",
    "remove_duplicates": "remove_features",
}


def _in_r_order(_: type, specs: list[Attribute[Any]]) -> list[Attribute[Any]]:
    """Put a class's own options among the inherited ones, where R prints them."""
    place = {spec.name: float(position) for position, spec in enumerate(specs)}
    place |= {name: place[following] - 0.5 for name, following in _STANDS_BEFORE.items()}
    return sorted(specs, key=lambda spec: place[spec.name])


@stored("PreprocessorConfig")
@frozen(kw_only=True, eq=False, field_transformer=_in_r_order)
class PreprocessorConfig(ColumnOptions):
    """The steps of `preprocess()`. With the defaults, a table is left as it is.

    For `train()`, use `setup_SupervisedPreprocessor`.
    """

    complete_cases: bool = option(False, "Drop cases with any missing value.", flag)
    remove_features_thres: float | None = option(
        None, "Drop features missing in at least this share of training cases.", _share
    )
    remove_cases_thres: float | None = option(
        None, "Drop cases missing at least this share of features.", _share
    )
    remove_duplicates: bool = option(
        False,
        "Drop training cases that repeat another, in the columns that are not excluded.",
        flag,
    )


@stored("SupervisedPreprocessorConfig")
@frozen(kw_only=True, eq=False, field_transformer=_in_r_order)
class SupervisedPreprocessorConfig(ColumnOptions, StepConfig):
    """Preprocessing for `train()`, which learns it anew from each training set.

    It has no step that drops cases, since a model gives one prediction for every case.
    """

    impute_type: str = option(
        "meanMode", fields_dict(ColumnOptions)["impute_type"].metadata["doc"], IMPUTERS
    )

    @classmethod
    def _unknown_option(cls, name: str) -> str:
        if name not in fields_dict(PreprocessorConfig):
            return super()._unknown_option(name)
        return (
            f"{cls.setup_name()}() has no option {name!r}: a model must take the same features "
            "and give a prediction for every case. Use impute=True, or filter the table first "
            f"with preprocess(x, {name}=...)."
        )

    def learn(self, cases: Cases, context: Context) -> tuple[Preprocessor, Table]:
        excluded, removed = named_columns(self, cases.x.names)
        removed += constant_features(self, cases.x, [*excluded, *removed])
        if self.impute:
            removed += unfillable_features(cases.x, [*excluded, *removed])
        seed = partial(context.seed_for, "impute")
        return learn_preprocessor(
            self,
            cases.x,
            excluded,
            removed,
            seed=seed,
            n_threads=context.n_threads,
            weights=cases.weights,
        )

    def told(self, step: Step) -> Telling:
        words = ", ".join(self.describe())
        line = f"▣ Preprocessed{words and ' using '}{words}."
        return Telling(line, f"Preprocessing was applied{words and f' ({words})'}.")


setup_Preprocessor = PreprocessorConfig
setup_SupervisedPreprocessor = SupervisedPreprocessorConfig
