"""The verbs that take tables or files in and fit models: `train`, and those that rerun it."""

from inspect import Parameter, Signature, cleandoc
from os import PathLike
from typing import Any, Unpack, cast, overload

import pandas as pd
from attrs import evolve, fields

import pyrtemis
from pyrtemis.assessing.permutation import (
    MAX_PERMUTATIONS,
    PermutationTest,
    prepare_shuffles,
    run_shuffles,
)
from pyrtemis.assessing.study import check_same_table
from pyrtemis.assessing.validation import optimism
from pyrtemis.core.errors import ConfigError, ConfigTypeError, suggestion
from pyrtemis.core.notices import one_warning_per_cause, write_line
from pyrtemis.core.options import choice, integer, optional
from pyrtemis.data.frames import as_frame, to_table
from pyrtemis.data.table import Schema
from pyrtemis.explaining.methods import methods_of
from pyrtemis.files.models.runs import run_and_save
from pyrtemis.files.tables.read import new_rows, read_argument
from pyrtemis.learners.hyperparameters import Hyperparameters
from pyrtemis.metrics.catalog import a_metric
from pyrtemis.outcomes.classes import MulticlassOutcome
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.training.config import SuperConfig, TrainOptions
from pyrtemis.training.resampled import SupervisedRes
from pyrtemis.training.results import Supervised
from pyrtemis.training.run import prepare, run

_TABLES = {"training": "x", "validation": "dat_validation", "test": "dat_test"}
_OPTIONS = {spec.name: spec for spec in fields(SuperConfig) if not spec.name.endswith("_path")}


@overload
def train(
    x: Any, *, outer_resampling_config: ResamplerConfig, **options: Unpack[TrainOptions]
) -> SupervisedRes: ...
@overload
def train(x: SuperConfig, **options: Unpack[TrainOptions]) -> Supervised | SupervisedRes: ...
@overload
def train(
    x: Any, *, outer_resampling_config: None = None, **options: Unpack[TrainOptions]
) -> Supervised: ...
def train(x: Any, **options: Any) -> Supervised | SupervisedRes:
    """Fit a model, or test a whole procedure on outer resamples.

    The steps run as preprocess, treat, select, decompose, learn. All are fitted anew in every
    outer and every tuning split, on that split's training rows alone. The result is a `Regression`,
    `Classification` or `Survival`; with outer resampling, a `RegressionRes` or its like.

    - `x`: a table or a file's path, with the outcome in the last column. Numbers mean regression;
      a Categorical, text or bool means classification. Or a config from `read_config`, whose
      values the other arguments then replace.
    - `dat_validation`, `dat_test`: tables or paths, which are predicted and scored.
    """
    with one_warning_per_cause():
        config, frames = _request(x, options)
        job = prepare(config, frames.pop("training"), frames, options.get("weights"))
        model = run(job) if config.outdir is None else run_and_save(job)
    if config.verbosity > 0:
        write_line(model)
    return model


def _show_options(function: Any) -> None:
    """Give `help()` the options that `SuperConfig` declares."""
    names = ["dat_validation", "dat_test", *_OPTIONS]
    keywords = (Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names)
    function.__signature__ = Signature([Parameter("x", Parameter.POSITIONAL_OR_KEYWORD), *keywords])
    docs = (f"- `{name}`: {spec.metadata['doc']}" for name, spec in _OPTIONS.items())
    function.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), *docs])


_show_options(train)


@one_warning_per_cause()
def permutation_test(
    x: Any, *, n_permutations: int = 999, metric: Any = None, **train_arguments: Any
) -> PermutationTest:
    """Test whether a procedure beats chance, by rerunning it on shuffled outcomes.

    Every rerun makes its own splits, and refits every step and all tuning. With `groups`, an
    outcome that is constant in each group is shuffled among the groups, and any other within them.

    - `x`: as for `train()`.
    - `n_permutations`: the number of reruns. The least p-value is 1 / (1 + `n_permutations`).
    - `metric`: the test metric to compare; by default, balanced accuracy or MSE.
    - `train_arguments`: those of `train()`, with `outer_resampling_config` or `dat_test`. The
      `execution_config` says where the reruns go, and its seed fixes the shuffles.
    """
    n_permutations = integer(1, MAX_PERMUTATIONS)("n_permutations", n_permutations)
    metric = optional(a_metric)("metric", metric)
    job = prepare_shuffles(*_request(x, train_arguments), train_arguments.get("weights"))
    return run_shuffles(job, n_permutations, metric)


def refit(mod: SupervisedRes, x: Any, verbosity: int | None = None) -> Supervised:
    """Run a resampled procedure once more, on all its rows, for the one model that is to be used.

    Every step is learned, and all tuning done, anew. The result's `assessment` is `mod`, whose test
    metrics are the estimate of how it will do. After `setup_RollingOrigin(window=)`, it trains on
    the latest window.

    - `mod`: from `train()` with `outer_resampling_config`.
    - `x`: the table, or the path, that `mod` was given. Any other table is an error.
    - `verbosity`: by default, that of `mod`.
    """
    if not isinstance(mod, SupervisedRes):
        raise ConfigTypeError(
            "refit() takes a model from train(outer_resampling_config=...). Any other is one "
            "model already."
        )
    mod.models[0].check_has_rows("refit()", of_training=True)
    truth = mod.models[0].samples["training"].truth
    # The resampler's id_strat and order_by may be what declared the groups and the order.
    changes = {"outer_resampling_config": None, "outdir": None, "groups": mod.config.group_column()}
    changes["order_by"] = mod.config.time_column()
    options = {name: mod.config[name] for name in _OPTIONS} | changes
    options |= {} if verbosity is None else {"verbosity": verbosity}
    with one_warning_per_cause():
        config, frames = _request(x, options)
        frame = frames["training"]
        weights = truth.weights if config.weights is None and len(frame) == len(truth.y) else None
        check_same_table(mod, (job := prepare(config, frame, {}, weights)).training)
        times = job.training.cases.times
        if times is not None and (rows := mod.outer_resampler.config.final_rows(times)) is not None:
            job = prepare(config, frame.iloc[rows], {}, None if weights is None else weights[rows])
        model = evolve(cast(Supervised, run(job)), assessment=mod)
    if config.verbosity > 0:
        write_line(model)
    return model


@one_warning_per_cause()
def validate(
    x: Any, n_bootstraps: int = 200, *, metrics: Any = None, **train_arguments: Unpack[TrainOptions]
) -> pd.DataFrame:
    """Correct a model's performance on its own rows for optimism, by Harrell's bootstrap.

    The whole procedure is rerun on each bootstrap sample, of groups where they are declared. Its
    `optimism` is the mean of how much better it does there than on all the rows. Returns a row for
    each metric, with `apparent`, `optimism` and `corrected`.

    - `x`: as for `train()`.
    - `n_bootstraps`: the number of samples. The execution seed draws them.
    - `metrics`: names, or metrics of your own; by default, those of `performance()`.
    - `train_arguments`: those of `train()`, with no test sample and no outer resampling.
    """
    n_bootstraps = integer(2)("n_bootstraps", n_bootstraps)
    config, frames = _request(x, dict(train_arguments))
    if len(frames) > 1 or config.outer_resampling_config or config.outdir:
        raise ConfigError(
            "validate() draws its own samples, and saves no model. Leave out dat_validation, "
            "dat_test, outer_resampling_config and outdir."
        )
    if name := config.time_column():
        raise ConfigError(
            f"validate() draws rows at random, so it cannot keep the order of {name!r}. Use "
            f"train(outer_resampling_config=setup_RollingOrigin(order_by={name!r}))."
        )
    job = prepare(config, frames["training"], {}, train_arguments.get("weights"))
    return optimism(job, n_bootstraps, metrics)


def _request(x: Any, given: dict[str, Any]) -> tuple[SuperConfig, dict[str, pd.DataFrame]]:
    """The arguments of `train()` as one config, and its tables by sample."""
    for name in given.keys() - _OPTIONS.keys() - {*_TABLES.values()}:
        known = [*_TABLES.values(), *_OPTIONS]
        raise ConfigTypeError(f"train() has no argument {name!r}. {suggestion(name, known)}")
    options = x.options() if isinstance(x, SuperConfig) else {}
    given = {name: value for name, value in given.items() if value is not None}
    options |= {name: value for name, value in given.items() if name in _OPTIONS}
    if not isinstance(options.get("weights"), str | None):
        if isinstance(x, SuperConfig) and x.weights is not None:
            raise ConfigError(
                f"The config's weights are the column {x.weights!r}, which other weights would "
                "turn into a feature. Leave weights out, or put them in that column."
            )
        options["weights"] = None
    given |= {} if isinstance(x, SuperConfig) else {"x": x}
    tables = {sample: given[name] for sample, name in _TABLES.items() if name in given}
    for sample, table in tables.items():
        options[f"dat_{sample}_path"] = table if isinstance(table, str | PathLike) else None
    config = SuperConfig(**options)
    tables |= {sample: path for sample in _TABLES if (path := config[f"dat_{sample}_path"])}
    return config, _frames(config, tables)


def _frames(config: SuperConfig, tables: dict[str, Any]) -> dict[str, pd.DataFrame]:
    if "training" not in tables:
        raise ConfigError(
            "The config has no dat_training_path. "
            "Set one with attrs.evolve(config, dat_training_path=...)."
        )
    path = config.dat_training_path
    x = read_argument(path, config.verbosity) if path else as_frame(tables["training"])
    frames = {"training": x}
    for sample in (name for name in ("validation", "test") if name in tables):
        if config[f"dat_{sample}_path"] is None:
            frames[sample] = as_frame(tables[sample], _TABLES[sample])
        else:
            frames[sample] = new_rows(tables[sample], _types(config, x), _TABLES[sample])
    return frames


def _types(config: SuperConfig, x: pd.DataFrame) -> Schema:
    """Those by which a file of other rows is read. Empty columns and numbered ids set none."""
    typed = [name for name in x.columns[x.notna().any()] if name != config.weights]
    if (groups := config.group_column()) in typed and not isinstance(x[groups].iloc[0], str):
        typed.remove(groups)
    return to_table(x, typed).schema


def available_supervised(verbosity: int = 1) -> pd.DataFrame:
    """The learners: each one's setup function, description, and what it takes.

    - `verbosity`: R's argument. Nothing is printed at any level.
    """
    exported = (getattr(pyrtemis, name) for name in dir(pyrtemis) if name.startswith("setup_"))
    learners = [setup for setup in exported if issubclass(setup, Hyperparameters)]
    return pd.DataFrame(
        [
            (each.description, issubclass(MulticlassOutcome, each.outcomes), each.takes_missing)
            for each in learners
        ],
        index=pd.Index([each.setup_name() for each in learners]),
        columns=["description", "multiclass", "missing_values"],
    )


def explanation_methods(algorithm: str | None = None) -> pd.DataFrame:
    """The estimator that `explain()` takes for each learner, or for one, and if it is exact."""
    names = [name.removeprefix("setup_") for name in available_supervised().index]
    algorithm = {name.lower(): name for name in names}.get(str(algorithm).lower(), algorithm)
    return methods_of(names if algorithm is None else [choice(*names)("algorithm", algorithm)])
