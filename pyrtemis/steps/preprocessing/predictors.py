"""The models that predict one feature from the others, for imputation.

They work on a design with one standardised row per number or level, and one column per case.
A prediction never varies with the other cases, not even in its last bit, which could pick
another donor. So sums are taken term by term, and not by BLAS or on several threads.
"""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.errors import needs_extra
from pyrtemis.core.storage import stored
from pyrtemis.trees.arrays import Trees

_MOST_TERMS = 30
_CASES_PER_TERM = 4
_RIDGE = 1e-5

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


def fit_linear(design: Floats, targets: Iterable[Target]) -> Iterator[tuple[Linear, Floats]]:
    """Regress each target on the rows most correlated with it. Yields models and fitted values."""
    products, sums = design @ design.T, design.sum(axis=1)
    for outputs, known in targets:
        n_known = int(known.sum())
        strength = np.abs(products[outputs]).max(axis=0)
        others = np.delete(np.arange(len(design)), outputs)
        ranked = others[np.argsort(-strength[others], kind="stable")]
        inputs = ranked[: min(_MOST_TERMS, max(n_known // _CASES_PER_TERM, 1))]
        rows, k = np.concatenate([inputs, outputs]), len(inputs)
        # Taking the few unknown cases out of the products is quicker than summing the known.
        unknown = design[np.ix_(rows, ~known)]
        means = (sums[rows] - unknown.sum(axis=1)) / n_known
        covariance = (products[np.ix_(rows, rows)] - unknown @ unknown.T) / n_known
        covariance -= np.outer(means, means)
        slopes = np.linalg.solve(covariance[:k, :k] + _RIDGE * np.eye(k), covariance[:k, k:])
        model = Linear(inputs, means[k:] - means[:k] @ slopes, slopes)
        yield model, model.predict(design)[:, known]


@stored("ImputerForest")
@frozen(eq=False)
class Forest:
    """A random forest on the design's rows `inputs`."""

    inputs: Ints
    trees: Trees

    def predict(self, design: Floats) -> Floats:
        return self.trees.mean(self._cases(design)).T

    def predict_by_tree(self, design: Floats) -> Iterator[Floats]:
        return (scores.T for scores in self.trees.each(self._cases(design)))

    def _cases(self, design: Floats) -> Array:
        return design[self.inputs].T.astype(np.float32)


def fit_forests(
    design: Floats, targets: Iterable[Target], n_trees: int, seed: int, n_threads: int
) -> Iterator[tuple[Forest, Floats]]:
    """Grow a forest for each target. Yields it with its out-of-bag predictions."""
    with needs_extra("sklearn", 'impute_type="missRanger" (unlike "meanMode" and "micePMM")'):
        from sklearn.ensemble import RandomForestRegressor

    for outputs, known in targets:
        inputs, cases = np.delete(np.arange(len(design)), outputs), design[:, known]
        # These are ranger's defaults for regression.
        estimator = RandomForestRegressor(
            n_trees, max_features="sqrt", min_samples_split=6, random_state=seed, n_jobs=n_threads
        )
        estimator.fit(cases[inputs].T, cases[outputs].T if len(outputs) > 1 else cases[outputs[0]])
        forest = Forest(inputs, Trees.of([tree.tree_ for tree in estimator.estimators_]))
        totals, counts = np.zeros((len(outputs), cases.shape[1])), np.zeros(cases.shape[1])
        bags = estimator.estimators_samples_
        for scores, bag in zip(forest.predict_by_tree(cases), bags, strict=True):
            out_of_bag = np.bincount(bag, minlength=len(counts)) == 0
            totals += scores * out_of_bag
            counts += out_of_bag
        yield forest, totals / np.maximum(counts, 1)
