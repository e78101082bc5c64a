"""A design matrix held in pieces, with the three products that the GLM solver needs."""

from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats

_CELLS_IN_CACHE = 60_000
_SHORTEST_BLOCK = 768


@frozen(eq=False)
class Matrix:
    """Columns of a design, each stored as a row: those of `sparse`, then those of each part.

    A part may be a table's own numbers, or booleans, so the whole matrix never exists as doubles:
    products are taken over blocks of cases that fit in the processor's cache. `sparse` is a scipy
    CSC array, for the indicators of factors with many levels.
    """

    parts: tuple[Array, ...]
    sparse: Any = None

    @cached_property
    def n_sparse(self) -> int:
        return 0 if self.sparse is None else int(self.sparse.shape[0])

    @cached_property
    def n_stored(self) -> int:
        return self.n_sparse + sum(map(len, self.parts))

    @cached_property
    def _placed(self) -> list[tuple[slice, Array]]:
        """Each part that has columns, with its place among the stored ones."""
        placed, start = [], self.n_sparse
        for part in filter(len, self.parts):
            placed.append((slice(start, start + len(part)), part))
            start += len(part)
        return placed

    @cached_property
    def _blocks(self) -> list[slice]:
        n_cases = self.parts[0].shape[1]
        size = max(_CELLS_IN_CACHE // (self.n_stored - self.n_sparse), _SHORTEST_BLOCK)
        return [slice(start, min(start + size, n_cases)) for start in range(0, n_cases, size)]

    def combine(self, coefficients: Floats) -> Floats:
        """X b, for one vector of coefficients or for each row of a matrix of them."""
        result = np.zeros((*coefficients.shape[:-1], self.parts[0].shape[1]))
        for cases in self._blocks:
            for place, part in self._placed:
                result[..., cases] += coefficients[..., place] @ part[:, cases]
        if self.n_sparse:
            result += coefficients[..., : self.n_sparse] @ self.sparse
        return result

    def project(self, values: Floats) -> Floats:
        """X'v."""
        result = np.zeros(self.n_stored)
        for cases in self._blocks:
            for place, part in self._placed:
                result[place] += part[:, cases] @ values[cases]
        if self.n_sparse:
            result[: self.n_sparse] = self.sparse @ values
        return result

    def gram(self, weights: Floats) -> Floats:
        """X'WX."""
        k, roots = self.n_sparse, np.sqrt(weights)
        result = np.zeros((self.n_stored, self.n_stored))
        buffer = np.empty((self.n_stored - k, self._blocks[0].stop))
        sparse = self.sparse.multiply(roots).tocsc() if k else None
        for cases in self._blocks:
            block = buffer[:, : cases.stop - cases.start]
            for place, part in self._placed:
                np.multiply(part[:, cases], roots[cases], block[place.start - k : place.stop - k])
            result[k:, k:] += block @ block.T
            if sparse is not None:
                result[:k, k:] += sparse[:, cases] @ block.T
        if sparse is not None:
            result[:k, :k] = (sparse @ sparse.T).toarray()
            result[k:, :k] = result[:k, k:].T
        return result
