"""Shapley values by their definition, and the prediction that contributions add up to."""

from functools import cache
from itertools import combinations
from math import comb

import numpy as np
from scipy.special import expit, softmax

INVERSES = {
    "identity": lambda scores: scores,
    "logit": expit,
    "log": np.exp,
    "cloglog": lambda scores: -np.expm1(-np.exp(scores)),
    "softmax": lambda scores: softmax(scores, axis=1),
    "normalize": lambda scores: scores / scores.sum(axis=1, keepdims=True),
}


def added_up(explanation):
    """The baseline and the contributions, through the inverse of the stated link."""
    sums = np.column_stack([phi.sum(axis=1, skipna=False) for phi in explanation.phi])
    return INVERSES[explanation.link](explanation.baseline.to_numpy() + sums).squeeze()


def by_definition(worth, players):
    """Each player's mean gain to the `worth` of the sets without it (Shapley, 1953)."""
    worth, n = cache(worth), len(players)
    return [
        sum(
            (worth(frozenset({*others, player})) - worth(frozenset(others))) / n / comb(n - 1, size)
            for size in range(n)
            for others in combinations([each for each in players if each != player], size)
        )
        for player in players
    ]
