"""A design matrix held in pieces, with the products that the GLM solver needs."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np
from attrs import define, field

from pyrtemis.core.arrays import Array, Floats, Ints
from pyrtemis.core.threads import in_threads

_CELLS_IN_CACHE = 60_000
_SHORTEST_BLOCK = 768
_CELLS_PER_STRETCH = 500_000
_RESULT_CELLS_AT_ONCE = 4_000_000

Block = tuple[slice, list[tuple[slice, Array]]]
"""Some cases, and each part's values for them, with the part's place among the dense columns."""


@define(eq=False, on_setattr=[])
class BlockMatrix:
    """Columns of a design, each stored as a row: those of `sparse`, then those of each part.

    A part may be a table's own numbers, or booleans, so a large matrix never exists as doubles:
    products are taken over blocks of cases that fit in the processor's cache. `sparse` is a scipy
    CSC array, for the indicators of factors with many levels.

    Threads are given fixed stretches of blocks, whose results are added in order, so their number
    changes no digit.
    """

    parts: tuple[Array, ...]
    sparse: Any = None
    n_threads: int = 1
    n_sparse: int = field(init=False)
    n_stored: int = field(init=False)
    _stretches: list[list[Block]] = field(init=False)

    def __attrs_post_init__(self) -> None:
        n_dense, n_cases = sum(len(part) for part in self.parts), self.parts[0].shape[1]
        self.n_sparse = 0 if self.sparse is None else self.sparse.shape[0]
        self.n_stored = self.n_sparse + n_dense
        size = max(_CELLS_IN_CACHE // n_dense, _SHORTEST_BLOCK)
        if n_cases <= size:
            self.parts = (np.concatenate(self.parts, dtype=np.float64),)
        placed, start = [], 0
        for part in filter(len, self.parts):
            placed.append((slice(start, start := start + len(part)), part))
        ranges = (slice(first, first + size) for first in range(0, n_cases, size))
        blocks = [(cases, [(place, part[:, cases]) for place, part in placed]) for cases in ranges]
        n = max(_CELLS_PER_STRETCH // (size * n_dense), 1)
        self._stretches = [blocks[first : first + n] for first in range(0, len(blocks), n)]

    def _each(self, product: Callable[[list[Block]], Any]) -> Iterator[Any]:
        n = max(_RESULT_CELLS_AT_ONCE // self.n_stored**2, self.n_threads)
        for first in range(0, len(self._stretches), n):
            yield from in_threads(product, self._stretches[first : first + n], self.n_threads)

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or for each row of a matrix of them."""
        result = np.empty((*coefficients.shape[:-1], self.parts[0].shape[1]))
        list(self._each(partial(_combine, coefficients[..., self.n_sparse :], result)))
        if self.n_sparse:
            result += coefficients[..., : self.n_sparse] @ self.sparse
        return result

    def project(self, values: Floats) -> Floats:
        """X'v."""
        dense: Floats = reduce(iadd, self._each(partial(_project, values)))
        return np.concatenate([self.sparse @ values, dense]) if self.n_sparse else dense

    def totals(self, values: Floats, groups: Ints) -> "BlockMatrix":
        """X'v within each group, as a matrix whose cases are the groups."""
        dense = [np.bincount(groups, column * values) for part in self.parts for column in part]
        sparse = None
        if self.n_sparse:
            members = type(self.sparse)((values, (np.arange(len(groups)), groups)))
            sparse = (self.sparse @ members).tocsc()
        return BlockMatrix((np.array(dense),), sparse, self.n_threads)

    def gram(self, weights: Floats) -> Floats:
        """X'WX."""
        roots = np.sqrt(weights)
        sparse = self.sparse.multiply(roots).tocsc() if self.n_sparse else None
        dense: Floats = reduce(iadd, self._each(partial(_dense_columns_of_gram, roots, sparse)))
        if sparse is None:
            return dense
        sparse_columns = np.vstack([(sparse @ sparse.T).toarray(), dense[: self.n_sparse].T])
        return np.hstack([sparse_columns, dense])


def _combine(coefficients: Floats, result: Floats, blocks: list[Block]) -> None:
    for cases, parts in blocks:
        result[..., cases] = reduce(iadd, [coefficients[..., at] @ part for at, part in parts])


def _project(values: Floats, blocks: list[Block]) -> Floats:
    each = (np.concatenate([part @ values[cases] for _, part in parts]) for cases, parts in blocks)
    return reduce(iadd, each)


def _dense_columns_of_gram(roots: Floats, sparse: Any, blocks: list[Block]) -> Floats:
    def product(cases: slice, parts: list[tuple[slice, Array]]) -> Floats:
        own = roots[cases]
        block = np.empty((parts[-1][0].stop, len(own)))
        for place, part in parts:
            np.multiply(part, own, out=block[place])
        square: Floats = block @ block.T
        return square if sparse is None else np.vstack([sparse[:, cases] @ block.T, square])

    return reduce(iadd, (product(*block) for block in blocks))
