"""Shapley values of any model, from its predictions for mixtures of a row and the background.

They solve a weighted regression on subsets of features (Lundberg and Lee, 2017): exactly if it has
every subset. Otherwise each subset is drawn with its complement (Covert and Lee, 2021).
"""

from collections.abc import Callable, Mapping
from itertools import combinations
from math import comb, prod

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, spans
from pyrtemis.core.errors import ConfigError, SizeError, counted
from pyrtemis.core.threads import check_cancelled
from pyrtemis.data.columns import LABELLED, Column
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer, Shares
from pyrtemis.outcomes.base import Prediction
from pyrtemis.outcomes.cases import Cases

MAX_FEATURES = 1_000
MAX_PREDICTIONS = 1_000_000_000
_USUAL_COALITIONS = 1024
_CELLS_AT_ONCE = 500_000
_LEAST_PROBABILITY = 1e-12


@frozen(eq=False)
class Coalitions:
    """Subsets of features, and the linear map from their worth, over the empty one's, to values."""

    members: Bools
    """A row for each subset. The last has every feature."""
    solver: Floats

    @classmethod
    def of(cls, n_features: int, most: int | None, seed: int) -> "Coalitions":
        if n_features > MAX_FEATURES:
            raise SizeError(
                f"The kernel takes up to {MAX_FEATURES:,} features, and the model has "
                f"{n_features:,}. Train on fewer, or use a learner with an exact method: see "
                "explanation_methods()."
            )
        most = most or _USUAL_COALITIONS + 2 * n_features
        if most < (least := min(2**n_features, 2 * n_features + 2)):
            raise ConfigError(
                f"n_coalitions is {most}, but {counted(n_features, 'feature')} need at least "
                f"{least}. Raise it, or leave it out."
            )
        halves, weights = _pairs(n_features, most // 2 - 1, np.random.default_rng(seed))
        members = np.vstack([halves, ~halves, np.ones(n_features, bool)])
        weighted = members.T * np.concatenate([weights, weights, [0]])
        # The last equation, with its multiplier, makes the values add up to the prediction.
        system = np.pad(weighted @ members, (0, 1), constant_values=1)
        system[-1, -1] = 0
        sides = np.vstack([weighted, np.arange(len(members)) == len(members) - 1])
        return cls(members, np.linalg.solve(system, sides)[:-1])

    @property
    def are_all(self) -> bool:
        return bool(len(self.members) + 1 == 2 ** self.members.shape[1])


def check_work(explainers: list["KernelExplainer"], n_rows: int, n_background: int) -> None:
    n_subsets = sum(len(each.coalitions.members) for each in explainers)
    if (n := n_rows * n_subsets * n_background) > MAX_PREDICTIONS:
        raise SizeError(
            f"The kernel would make {n:,} predictions, for {counted(n_rows, 'row')}, "
            f"{counted(n_subsets, 'subset')} and {counted(n_background, 'background row')}; the "
            f"limit is {MAX_PREDICTIONS:,}. Explain fewer rows, or lower background_n or "
            'n_coalitions in setup_SHAP(estimator="kernel").'
        )


def _pairs(p: int, n_pairs: int, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """One subset of each complementary pair, and its weight.

    Small subsets weigh most. All of one size are taken while chance would draw as many.
    """
    sizes = np.arange(1, p // 2 + 1)
    masses = np.where(2 * sizes == p, 0.5, 1) / (sizes * (p - sizes))
    takes_all = n_pairs >= 2 ** (p - 1) - 1
    subsets, weights = [np.empty((0, p), bool)], [np.empty(0)]
    for size in sizes.tolist():
        n_own, left = comb(p, size) // (1 + (2 * size == p)), masses[size - 1 :]
        if takes_all or size == 1 or n_own <= n_pairs * left[0] / left.sum():
            # Of halves, those that hold the first feature come first, and then their complements.
            chosen = np.array(list(combinations(range(p), size))[:n_own])
            subsets.append(np.zeros((n_own, p), bool))
            np.put_along_axis(subsets[-1], chosen, True, axis=1)
            weights.append(np.full(n_own, left[0] / n_own))
            n_pairs -= n_own
            continue
        drawn = rng.choice(sizes[size - 1 :], n_pairs, p=left / left.sum())
        subsets.append(rng.permuted(np.arange(p) < drawn[:, None], axis=1))
        weights.append(np.full(n_pairs, left.sum() / max(n_pairs, 1)))
        break
    return np.vstack(subsets), np.concatenate(weights)


@frozen(eq=False, kw_only=True)
class KernelExplainer(Explainer):
    """It explains what `predict` gives. All of a table's columns with one owner move together."""

    estimator: str = "KernelSHAP"
    predict: Callable[[Table], Prediction]
    owners: Mapping[str, str | None]
    """For each column of the table, one of `columns`."""
    coalitions: Coalitions

    def __call__(self, x: Table, background: Cases) -> Shares:
        (x, others), weights = _in_shared_levels(x, background.x), background.weights
        baseline = np.average(self._scores(others), axis=0, weights=weights)
        members, solver = self.coalitions.members, self.coalitions.solver
        places: dict[str | None, int] = {name: place for place, name in enumerate(self.columns)}
        of_numbers, of_codes = (
            members.T[[places[self.owners[field.name]] for field in fields]]
            for fields in (x.schema.number_fields, x.schema.code_fields)
        )
        values = np.zeros((x.n_rows, len(self.columns), len(baseline)))
        n_at_once = max(_CELLS_AT_ONCE // others.n_cells, 1)
        for rows in spans(x.n_rows, max(n_at_once // len(members), 1)):
            for some in spans(len(members), n_at_once):
                check_cancelled()
                numbers = _mixed(of_numbers[:, some], x.numbers[:, rows], others.numbers)
                codes = _mixed(of_codes[:, some], x.codes[:, rows], others.codes)
                scores = self._scores(Table(x.schema, numbers, codes))
                scores = scores.reshape(len(values[rows]), -1, others.n_rows, len(baseline))
                values[rows] += solver[:, some] @ (np.average(scores, 2, weights) - baseline)
        return values, baseline

    def _scores(self, x: Table) -> Floats:
        scores = self.predict(x).values.reshape(x.n_rows, -1)
        if self.link == "identity":
            return scores
        scores = scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.log(scores / (1 - scores))


def _mixed(members: Bools, own: Array, others: Array) -> Array:
    """A table's block, with a case for each of `own`, each subset and each of `others`."""
    block = np.where(members[:, None, :, None], own[:, :, None, None], others[:, None, None, :])
    return np.ascontiguousarray(block).reshape(len(block), prod(block.shape[1:]))


def _in_shared_levels(*tables: Table) -> list[Table]:
    """The tables, with each label under the same code in all."""
    fields = [
        column.field.followed_by(dict.fromkeys(a for x in tables for a in x[column.name].levels))
        for column in tables[0].of_kind(LABELLED)
    ]
    return [x.replace(Column(own, x[own.name].codes_in(own)) for own in fields) for x in tables]
