"""`setup_CART`: a tree grown by scikit-learn, and pruned by rpart's measure of risk."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.errors import needs_extra
from pyrtemis.core.options import integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.backend import Target, with_usual_weights
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.trees import Narrowed
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.trees.arrays import Trees

_LEAF = -1
_ROUNDING = 1e-12
"""The share of the root's risk below which a gain is rounding error."""


@stored("CARTModel")
@frozen(eq=False)
class CARTModel(Model):
    """A pruned tree, which reads its features with their signs turned."""

    coding: Narrowed
    target: Target
    tree: Trees
    importance: Floats

    def predict(self, x: Table) -> Prediction:
        return self.target.decode(self.tree.mean(-self.coding.rows(x)))

    def varimp(self) -> "pd.Series[float]":
        return self.coding.ordinal.by_feature(self.importance, "importance")


@stored("CARTHyperparameters")
@frozen(kw_only=True)
class CARTHyperparameters(Hyperparameters):
    """One decision tree, with rpart's options. Needs the `sklearn` extra."""

    description: ClassVar[str] = "Classification and Regression Trees"
    takes_missing: ClassVar[bool] = True
    refused: ClassVar[Mapping[str, str]] = {
        "method": "the outcome's type decides how splits are scored.",
        "model": "a model keeps no copy of its training rows.",
        "maxcompete": "scikit-learn keeps only the best split of a node.",
        **dict.fromkeys(
            ("maxsurrogate", "usesurrogate", "surrogatestyle"),
            "scikit-learn has no surrogate splits; it learns a side for missing values.",
        ),
        "xval": "cross-validate the pruning with cp=tune_over(...) instead.",
        "cost": "scikit-learn cannot make one feature dearer to split on than another.",
    }

    cp: float = option(
        0.01,
        "Keep a split only if it removes this share of the root's squared error or wrong labels.",
        number(0),
        tunable=True,
    )
    maxdepth: int = option(20, "The deepest level; the root is 0.", integer(1, 30), tunable=True)
    minsplit: int = option(2, "The fewest cases in a node that is split.", integer(1), tunable=True)
    minbucket: int = option(1, "The fewest cases in a leaf.", integer(1), tunable=True)
    prune_cp: float | None = option(
        None, "Prune further, as `cp` does.", optional(number(0)), tunable=True
    )
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> CARTModel:
        with needs_extra("sklearn", "setup_CART()"):
            from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
        cases = with_usual_weights(cases)
        target = Target.learn(cases.outcome, standardize=True)
        coding, rows = Narrowed.learn(cases, by_outcome=True)
        grower = (DecisionTreeClassifier if cases.outcome.levels else DecisionTreeRegressor)(
            max_depth=self.maxdepth,
            min_samples_split=max(self.minsplit, 2),
            min_samples_leaf=self.minbucket,
            random_state=context.seed_for("CART"),
        )
        # rpart sends a value on the threshold up, and scikit-learn down, so the signs are turned.
        tree = grower.fit(-rows, target.encode(cases.outcome), cases.weights).tree_
        impurity = tree.impurity * tree.weighted_n_node_samples
        wrong = (1 - tree.value[:, 0].max(axis=1)) * tree.weighted_n_node_samples
        splits = _pruned(tree, wrong if cases.outcome.levels else impurity, self.cp, self.prune_cp)
        high, low = tree.children_left, tree.children_right
        kept = np.sort(np.concatenate([[0], high[splits], low[splits]]))
        gains = (impurity - impurity[high] - impurity[low])[splits] * target.spread**2
        whole = Trees.of([tree])
        children = np.where(splits[kept, None], whole.children[kept], kept[:, None])
        pruned = Trees(
            whole.roots,
            whole.feature[kept],
            whole.threshold[kept],
            whole.missing_goes_high[kept],
            np.searchsorted(kept, children),
            whole.scores[kept],
        )
        importance = np.bincount(tree.feature[splits], gains, rows.shape[1]).astype(np.float64)
        return CARTModel(coding, target, pruned, importance)


def _pruned(tree: Any, risk: Floats, cp: float, prune_cp: float | None) -> Bools:
    """The splits of the smallest subtree with the least risk plus a price for each split.

    scikit-learn's own pruning prices Gini impurity, where rpart prices wrong labels.
    """
    price = (max(cp, prune_cp or 0) + _ROUNDING) * float(risk[0])
    left, right, cost = tree.children_left.tolist(), tree.children_right.tolist(), risk.tolist()
    parents = np.flatnonzero(tree.children_left != _LEAF).tolist()
    splits = [False] * len(cost)
    # A node comes before its children.
    for node in reversed(parents):
        if (split_cost := cost[left[node]] + cost[right[node]] + price) < cost[node]:
            cost[node], splits[node] = split_cost, True
    for node in parents:
        if not splits[node]:
            splits[left[node]] = splits[right[node]] = False
    return np.array(splits)


setup_CART = CARTHyperparameters
