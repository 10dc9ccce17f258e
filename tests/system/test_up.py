import os
import secrets
import signal
import socket

import psutil
import pytest

from tests.support.calls import face, matched, refusal
from tests.support.photos import ADMIRAL
from tests.support.stack import eventually, failed_start, running
from veilface_tools.embedded.deployment import SERVICES
from veilface_tools.synthetic import unit_vectors


def gone(processes):
    return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.slow("SIGINT")
@pytest.mark.slow("SIGTERM")
def test_no_service_outlives_the_supervisor_and_nothing_is_lost(tmp_path, rng, number):
    path, probe = tmp_path / "a folder #1 100%?", face(unit_vectors(rng, 1, 128)[0])
    with running(path) as stack:
        engine = stack.new_engine()
        person = stack.client.enroll(probe, engines=[engine]).id
        services = [psutil.Process(stack.pid(name)) for name in SERVICES]
        key, certificate = stack.key, stack.data.identity("auth").certificate.read_bytes()
        stack.process.send_signal(number)
        assert stack.process.wait(60) == (-number if number == signal.SIGKILL else 0)
        eventually(lambda: gone(services))
    assert not any("Traceback" in stack.data.log(name).read_text() for name in SERVICES)
    assert stack.data.database.exists()
    with running(path) as stack:
        assert (stack.key, stack.data.identity("auth").certificate.read_bytes()) == (key, certificate)
        assert matched(stack.client.identify(engine, probe)) == person


@pytest.mark.slow
def test_a_signal_stops_it_whichever_thread_receives_it(tmp_path):
    with running(tmp_path / "data") as stack:
        # On Linux, a signal sent to a thread's id is offered to that thread first.
        os.kill(psutil.Process(stack.process.pid).threads()[-1].id, signal.SIGTERM)
        assert stack.process.wait(60) == 0


def test_without_a_model_an_hsm_or_a_gpu_it_serves_embeddings_and_says_what_is_missing(tmp_path, rng):
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=None, VEILFACE_USE_SOFTHSM=0, CUDA_VISIBLE_DEVICES=-1) as stack:
        assert "No GPU is used" in stack.client.ready().crypto_backend
        for report in (" ".join(stack.client.ready().warnings), (tmp_path / "data.out").read_text()):
            assert "not in an HSM" in report
            assert "veilface models pull" in report
        engine = stack.new_engine()
        assert stack.client.identify(engine, face(unit_vectors(rng, 1, 128)[0], "facenet-casia")).outcome == "no_match"
        reply = stack.http.post(f"/v1/engines/{engine}/identify", content=ADMIRAL)
        assert refusal(reply) == (503, "unavailable")
        assert "veilface models pull" in reply.json()["detail"]


@pytest.mark.slow
def test_with_softhsm_there_is_no_key_file_and_no_warning(tmp_path, softhsm, model_dir):
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack:
        assert stack.client.ready().warnings == []
        names = {path.name for path in stack.data.keys.glob("[!.]*")}
        assert names == {"softhsm", "ledger", "ids", "photos", "records", "verifying"}


@pytest.mark.slow
def test_a_lost_admin_key_is_replaced_through_its_file(tmp_path):
    with running(tmp_path / "data") as stack:
        (first,) = stack.client.keys()
        assert refusal(stack.http.delete(f"/v1/keys/{first.id}")) == (409, "conflict")
    stack.data.admin_key.write_text(secrets.token_hex(32))
    with running(tmp_path / "data") as stack:
        assert stack.client.revoke_key(first.id).revoked_at


@pytest.mark.slow
def test_a_start_that_cannot_work_says_why(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in failed_start(tmp_path / "data", "--port", taken.getsockname()[1])
    assert "not a model folder" in failed_start(tmp_path / "data", VEILFACE_MODEL_DIR=tmp_path / "nothing")
    assert "VEILFACE_KEY_LEASE_SECONDS" in failed_start(tmp_path / "data", VEILFACE_KEY_LEASE_SECONDS="soon")
    assert "VEILFACE_DATABASE_URL" in failed_start(tmp_path / "data", VEILFACE_DATABASE_URL="mysql://x")
    assert "VEILFACE_SOFTHSM_MODULE" in failed_start(tmp_path / "data", VEILFACE_SOFTHSM_MODULE=tmp_path / "nothing")
    assert "VEILFACE_MATCHING_BACKEND" in failed_start(tmp_path / "data", VEILFACE_MATCHING_BACKEND="sse")
    no_gpu = {"VEILFACE_CRYPTO_BACKEND": "cuda", "CUDA_VISIBLE_DEVICES": "-1"}
    assert "CUDA back end was asked for" in failed_start(tmp_path / "data", **no_gpu)
    (tmp_path / "damaged/auth").mkdir(parents=True)
    (tmp_path / "damaged/auth/veilface.db").write_bytes(b"junk" * 5000)
    assert "database file is damaged" in failed_start(tmp_path / "damaged")
    (tmp_path / "file").touch()
    assert "as the data folder" in failed_start(tmp_path / "file")
