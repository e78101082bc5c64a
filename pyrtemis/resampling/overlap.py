"""Whether rows that should be new to a model are copies of some that it has seen."""

import numpy as np
from pandas.util import hash_array

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.data.digests import Digests
from pyrtemis.outcomes.base import Outcome

TO_WARN, TO_REFUSE = 0.01, 1e-5
"""At most how often rows that are equal by chance are taken for copies."""
_MOST_TELLING = 0.9
"""A key that chance would put on both sides more often than this tells next to nothing."""


def case_keys(features: Digests, y: Outcome) -> Digests:
    """A number for each row's features and outcome together."""
    keys: Digests = features + hash_array(y.identities + 0.0)
    return keys


def risk_keys(probabilities: Floats, y: Outcome) -> Floats:
    """Equal for rows that have one class and, but for rounding error, one probability."""
    keys: Floats = probabilities.round(11) + 2 * y.values
    return keys


def n_copied(seen: Array, new: Array, level: float) -> int:
    """How many of the keys `new` are among `seen`, or 0 if few distinct values explain that.

    Rows that are equal by chance fall on either side at random, whereas a copy and its original
    are always apart. So the keys that repeat are tested for lying on both sides too often.
    """
    if np.array_equal(np.sort(seen), new := np.sort(new)):
        return len(new)
    keys, counts = np.unique(np.append(seen, new), return_counts=True)
    keys, counts, share = keys[counts > 1], counts[counts > 1], len(new) / counts.sum()
    n_new = new.searchsorted(keys, "right") - new.searchsorted(keys)
    is_shared, chances = (n_new > 0) & (n_new < counts), 1 - share**counts - (1 - share) ** counts
    telling = chances < _MOST_TELLING
    if not (hits := np.count_nonzero(is_shared & telling)):
        return 0
    from scipy.special import bdtrc

    # Unequal chances vary less than equal ones of the same mean (Hoeffding, 1956).
    is_copied = bdtrc(hits - 1, np.count_nonzero(telling), chances[telling].mean()) < level
    return int(n_new[is_shared].sum()) if is_copied else 0
