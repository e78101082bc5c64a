"""`setup_Ranger`: scikit-learn's trees, each on a sample drawn as ranger draws it.

scikit-learn's own forest cannot sample without replacement, adds its trees up in the order in
which threads finish, and has changed what a weight means between releases.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.errors import ConfigError, counted, needs_extra
from pyrtemis.core.options import choice, flag, integer, number, option, optional, random_seed
from pyrtemis.core.storage import stored
from pyrtemis.core.threads import in_threads
from pyrtemis.data.table import Table
from pyrtemis.learners.backend import Target, in_blocks, with_usual_weights
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.trees import Narrowed
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.trees.arrays import Trees

_WALKS_PER_BLOCK = 2_000_000


@stored("RangerModel")
@frozen(eq=False)
class RangerModel(Model):
    """A fitted forest."""

    coding: Narrowed
    target: Target
    trees: Trees
    importance: Floats | None

    def predict(self, x: Table) -> Prediction:
        n_rows = _WALKS_PER_BLOCK // len(self.trees.roots)
        return self.target.decode(in_blocks(self.trees.mean, self.coding.rows(x), n_rows))

    def varimp(self) -> "pd.Series[float] | None":
        if self.importance is None:
            return None
        return self.coding.ordinal.by_feature(self.importance, "importance")


def _scores(tree: Any, rows: Array) -> Floats:
    scores: Floats = tree.value[:, 0].take(tree.apply(rows), axis=0)
    return scores


@stored("RangerHyperparameters")
@frozen(kw_only=True)
class RangerHyperparameters(Hyperparameters):
    """A random forest with ranger's options: the default learner. Needs the `sklearn` extra."""

    description: ClassVar[str] = "Random Forest"
    takes_missing: ClassVar[bool] = True
    refused: ClassVar[Mapping[str, str]] = {
        name: reason
        for names, reason in {
            "write_forest": "the forest is always kept.",
            "probability": "a forest for classes always gives probabilities.",
            "case_weights class_weights": "give train() weights, or set ifw=True.",
            "num_random_splits": "scikit-learn tries one random split per feature.",
            "alpha minprop poisson_tau": "it belongs to a split rule that is not offered.",
            "split_select_weights always_split_variables regularization_factor "
            "regularization_usedepth": "scikit-learn treats all features alike at a split.",
            "scale_permutation_importance local_importance": "importance is a plain mean.",
            "keep_inbag inbag holdout oob_error": "the trees' samples are neither set nor kept.",
            "quantreg time_interest node_stats": "a leaf holds only its mean or class shares.",
            "save_memory verbose": "it is a setting of ranger's own engine.",
            "na_action": "each split learns a side for missing values, as with 'na.learn'.",
        }.items()
        for name in names.split()
    }

    num_trees: int = option(500, "The number of trees.", integer(1), tunable=True)
    mtry: int | None = option(
        None,
        "The features tried at each split. By default the root of their number, rounded down.",
        optional(integer(1)),
        tunable=True,
    )
    importance: str = option(
        "impurity",
        "The mean fall in impurity, or the rise in out-of-bag error when a feature is shuffled.",
        choice("none", "impurity", "permutation"),
    )
    min_node_size: int | None = option(
        None,
        "Only a node with more draws is split. By default 10 for classes and 5 for regression.",
        optional(integer(1)),
        tunable=True,
    )
    min_bucket: int | None = option(None, "The fewest draws in a leaf.", optional(integer(1)))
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
    splitrule: str | None = option(
        None,
        "By default `gini` for classes and `variance` for regression; `extratrees` cuts at random.",
        optional(choice("gini", "variance", "extratrees")),
        tunable=True,
    )
    respect_unordered_factors: str | None = option(
        None,
        "Cut a factor in its level order (`ignore`, the default), or in order of outcome.",
        optional(choice("ignore", "order")),
    )
    seed: int | None = option(None, "Used in place of the execution seed.", random_seed)
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> RangerModel:
        with needs_extra("sklearn", "setup_Ranger()"):
            from sklearn import config_context
            from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
        cases = with_usual_weights(cases)
        target = Target.learn(cases.outcome, standardize=True)
        coding, rows = Narrowed.learn(cases, by_outcome=self.respect_unordered_factors == "order")
        y = target.encode(cases.outcome)
        fraction = self.sample_fraction or (1 if self.replace else 0.632)
        n_draws = max(int(fraction * cases.n_rows), 1)
        chances = None if cases.weights is None else cases.weights / cases.weights.sum()
        settings = self._tree_settings(cases, n_draws, chances)
        grower = DecisionTreeClassifier if cases.outcome.levels else DecisionTreeRegressor
        # scikit-learn looks for missing values only as a part of checking its input.
        has_missing = bool(np.isnan(rows).any())

        def grow(seed: np.random.SeedSequence) -> tuple[Any, Floats]:
            rng = np.random.default_rng(seed)
            draws = rng.choice(len(y), n_draws, replace=self.replace, p=chances)
            counts = np.bincount(draws, minlength=len(y))
            fitted = grower(**settings, random_state=int(rng.integers(2**31)))
            with config_context(skip_parameter_validation=True):
                fitted.fit(rows, y, counts.astype(np.float64), check_input=has_missing)
            tree = fitted.tree_
            if self.importance == "permutation":
                return tree, _shuffling_losses(tree, rows[counts == 0], y[counts == 0], rng)
            return tree, tree.compute_feature_importances(normalize=False) * n_draws

        seed = context.seed_for("Ranger") if self.seed is None else self.seed
        grown = in_threads(
            grow, np.random.SeedSequence(seed).spawn(self.num_trees), context.n_threads
        )
        trees, importances = zip(*grown, strict=True)
        importance = np.mean(importances, axis=0) * target.spread**2
        measured = None if self.importance == "none" else importance
        return RangerModel(coding, target, Trees.of(trees), measured)

    def _tree_settings(self, cases: Cases, n_draws: int, chances: Floats | None) -> dict[str, Any]:
        n_features = len(cases.x.names)
        if self.mtry is not None and self.mtry > n_features:
            raise ConfigError(
                f"mtry is {self.mtry}, but the learner gets {counted(n_features, 'feature')}. "
                "Lower it, or leave it out."
            )
        if self.splitrule == ("variance" if cases.outcome.levels else "gini"):
            task = "classes" if cases.outcome.levels else "regression"
            raise ConfigError(f"splitrule {self.splitrule!r} is not for {task}. Leave it out.")
        # ranger counts a node's draws, and scikit-learn its distinct cases.
        each = np.full(cases.n_rows, 1 / cases.n_rows) if chances is None else chances
        distinct_share = (1 - (1 - each) ** n_draws).sum() / n_draws if self.replace else 1
        node_size = self.min_node_size or (10 if cases.outcome.levels else 5)
        return {
            "splitter": "random" if self.splitrule == "extratrees" else "best",
            "max_features": self.mtry or math.isqrt(n_features),
            "max_depth": self.max_depth or None,
            "min_samples_split": max(round((node_size + 1) * distinct_share), 2),
            "min_weight_fraction_leaf": min(((self.min_bucket or 1) - 0.5) / n_draws, 0.5),
        }


def _shuffling_losses(tree: Any, rows: Array, y: Ints, rng: np.random.Generator) -> Floats:
    """The rise in a tree's squared error on its out-of-bag rows when each feature is shuffled."""

    def loss() -> float:
        scores = _scores(tree, rows)
        errors = scores[:, 0] - y if y.dtype.kind == "f" else 1 - scores[np.arange(len(y)), y]
        return float(np.square(errors).sum() / max(len(y), 1))

    rises, unshuffled = np.zeros(rows.shape[1]), loss()
    for feature in np.unique(tree.feature[tree.feature >= 0]):
        values = rows[:, feature].copy()
        rows[:, feature] = rng.permutation(values)
        rises[feature] = loss() - unshuffled
        rows[:, feature] = values
    return rises


setup_Ranger = RangerHyperparameters
