"""The models that predict one feature from the others, for imputation.

They work on a design with one standardised row per number or level, and one column per case.
A prediction never varies with the other cases, not even in its last bit, which could pick
another donor. So sums are taken term by term, and not by BLAS.
"""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.trees.bagging import Bagging
from pyrtemis.trees.forest import Trees, of_both_classes

_MOST_TERMS = 30
_CASES_PER_TERM = 4
_RIDGE = 1e-5
_NODE_SIZE = 5
"""ranger's default for regression."""

Target: TypeAlias = tuple[Ints, Bools]
"""A feature's rows in the design, and the cases in which it is known."""


@stored("ImputerLinear")
@frozen(eq=False)
class Linear:
    """A linear regression on the design's rows `inputs`, with one column of `slopes` per output."""

    inputs: Ints
    intercepts: Floats
    slopes: Floats

    def predict(self, design: Floats) -> Floats:
        scores = np.repeat(self.intercepts[:, None], design.shape[1], axis=1)
        for row, slopes in zip(self.inputs, self.slopes, strict=True):
            scores += slopes[:, None] * design[row]
        return scores


def fit_linear(
    design: Floats, targets: Iterable[Target], weights: Floats | None
) -> Iterator[tuple[Linear, Floats]]:
    """Regress each target on the rows most correlated with it. Yields models and fitted values."""
    weighed = design if weights is None else design * weights
    products, sums = weighed @ design.T, weighed.sum(axis=1)
    for outputs, known in targets:
        n_known = int(known.sum())
        strength = np.abs(products[outputs]).max(axis=0)
        others = np.delete(np.arange(len(design)), outputs)
        ranked = others[np.argsort(-strength[others], kind="stable")]
        inputs = ranked[: min(_MOST_TERMS, max(n_known // _CASES_PER_TERM, 1))]
        rows, k = np.concatenate([inputs, outputs]), len(inputs)
        # Taking the few unknown cases out of the products is quicker than summing the known.
        unknown, mass = np.ix_(rows, ~known), n_known if weights is None else weights @ known
        means = (sums[rows] - weighed[unknown].sum(axis=1)) / mass
        covariance = (products[np.ix_(rows, rows)] - weighed[unknown] @ design[unknown].T) / mass
        covariance -= np.outer(means, means)
        slopes = np.linalg.solve(covariance[:k, :k] + _RIDGE * np.eye(k), covariance[:k, k:])
        model = Linear(inputs, means[k:] - means[:k] @ slopes, slopes)
        yield model, model.predict(design)[:, known]


@stored("ImputerForest")
@frozen(eq=False)
class Forest:
    """A random forest on the design's rows `inputs`.

    For a factor it predicts the levels' shares, which run from `lows` over `spans` in the design.
    """

    inputs: Ints
    trees: Trees
    lows: Floats
    spans: Floats

    def predict(self, design: Floats) -> Floats:
        return self.in_design(self.trees.mean(design[self.inputs]))

    def in_design(self, scores: Floats) -> Floats:
        return (self.lows + self.spans * of_both_classes(scores, len(self.lows))).T


def fit_forests(
    design: Floats,
    targets: Iterable[Target],
    weights: Floats | None,
    n_trees: int,
    seed: int,
    n_threads: int,
) -> Iterator[tuple[Forest, Floats]]:
    """Grow a forest for each target. Yields it with its out-of-bag predictions."""
    for outputs, known in targets:
        bagging = Bagging(n_trees=n_trees, node_size=_NODE_SIZE)
        if weights is not None:
            # Heavy rows must be out of the bag as often as others, or they are seldom donors.
            bagging = evolve(bagging, replace=False, fraction=0.632, case_chances=weights[known])
        inputs = np.delete(np.arange(len(design)), outputs)
        x, y = design[np.ix_(inputs, known)], design[np.ix_(outputs, known)]
        if len(outputs) == 1:
            grown = bagging.fit(x, y[0], 0, seed, n_threads)
            forest = Forest(inputs, grown.trees, np.zeros(1), np.ones(1))
        else:
            grown = bagging.fit(x, y.argmax(axis=0), len(outputs), seed, n_threads)
            forest = Forest(inputs, grown.trees, y.min(axis=1), np.ptp(y, axis=1))
        # A row that every tree drew is predicted at the mean.
        yield forest, np.nan_to_num(forest.in_design(grown.trees.mean(x, n_threads, grown.bags)))
