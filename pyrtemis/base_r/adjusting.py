"""R's `p.adjust()`."""

import numpy as np

from pyrtemis.core.arrays import Floats

ADJUSTMENTS = {
    "none": None,
    "bonferroni": "bonferroni",
    "holm": "holm",
    "hochberg": "simes-hochberg",
    "hommel": "hommel",
    "BH": "fdr_bh",
    "fdr": "fdr_bh",
    "BY": "fdr_by",
}
"""statsmodels' name for each of R's methods."""


def p_adjust(p_values: Floats, method: str) -> Floats:
    """As in R, a test that gave no p-value is not counted."""
    adjusted, tested = p_values.copy(), ~np.isnan(p_values)
    if method == "holm":
        # The usual default, for which importing statsmodels would be most of the wait.
        order = p_values.argsort()[: np.count_nonzero(tested)]
        adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
        return adjusted.clip(max=1)
    if (known := ADJUSTMENTS[method]) and tested.any():
        from statsmodels.stats.multitest import multipletests

        adjusted[tested] = multipletests(p_values[tested], method=known)[1]
    return adjusted
