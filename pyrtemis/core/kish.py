"""What rows of unequal weight, or groups of unequal size, are worth (Kish, 1965)."""

from pyrtemis.core.arrays import Array


def effective_weight(weights: Array) -> float:
    """That of one effective row: the sum of squares over the sum, with no square to overflow."""
    shares = weights / weights.max()
    return float(shares @ shares / shares.sum() * weights.max())


def effective_count(weights: Array) -> float:
    """The number of equal rows whose mean would be as sure as these rows' weighted one."""
    return float(weights.sum()) / effective_weight(weights)
