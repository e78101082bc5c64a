"""The verbs that take tables or files in and fit models: `train` and `permutation_test`."""

from os import PathLike
from typing import Any

import pandas as pd

import pyrtemis
from pyrtemis.assessing.permutation import (
    MAX_PERMUTATIONS,
    PermutationTest,
    prepare_shuffles,
    run_shuffles,
)
from pyrtemis.core.errors import ConfigError
from pyrtemis.core.notices import one_warning_per_cause, write_line
from pyrtemis.core.options import choice, integer, optional
from pyrtemis.data.frames import as_frame
from pyrtemis.execution.configs import ExecutionConfig
from pyrtemis.files.models.runs import run_and_save
from pyrtemis.learners.base import Hyperparameters
from pyrtemis.metrics.scores import HIGHER_IS_BETTER
from pyrtemis.resampling.configs import ResamplerConfig
from pyrtemis.steps.decomposition.base import DecompositionConfig
from pyrtemis.steps.preprocessing.config import SupervisedPreprocessorConfig
from pyrtemis.steps.selection import FeatureSelectionConfig
from pyrtemis.steps.treatments.config import TreatmentsConfig
from pyrtemis.training.config import SuperConfig
from pyrtemis.training.run import prepare, run
from pyrtemis.tuning.grid import GridSearchConfig


def train(
    x: Any,
    *,
    dat_validation: Any = None,
    dat_test: Any = None,
    weights: Any = None,
    preprocessor_config: SupervisedPreprocessorConfig | None = None,
    treatment_config: TreatmentsConfig | None = None,
    selection_config: FeatureSelectionConfig | None = None,
    decomposition_config: DecompositionConfig | None = None,
    hyperparameters: Hyperparameters | None = None,
    tuner_config: GridSearchConfig | None = None,
    outer_resampling_config: ResamplerConfig | None = None,
    execution_config: ExecutionConfig | None = None,
    groups: str | None = None,
    positive_class: Any = None,
    question: str | None = None,
    outdir: str | PathLike[str] | None = None,
    verbosity: int | None = None,
) -> Any:
    """Fit a model, or test a whole procedure on outer resamples.

    The steps run as preprocess, treat, select, decompose, learn. All are fitted anew in every
    outer and every tuning split, on that split's training rows alone.

    - `x`: a table or a file's path, with the outcome in the last column. Numbers mean regression;
      a Categorical, text or bool means classification. Or a config from `read_config`, whose
      values the other arguments then replace.
    - `dat_validation`, `dat_test`: tables or paths, which are predicted and scored.
    - `weights`: one number per row, or the name of a column that holds them.
    - `preprocessor_config`, `treatment_config`, `selection_config`, `decomposition_config`: the
      steps, from `setup_SupervisedPreprocessor`, `setup_Treatments`, `setup_FeatureSelection`,
      and `setup_PCA` or `setup_ICA`.
    - `hyperparameters`: the learner, such as `setup_GLM()`; by default, `setup_Ranger()`.
    - `tuner_config`: from `setup_GridSearch`, for options given `tune_over(...)`.
    - `outer_resampling_config`: such as `setup_KFold()`, in place of `dat_test`.
    - `execution_config`: where resamples run, and the seed of all that is random inside them.
    - `groups`: the name of an id column. It is no feature, and no split separates an id's rows.
    - `positive_class`: the positive one of two classes; by default, the second level.
    - `question`: what the model is meant to answer, kept with it.
    - `outdir`: a folder that gets a new subfolder with the model, its config and its summary.
    - `verbosity`: 1, the default, shows progress and prints the summary; 0 is silent.

    Returns a `Regression` or `Classification`, or with outer resampling a `RegressionRes` or
    `ClassificationRes`.
    """
    given = {
        "dat_validation": dat_validation,
        "dat_test": dat_test,
        "weights": weights,
        "preprocessor_config": preprocessor_config,
        "treatment_config": treatment_config,
        "selection_config": selection_config,
        "decomposition_config": decomposition_config,
        "hyperparameters": hyperparameters,
        "tuner_config": tuner_config,
        "outer_resampling_config": outer_resampling_config,
        "execution_config": execution_config,
        "groups": groups,
        "positive_class": positive_class,
        "question": question,
        "outdir": outdir,
        "verbosity": verbosity,
    }
    config, tables = _request(x, **given)
    with one_warning_per_cause():
        frames = _frames(config, tables)
        job = prepare(config, frames.pop("training"), frames, weights)
        model = run(job) if config.outdir is None else run_and_save(job)
    if config.verbosity > 0:
        write_line(model)
    return model


@one_warning_per_cause()
def permutation_test(
    x: Any, *, n_permutations: int = 999, metric: str | None = None, **train_arguments: Any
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
    metric = optional(choice(*HIGHER_IS_BETTER))("metric", metric)
    config, tables = _request(x, **train_arguments)
    job = prepare_shuffles(config, _frames(config, tables), train_arguments.get("weights"))
    return run_shuffles(job, n_permutations, metric)


def _request(
    x: Any, dat_validation: Any = None, dat_test: Any = None, weights: Any = None, **given: Any
) -> tuple[SuperConfig, dict[str, Any]]:
    """The arguments of `train()` as one config, and the tables among them by sample."""
    tables = {"training": x, "validation": dat_validation, "test": dat_test}
    options = tables.pop("training").options() if isinstance(x, SuperConfig) else {}
    given["weights"] = weights if isinstance(weights, str) else None
    options |= {name: value for name, value in given.items() if value is not None}
    for sample, table in tables.items():
        if table is not None:
            options[f"dat_{sample}_path"] = table if isinstance(table, str | PathLike) else None
    return SuperConfig(**options), tables


def _frames(config: SuperConfig, tables: dict[str, Any]) -> dict[str, pd.DataFrame]:
    frames = {}
    for sample, argument in (
        ("training", "x"),
        ("validation", "dat_validation"),
        ("test", "dat_test"),
    ):
        if (path := config[f"dat_{sample}_path"]) is not None:
            frames[sample] = pyrtemis.read(path, verbosity=config.verbosity)
        elif tables.get(sample) is not None or (argument == "x" and sample in tables):
            frames[sample] = as_frame(tables[sample], argument)
    if "training" not in frames:
        raise ConfigError(
            "The config has no dat_training_path. "
            "Set one with attrs.evolve(config, dat_training_path=...)."
        )
    return frames


def available_supervised() -> pd.DataFrame:
    """The learners: each one's setup function, description, and what it takes."""
    exported = (getattr(pyrtemis, name) for name in dir(pyrtemis) if name.startswith("setup_"))
    learners = [setup for setup in exported if issubclass(setup, Hyperparameters)]
    return pd.DataFrame(
        [(each.description, each.multiclass, each.takes_missing) for each in learners],
        index=pd.Index([each.setup_name() for each in learners]),
        columns=["description", "multiclass", "missing_values"],
    )
