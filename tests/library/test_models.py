import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from tests.support.servers import free_port
from veilface.errors import Explained
from veilface.models import catalogue, pull
from veilface.models.manifest import FILE_NAME, ModelFolder


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_follows_a_redirect_and_reports_progress(host, tmp_path, rng):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/index.html").write_bytes(content := rng.bytes(3 << 20))
    reports = []
    pull.download(f"{host}/weights", tmp_path / "got", lambda *report: reports.append(report))
    assert (tmp_path / "got").read_bytes() == content
    assert reports[-1][1:] == (len(content), len(content))


def test_a_failed_download_says_what_to_do_instead(host, tmp_path):
    for url in (f"{host}/missing", f"http://127.0.0.1:{free_port()}/"):
        with pytest.raises(pull.HostUnreachable, match="VEILFACE_MODEL_DIR"):
            pull.download(url, tmp_path / "got", print)


def test_a_pull_never_replaces_other_files(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(Explained, match="other files"):
        pull.pull("facenet-casia", tmp_path, tmp_path / "thesis.txt", print)


def test_a_changed_network_or_a_newer_manifest_is_refused(model_dir, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    shutil.copy(model_dir / FILE_NAME, folder)
    (folder / "pnet.onnx").write_bytes((model_dir / "pnet.onnx").read_bytes() + b"\0")
    assert list(catalogue.installed(tmp_path)) == list(catalogue.installed(folder)) == ["facenet-casia"]
    with pytest.raises(Explained, match="hash"):
        ModelFolder(folder).read("pnet.onnx")
    (folder / FILE_NAME).write_text(json.dumps(json.loads((folder / FILE_NAME).read_text()) | {"version": 2}))
    with pytest.raises(Explained, match="version"):
        ModelFolder(folder)
