"""`setup_CART`: one tree, grown, pruned and printed as R's rpart does."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.errors import FileError
from pyrtemis.core.options import integer, number, option, optional
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import DISCRETE, Kind
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.backend import Target, with_usual_weights
from pyrtemis.learners.base import Model
from pyrtemis.learners.hyperparameters import Hyperparameters, ifw_option
from pyrtemis.learners.tree_text import node_table, printed_tree
from pyrtemis.learners.trees import Ordinal, PerFeature, Positions, per_feature, tree_explainer
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.context import Context
from pyrtemis.trees.forest import Trees
from pyrtemis.trees.partitioning import Partitioning
from pyrtemis.trees.paths import FEATURE
from pyrtemis.trees.ranks import rank
from pyrtemis.trees.single import Outline, as_trees, prune


@stored("CARTModel")
@frozen(eq=False)
class CARTModel(Model):
    """A pruned tree. It prints as rpart's does."""

    coding: Ordinal
    target: Target
    trees: Trees
    importance: Floats
    outline: Outline | None = None
    classes: tuple[str, ...] = ()

    def predict(self, x: Table) -> Prediction:
        return self.target.decode(self.trees.mean(self.coding.matrix(x)))

    def explainer(self) -> Explainer | None:
        return tree_explainer(self.coding, self.target, self.trees)

    def varimp(self) -> "pd.Series[float]":
        return self.coding.by_feature(self.importance, "importance")

    def cptable(self) -> pd.DataFrame:
        """rpart's complexity table: each subtree's least `cp`, its splits, and its error."""
        return self._outline().cptable(self.trees.groves[0])

    def frame(self) -> pd.DataFrame:
        """A row for each node, by rpart's number: the rule that leads to it, and what it holds."""
        return node_table(self.coding, self.target, self.trees, self._outline(), self.classes)

    def _outline(self) -> Outline:
        if self.outline is None:
            raise FileError("This tree was saved without the sizes of its nodes. Train it again.")
        return self.outline

    def __str__(self) -> str:
        return "<CARTModel>" if self.outline is None else printed_tree(self.frame())


@stored("CARTHyperparameters")
@frozen(kw_only=True)
class CARTHyperparameters(Hyperparameters):
    """One decision tree, with rpart's options."""

    description: ClassVar[str] = "Classification and Regression Trees"
    takes_missing: ClassVar[bool] = True
    refused: ClassVar[Mapping[str, str]] = {
        "method": "the outcome's type decides how splits are scored.",
    }
    inert: ClassVar[Mapping[str, object]] = {
        "method": "auto",
        "model": True,
        "maxcompete": 4,
        "xval": 0,
    }
    r_order = "method model maxcompete maxsurrogate xval cost"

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
    maxsurrogate: int = option(5, "The most splits that stand in for each one.", integer(0))
    usesurrogate: int = option(
        2,
        "A case that lacks a split's feature stays at that node (0), follows a surrogate if it "
        "can (1), or failing that the majority (2).",
        integer(0, 2),
    )
    surrogatestyle: int = option(
        0, "Judge a surrogate on all cases (0), or on those that have it (1).", integer(0, 1)
    )
    cost: PerFeature = option(
        None, "What each feature's gains are divided by.", per_feature(number(0, above=True))
    )
    ifw: bool = ifw_option()

    def estimate(self, cases: Cases, context: Context) -> CARTModel:
        cases = with_usual_weights(cases)
        target, coding = Target.learn(cases.outcome), _coding(cases)
        ranks = rank(coding.matrix(cases.x), context.n_threads)
        is_ordered = np.array([field.kind is Kind.ORDERED for field in cases.x.schema])
        is_factor = np.array([name in coding.factors for name in coding.names]) & ~is_ordered
        root = Partitioning(
            cp=self.cp,
            maxdepth=self.maxdepth,
            minsplit=self.minsplit,
            minbucket=self.minbucket,
            maxsurrogate=self.maxsurrogate,
            usesurrogate=self.usesurrogate,
            surrogatestyle=self.surrogatestyle,
            cost=coding.each("cost", self.cost),
        ).fit(
            ranks,
            is_factor,
            target.encode(cases.outcome),
            len(target.present),
            np.ones(cases.n_rows) if cases.weights is None else cases.weights.copy(),
        )
        cp = prune(root, self.cp, self.prune_cp or 0)
        trees, nodes = as_trees(root, ranks, is_factor, is_ordered, self.usesurrogate)
        importance = np.zeros(len(coding.names))
        for node in (node for node in nodes if node.children):
            importance[node.rules[:, FEATURE]] += node.credits
        outline, levels = Outline.of(nodes, cp), cases.outcome.levels
        return CARTModel(coding, target, trees, importance, outline, levels)


def _coding(cases: Cases) -> Ordinal:
    """A logical is a factor too, as it is when it reaches rpart."""
    factors = {c.name: Positions.learn(c, cases, False) for c in cases.x.of_kind(DISCRETE)}
    return Ordinal(cases.x.names, factors).with_declared_order(cases.x)


setup_CART = CARTHyperparameters
