"""A mark for tests of what becomes of values that training lacked. The warning has its own."""

import pytest

expects_surprises = pytest.mark.filterwarnings(
    "ignore:New rows hold what:pyrtemis.UnseenLevelWarning"
)
