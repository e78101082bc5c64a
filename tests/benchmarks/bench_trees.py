"""CART and Ranger."""

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import pyrtemis as rt
from tests.benchmarks.bench_learners import level_codes, race, with_sklearn
from tests.benchmarks.harness import WRAPPED, job


@job("train CART, 10,000 rows", WRAPPED)
def cart():
    # scikit-learn prunes by Gini impurity; this price leaves a tree of about the same size.
    tree = DecisionTreeClassifier(max_depth=20, ccp_alpha=0.005)
    return race(rt.setup_CART(), with_sklearn(tree), level_codes, 0.1)


@job("train Ranger, 100 trees, 10,000 rows", WRAPPED)
def ranger():
    forest = RandomForestClassifier(100, min_samples_split=7)
    return race(rt.setup_Ranger(num_trees=100), with_sklearn(forest), level_codes, 0.06)
