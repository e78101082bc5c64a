"""Kish's effective sample."""

import numpy as np
import pytest

from pyrtemis.core.kish import effective_count, effective_weight


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_the_count_ignores_the_unit_and_rows_of_no_weight(unit):
    weights = np.array([1, 0, 2, 3]) * unit
    assert effective_count(weights) == pytest.approx(36 / 14)
    assert effective_weight(weights) / unit == pytest.approx(14 / 6)


def test_groups_of_one_size_count_exactly():
    assert effective_count(np.full(49, 3)) == 49
