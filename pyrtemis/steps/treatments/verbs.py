"""`treat`, `treated` and `apply_treatments`."""

from types import EllipsisType
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from pyrtemis.base_r.random import stream
from pyrtemis.core.errors import ConfigError, ConfigTypeError, DataError, quoted
from pyrtemis.core.notices import one_warning_per_cause, say
from pyrtemis.core.options import optional, text
from pyrtemis.data.columns import NUMERIC
from pyrtemis.data.expectations import Expectations
from pyrtemis.data.frames import as_frame
from pyrtemis.outcomes.cases import as_groups
from pyrtemis.steps.treatments.config import TreatmentsConfig
from pyrtemis.steps.treatments.frames import checked_cases, outcome_column, training_frame
from pyrtemis.steps.treatments.plan import Treatments


@one_warning_per_cause()
def treat(
    x: Any,
    config: TreatmentsConfig | None = None,
    outcome: str | EllipsisType | None = ...,
    weights: Any = None,
    groups: str | None = None,
    verbosity: int = 1,
    **options: Any,
) -> Treatments:
    """Learn to turn a raw table into complete numbers. The table is not changed.

    - `x`: the training table.
    - `config`: from `setup_Treatments()`. Or give its options directly, as in
      `treat(x, prune_sig="auto")`.
    - `outcome`: the outcome's name, or None if there is none. By default it is the last column.
      Numbers mean regression; anything else, classes.
    - `weights`: one weight per row. The default codes, and all p-values, are the same for weights
      of any scale.
    - `groups`: the name of an id column. Rows with one id stay in one fold. It is no feature.
    - `verbosity`: 0 silences messages.

    `treated()` gives the training rows, cross-fitted, and `apply_treatments()` treats others.
    To estimate a model's performance, give the config to `train()` instead, which learns it
    anew in every split.
    """
    config, frame = _as_config(config, options), as_frame(x)
    groups = optional(text)("groups", groups)
    names = [name for name in frame.columns.tolist() if name != groups]
    last = names[-1] if names else None
    target = last if outcome is ... else optional(text)("outcome", outcome)
    if groups is not None and groups == target:
        raise ConfigError(f"Column {groups!r} cannot be both the groups and the outcome.")
    y = None if target is None else outcome_column(frame, target)
    cases = checked_cases(frame, [name for name in names if name != target], y, weights)
    if groups is not None:
        cases = evolve(cases, groups=as_groups(frame, groups))
    if y is not None and y.kind in NUMERIC and np.isin(y.values, (0, 1)).all():
        say(
            verbosity,
            f"The outcome {y.name!r} holds only 0 and 1, but is numeric, so impact codes are "
            "differences of means. For log odds, convert it with .astype('category').",
        )
    plan, table = config.learn_with(cases, stream(config.seed))
    say(verbosity, f"Treated using {config.describe()}.")
    if unused := [name for name in cases.x.names if name not in plan.needed]:
        say(verbosity, f"No variable comes from {quoted(unused)}. Print the result to see why.")
    return evolve(
        plan,
        treated=training_frame(plan, table, frame, "treat()"),
        expected=Expectations.learn(cases.x, plan.ignored()),
    )


def treated(x: Treatments) -> pd.DataFrame:
    """The rows that `treat()` learned from, each coded by the other folds; the outcome is last.

    Fit models on this table, and not on `apply_treatments()` of the same rows.
    """
    if (frame := checked_treatments(x).treated) is None:
        raise DataError(
            "A model's treatments keep no rows. Use apply_treatments(treatments, new_data)."
        )
    return frame.copy(deep=False)


def checked_treatments(treatments: object) -> Treatments:
    if not isinstance(treatments, Treatments):
        raise ConfigTypeError(
            f"Expected the result of treat(), not a {type(treatments).__name__}. "
            "For a plan from pyrtemis.vtreat, use its prepare()."
        )
    return treatments


def _as_config(config: object, options: dict[str, Any]) -> TreatmentsConfig:
    if config is not None and options:
        raise ConfigError(
            "treat() takes either a config or its options: "
            "treat(x, setup_Treatments(n_folds=3)), or treat(x, n_folds=3)."
        )
    config = TreatmentsConfig(**options) if config is None else config
    if not isinstance(config, TreatmentsConfig):
        raise ConfigTypeError(
            f"config must come from setup_Treatments(), not be a {type(config).__name__}. "
            "To replay fitted treatments, use apply_treatments()."
        )
    if tuned := config.candidates():
        raise ConfigError(
            f"Only train() can tune {quoted(tuned)}. Give treat() one value for each option."
        )
    return config
