"""The forest that `setup_Ranger` grows for the time until an event (Ishwaran and others, 2008)."""

from functools import cached_property
from typing import cast

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.core.storage import stored
from pyrtemis.data.table import Table
from pyrtemis.learners.attribution import Explainer
from pyrtemis.learners.backend import Target
from pyrtemis.learners.hazards import SurvivalModel
from pyrtemis.learners.trees import ForestModel, Ordinal, tree_explainer
from pyrtemis.outcomes.follow_up import FollowUp, reached
from pyrtemis.outcomes.survival import SurvivalPrediction
from pyrtemis.trees.curves import LeafExits, LeafRisks
from pyrtemis.trees.forest import Trees
from pyrtemis.trees.leaves import check_within


def exits_of(follow_up: FollowUp, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Each row's exit and the `hazards`, as `trees/curves.py` has them, and the event times."""
    steps = np.unique(follow_up.steps[follow_up.events])
    exits = 2.0 * steps.searchsorted(follow_up.steps, "right") + ~follow_up.events
    return exits, follow_up.table(weights).hazard[np.append(0, steps + 1)], follow_up.times[steps]


@stored("SurvivalForestModel")
@frozen(eq=False)
class SurvivalForestModel(SurvivalModel, ForestModel):
    """A risk, or a score, is the mean of those of a row's leaves.

    `oob_error` is 1 less the concordance of the out-of-bag scores, where it was measured.
    """

    coding: Ordinal
    trees: Trees
    importance: Floats | None
    oob_error: float | None
    n_threads: int
    hazards: Floats
    event_times: Floats

    def __attrs_post_init__(self) -> None:
        check_within(np.array(len(self.event_times)), 0, len(self.hazards))
        for grove in self.trees.groves:
            cast(LeafExits, grove.scores).check(2 * len(self.hazards))

    def _trees_at(self, times: Floats) -> Trees:
        if not len(times):
            return self.trees
        steps = reached(self.event_times, times)
        groves = (
            evolve(grove, scores=LeafRisks(cast(LeafExits, grove.scores), self.hazards, steps))
            for grove in self.trees.groves
        )
        return evolve(self.trees, groves=tuple(groves))

    @cached_property
    def _predicting(self) -> Trees:
        return self._trees_at(self.times)

    def predict(self, x: Table) -> SurvivalPrediction:
        means = self._predicting.mean(self.coding.matrix(x), self.n_threads)
        if len(self.times):
            return SurvivalPrediction.of_risks(means)
        return SurvivalPrediction.of_scores(means[:, 0])

    def explainer(self) -> Explainer | None:
        trees, as_they_are = self._trees_at(self.times[-1:]), Target(0, np.empty(0, np.intp))
        return tree_explainer(self.coding, as_they_are, trees, self.n_threads)
