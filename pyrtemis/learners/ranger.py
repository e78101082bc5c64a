"""`setup_Ranger`: a random forest, with the options and the rules of R's ranger."""

from collections.abc import Mapping, Sequence
from math import isqrt
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.errors import ConfigError, DataError, counted, quoted
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.options import (
    choice,
    flag,
    integer,
    many,
    number,
    option,
    optional,
    random_seed,
    text,
)
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.backend import Target, spread_of, with_usual_weights
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.survival_forest import SurvivalForestModel, exits_of
from pyrtemis.learners.trees import ForestModel, Ordinal, PerFeature, per_feature, tree_explainer
from pyrtemis.outcomes.base import Outcome, Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.survival import SurvivalOutcome
from pyrtemis.resampling.context import Context
from pyrtemis.trees.bagging import Bagged, Bagging
from pyrtemis.trees.curves import discordances
from pyrtemis.trees.forest import Trees, of_both_classes
from pyrtemis.trees.growing import MAX_GROUPED_LEVELS
from pyrtemis.trees.revisits import leaf_samples, shuffling_losses


@frozen
class _Task:
    """ranger's split rules and default sizes for a kind of outcome."""

    name: str
    rules: tuple[str, ...]
    node_size: int
    leaf_size: int = 1
    roomy_leaf: int = 1
    """Ours, where no size is given. Curves from ranger's 3 draws rank and predict worse."""

    @staticmethod
    def of(y: Outcome) -> "_Task":
        if isinstance(y, SurvivalOutcome):
            return _SURVIVAL
        return _CLASSES if y.levels else _REGRESSION


_CLASSES = _Task("classes", ("gini", "extratrees"), node_size=10)
_REGRESSION = _Task("regression", ("variance", "extratrees"), node_size=5)
_SURVIVAL = _Task("survival", ("logrank",), node_size=3, leaf_size=3, roomy_leaf=15)


@stored("RangerModel")
@frozen(eq=False)
class RangerModel(ForestModel):
    """A fitted forest. `oob_error` is ranger's `prediction.error`, where it was measured."""

    coding: Ordinal
    target: Target
    trees: Trees
    importance: Floats | None
    oob_error: float | None = None
    n_threads: int = 1

    def predict(self, x: Table) -> Prediction:
        scores = self.trees.mean(self.coding.matrix(x), self.n_threads)
        return self.target.decode(of_both_classes(scores, self.target.width))

    def explainer(self) -> Explainer | None:
        return tree_explainer(self.coding, self.target, self.trees, self.n_threads)


@stored("QuantileRangerModel")
@frozen(eq=False, kw_only=True)
class QuantileRangerModel(RangerModel):
    """A forest that keeps one training outcome in each leaf."""

    holds_rows: ClassVar[bool] = True
    samples: tuple[Floats, ...]

    def quantiles(self, x: Table, probabilities: Sequence[float] | Floats) -> Floats:
        """A row for each of `x`, and a column for each probability."""
        wanted = np.asarray(probabilities, dtype=np.float64)
        return self.trees.quantiles(self.coding.matrix(x), self.samples, wanted, self.n_threads)


@stored("RangerHyperparameters")
@frozen(kw_only=True)
class RangerHyperparameters(Hyperparameters):
    """A random forest with ranger's options: the default learner."""

    description: ClassVar[str] = "Random Forest"
    outcomes = *Hyperparameters.outcomes, SurvivalOutcome
    takes_missing: ClassVar[bool] = True
    refused: ClassVar[Mapping[str, str]] = {
        name: reason
        for names, reason in {
            "write_forest": "the forest is always kept.",
            "case_weights": "give train() weights, or set ifw=True.",
            "regularization_factor regularization_usedepth": "it makes each tree wait for the "
            "ones before it. Use split_select_weights, or setup_FeatureSelection().",
            "local_importance": "importance is one number for each feature.",
            "inbag holdout": "each tree draws its own sample.",
            "time_interest": "every event time is kept. Give predict() times.",
        }.items()
        for name in names.split()
    }
    inert: ClassVar[Mapping[str, object]] = {
        "write_forest": True,
        "probability": False,
        "case_weights": None,
        "inbag": None,
        "holdout": False,
        "alpha": 0.5,
        "minprop": 0.1,
        "poisson_tau": 1.0,
        "time_interest": None,
        "keep_inbag": False,
        "local_importance": False,
        "regularization_factor": 1.0,
        "regularization_usedepth": False,
        "save_memory": False,
        "verbose": True,
        "node_stats": False,
    }
    r_order = """write_forest min_node_size case_weights class_weights alpha split_select_weights
        local_importance keep_inbag inbag holdout quantreg time_interest oob_error save_memory
        seed"""

    num_trees: int = option(500, "The number of trees.", integer(1), tunable=True)
    mtry: int | None = option(
        None,
        "The features tried at each split. By default the root of their number, rounded down.",
        optional(integer(1)),
        tunable=True,
    )
    importance: str = option(
        "impurity",
        "The mean fall in impurity; that, less a shuffled copy's, in a second forest; or the rise "
        "in out-of-bag error when a feature is shuffled.",
        choice("none", "impurity", "impurity_corrected", "permutation"),
    )
    min_node_size: int | None = option(
        None,
        "Only a node with more draws is split. By default 10 for classes, 5 for regression and 3 "
        "for survival.",
        optional(integer(1)),
        tunable=True,
    )
    min_bucket: int | None = option(
        None,
        "The fewest draws in a leaf; by default 1. For survival it is 3 if `min_node_size` is "
        "given, and otherwise a tenth of a tree's draws, from 3 to 15.",
        optional(integer(1)),
    )
    max_depth: int | None = option(
        None, "The deepest level; None or 0 for no limit.", optional(integer(0)), tunable=True
    )
    replace: bool = option(True, "Draw each tree's cases with replacement.", flag, tunable=True)
    sample_fraction: float | None = option(
        None,
        "Each tree's draws, as a share of the cases. By default 1, or 0.632 without `replace`.",
        optional(number(0, 1, above=True)),
        tunable=True,
    )
    class_weights: Sequence[float] | None = option(
        None,
        "Each class's weight in the Gini impurity, in level order. Those of two cancel out.",
        optional(many(number(0))),
    )
    splitrule: str | None = option(
        None,
        "By default `gini` for classes, `variance` for regression and `logrank` for survival. For "
        "the first two, `extratrees` cuts at random.",
        optional(choice("gini", "variance", "logrank", "extratrees")),
        tunable=True,
    )
    num_random_splits: int = option(
        1, "The cuts that `extratrees` tries in each feature.", integer(1), tunable=True
    )
    split_select_weights: PerFeature = option(
        None, "Each feature's relative chance of being tried.", per_feature(number(0, 1))
    )
    always_split_variables: Sequence[str] | None = option(
        None, "Features that are tried at every split, besides `mtry` others.", optional(many(text))
    )
    respect_unordered_factors: str | None = option(
        None,
        "Cut a factor in its level order (`ignore`, the default) or in order of outcome, or group "
        "its levels anew in each node (`partition`, the default of `extratrees`).",
        optional(choice("ignore", "order", "partition")),
    )
    scale_permutation_importance: bool = option(
        False, "Divide permutation importance by its standard error over the trees.", flag
    )
    quantreg: bool = option(False, "Keep what `predict_quantiles()` needs.", flag)
    oob_error: bool = option(True, "Measure the error on the rows that trees did not draw.", flag)
    seed: int | None = option(None, "Used in place of the execution seed.", random_seed)
    na_action: str = option(
        "na.learn",
        "Let each split learn a side for missing values, leave such training rows out, or fail.",
        choice("na.learn", "na.omit", "na.fail"),
    )
    ifw: bool = ifw_option()

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """R fills in `sample_fraction` at once. Here it stays free to follow `replace`."""
        usual = self._usual_fraction if isinstance(self.replace, bool) else None
        return super().hyperparameters | {"sample_fraction": self.sample_fraction or usual}

    @property
    def _usual_fraction(self) -> float:
        return 1.0 if self.replace else 0.632

    def check(self, cases: Cases) -> None:
        super().check(cases)
        levels, name = cases.outcome.levels, cases.outcome.name
        if self.quantreg and (task := _Task.of(cases.outcome)) is not _REGRESSION:
            raise ConfigError(f"quantreg is for numbers, not {task.name}. Leave it out.")
        if self.class_weights is None:
            return
        if len(self.class_weights) != len(levels) or not any(self.class_weights):
            raise ConfigError(
                f"class_weights needs a weight for each of the {len(levels)} classes of {name!r}, "
                "and not all 0. Mend it, or leave it out."
            )

    def estimate(self, cases: Cases, context: Context) -> Model:
        cases, n_threads = with_usual_weights(self._usable(cases)), context.n_threads
        outcome = cases.outcome
        target = Target.learn(outcome)
        if _Task.of(outcome) is _REGRESSION:
            # Counted from the least outcome, no mean can round to below it, as to a negative rate.
            values = outcome.values
            target = evolve(target, center=float(values.min()), spread=float(spread_of(values)))
        coding = Ordinal.learn(cases, by_outcome=self.respect_unordered_factors == "order")
        coding = coding.with_declared_order(cases.x)
        matrix, y = coding.matrix(cases.x), target.encode(outcome)
        bagging, n_classes = self._bagging(cases, coding, target), len(target.present)
        if isinstance(outcome, SurvivalOutcome):
            y, hazards, event_times = exits_of(outcome.follow_up, cases.weights)
            bagging = evolve(bagging, hazards=hazards)
        seed = context.seed_for("Ranger") if self.seed is None else self.seed
        grown = bagging.fit(matrix, y, n_classes, seed, n_threads)
        importance: Floats | None = grown.impurity * target.spread**2
        if self.importance == "none" or not (self.importance == "impurity" or context.is_shown):
            importance = None
        elif self.importance == "impurity_corrected":
            importance = bagging.corrected_impurity(matrix, y, n_classes, seed, n_threads)
            importance *= target.spread**2
        elif self.importance == "permutation":
            rises = shuffling_losses(grown, matrix, y.astype(float), seed, n_threads)
            importance = rises.mean(axis=0) * target.spread**2
            if self.scale_permutation_importance:
                errors = rises.std(axis=0) / len(rises) ** 0.5
                importance = rises.mean(axis=0) / np.where(errors > 0, errors, np.inf)
        # A row that a tree did not draw is not new to it, if others of its group were drawn,
        # or later ones.
        are_new = cases.groups is None and cases.times is None
        measures = self.oob_error and are_new and context.is_shown
        error = _oob_error(grown, matrix, y, bagging, target, n_threads) if measures else None
        parts = grown.trees, importance, error, n_threads
        if isinstance(outcome, SurvivalOutcome):
            return SurvivalForestModel(coding, *parts, hazards, event_times, times=outcome.times)
        if not self.quantreg:
            return RangerModel(coding, target, *parts)
        samples = leaf_samples(grown, matrix, outcome.values, cases.weights, seed, n_threads)
        return QuantileRangerModel(coding, target, *parts, samples=samples)

    def _usable(self, cases: Cases) -> Cases:
        if self.na_action == "na.learn" or not (gaps := cases.x.unusable(missing=True)):
            return cases
        complete = np.flatnonzero(~np.any([cases.x[name].is_missing() for name in gaps], axis=0))
        if self.na_action == "na.fail" or not len(complete):
            raise DataError(
                f"{counted(cases.n_rows - len(complete), 'training row')} of {cases.n_rows:,} lack "
                f"a value in {quoted(gaps)}, and na_action is {self.na_action!r}. Leave it out."
            )
        return cases.take(complete)

    def _bagging(self, cases: Cases, coding: Ordinal, target: Target) -> Bagging:
        task = _Task.of(cases.outcome)
        if self.splitrule not in (None, *task.rules):
            raise ConfigError(f"splitrule {self.splitrule!r} is not for {task.name}. Leave it out.")
        always = coding.positions("always_split_variables", self.always_split_variables or ())
        chances = coding.each("split_select_weights", self.split_select_weights)
        chances[always] = 0
        n_features, n_drawable = len(chances), np.count_nonzero(chances)
        if (self.mtry or 0) > n_drawable or not (n_drawable or always):
            rest = f", of which {n_drawable} can be drawn" if n_drawable < n_features else ""
            raise ConfigError(
                f"mtry is {self.mtry or isqrt(n_features)}, but the learner gets "
                f"{counted(n_features, 'feature')}{rest}. Lower it, or leave it out."
            )
        if self.class_weights is not None and target.width == 2:
            fix = "Leave them out" + ", and use ifw=True" * (cases.weights is None)
            warn(FitWarning, f"As in ranger, class_weights of two classes cancel out. {fix}.")
        fraction = self.sample_fraction or self._usual_fraction
        roomy = 0 if self.min_node_size else min(task.roomy_leaf, int(fraction * cases.n_rows / 10))
        bagging = Bagging(
            n_trees=self.num_trees,
            node_size=self.min_node_size or task.node_size,
            mtry=self.mtry,
            leaf_size=self.min_bucket or max(task.leaf_size, roomy),
            depth=self.max_depth,
            replace=self.replace,
            fraction=fraction,
            n_random_cuts=self.num_random_splits if self.splitrule == "extratrees" else 0,
            always=sorted(set(always)),
            grouped=coding.positions("", self._grouped(coding)),
            feature_chances=None if self.split_select_weights is None else chances,
            case_chances=cases.weights,
        )
        if self.class_weights is None:
            return bagging
        return evolve(bagging, class_weights=np.take(self.class_weights, target.present))

    def _grouped(self, coding: Ordinal) -> list[str]:
        """The factors whose levels are grouped in each node."""
        default = "partition" if self.splitrule == "extratrees" else "ignore"
        if (self.respect_unordered_factors or default) != "partition":
            return []
        sizes = {
            name: len(factor.positions)
            for name, factor in coding.factors.items()
            if factor.levels.field.kind is not Kind.ORDERED
        }
        wide = [name for name, size in sizes.items() if size > MAX_GROUPED_LEVELS]
        if wide and self.respect_unordered_factors:
            raise ConfigError(
                f"'partition' takes factors of up to {MAX_GROUPED_LEVELS} levels, and "
                f"{quoted(wide)} has more. Use respect_unordered_factors='order'."
            )
        return [name for name, size in sizes.items() if 2 < size <= MAX_GROUPED_LEVELS]


def _oob_error(
    grown: Bagged, matrix: Floats, y: Array, bagging: Bagging, target: Target, n_threads: int
) -> float | None:
    """The mean square of each row's error, or of 1 less its own class's share; or 1 less C."""
    scores = grown.trees.mean(matrix, n_threads, grown.bags)
    if not (is_scored := ~np.isnan(scores[:, 0])).any():
        return None
    scores, y = scores[is_scored], y[is_scored]
    if bagging.hazards is not None:
        [error] = discordances(scores.T, y)
        return None if np.isnan(error) else float(error)
    errors = y - scores[:, 0] if scores.shape[1] == 1 else 1 - scores[np.arange(len(y)), y]
    return float(np.square(errors).mean()) * target.spread**2


setup_Ranger = RangerHyperparameters
