"""A design matrix held in pieces, with the products that the GLM solver needs."""

from collections.abc import Callable
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np
from attrs import define, field

from pyrtemis.core.arrays import Array, Floats, Ints, spans
from pyrtemis.core.threads import check_cancelled, in_threads

_CELLS_IN_CACHE = 240_000
_SHORTEST_BLOCK, _CASES_PER_COLUMN = 768, 4
_N_SAMPLED, _TINY = 32, 1e-300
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
        size = max(_CELLS_IN_CACHE // n_dense, _SHORTEST_BLOCK, _CASES_PER_COLUMN * n_dense)
        if n_cases <= size:
            self.parts = (np.concatenate(self.parts, dtype=np.float64),)
        placed, start = [], 0
        for part in filter(len, self.parts):
            placed.append((slice(start, start := start + len(part)), part))
        ranges = spans(n_cases, size)
        blocks = [(cases, [(place, part[:, cases]) for place, part in placed]) for cases in ranges]
        n = max(_CELLS_PER_STRETCH // (size * n_dense), 1)
        self._stretches = [blocks[first : first + n] for first in range(0, len(blocks), n)]

    def _added(self, product: Callable[[list[Block]], Any]) -> Any:
        """The sum of what `product` gives for each stretch."""
        if len(self._stretches) == 1:
            check_cancelled()
            return product(self._stretches[0])
        n = max(_RESULT_CELLS_AT_ONCE // self.n_stored**2, self.n_threads)
        batches = (self._stretches[k : k + n] for k in range(0, len(self._stretches), n))
        parts = (part for batch in batches for part in in_threads(product, batch, self.n_threads))
        return reduce(iadd, parts)

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or for each row of a matrix of them."""
        result = np.empty((*coefficients.shape[:-1], self.parts[0].shape[1]))
        self._added(partial(_combine, coefficients[..., self.n_sparse :], result))
        if self.n_sparse:
            result += coefficients[..., : self.n_sparse] @ self.sparse
        return result

    def totals(self, values: Floats, groups: Ints) -> "BlockMatrix":
        """X'v within each group, as a matrix whose cases are the groups."""
        dense = [np.bincount(groups, column * values) for part in self.parts for column in part]
        sparse = None
        if self.n_sparse:
            members = type(self.sparse)((values, (np.arange(len(groups)), groups)))
            sparse = (self.sparse @ members).tocsc()
        return BlockMatrix((np.array(dense),), sparse, self.n_threads)

    def gram(self, weights: Floats, scores: Floats | None = None, *, rough: bool = False) -> Floats:
        """X'WX. `scores`, which are Wz, add z as a last column, and so give X'Wz in the same pass.

        A `rough` one is in single precision, which is nearly twice as quick. It needs the first
        dense column to be 1, for numbers are centered before they lose digits.
        """
        roots, last = np.sqrt(weights), []
        if scores is not None:
            # A case of no weight has no score.
            last = [scores / np.maximum(roots, _TINY)]
        sparse = self.sparse.multiply(roots).tocsc() if self.n_sparse else None
        centers = self._centers if rough else None
        own = roots.astype(np.float32) if rough else roots
        gram: Floats = self._added(partial(_dense_columns_of_gram, own, centers, last, sparse))
        if sparse is not None:
            columns = np.vstack([(sparse @ sparse.T).toarray(), gram[: self.n_sparse].T])
            gram = np.hstack([columns, gram])
        if centers is not None:
            shifts = np.concatenate([np.zeros(self.n_sparse), centers, np.zeros(len(last))])
            gram += np.outer(shifts, gram[self.n_sparse])
            gram += np.outer(gram[:, self.n_sparse], shifts)
        return gram

    @property
    def _centers(self) -> Floats:
        """For each dense column of numbers, a value among its own."""
        some = (part[:, :: max(part.shape[1] // _N_SAMPLED, 1)] for part in self.parts)
        centers = np.concatenate([part.mean(axis=1) * (part.dtype != bool) for part in some])
        centers[0] = 0
        return centers


def _combine(coefficients: Floats, result: Floats, blocks: list[Block]) -> int:
    for cases, parts in blocks:
        result[..., cases] = reduce(iadd, [coefficients[..., at] @ part for at, part in parts])
    return 0


def _dense_columns_of_gram(
    roots: Array, centers: Floats | None, last: list[Floats], sparse: Any, blocks: list[Block]
) -> Floats:
    total: Any = None
    for cases, parts in blocks:
        own, n_dense = roots[cases], parts[-1][0].stop
        block = np.empty((n_dense + len(last), len(own)), roots.dtype)
        for place, part in parts:
            if centers is None or part.dtype == bool:
                # numpy converts a whole array much faster than it does within a product.
                block[place] = part
            else:
                np.subtract(part, centers[place, None], out=block[place], casting="same_kind")
        block[:n_dense] *= own
        for scores in last:
            block[-1] = scores[cases]
        square = (block @ block.T).astype(np.float64, copy=False)
        square = square if sparse is None else np.vstack([sparse[:, cases] @ block.T, square])
        total = square if total is None else np.add(total, square, out=total)
    return total  # type: ignore[no-any-return]
