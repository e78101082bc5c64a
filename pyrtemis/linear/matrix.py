"""A design matrix held in pieces, with the products that the GLM solver needs."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import iadd
from typing import Any, TypeVar

import numpy as np
from attrs import define, field, setters

from pyrtemis.core.arrays import Array, Floats, Ints, spans
from pyrtemis.core.threads import check_cancelled, in_threads

T = TypeVar("T")

_CELLS_IN_CACHE = 500_000
_SHORTEST_BLOCK, _CASES_PER_COLUMN = 768, 4
_BYTES_PER_STRETCH = 6_400_000
"""Less is not worth starting a thread for."""
_RESULT_CELLS_AT_ONCE = 4_000_000


@define(eq=False, on_setattr=setters.NO_OP)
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
    precision: Any = np.float64
    """That of each block's products, and so of the weights and values that they are given."""
    n_sparse: int = field(init=False)
    n_stored: int = field(init=False)
    _stretches: list[list[slice]] = field(init=False)

    def __attrs_post_init__(self) -> None:
        n_dense, n_cases = sum(map(len, self.parts)), self.parts[0].shape[1]
        self.n_sparse = 0 if self.sparse is None else self.sparse.shape[0]
        self.n_stored = self.n_sparse + n_dense
        size = max(_CELLS_IN_CACHE // n_dense, _SHORTEST_BLOCK, _CASES_PER_COLUMN * n_dense)
        n_bytes = size * n_dense * np.dtype(self.precision).itemsize
        blocks, n = spans(n_cases, size), max(_BYTES_PER_STRETCH // n_bytes, 1)
        self._stretches = [blocks[span] for span in spans(len(blocks), n)]
        if len(blocks) == 1:
            self.parts = (self._block(blocks[0]),)

    def _block(self, cases: slice) -> Array:
        """The dense columns of some cases. It is a copy, unless there is only one part."""
        if len(self.parts) == 1:
            return self.parts[0][:, cases].astype(self.precision, copy=False)
        return np.concatenate([part[:, cases] for part in self.parts], dtype=self.precision)

    def _added(self, product: Callable[[slice], Array]) -> Floats:
        """The sum, in double precision, of what `product` gives for each block."""
        return reduce(iadd, self._each(partial(_sum_over, product)))

    def _each(self, work: Callable[[list[slice]], T]) -> Iterable[T]:
        """What `work` gives for each stretch, in order, with few results held at once."""
        if len(self._stretches) == 1:
            check_cancelled()
            return [work(self._stretches[0])]
        n = max(_RESULT_CELLS_AT_ONCE // self.n_stored**2, self.n_threads)
        batches = (self._stretches[span] for span in spans(len(self._stretches), n))
        return (each for batch in batches for each in in_threads(work, batch, self.n_threads))

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or for each row of a matrix of them."""
        result = np.empty((*coefficients.shape[:-1], self.parts[0].shape[1]))
        list(self._each(partial(self._combine, coefficients, result)))
        if self.n_sparse:
            result += coefficients[..., : self.n_sparse] @ self.sparse
        return result

    def _combine(self, coefficients: Floats, result: Floats, blocks: list[slice]) -> None:
        *others, last = self.parts
        for cases in blocks:
            own, end = result[..., cases], self.n_stored - len(last)
            np.matmul(coefficients[..., end:], last[:, cases], out=own)
            for part in reversed(others):
                own += coefficients[..., end - len(part) : end] @ part[:, cases]
                end -= len(part)

    def totals(self, values: Floats, groups: Ints) -> "BlockMatrix":
        """X'v within each group, as a matrix whose cases are the groups."""
        dense = [np.bincount(groups, column * values) for part in self.parts for column in part]
        sparse = None
        if self.n_sparse:
            members = type(self.sparse)((values, (np.arange(len(groups)), groups)))
            sparse = (self.sparse @ members).tocsc()
        return BlockMatrix((np.array(dense),), sparse, self.n_threads)

    def gram(self, weights: Array, scores: Array | None = None) -> Floats:
        """X'WX. With `scores` s, the same pass gives X's as one more row."""
        roots = np.sqrt(weights)
        sparse = self.sparse.multiply(roots).tocsc() if self.n_sparse else None
        gram = self._added(partial(self._dense_columns_of_gram, roots, scores, sparse))
        if sparse is None:
            return gram
        last = [] if scores is None else [self.sparse @ scores]
        columns = np.vstack([(sparse @ sparse.T).toarray(), gram[: self.n_sparse].T, *last])
        return np.hstack([columns, gram])

    def _dense_columns_of_gram(
        self, roots: Array, scores: Array | None, sparse: Any, cases: slice
    ) -> Array:
        block = self._block(cases)
        gram = np.empty((self.n_stored + (scores is not None), len(block)), self.precision)
        if scores is not None:
            np.matmul(block, scores[cases], out=gram[-1])
        copy = block if len(self.parts) > 1 else None
        block = np.multiply(block, roots[cases], out=copy)
        block.dot(block.T, out=gram[self.n_sparse : self.n_stored])
        if sparse is not None:
            gram[: self.n_sparse] = sparse[:, cases] @ block.T
        return gram

    def project(self, values: Array) -> Floats:
        """X'v."""
        dense = self._added(
            lambda cases: np.concatenate([part[:, cases] @ values[cases] for part in self.parts])
        )
        return np.concatenate([self.sparse @ values, dense]) if self.n_sparse else dense

    def gram_times(self, weights: Array, coefficients: Floats) -> Floats:
        """X'WX b in one pass, for a matrix with no sparse part."""
        b = coefficients.astype(self.precision)
        return self._added(lambda cases: (x := self._block(cases)) @ (weights[cases] * (b @ x)))


def _sum_over(product: Callable[[slice], Array], blocks: list[slice]) -> Floats:
    total = product(blocks[0]).astype(np.float64, copy=False)
    for cases in blocks[1:]:
        total += product(cases)
    return total
