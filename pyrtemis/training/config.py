"""Everything that one call of `train()` is asked to do, as one config."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from attrs import evolve, frozen

from pyrtemis.composing.calibrated import Calibrated, CalibrationConfig, a_calibration
from pyrtemis.composing.pipeline import Pipeline
from pyrtemis.composing.thresholded import Thresholded, a_threshold
from pyrtemis.composing.thresholds import ThresholdConfig
from pyrtemis.core.config import Config
from pyrtemis.core.errors import ConfigError, ConfigTypeError, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Rule, instance, integer, number, option, optional, text
from pyrtemis.core.storage import stored
from pyrtemis.data.dtypes import label_of
from pyrtemis.ensembles.conditional import ConditionalSuperLearnerHyperparameters
from pyrtemis.ensembles.lineage import TracedPipeline
from pyrtemis.ensembles.stacking import StackHyperparameters
from pyrtemis.execution.configs import ExecutionConfig
from pyrtemis.learners.base import Learner
from pyrtemis.learners.ranger import RangerHyperparameters
from pyrtemis.resampling.configs import KFoldConfig, ResamplerConfig
from pyrtemis.steps.base import StepConfig
from pyrtemis.steps.decomposition.base import DecompositionConfig
from pyrtemis.steps.preprocessing.config import PreprocessorConfig, SupervisedPreprocessorConfig
from pyrtemis.steps.selection import FeatureSelectionConfig
from pyrtemis.steps.treatments.config import TreatmentsConfig
from pyrtemis.training.exposure import Exposed, algorithms_in, has_log_link
from pyrtemis.tuning.grid import GridSearchConfig
from pyrtemis.tuning.space import axes_of
from pyrtemis.tuning.tuned import a_tuner, tuned_if_needed
from pyrtemis.tuning.tuner import TunerConfig
from pyrtemis.tuning.variants import learner_or_set


def _made_by(kind: Any, setup: str) -> Rule:
    return optional(instance(kind, f"the result of {setup}"))


_Ensemble = StackHyperparameters | ConditionalSuperLearnerHyperparameters


def _ensembles(learner: Learner | None) -> Iterable[_Ensemble]:
    """Those at any depth of a learner."""
    if learner is not None:
        if isinstance(core := learner.core, _Ensemble):
            yield core
        for member in learner.members().values():
            yield from _ensembles(member)


_one_time = Rule(
    "one column's name (start and stop times, as for time-varying features, are not supported)",
    text.parse,
)
_path = optional(Rule("a path", os.fsdecode))
_LISTED_IF_SET = """groups order_by exposure followup horizon treatment_config selection_config
    calibration_config threshold"""
"""The options that rtemis lacks."""


@stored("SuperConfig")
@frozen(kw_only=True)
class SuperConfig(Config):
    """The arguments of `train()`, with paths in place of tables. `train(config)` runs it."""

    dat_training_path: str | None = option(None, "The file of training rows.", _path)
    dat_validation_path: str | None = option(None, "The file of validation rows.", _path)
    dat_test_path: str | None = option(None, "The file of test rows.", _path)
    weights: str | None = option(
        None, "The column of case weights; in `train()`, also one number per row.", optional(text)
    )
    groups: str | None = option(
        None,
        "A column of ids. It is no feature, and no split separates an id's rows.",
        optional(text),
    )
    order_by: str | None = option(
        None,
        "A column of dates or numbers. It is no feature, and every split is tested on later rows "
        "than it trains on.",
        optional(text),
    )
    exposure: str | None = option(
        None,
        "For counts, the column of each row's time or size at risk. It is no feature: its log is "
        "an offset, in `predict()` too.",
        optional(text),
    )
    followup: str | None = option(
        None,
        "For survival, the column of times to the event or to censoring. The last column then "
        "says whether the event was seen.",
        optional(_one_time),
    )
    horizon: float | None = option(
        None,
        "For survival, the time by which risks are predicted and scored. Without it, a model "
        "gives a risk score.",
        optional(number(0, above=True)),
    )
    positive_class: str | None = option(
        None,
        "The positive one of two classes, or the event; by default the second. It makes classes "
        "of 0 and 1.",
        optional(Rule("a class", label_of)),
    )
    preprocessor_config: SupervisedPreprocessorConfig | None = option(
        None,
        "The first step: imputing, scaling and encoding.",
        _made_by(
            SupervisedPreprocessorConfig | PreprocessorConfig, "setup_SupervisedPreprocessor()"
        ),
    )
    treatment_config: TreatmentsConfig | None = option(
        None,
        "The second step: complete numbers from a raw table.",
        _made_by(TreatmentsConfig, "setup_Treatments()"),
    )
    selection_config: FeatureSelectionConfig | None = option(
        None,
        "The third step: keeping the best features.",
        _made_by(FeatureSelectionConfig, "setup_FeatureSelection()"),
    )
    decomposition_config: DecompositionConfig | None = option(
        None,
        "The fourth step: components of the features.",
        _made_by(DecompositionConfig, "setup_PCA(), setup_ICA(), setup_NMF() or setup_UMAP()"),
    )
    hyperparameters: Learner | None = option(
        None,
        "The learner; by default, `setup_Ranger()`. Tuning chooses from a list or dict of setups.",
        optional(learner_or_set),
    )
    tuner_config: TunerConfig | None = option(
        None, "How to choose among the values of `tune_over`.", optional(a_tuner)
    )
    calibration_config: CalibrationConfig | None = option(
        None,
        "How to recalibrate the probabilities, on out-of-fold predictions of the training rows.",
        optional(a_calibration),
    )
    threshold: float | ThresholdConfig | None = option(
        None,
        "The probability, after any calibration, from which the positive class is predicted; by "
        "default 0.5. `setup_Threshold()` chooses it on out-of-fold predictions.",
        optional(a_threshold),
    )
    outer_resampling_config: ResamplerConfig | None = option(
        None,
        "The splits on which the whole procedure is tested, in place of `dat_test`.",
        _made_by(ResamplerConfig, "a resampler's setup function, such as setup_KFold(),"),
    )
    execution_config: ExecutionConfig | None = option(
        None,
        "Where resamples run, and their seed; by default, `setup_AutoExecution()`.",
        _made_by(ExecutionConfig, "setup_SerialExecution(), or its like,"),
    )
    question: str | None = option(None, "What the model is meant to answer.", optional(text))
    outdir: str | None = option(
        None, "A folder that gets a new subfolder with the model, config and summary.", _path
    )
    verbosity: int = option(1, "0 for silence; 1 for progress and the summary.", integer())

    def __attrs_post_init__(self) -> None:
        if isinstance(self.preprocessor_config, PreprocessorConfig):
            raise ConfigTypeError(
                "preprocessor_config must come from setup_SupervisedPreprocessor(), not "
                "setup_Preprocessor(). A model replays its preprocessor on new rows and must "
                "return a prediction for each, so it cannot take steps that drop cases. "
                "Run those steps first, with preprocess()."
            )
        if len(names := self._group_columns()) > 1:
            raise ConfigError(
                f"groups and id_strat name different columns ({quoted(names)}). "
                "Name one column, whose rows then stay together in every split."
            )
        for resampler in self._resamplers():
            if (name := resampler.strata_column) and name in (*names, self.weights):
                raise ConfigError(
                    f"stratify_var names {name!r}, which holds the groups or the weights. "
                    "Stratify on a feature or on the outcome."
                )
        if self.horizon is not None and self.followup is None:
            raise ConfigError("horizon is for survival. Name the column of times in followup too.")
        if self.followup is not None and self.followup in (self.exposure, self.time_column()):
            raise ConfigError(
                f"followup names {self.followup!r}, which is part of the outcome, so it cannot "
                "also be the exposure or order the rows. Leave that out."
            )
        self._check_order()

    def _check_order(self) -> None:
        if len(names := self._time_columns()) > 1:
            raise ConfigError(
                f"order_by names different columns ({quoted(names)}). Name one, which then orders "
                "every split."
            )
        for name in names:
            if self.outer_resampling_config is not None:
                self.outer_resampling_config.check_keeps_order(name)
            for resampler in self._resamplers():
                # Within training, plain K-fold stands for as many splits that look backwards.
                if not isinstance(resampler, KFoldConfig) or resampler.repeats > 1:
                    resampler.check_keeps_order(name)

    @classmethod
    def setup_name(cls) -> str:
        return "setup_SuperConfig"

    def __str__(self) -> str:
        unset = [name for name in _LISTED_IF_SET.split() if self[name] is None]
        shown = {name: value for name, value in self.options().items() if name not in unset}
        # As in rtemis, no blank line follows a nested config, and a learner's note is not indented.
        text = re.sub(r"\n *(?=\n *\w+:)", "", listing(shown))
        return "<SuperConfig>\n" + re.sub(r"\n\n +", "\n\n  ", text)

    def _resamplers(self) -> Iterable[ResamplerConfig]:
        inner = self.tuner_config.resampler_config if self.tuner_config else None
        of_ensembles = (each.inner_resampling_config for each in _ensembles(self.hyperparameters))
        return filter(None, [self.outer_resampling_config, inner, *of_ensembles])

    def _group_columns(self) -> list[str]:
        names = {self.groups, *(resampler.id_column for resampler in self._resamplers())}
        return sorted(name for name in names if name is not None)

    def group_column(self) -> str | None:
        """`groups`, which a resampler's `id_strat` implies."""
        return next(iter(self._group_columns()), None)

    def _time_columns(self) -> list[str]:
        names = {self.order_by, *(resampler.time_column for resampler in self._resamplers())}
        return sorted(name for name in names if name is not None)

    def time_column(self) -> str | None:
        """`order_by`, which that of a resampler implies."""
        return next(iter(self._time_columns()), None)

    def how_to_resample(self) -> str:
        """The argument of `train()` that would test this procedure on resamples."""
        name = self.time_column()
        setup = "setup_KFold()" if name is None else f"setup_RollingOrigin(order_by={name!r})"
        return f"outer_resampling_config={setup}"

    def with_exclusions_named(self, columns: Sequence[str]) -> "SuperConfig":
        """Positions in `exclude` count the table's columns, but steps see no groups or weights."""
        step = self.preprocessor_config
        if step is None or not isinstance(step.exclude, Iterable):
            return self
        unseen = self.group_column(), self.time_column(), self.weights, self.exposure, self.followup
        if {*unseen}.isdisjoint(columns):
            return self
        names: dict[int | str, str] = dict(enumerate(columns))
        exclude = [names.get(column, column) for column in step.exclude]
        return evolve(self, preprocessor_config=evolve(step, exclude=exclude))

    def pipeline(self) -> Pipeline:
        """The steps that are set, in the order in which they run, and the learner."""
        steps: dict[str, StepConfig | None] = {
            "preprocessor": self.preprocessor_config,
            "treatment": self.treatment_config,
            "selection": self.selection_config,
            "decomposition": self.decomposition_config,
        }
        chosen = {stage: step for stage, step in steps.items() if step is not None}
        kind = TracedPipeline if chosen and any(_ensembles(self.hyperparameters)) else Pipeline
        return kind(chosen, self.hyperparameters or RangerHyperparameters())

    def procedure(self) -> Learner:
        """The pipeline with all that is done around it: tuning, calibration and the threshold."""
        pipeline: Learner = self.pipeline()
        tuner = self.tuner_config or GridSearchConfig()
        is_open = tuner.metric is None and tuner.maximize is None
        if self.exposure is not None:
            # Within the search, which then scores counts.
            pipeline = Exposed(pipeline, self.exposure)
        if is_open and all(map(has_log_link, algorithms_in(pipeline))):
            tuner = evolve(tuner, metric="poisson_deviance")
        if (adjusted := self._adjusted(pipeline)) is pipeline or not any(axes_of(pipeline)):
            return self._adjusted(tuned_if_needed(pipeline, tuner))
        is_weighted = pipeline.balances_classes()
        if is_open:
            # Labels at 0.5 say little of a model whose probabilities or cut are yet to move.
            only_ranks = is_weighted and self.calibration_config is None
            tuner = evolve(tuner, metric="auc" if only_ranks else "brier_score")
        if is_open and not is_weighted:
            return self._adjusted(tuned_if_needed(pipeline, tuner))
        # By any other measure, the folds could choose candidates whose probabilities are on unlike
        # scales. So each candidate is adjusted on its own, and judged by what it finally predicts.
        return tuned_if_needed(adjusted, tuner)

    def _adjusted(self, learner: Learner) -> Learner:
        if self.calibration_config is not None:
            learner = Calibrated(learner, self.calibration_config)
        return learner if self.threshold is None else Thresholded(learner, self.threshold)


setup_SuperConfig = SuperConfig


class TrainOptions(TypedDict, total=False):
    """The keyword arguments of `train()` for type checkers. `SuperConfig` declares them."""

    dat_validation: Any
    dat_test: Any
    weights: Any
    groups: str | None
    order_by: str | None
    exposure: str | None
    followup: str | None
    horizon: float | None
    positive_class: Any
    preprocessor_config: SupervisedPreprocessorConfig | None
    treatment_config: TreatmentsConfig | None
    selection_config: FeatureSelectionConfig | None
    decomposition_config: DecompositionConfig | None
    hyperparameters: Learner | Sequence[Learner] | Mapping[str, Learner] | None
    tuner_config: TunerConfig | None
    calibration_config: CalibrationConfig | None
    threshold: float | ThresholdConfig | None
    execution_config: ExecutionConfig | None
    question: str | None
    outdir: str | os.PathLike[str] | None
    verbosity: int | None
