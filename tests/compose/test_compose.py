"""The real containers, under a project name of their own. `make compose-test` builds them and runs this."""

import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support.calls import matched
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.servers import free_port
from veilface.client import Client
from veilface.faces.samples import altered
from veilface.runtime.ids import now
from veilface_tools import provisioning


class Compose:
    def __init__(self, models):
        self.port = free_port()
        self.settings = {"VEILFACE_PUBLIC_PORT": str(self.port), "VEILFACE_MODEL_DIR": str(models)}
        self.settings["VEILFACE_PUBLIC_CAMERA_PORT"] = str(free_port())

    def __call__(self, *arguments, check=True, **settings):
        command = [
            "docker",
            "compose",
            "--project-name",
            "veilface-test",
            "--env-file",
            os.devnull,
            *map(str, arguments),
        ]
        environment = os.environ | self.settings | settings
        done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout + done.stderr * (not check)


def readable(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o777 if path.is_dir() else 0o644)
    return folder


@pytest.fixture
def compose(request, model_dir, tmp_path):
    if not request.config.getoption("--compose"):
        pytest.skip("run with `make compose-test`")
    compose = Compose(readable(shutil.copytree(model_dir, tmp_path / "model")))
    yield compose
    print(compose("logs", "--tail", 15))
    compose("--profile", "*", "down", "--volumes")


def test_the_stack_serves_photos_survives_down_and_up_passes_locust_and_restores(compose, tmp_path, record_property):
    compose("up", "--wait")
    url = f"http://127.0.0.1:{compose.port}"
    assert f"Veilface is at {url}" in compose("logs", "edge")
    key = compose("exec", "auth", "cat", "/run/veilface/admin.key").strip()
    client = Client(url, key, retries=30)
    assert client.ready().warnings == []
    client.create_engine("office")
    client.create_engine("paper", model="facenet-casia")
    grace, eileen = (client.enroll(photo, engines=["office", "paper"], name="Name") for photo in (ADMIRAL, ASTRONAUT))
    assert (client.engine("office").model, matched(client.identify("paper", altered(ADMIRAL)))) == ("sface", grace.id)

    def known():
        return [matched(client.identify("office", altered(photo))) for photo in (ADMIRAL, ASTRONAUT)]

    assert known() == [grace.id, eileen.id]
    inside = "id -u; touch /file; which gcc g++ cc; python -c 'import torch'; ls /keys/softhsm"
    said = compose("exec", "edge", "sh", "-c", inside, check=False)
    assert all(part in said for part in ("10001", "Read-only file system", "No module named 'torch'", "cannot access"))
    assert "/bin/" not in said
    assert {
        check["level"] for check in json.loads(compose("exec", "auth", "veilface", "doctor", "--json"))["checks"]
    } <= {"ok", "warning"}

    compose("down")
    compose("up", "--wait", "--scale", "auth=2")
    assert known() == [grace.id, eileen.id]
    assert client.photo(grace.id, grace.photos[0].id)
    summary = compose("run", "--rm", "locust", VEILFACE_API_KEY=key)
    record_property("locust", summary[-1500:])

    (out := tmp_path / "backups").mkdir()
    maintenance = ["run", "--rm", "--volume", f"{readable(out)}:/out", "maintenance"]
    compose(*maintenance, "backup", "/out/data.db", "--keys", "/out/keys.tar")
    client.erase(grace.id)
    assert "Stop every replica" in compose(*maintenance, "restore", "/out/data.db", "--replace", check=False)
    compose("down")
    compose(*maintenance, "restore", "/out/data.db", "--keys", "/out/keys.tar", "--replace")

    provisioning.provision(https := tmp_path / "https", now())
    (https / "edge" / "certificate.pem").rename(https / "fullchain.pem")
    (https / "edge" / "key.pem").rename(https / "privkey.pem")
    compose("up", "--wait", VEILFACE_HTTPS_DIR=str(readable(https)))
    trust = ssl.create_default_context(cafile=https / "edge" / "ca.pem")
    trust.check_hostname = False
    client._http = httpx.Client(
        base_url=url.replace("http", "https"), headers=client._http.headers, verify=trust, trust_env=False
    )
    assert known() == [None, eileen.id]
    assert client.verify_audit().intact
