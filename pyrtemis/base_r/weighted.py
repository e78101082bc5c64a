"""R's three ways to sample with unequal probabilities. Each gives other draws from one seed."""

import numpy as np

from pyrtemis.base_r.random import Stream
from pyrtemis.core.arrays import Floats, Ints

_ALIAS_ABOVE = 200


def weighted_draws(weights: Floats, size: int, random: Stream, *, replace: bool) -> Ints:
    """`size` 0-based positions, drawn in proportion to `weights`."""
    # R adds from left to right, as cumsum does and sum does not.
    p = weights / weights.cumsum()[-1]
    if replace and np.count_nonzero(len(p) * p > 0.1) > _ALIAS_ABOVE:
        return _by_alias(p, *random.sample_with_uniforms(len(p), size))
    order = _largest_first(p)
    draw = _with_replacement if replace else _without_replacement
    return order[draw(p[order], random.runif(size))]


def _with_replacement(p: Floats, uniforms: Floats) -> Ints:
    return np.searchsorted(p[:-1].cumsum(), uniforms)


def _without_replacement(p: Floats, uniforms: Floats) -> Ints:
    drawn, total = np.empty(len(uniforms), dtype=np.int64), 1.0
    left = np.arange(len(p))
    for draw, uniform in enumerate(uniforms):
        place = p[:-1].cumsum().searchsorted(total * uniform)
        drawn[draw], total = left[place], total - p[place]
        p, left = np.delete(p, place), np.delete(left, place)
    return drawn


def _by_alias(p: Floats, slots: Ints, uniforms: Floats) -> Ints:
    """Walker's method: each of n equal slots holds one item, topped up with a likelier one."""
    n = len(p)
    is_short = p * n < 1
    queue = [*np.flatnonzero(is_short).tolist(), *np.flatnonzero(~is_short)[::-1].tolist()]
    share, alias, giving = (p * n).tolist(), np.arange(n), int(is_short.sum())
    for short in queue[:-1] if giving else []:
        if giving == n:
            break
        alias[short] = donor = queue[giving]
        share[donor] += share[short] - 1
        giving += share[donor] < 1
    return np.where(uniforms < np.array(share)[slots], slots, alias[slots])


def _largest_first(p: Floats) -> Ints:
    """Positions by falling probability. Ties fall where R's heapsort leaves them."""
    if len(np.unique(p)) == len(p):
        return np.argsort(-p)
    keys, heap = p.tolist(), list(range(len(p)))

    def sink(item: int, place: int, end: int) -> None:
        while (child := 2 * place + 1) < end:
            child += child + 1 < end and keys[heap[child]] > keys[heap[child + 1]]
            if keys[item] <= keys[heap[child]]:
                break
            heap[place], place = heap[child], child
        heap[place] = item

    for place in reversed(range(len(p) // 2)):
        sink(heap[place], place, len(p))
    for end in reversed(range(1, len(p))):
        item, heap[end] = heap[end], heap[0]
        sink(item, 0, end)
    return np.array(heap)
