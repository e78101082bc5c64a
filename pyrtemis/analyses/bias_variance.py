"""Squared error, split into bias and variance (Geman, Bienenstock and Doursat, 1992)."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.base_r.vectors import as_numbers
from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import ConfigError, ConfigTypeError, DataError, counted
from pyrtemis.core.notices import (
    Notices,
    SeparationWarning,
    UnscoredWarning,
    gather_warnings,
    one_warning_per_cause,
    say,
    warn,
)
from pyrtemis.core.numbers import dd_sci
from pyrtemis.core.options import instance, number, optional
from pyrtemis.core.records import Record
from pyrtemis.data.frames import as_frame
from pyrtemis.data.limits import check_cells
from pyrtemis.data.table import Table
from pyrtemis.execution.splits import execution_of, run_splits
from pyrtemis.learners.base import Learner
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.classes import BinaryPrediction
from pyrtemis.outcomes.numbers import NumericPrediction
from pyrtemis.resampling.configs import ResamplerConfig, StratBootConfig, StratSubConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.splitter import split_cases
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.run import Job, prepare

_NOT_TAKEN = "outer_resampling_config", "outdir", "dat_validation"


@frozen(eq=False)
class BiasVariance(Record):
    """The result of `bias_variance()`.

    - `bias_squared`, `variance`: a value for each test row, on its index.
    - `mean_bias_squared`, `sd_bias_squared`, `mean_variance`, `sd_variance`: over those rows.
    """

    bias_squared: "pd.Series[float]"
    variance: "pd.Series[float]"

    @property
    def mean_bias_squared(self) -> float:
        return float(self.bias_squared.mean())

    @property
    def sd_bias_squared(self) -> float:
        return float(self.bias_squared.std())

    @property
    def mean_variance(self) -> float:
        return float(self.variance.mean())

    @property
    def sd_variance(self) -> float:
        return float(self.variance.std())

    def __str__(self) -> str:
        parts = {"squared bias": self.bias_squared, "variance": self.variance}
        lines = (f"Mean {k}: {dd_sci(v.mean())} ({dd_sci(v.std())})" for k, v in parts.items())
        return "\n".join(["<BiasVariance>", *lines])


@one_warning_per_cause()
def bias_variance(
    x: Any,
    hyperparameters: Learner,
    dat_test: Any = None,
    true_values: Any = None,
    resampler_config: ResamplerConfig | None = None,
    test_p: float = 0.3,
    **train_arguments: Any,
) -> BiasVariance:
    """Refit a learner on many resamples, and see how its predictions of fixed test rows vary.

    For each test row, `variance` is that of the predictions, and `bias_squared` is the squared gap
    between their mean and the truth. For two classes, these are of the positive one's probability.

    - `x`: a table, with the outcome in the last column.
    - `hyperparameters`: the learner, with nothing left to tune.
    - `dat_test`: the test rows. By default, a stratified share `test_p` is held out of `x`.
    - `true_values`: the true mean or risk of each row of `dat_test`. Without them the truth is the
      observed outcome, so `bias_squared` includes its noise.
    - `resampler_config`: by default, `setup_StratBoot(n_resamples=100)`.
    - `train_arguments`: others of `train()`, such as steps, `groups`, `weights` and `verbosity`.
      The seed of `execution_config` draws the test rows, and the resamples if they have no seed.
    """
    instance(Learner, "a learner, such as setup_CART()")("hyperparameters", hyperparameters)
    a_resampler = optional(instance(ResamplerConfig, "a resampler, such as setup_StratBoot()"))
    resampler = a_resampler("resampler_config", resampler_config)
    test_p = number(0, 1, above=True, below=True)("test_p", test_p)
    if true_values is not None and dat_test is None:
        raise ConfigError("true_values are those of the rows of dat_test. Give dat_test too.")
    test = {} if dat_test is None else {"test": as_frame(dat_test, "dat_test")}
    resampler = resampler or StratBootConfig(n_resamples=100)
    job = _job(as_frame(x), test, hyperparameters, resampler, train_arguments)
    cases, seed = job.training.cases, job.context.seed[0]
    if test:
        tested, index = job.held_out["test"].cases, test["test"].index.view()
    else:
        once = StratSubConfig(n_resamples=1, train_p=1 - test_p)
        [(kept, held)] = split_cases(once, cases, seed)
        cases, tested, index = cases.take(kept), cases.take(held), job.training.truth.index[held]
    truth = None if true_values is None else _true_values(true_values, index)
    if len(splits := split_cases(resampler, cases, seed)) < 2:
        raise ConfigError("A variance needs at least 2 resamples. Raise n_resamples.")
    check_cells("predictions", tested.n_rows, dict.fromkeys(splits.names, 1))
    if truth is None:
        say(job.config.verbosity, "With no true_values, the squared bias includes the noise.")
    results = run_splits(
        _predictions,
        (job.learner, tested.x),
        cases,
        splits,
        job.context,
        progress="Resamples",
        tolerant=execution_of(job.context).on_error == "continue",
    )
    predictions, merged = np.array([values for values, _ in results.values()]), Notices()
    for _, notices in results.values():
        merged.add_from_same_rows(notices)
    merged.relay()
    if n_unscored := int(np.isnan(predictions).any(axis=0).sum()):
        text = "Some fits gave no prediction for {}, which the means leave out. Impute their gaps."
        warn(UnscoredWarning, text, [counted(n_unscored, "test row")])
    gaps = predictions.mean(axis=0) - (tested.outcome.values if truth is None else truth)
    return BiasVariance(
        pd.Series(gaps**2, index, name="bias_squared"),
        pd.Series(predictions.var(axis=0, ddof=1), index, name="variance"),
    )


def _job(
    x: pd.DataFrame,
    test: dict[str, pd.DataFrame],
    learner: Learner,
    resampler: ResamplerConfig,
    options: dict[str, Any],
) -> Job:
    for name in options.keys() & _NOT_TAKEN:
        raise ConfigTypeError(f"bias_variance() draws its own samples, and takes no {name}.")
    weights = options.get("weights")
    options = options | {"weights": weights if isinstance(weights, str) else None}
    # The resampler may be what declares the groups or the order.
    config = SuperConfig(hyperparameters=learner, outer_resampling_config=resampler, **options)
    declared: Any = {"groups": config.group_column(), "order_by": config.time_column()}
    if declared["order_by"] and not test:
        raise ConfigError("Rows in time order cannot be held out at random. Give later dat_test.")
    job = prepare(evolve(config, outer_resampling_config=None, **declared), x, test, weights)
    if (y := job.training.cases.outcome).predicted_as not in (NumericPrediction, BinaryPrediction):
        raise DataError(
            f"bias_variance() splits the squared error of numbers or of two classes, but "
            f"{y.name!r} holds {y.holds}. Recode it as one of those."
        )
    if job.config.tuner_config is not None:
        raise ConfigError(
            "bias_variance() measures one fixed model, but these options are to be tuned. Give "
            "each one value, as in setup_GLMNET(lambda_=0.1)."
        )
    return job


def _true_values(given: Any, index: "pd.Index[Any]") -> Floats:
    values = as_numbers("true_values", given)
    if len(values) != len(index) or not np.isfinite(values).all():
        raise DataError(
            f"true_values must be one finite number for each of the {len(index):,} rows of "
            f"dat_test, but has {np.isfinite(values).sum():,} among {len(values):,} values."
        )
    if isinstance(given, pd.Series) and not given.index.equals(index):
        raise DataError(
            "true_values is a Series on another index than dat_test's. Align it with "
            "true_values.loc[dat_test.index], or pass true_values.to_numpy()."
        )
    return values


def _predictions(
    shared: tuple[Learner, Table], drawn: Cases, _: Cases, context: Context
) -> tuple[Floats, Notices]:
    """With the warnings about the test rows, which are the same rows in every resample."""
    learner, test = shared
    with gather_warnings() as notices:
        model = learner.fit(drawn, context.for_scoring())
    # No one reads these models' coefficients.
    notices.relay(skip=(SeparationWarning,))
    with gather_warnings() as notices:
        return model.predict(test).values, notices
