"""What a fit is given besides its rows."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from attrs import evolve, frozen

from pyrtemis.base_r.random import stream
from pyrtemis.core.config import Config
from pyrtemis.core.threads import check_cancelled
from pyrtemis.outcomes.cases import Cases
from pyrtemis.resampling.splits import Splits
from pyrtemis.resampling.splitter import inner_folds


@frozen(eq=False)
class Context:
    """A fit's seed, threads and inner splits. A wrapper hands its context on to what it wraps."""

    seed: tuple[int, ...] = (0,)
    """The execution seed, followed by the position of each enclosing split."""
    n_threads: int = 1
    validation: Cases | None = None
    """A tuning split's held-out rows, for early stopping. They are never test rows."""
    execution: Config | None = None
    """Where a wrapper's own splits may run."""
    verbosity: int = 0
    learned: WeakKeyDictionary[Cases, Any] | None = None
    """While candidates are tried on one split, the step that was last learned from some cases."""
    only_scored: bool = False

    @property
    def is_shown(self) -> bool:
        """Whether anyone will see more of the model than its predictions."""
        return not self.only_scored and self.validation is None

    def for_scoring(self) -> "Context":
        return evolve(self, only_scored=True)

    def seed_for(self, purpose: str) -> int:
        """A seed, valid in R and elsewhere, for one random step of this fit."""
        entropy = [len(self.seed), *self.seed, *purpose.encode()]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)

    def folds(self, cases: Cases, n_folds: int, purpose: str = "inner folds") -> Splits:
        """Up to `n_folds` stratified folds of `cases`, which keep groups and copies together.

        In time order they look only backwards, and test only the later half of the rows.
        """
        return inner_folds(cases, n_folds, stream(self.seed_for(purpose)))

    def check_cancelled(self) -> None:
        """Call between pieces of long work. It raises once the run has been abandoned."""
        check_cancelled()
