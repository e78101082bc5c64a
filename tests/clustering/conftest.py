import pandas as pd
import pytest

from tests.recorded import read_fixture


@pytest.fixture
def iris():
    """Anderson's measurements, as R has them."""
    return pd.DataFrame(read_fixture("rtemis/cluster_iris")["iris"], dtype=float)
