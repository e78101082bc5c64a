import pytest

import pyrtemis as rt


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read_text(text, name="data.csv", **arguments):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return rt.read(path, **arguments)

    return read_text
