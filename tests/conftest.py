"""Every test starts as a new session does."""

import pytest

from pyrtemis.base_r.random import stream


@pytest.fixture(autouse=True)
def no_set_seed():
    """Once `set_seed` has been called, an unseeded resampler draws from R's stream."""
    stream(None).is_seeded = False


@pytest.fixture
def _weights_count_cases(monkeypatch):
    """As R's `glm` and `gam` take any weights. `learners/test_summary.py` has the difference."""
    monkeypatch.setattr("pyrtemis.learners.hyperparameters.may_count_cases", lambda _: True)
    monkeypatch.setattr("pyrtemis.linear.precisions.Precisions.judged", lambda own, _: own.trusted)
