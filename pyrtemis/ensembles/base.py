"""What all ensembles share: a library, a meta learner, and the folds that inform it."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, fields, frozen

from pyrtemis.composing.wrapper import a_learner
from pyrtemis.core.arrays import Floats
from pyrtemis.core.config import Config, Path
from pyrtemis.core.errors import ConfigError, FitError, quoted
from pyrtemis.core.listing import listing
from pyrtemis.core.options import Rule, by_name, flag, instance, many, option, optional
from pyrtemis.data.limits import check_levels
from pyrtemis.ensembles.library import Library, with_search
from pyrtemis.ensembles.lineage import Lineage
from pyrtemis.learners.base import Learner, Model
from pyrtemis.learners.cox import CoxHyperparameters
from pyrtemis.learners.glm import GLMHyperparameters
from pyrtemis.learners.glmnet import GLMNETHyperparameters
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.ranger import RangerHyperparameters
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.configs import KFoldConfig, LOOCVConfig
from pyrtemis.resampling.context import Context
from pyrtemis.resampling.resampler import Resampler
from pyrtemis.resampling.splitter import inner_splits
from pyrtemis.tuning.choosing import check_ends
from pyrtemis.tuning.space import axes_of, every_point
from pyrtemis.tuning.tuned import SelfTuning, a_tuner
from pyrtemis.tuning.tuner import TunerConfig


def _named(given: object) -> dict[str, Learner]:
    """In a list, each takes its algorithm's name, and from the second of a kind a number."""
    if isinstance(given, Mapping):
        return by_name(a_learner).parse(given)  # type: ignore[no-any-return]
    learners = many(a_learner).parse(given)
    names = [learner.algorithm for learner in learners]
    counts = [names[: i + 1].count(name) for i, name in enumerate(names)]
    names = [name if n == 1 else f"{name}_{n}" for name, n in zip(names, counts, strict=True)]
    return dict(zip(names, learners, strict=True))


some_learners = Rule("a list or dict of learners, such as [setup_GLM(), setup_Ranger()]", _named)
_USUAL_LIBRARY = _named([GLMHyperparameters(), GLMNETHyperparameters(), RangerHyperparameters()])
_USUAL_FOLDS = KFoldConfig()


@frozen(kw_only=True)
class EnsembleHyperparameters(Hyperparameters, SelfTuning):
    """The options of a learner that is made of a library of others."""

    takes_missing: ClassVar[bool] = True

    base_learners: Any = option(
        _USUAL_LIBRARY,
        "The library. By default GLM, GLMNET and Ranger; for more than two classes, the last two.",
        some_learners,
    )
    inner_resampling_config: KFoldConfig | LOOCVConfig = option(
        _USUAL_FOLDS,
        "The folds on which the entries are judged; by default 10. Without a seed, the execution "
        "seed draws them.",
        instance(KFoldConfig | LOOCVConfig, "the result of setup_KFold() or setup_LOOCV()"),
    )
    expand_search_spaces: bool = option(
        True,
        "Make an entry of each combination of a learner's `tune_over`. Otherwise, or if it has "
        "a `tune_range`, the learner is one entry, which is tuned anew in every fold.",
        flag,
    )
    tuner_config: TunerConfig | None = option(
        None,
        "How entries and the meta learner are tuned; by default as `train()` says.",
        optional(a_tuner),
    )
    ifw: bool = ifw_option()

    def __attrs_post_init__(self) -> None:
        if self.inner_resampling_config.repeats > 1:
            raise ConfigError(
                "inner_resampling_config must hold out each row once. Leave out n_repeats."
            )

    def parts(self) -> dict[Path, Config]:
        """None, so that no search around it takes the candidates of its learners."""
        return {}

    def with_tuner(self, config: TunerConfig) -> Learner:
        if self.tuner_config or all(with_search(each, None) is each for each in self._tunable()):
            return self
        return evolve(self, tuner_config=config)

    def _tunable(self) -> list[Learner]:
        entries = (self._expanded(*named).values() for named in self._learners().items())
        return [*chain.from_iterable(entries), self["meta_learner"]]

    def reserved(self) -> set[str]:
        return set().union(*(each.reserved() for each in self._learners().values()))

    def balances_classes(self) -> bool:
        learners = [*self._learners().values(), self["meta_learner"]]
        return super().balances_classes() or any(each.balances_classes() for each in learners)

    def check(self, cases: Cases) -> None:
        if len(entries := self.library(cases.outcome).entries) < 2:
            raise ConfigError(
                f"{self.setup_name()}() needs at least two base_learners to combine. Add one."
            )
        for learner in entries.values():
            with_search(learner, self.tuner_config).check(cases)
        if self.tuner_config and (ends := self.tuner_config.one_se):
            check_ends(ends, [axis for each in self._tunable() for axis in axes_of(each)])
        super().check(cases)

    def fit(self, cases: Cases, context: Context) -> Model:
        """Only its own `ifw` weighs the rows of the whole library."""
        cases = cases.weighing()
        for features in {*self.library(cases.outcome).features(cases.x, context).values()}:
            check_levels(cases.x.select(features))
        if self.ifw and (weights := cases.outcome.balancing_weights()) is not None:
            cases = evolve(cases, weights=weights)
        return self.estimate(cases, context)

    def library(self, y: Outcome) -> Library:
        """The entries, with search spaces expanded."""
        learners, groups = self._learners(), self._groups()
        if self._has_default_library():
            learners = {"Cox": CoxHyperparameters(), **learners}
            learners = {k: each for k, each in learners.items() if isinstance(y, each.outcomes)}
        entries, origins = {}, {}
        for origin, learner in learners.items():
            for name, entry in self._expanded(origin, learner).items():
                if name in entries:
                    raise ConfigError(
                        f"Two entries would be named {name!r}. Name the base_learners in a dict."
                    )
                entries[name], origins[name] = entry, origin
        groups = groups and {name: groups[own] for name, own in origins.items()}
        return Library(entries, groups, self.tuner_config)

    def _has_default_library(self) -> bool:
        return bool(self._learners() == fields(type(self)).base_learners.default)

    def _learners(self) -> dict[str, Learner]:
        return dict(self.base_learners)

    def _groups(self) -> dict[str, tuple[str, ...]] | None:
        return None

    def _expanded(self, name: str, learner: Learner) -> dict[str, Learner]:
        axes = tuple(axes_of(learner))
        if not (self.expand_search_spaces and axes) or any(axis.range for axis in axes):
            return {name: learner}
        points = every_point(axes)
        return {f"{name}_{i}": learner.with_options(point) for i, point in enumerate(points, 1)}

    def _folds(self, cases: Cases, context: Context) -> Resampler:
        config = self.inner_resampling_config
        if config == _USUAL_FOLDS and 2 <= (n := n_units(cases)) < _USUAL_FOLDS.n_resamples:
            config = KFoldConfig(n_resamples=n)
        # A column to stratify by is one of the caller's.
        cases = cases.with_x(Lineage.of(cases.x, context).source)
        return Resampler(config, inner_splits(config, cases, context.seed_for("ensemble folds")))

    def __str__(self) -> str:
        folds = self.inner_resampling_config
        options = self.options() | {
            "base_learners": [learner.algorithm for learner in self._learners().values()],
            "meta_learner": self["meta_learner"].algorithm,
            "inner_resampling_config": f"{getattr(folds, 'n_resamples', '')} {folds.noun}".strip(),
        }
        del options["tuner_config"]
        if self.tuner_config is not None:
            options["tuner_config"] = self.tuner_config.type
        tunable = [spec.name for spec in fields(type(self)) if spec.metadata["tunable"]]
        items = {
            "hyperparameters": options,
            "tunable_hyperparameters": ", ".join(tunable),
            "fixed_hyperparameters": ", ".join(name for name in options if name not in tunable),
            "tuned": 0 if self.candidates() else -1,
            "resampled": 0,
            "n_workers": 1,
        }
        return f"<{type(self).__name__}>\n{listing(items)}"


@frozen(eq=False, kw_only=True)
class EnsembleModel(Model):
    """A fitted ensemble. `entry_features` are the columns of `xnames` that each entry takes."""

    resampler: Resampler
    entry_features: dict[str, tuple[str, ...]]
    xnames: tuple[str, ...]
    outcome: Outcome

    @property
    def y_levels(self) -> tuple[str, ...] | None:
        return self.outcome.levels or None

    @property
    def type(self) -> str:
        return self.outcome.type


def n_units(cases: Cases) -> int:
    """The number of groups, or else of rows."""
    return cases.n_rows if cases.groups is None else len(np.unique(cases.groups))


def check_scored(level_one: Floats, library: Library) -> None:
    finite = np.isfinite(level_one).swapaxes(0, 1)
    if failed := [k for k, own in zip(library.entries, finite, strict=True) if not own.all()]:
        raise FitError(
            f"Out of fold, some rows got no prediction from {quoted(failed)}. Fill missing values "
            "with treatment_config=setup_Treatments(), or leave that out of base_learners."
        )
