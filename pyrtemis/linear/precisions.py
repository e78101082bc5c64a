"""Whether case weights are precisions, as R takes them, or a sample's. The residuals tell."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.linear.sandwich import Dependence

_ONE_PERCENT = 2.326
"""The normal quantile, so that true precisions nearly always keep R's errors."""


@frozen(eq=False)
class Precisions:
    """What errors must allow for if the `weights` are precisions, and what `otherwise`."""

    weights: Floats
    trusted: Dependence | None
    otherwise: Dependence

    @np.errstate(all="ignore")
    def judged(self, pearson: Floats) -> Dependence | None:
        """Precisions leave Pearson's residuals one size, whatever the weight: Glejser's test."""
        counts = self.weights > 0
        sizes = np.array([np.sqrt(self.weights[counts]), np.abs(pearson[counts])])
        roots, errors = sizes / sizes.mean(axis=1, keepdims=True) - 1
        z = roots @ errors / np.sqrt(roots @ roots * np.mean(errors**2))
        return self.otherwise if z > _ONE_PERCENT else self.trusted
