"""R's default random stream, bit for bit: Mersenne-Twister, inversion and rejection sampling."""

import secrets
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random.bit_generator import ISeedSequence

from pyrtemis.core.arrays import Bools, Floats, Ints

# R fills the state from x -> 69069 x + 1, after 51 steps. Step k is a^k x + (1 + ... + a^(k-1)).
_POWERS = np.cumprod([1, *[69069] * (51 + 624)], dtype=np.uint32)
_MULTIPLIERS, _INCREMENTS = _POWERS[52:], np.cumsum(_POWERS, dtype=np.uint32)[51:-1]

# Wichura's algorithm AS 241 near the median, highest power first.
_NUMERATOR = (
    *(2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457),
    *(13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608),
)
_DENOMINATOR = (
    *(5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867),
    *(5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0),
)

_SMALL_BOUND = 512
"""Up to this bound, too many draws hang on the ones before them for arrays to pay."""
_MASKS = np.array([2 ** (bound - 1).bit_length() - 1 for bound in range(_SMALL_BOUND + 1)])
_BATCH = 32_768
_HASHED_ABOVE = 10_000_000


class _Unseeded(ISeedSequence):
    """Spares numpy the slow hashing of a seed, for a state that is replaced at once."""

    def generate_state(self, n_words: int, dtype: Any = None) -> Any:
        return [0] * n_words


class Stream:
    """The numbers that R draws after `set.seed(seed)`. Positions are 0-based."""

    def __init__(self, seed: int) -> None:
        self._generator = np.random.MT19937(_Unseeded())  # type: ignore[arg-type]
        self.restart(seed)

    def restart(self, seed: int) -> None:
        key = (_MULTIPLIERS * np.uint32(seed % 2**32) + _INCREMENTS).tolist()
        self._generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
        self._ahead: Ints = np.empty(0, dtype=np.int64)
        self.is_seeded = True

    def runif(self, n: int) -> Floats:
        uniforms = _uniforms(self._peek(n))
        self._skip(n)
        return uniforms

    def rnorm(self, n: int) -> Floats:
        normal = np.empty(n)
        for start in range(0, n, _BATCH):
            # One uniform has too few bits for the tails, so R joins two.
            coarse, fine = self.runif(2 * min(n - start, _BATCH)).reshape(-1, 2).T
            normal[start : start + _BATCH] = _qnorm((np.floor(coarse * 2**27) + fine) / 2**27)
        return normal

    def permutation(self, n: int) -> Ints:
        """`sample.int(n)`."""
        return self.sample_int(n, n)

    def permutations(self, sizes: Ints) -> Ints:
        """`sample.int(m)` for each `m` in turn, joined."""
        return self.samples(sizes, sizes)

    def sample_int(self, n: int, size: int, replace: bool = False) -> Ints:
        """`sample.int(n, size, replace)`."""
        if replace or size == 1:
            return self._draw_in_batches(int(n), int(size), falling=False)
        if n <= _HASHED_ABOVE or size > n / 2:
            return self._swap_out(np.array([n]), np.array([size]))
        # From so many, R draws with replacement and passes over repeats.
        drawn: Ints = np.empty(0, dtype=np.int64)
        while lacking := size - len(drawn):
            drawn = pd.unique(np.concatenate([drawn, self.sample_int(n, lacking, replace=True)]))
        return drawn

    def samples(self, sizes: Ints, counts: Ints) -> Ints:
        """`sample.int(m, count)` for each size `m` and its count in turn, joined."""
        if sizes.max(initial=0) > _HASHED_ABOVE:
            return np.concatenate(list(map(self.sample_int, sizes.tolist(), counts.tolist())))
        return self._swap_out(sizes, counts)

    def _swap_out(self, sizes: Ints, counts: Ints) -> Ints:
        from scipy.linalg.lapack import dlaswp

        if not counts.any():
            return np.empty(0, dtype=np.int64)
        # R draws one of the items left and moves the last into its place. With each pool laid
        # out backwards, that is a series of row swaps, which is how LAPACK applies pivots.
        ends = sizes.cumsum()
        pivots = np.arange(ends[-1], dtype=np.int32)
        items = np.repeat((ends - 1).astype(np.int32), sizes) - pivots
        drawn = items >= np.repeat((sizes - counts).astype(np.int32), sizes)
        last = items[drawn]
        pivots[drawn] += last - self._draw_falling(last + 1, sizes, counts)
        swapped = dlaswp(items.astype(np.float64)[:, None], pivots, overwrite_a=True)
        return np.asarray(swapped[:, 0][drawn], dtype=np.int64)

    def sample_with_uniforms(self, n: int, size: int) -> tuple[Ints, Floats]:
        """`sample.int(n, 1)` and then `runif(1)`, `size` times over."""
        draws, uniforms = np.empty(size, dtype=np.int64), np.empty(size)
        width, done = _words_per_try(n), 0
        while wanted := min(size - done, _BATCH):
            words = self._peek(wanted * (width + 1))
            tries = _tries(sliding_window_view(words[:-1], width), n)
            accepted, kept, at = (tries < n).tolist(), [], 0
            while at < len(accepted):
                if accepted[at]:
                    kept.append(at)
                at += width + accepted[at]
            self._skip(at)
            batch = slice(done, done := done + len(kept))
            draws[batch], uniforms[batch] = tries[kept], _uniforms(words[width:][kept])
        return draws, uniforms

    def _draw_falling(self, bounds: Ints, sizes: Ints, counts: Ints) -> Ints:
        """One draw below each of `bounds`, which fall by one from each size for its count."""
        draws, done = np.empty_like(bounds), 0
        starts = counts.cumsum() - counts
        for pool in np.flatnonzero(sizes > _SMALL_BOUND):
            start, n = int(starts[pool]), int(sizes[pool])
            draws[done:start] = self._draw_singly(bounds[done:start])
            done = start + min(int(counts[pool]), n - _SMALL_BOUND)
            draws[start:done] = self._draw_in_batches(n, done - start, falling=True)
        draws[done:] = self._draw_singly(bounds[done:])
        return draws

    def _draw_singly(self, bounds: Ints) -> Ints:
        """One draw below each small bound. R takes just enough bits, and retries if too large."""
        draws, done = np.empty_like(bounds), 0
        while len(batch := bounds[done : done + _BATCH]):
            masks = _MASKS.take(batch)
            tries = self._peek(len(batch) * 3 // 2 + 16) >> 16 & _MASKS[-1]
            accepted = _below_each(tries, batch, masks)
            kept = self._accept(accepted, len(batch), _SMALL_BOUND)
            draws[done : done + len(kept)] = tries.take(kept) & masks[: len(kept)]
            done += len(kept)
        return draws

    def _draw_in_batches(self, n: int, size: int, *, falling: bool) -> Ints:
        """`size` draws below `n` or, if `falling`, below `n`, `n - 1` and so on."""
        draws, done = np.empty(size, dtype=np.int64), 0
        while wanted := min(size - done, _BATCH):
            bound = n - done * falling
            span = 2 ** (bound - 1).bit_length()
            # A batch ends where the bound loses a bit.
            wanted = min(wanted, bound - span // 2) if falling else wanted
            n_tries = wanted * span // (bound - falling * wanted * 2 // 3) + 32
            tries = _tries(self._peek(n_tries * _words_per_try(bound)).reshape(n_tries, -1), bound)
            accepted = _below_falling(tries, bound, wanted) if falling else tries < bound
            kept = self._accept(accepted, wanted, bound)
            draws[done : done + len(kept)] = tries.take(kept)
            done += len(kept)
        return draws

    def _accept(self, accepted: Bools, wanted: int, bound: int) -> Ints:
        """The positions of up to `wanted` accepted tries. Later tries stay in the stream."""
        kept = accepted.nonzero()[0][:wanted]
        n_used = int(kept[-1]) + 1 if len(kept) == wanted else len(accepted)
        self._skip(n_used * _words_per_try(bound))
        return kept

    def _peek(self, count: int) -> Ints:
        """The next 32-bit words, which stay in the stream until they are skipped."""
        if (lacking := count - len(self._ahead)) > 0:
            fresh = self._generator.random_raw(lacking).view(np.int64)
            self._ahead = np.concatenate([self._ahead, fresh])
        return self._ahead[:count]

    def _skip(self, count: int) -> None:
        # The copy lets go of the words used.
        self._ahead = self._ahead[count:].copy()


def _uniforms(words: Ints) -> Floats:
    uniforms: Floats = np.multiply(words, 2.0**-32, dtype=np.float64)
    # R never returns 0.
    uniforms[words == 0] = 0.5 * 2.328306437080797e-10
    return uniforms


def _tries(words: Ints, bound: int) -> Ints:
    """One try at a draw below `bound` per row of words. R joins their top halves."""
    tries: Ints = words[:, 0] >> 16
    for word in words.T[1:]:
        tries <<= 16
        tries |= word >> 16
    tries &= 2 ** (bound - 1).bit_length() - 1
    return tries


def _words_per_try(bound: int) -> int:
    return (bound - 1).bit_length() // 16 + 1


def _below_each(tries: Ints, bounds: Ints, masks: Ints) -> Bools:
    """Which tries are accepted, if each bound in turn takes tries until one is below it."""
    # A power of two accepts any try, and any bound accepts the zeros past the last try.
    strict = (bounds <= masks).nonzero()[0]
    bits, rejected, lag = tries.tolist() + [0] * len(bounds), [], 0
    turns = zip(strict.tolist(), bounds[strict].tolist(), masks[strict].tolist(), strict=True)
    for turn, bound, mask in turns:
        while bits[turn + lag] & mask >= bound:
            rejected.append(turn + lag)
            lag += 1
    accepted = np.ones(len(tries), dtype=bool)
    accepted[rejected] = False
    return accepted


def _below_falling(tries: Ints, bound: int, wanted: int) -> Bools:
    """Which tries are accepted, if `bound` falls by one after each of the first `wanted`."""
    accepted = tries <= bound - wanted
    doubtful = ((tries < bound) ^ accepted).nonzero()[0]
    # A doubtful try is accepted if fewer than its margin of the doubtful ones before it were.
    margins = bound - tries.take(doubtful) - accepted.cumsum(dtype=np.int32).take(doubtful)
    # Each pass is right further along than the last, and a few settle them all.
    guess, verdict = np.zeros(len(margins), dtype=bool), margins > 0
    while (guess != verdict).any():
        guess, verdict = verdict, verdict.cumsum() - verdict < margins
    accepted[doubtful] = verdict
    return accepted


def _qnorm(p: Floats) -> Floats:
    """Normal quantiles by R's algorithm. Python's `statistics` has it too, for one at a time."""
    q = p - 0.5
    r = 0.180625 - q * q
    quantiles: Floats = q * np.polyval(_NUMERATOR, r) / np.polyval(_DENOMINATOR, r)
    tails = np.flatnonzero(np.abs(q) > 0.425)
    quantiles[tails] = list(map(NormalDist().inv_cdf, p[tails].tolist()))
    return quantiles


_GLOBAL = Stream(secrets.randbits(32))
_GLOBAL.is_seeded = False


def stream(seed: int | None) -> Stream:
    """A private stream or, for None, the one that `set_seed` sets."""
    return _GLOBAL if seed is None else Stream(seed)
