"""Downloads, against a server of the test's own on loopback."""

import gzip
import hashlib
import http.server
import json
import threading

import pandas as pd
import pytest
from sklearn.datasets import _openml

from tabtree.data import storage
from tabtree.data.catalogue import load_dataset
from tabtree.data.storage import Download, obtain
from tabtree.errors import InputError

CONTENT = b"1,2,3\n" * 5000
CHECKSUM = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        body = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        if body.startswith(b"\x1f\x8b"):
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.path in self.server.cut else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("TABTREE_OFFLINE", "0")
    monkeypatch.setenv("TABTREE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(storage, "_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.cut, running.requests = {"/a.csv": CONTENT}, set(), []
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.cached = lambda: [p for p in (tmp_path / "cache").rglob("*") if p.is_file()]
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_a_file_is_downloaded_once(server):
    file = Download("set/a.csv", f"{server.url}/a.csv", CHECKSUM)
    assert obtain([file])[0].read_bytes() == CONTENT
    assert obtain([file]) == server.cached()
    assert server.requests == ["/a.csv"]


def test_a_plain_file_is_checked_and_then_stored_compressed(server):
    (path,) = obtain([Download("a.csv.gz", f"{server.url}/a.csv", CHECKSUM)])
    assert gzip.decompress(path.read_bytes()) == CONTENT


def test_the_local_folder_comes_first(server, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("mine")
    monkeypatch.setenv("TABTREE_DATA_DIR", str(tmp_path))
    assert obtain([Download("a.csv", f"{server.url}/a.csv")]) == [tmp_path / "a.csv"]
    assert not server.requests


def test_a_cut_connection_leaves_nothing_and_can_be_retried(server):
    file = Download("a.csv", f"{server.url}/a.csv")
    server.cut.add("/a.csv")
    with pytest.raises(InputError, match="Could not download"):
        obtain([file])
    assert (server.cached(), len(server.requests)) == ([], 3)
    server.cut.clear()
    assert obtain([file])[0].read_bytes() == CONTENT


def test_a_second_try_follows_by_itself_and_shows_its_progress(server, monkeypatch, capsys):
    server.cut.add("/a.csv")
    monkeypatch.setattr(storage.time, "sleep", lambda seconds: server.cut.clear())
    assert obtain([Download("a.csv", f"{server.url}/a.csv")])[0].read_bytes() == CONTENT
    assert len(server.requests) == 2
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(("path", "message"), [("/a.csv", "checksum is"), ("/gone", "404")])
def test_a_wrong_checksum_or_address_leaves_nothing(server, path, message):
    with pytest.raises(InputError, match=message):
        obtain([Download("a.csv", server.url + path, "sha256:" + "0" * 64)])
    assert not server.cached()


def test_offline_lists_every_absent_file(server, monkeypatch):
    monkeypatch.setenv("TABTREE_OFFLINE", "1")
    with pytest.raises(InputError, match=r"(?s)one\.csv.*two\.csv"):
        obtain([Download(name, f"{server.url}/a.csv") for name in ("one.csv", "two.csv")])
    assert not server.requests


def test_a_mistyped_local_folder_is_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("TABTREE_DATA_DIR", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="not a folder"):
        load_dataset("tabular_benchmark/clf_num/credit")


@pytest.fixture
def openml(server, monkeypatch):
    """Serves a made-up table as OpenML's data set 44156."""
    arff = b"@relation r\n@attribute class {UP,DOWN}\n@attribute day {1,2}\n@attribute x real\n"
    arff += b"@data\n" + b"UP,1,0.5\nDOWN,2,1.5\n" * 20
    description = {
        **{"id": "44156", "name": "electricity", "version": "1", "status": "active"},
        **{"format": "ARFF", "file_id": "7", "description": "", "url": f"{server.url}/7.arff"},
        **{"md5_checksum": hashlib.md5(arff).hexdigest(), "default_target_attribute": "class"},
    }
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {
            "index": str(i),
            "name": name,
            "data_type": kind,
            "is_target": str(i == 0).lower(),
            **flags,
        }
        for i, (name, kind) in enumerate(
            {"class": "nominal", "day": "nominal", "x": "numeric"}.items()
        )
    ]
    answers = {
        "_DATA_INFO": {"data_set_description": description},
        "_DATA_FEATURES": {"data_features": {"feature": features}},
        "_DATA_QUALITIES": {"data_qualities": {"quality": []}},
    }
    for constant, answer in answers.items():
        monkeypatch.setattr(_openml, constant, f"{server.url}/{constant}/{{}}")
        server.files[f"/{constant}/44156"] = json.dumps(answer).encode()
    server.files["/7.arff"] = gzip.compress(arff)
    return server


def test_an_openml_set_is_cached_in_the_local_layout(openml):
    dataset = load_dataset("tabular_benchmark/clf_cat/electricity")
    assert list(dataset.targets[:2]) == ["UP", "DOWN"]
    assert list(dataset.inputs) == ["day", "x"]
    assert isinstance(dataset.inputs["day"].dtype, pd.CategoricalDtype)
    (cached,) = openml.cached()
    assert cached.match("tabular_benchmark/clf_cat/electricity.parquet")


@pytest.mark.filterwarnings("ignore:Invalid cache")
@pytest.mark.parametrize("fault", ["cut", "checksum"])
def test_a_bad_openml_download_leaves_nothing(openml, fault):
    if fault == "cut":
        openml.cut.add("/7.arff")
    else:
        openml.files["/7.arff"] = gzip.compress(b"something else")
    with pytest.raises(InputError, match="Could not download"):
        load_dataset("tabular_benchmark/clf_cat/electricity")
    assert not openml.cached()
