"""Names for the array types used throughout, and the cutting of a length into pieces."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def spans(n: int, step: int) -> list[slice]:
    """`n` places, `step` at a time."""
    return [slice(start, start + step) for start in range(0, n, step)]
