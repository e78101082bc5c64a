"""`setup_BoostedTrees`: gradient boosting that needs no extra and no tuning."""

from math import ceil
from typing import ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.options import flag, integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer, Shares, TreeExplainer
from pyrtemis.learners.backend import Target
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.trees import Ordinal
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.trees.boosting import Boosting, expected
from pyrtemis.trees.forest import Trees, of_both_classes
from pyrtemis.trees.shapley import shapley_values

_SHARE = number(0, 1, above=True)


@stored("BoostedTreesModel")
@frozen(eq=False)
class BoostedTreesModel(Model):
    """Fitted boosting, with a tree for each of `nrounds`."""

    coding: Ordinal
    target: Target
    trees: Trees
    gains: Floats

    @property
    def nrounds(self) -> int:
        return self.trees.n_trees

    def predict(self, x: Table) -> Prediction:
        values = expected(self.trees.mean(self.coding.matrix(x)), len(self.target.present))
        return self.target.decode(of_both_classes(values, self.target.width))

    def explainer(self) -> Explainer | None:
        """None if training lacked a class, whose score would be minus infinity."""
        target, names = self.target, self.coding.names
        if len(target.present) < target.n_classes:
            return None

        def shares(x: Table) -> Shares:
            values, baseline = shapley_values(self.trees, self.coding.matrix(x))
            return values * target.spread, baseline * target.spread + target.center

        link = {0: "identity", 2: "logit"}.get(target.n_classes, "softmax")
        return TreeExplainer(link=link, columns=names, sources=names, shares=shares)

    def varimp(self) -> "pd.Series[float]":
        return self.coding.by_feature(self.gains / (self.gains.sum() or 1), "Gain")


@stored("BoostedTreesHyperparameters")
@frozen(kw_only=True)
class BoostedTreesHyperparameters(Hyperparameters):
    """Gradient boosting of trees, which finds its rounds within one fit."""

    description: ClassVar[str] = "Gradient Boosted Trees"
    takes_missing: ClassVar[bool] = True

    max_nrounds: int = option(500, "The most rounds, each of which adds a tree.", integer(1))
    force_nrounds: int | None = option(
        None, "Exactly so many rounds.", optional(integer(1)), tunable=True
    )
    learning_rate: float = option(0.1, "The share of a tree that is added.", _SHARE, tunable=True)
    max_depth: int = option(6, "The deepest level.", integer(1), tunable=True)
    min_bucket: int = option(5, "The fewest cases in a leaf.", integer(1), tunable=True)
    feature_fraction: float = option(
        0.6, "The share of the features that each split tries.", _SHARE, tunable=True
    )
    random_cuts: bool = option(
        True,
        "Try one cut at random in a feature, which suits smooth effects. Otherwise try all, which "
        "finds sharp steps.",
        flag,
        tunable=True,
    )
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> BoostedTreesModel:
        target = Target.learn(cases.outcome, standardize=True)
        coding = Ordinal.learn(cases).with_declared_order(cases.x)
        weights = np.ones(cases.n_rows) if cases.weights is None else cases.weights
        weights = weights / weights.max()
        boosting = Boosting(
            n_rounds=self.force_nrounds or self.max_nrounds,
            stops_early=self.force_nrounds is None,
            rate=self.learning_rate,
            depth=self.max_depth,
            leaf_size=self.min_bucket,
            n_tried=ceil(self.feature_fraction * len(coding.names)),
            cuts_at_random=self.random_cuts,
            weights=weights / weights.mean(),
            groups=np.arange(len(weights))
            if cases.groups is None
            else pd.factorize(cases.groups)[0],
        )
        matrix, y = coding.matrix(cases.x), target.encode(cases.outcome)
        trees, gains = boosting.fit(matrix, y, len(target.present), context.seed_for("boosting"))
        return BoostedTreesModel(coding, target, trees, gains)


setup_BoostedTrees = BoostedTreesHyperparameters
