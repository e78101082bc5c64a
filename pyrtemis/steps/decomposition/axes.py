"""Work on a block of features: its slices, means and principal axes."""

import numpy as np

from pyrtemis.core.arrays import Floats, spans

# The eigenvalues of a Gram matrix have about 16 + log10(smallest / largest) correct digits.
_SAFE_EIGENVALUE_RATIO = 1e-6
_CELLS_PER_SLICE = 262_144


def slices(n_rows: int, cells_per_row: int) -> list[slice]:
    """Runs of rows whose cells stay in cache, so that no working copy of the whole is made."""
    return spans(n_rows, max(_CELLS_PER_SLICE // cells_per_row, 64))


def feature_means(block: Floats) -> Floats:
    """Each feature's mean. That of a constant is exact, so that centering leaves zeros."""
    means: Floats = block.mean(axis=1)
    for row in np.flatnonzero(np.isclose(means, block[:, 0], rtol=1e-12, atol=0)):
        means[row] += (block[row] - means[row]).mean()
    return means


def standardized(block: Floats, center: bool, scale: bool) -> tuple[Floats, Floats, Floats]:
    """A new block as R's `scale` gives it, with its centers and spreads. No spread is 0."""
    centers = feature_means(block) if center else np.zeros(len(block))
    block, spreads = block - centers[:, None], np.ones(len(block))
    if scale:
        spreads = np.sqrt(np.vecdot(block, block)) / np.sqrt(block.shape[1] - 1)
        spreads[spreads == 0] = 1
        block *= 1 / spreads[:, None]
    return block, centers, spreads


def principal_axes(block: Floats, k: int, offsets: Floats) -> tuple[Floats, Floats]:
    """All singular values of a block, and its first `k` axes, one per row.

    Axes that hold only rounding are left out. It grows with `offsets`: what was subtracted from
    each feature, in the block's units.
    """
    wide = block.shape[0] >= block.shape[1]
    short = block.T if wide else block
    singular, vectors = _left_singular(short, min(len(short), block.shape[1] - 1))
    axes = vectors[:k]
    if wide:
        # QR scales the axes, and clears the smaller ones of rounding from the larger.
        axes = np.linalg.qr(block @ axes.T)[0].T
    sizes = singular[0] * max(block.shape) + 4 * block.shape[1] ** 0.5 * abs(axes) @ abs(offsets)
    real = singular[: len(axes)] > sizes * np.finfo(float).eps
    axes = axes[np.logical_and.accumulate(real)]
    return singular, axes * leading_signs(axes)


def _left_singular(short: Floats, n_needed: int) -> tuple[Floats, Floats]:
    """Singular values and left vectors (as rows): by the Gram matrix where that is accurate.

    Only `n_needed` eigenvalues are judged, as centering the cases makes a further one zero.
    """
    squares, vectors = np.linalg.eigh(short @ short.T)
    squares, vectors = squares[::-1], vectors.T[::-1]
    if squares[n_needed - 1] > _SAFE_EIGENVALUE_RATIO * squares[0]:
        rest = np.linalg.norm(vectors[n_needed:] @ short, axis=1)
        rest[rest**2 < 1e-24 * squares[0]] = 0
        return np.append(np.sqrt(squares[:n_needed]), rest), vectors
    _, singular, vectors = np.linalg.svd(np.linalg.qr(short.T, mode="r"))
    return singular, vectors


def leading_signs(vectors: Floats) -> Floats:
    """The sign of each row's largest entry, as a column. Near ties go to the first entry."""
    sizes = np.abs(vectors)
    leading = (sizes > sizes.max(axis=1, keepdims=True) * (1 - 1e-8)).argmax(axis=1)
    signs: Floats = np.sign(np.take_along_axis(vectors, leading[:, None], axis=1))
    return signs
