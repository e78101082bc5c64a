"""Copies of seen rows, told from rows that are equal by chance."""

import numpy as np

from pyrtemis.resampling.overlap import TO_REFUSE, TO_WARN, n_copied


def test_rows_that_are_equal_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    tables = [
        [rng.integers(n_values, size=n) for n in sizes]
        for n_values in (3, 30, 300, 3000, 30_000)
        for sizes in [(50, 5000), (300, 300), (3000, 100)] * 20
    ]
    assert not any(n_copied(seen, new, TO_REFUSE) for seen, new in tables)
    assert np.mean([n_copied(seen, new, TO_WARN) > 0 for seen, new in tables]) <= TO_WARN


def test_a_pair_of_equal_rows_lies_across_two_halves_every_other_time():
    # 2 ** -6 is over 0.01, and 2 ** -7 under.
    assert n_copied(np.arange(100), np.arange(94, 194), 0.01) == 0
    assert n_copied(np.arange(100), np.arange(93, 193), 0.01) == 7
