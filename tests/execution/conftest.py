import pytest
from distributed import Client

from tests.execution.errands import LOOPBACK


@pytest.fixture(scope="package")
def client():
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **LOOPBACK) as client:
        yield client
