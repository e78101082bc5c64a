"""A design matrix held in pieces, with the three products that the GLM solver needs."""

from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats

_CELLS_IN_CACHE = 60_000
_SHORTEST_BLOCK = 768
_BLOCKS_PER_STRETCH = 8


@frozen(eq=False)
class Matrix:
    """Columns of a design, each stored as a row: those of `sparse`, then those of each part.

    A part may be a table's own numbers, or booleans, so the whole matrix never exists as doubles:
    products are taken over blocks of cases that fit in the processor's cache. `sparse` is a scipy
    CSC array, for the indicators of factors with many levels.

    `map` may be a thread pool's. It is given fixed stretches of blocks, whose results are added in
    order, so the number of threads changes no digit.
    """

    parts: tuple[Array, ...]
    sparse: Any = None
    map: Callable[..., Iterable[Any]] = map

    @cached_property
    def n_sparse(self) -> int:
        return 0 if self.sparse is None else int(self.sparse.shape[0])

    @cached_property
    def n_stored(self) -> int:
        return self.n_sparse + sum(len(part) for part in self.parts)

    @cached_property
    def _placed(self) -> list[tuple[slice, Array]]:
        """Each part that has columns, with its place among the stored ones."""
        placed, start = [], self.n_sparse
        for part in filter(len, self.parts):
            placed.append((slice(start, start + len(part)), part))
            start += len(part)
        return placed

    @cached_property
    def _stretches(self) -> list[list[slice]]:
        n_cases, n = self.parts[0].shape[1], _BLOCKS_PER_STRETCH
        size = max(_CELLS_IN_CACHE // (self.n_stored - self.n_sparse), _SHORTEST_BLOCK)
        blocks = [slice(start, min(start + size, n_cases)) for start in range(0, n_cases, size)]
        return [blocks[start : start + n] for start in range(0, len(blocks), n)]

    def _each(self, product: Callable[[list[slice]], Any]) -> Iterable[Any]:
        return (self.map if len(self._stretches) > 1 else map)(product, self._stretches)

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or for each row of a matrix of them."""
        result = np.zeros((*coefficients.shape[:-1], self.parts[0].shape[1]))

        def fill(blocks: list[slice]) -> None:
            for cases in blocks:
                for place, part in self._placed:
                    result[..., cases] += coefficients[..., place] @ part[:, cases]

        list(self._each(fill))
        if self.n_sparse:
            result += coefficients[..., : self.n_sparse] @ self.sparse
        return result

    def project(self, values: Floats) -> Floats:
        """X'v."""

        def product(blocks: list[slice]) -> Floats:
            total = np.zeros(self.n_stored)
            for cases in blocks:
                for place, part in self._placed:
                    total[place] += part[:, cases] @ values[cases]
            return total

        result: Floats = reduce(iadd, self._each(product))
        if self.n_sparse:
            result[: self.n_sparse] = self.sparse @ values
        return result

    def gram(self, weights: Floats) -> Floats:
        """X'WX."""
        k, roots = self.n_sparse, np.sqrt(weights)
        sparse = self.sparse.multiply(roots).tocsc() if k else None

        @np.errstate(over="ignore", invalid="ignore")
        def dense_columns(blocks: list[slice]) -> Floats:
            total = np.zeros((self.n_stored, self.n_stored - k))
            buffer = np.empty((self.n_stored - k, blocks[0].stop - blocks[0].start))
            for cases in blocks:
                block = buffer[:, : cases.stop - cases.start]
                for place, part in self._placed:
                    rows = block[place.start - k : place.stop - k]
                    np.multiply(part[:, cases], roots[cases], out=rows)
                total[k:] += block @ block.T
                if sparse is not None:
                    total[:k] += sparse[:, cases] @ block.T
            return total

        dense: Floats = reduce(iadd, self._each(dense_columns))
        if sparse is None:
            return dense
        return np.hstack([np.vstack([(sparse @ sparse.T).toarray(), dense[:k].T]), dense])
