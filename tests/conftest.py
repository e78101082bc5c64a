"""Every test starts as a new session does."""

import pytest

from pyrtemis.base_r.random import stream


@pytest.fixture(autouse=True)
def no_set_seed():
    """Once `set_seed` has been called, an unseeded resampler draws from R's stream."""
    stream(None).is_seeded = False
