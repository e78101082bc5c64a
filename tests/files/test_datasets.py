import re
import socket
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pooch
import pytest

from pyrtemis import FileError, read_heart_failure
from pyrtemis.files import datasets
from tests.public_data import public_file

NAME = "heart_failure_clinical_records_dataset.csv"
MADE_UP = b"""anaemia,diabetes,high_blood_pressure,platelets,sex,smoking,time,DEATH_EVENT
0,1,0,1500,0,0,60,1
0,1,0,2500,1,0,60,0
1,0,0,3500,1,0,61,1
1,0,1,4500,0,1,61,0
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache and no network: the address is a loopback port on which nothing listens."""
    monkeypatch.delenv("PYRTEMIS_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / project)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(datasets, "_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/{NAME}")
        yield tmp_path / "pyrtemis"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A made-up file, which a loopback server offers in the publisher's place."""
    (tmp_path / NAME).write_bytes(MADE_UP)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(datasets, "_URL", f"http://127.0.0.1:{server.server_port}/{NAME}")
        monkeypatch.setattr(datasets, "_SHA256", sha256(MADE_UP).hexdigest())
        yield tmp_path / NAME
        server.shutdown()


def test_the_publishers_file_gives_the_chapters_table(monkeypatch):
    monkeypatch.setenv("PYRTEMIS_DATA", str(public_file(NAME).parent))
    hf = read_heart_failure()
    assert hf.shape == (290, 12)
    assert hf.iloc[:, -1].value_counts().to_dict() == {"No": 236, "Yes": 54}
    first = [75, "No", 582, "No", 20, "Yes", 265, 1.9, 130, "Male", "No", "Yes"]
    assert hf.loc[0].tolist() == first


def test_the_file_is_downloaded_once(served):
    hf = read_heart_failure()
    assert hf["platelets"].to_dict() == {0: 1.5, 1: 3.5, 2: 4.5}
    assert hf["death"].tolist() == ["Yes", "No", "No"]
    served.unlink()
    assert read_heart_failure().equals(hf)


def test_a_download_with_another_checksum_is_refused_and_not_kept(served, cache):
    served.write_text("<html>Please log in</html>")
    with pytest.raises(FileError, match="checksum differs"):
        read_heart_failure()
    assert list(cache.iterdir()) == []


def test_without_a_network_it_says_where_to_get_the_file_and_where_to_put_it(cache):
    with pytest.raises(FileError, match=f"{datasets._URL}.*{re.escape(str(cache))}.*PYRTEMIS_DATA"):
        read_heart_failure()


def test_the_data_folder_must_hold_the_publishers_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PYRTEMIS_DATA", str(tmp_path))
    with pytest.raises(FileError, match=f"does not hold {NAME}"):
        read_heart_failure()
    (tmp_path / NAME).write_bytes(MADE_UP)
    with pytest.raises(FileError, match="checksum differs"):
        read_heart_failure()
