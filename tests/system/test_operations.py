"""The production profile: replicas, Redis, logs, metrics, draining, renewal and the doctor."""

import json
import re
import signal
import ssl
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from grpc import RpcError
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.calls import body, face, matched
from tests.support.photos import ADMIRAL
from tests.support.production import log_of, production, replica_of, samples, status_of
from tests.support.servers import free_port
from tests.support.stack import eventually, failed_start
from tests.support.vendor import WEBHOOKS, Linked
from veilface.client import ApiError, Client
from veilface.errors import Explained
from veilface.runtime import tls
from veilface.runtime.ids import now
from veilface.runtime.rpc.channel import connect
from veilface.runtime.rpc.server import serving
from veilface.runtime.settings import Address
from veilface_tools import provisioning
from veilface_tools.synthetic import unit_vectors

MONITORING = Path(__file__).parents[2] / "deploy" / "monitoring"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres, model_dir):
    with production(tmp_path_factory.mktemp("operations") / "data", postgres, **WEBHOOKS) as started:
        yield started


def test_two_replicas_agree_at_once_share_their_limits_do_nothing_twice_and_drain(stack, rng):
    engine, vectors = stack.new_engine(lockout_attempts=2), unit_vectors(rng, 24, 128)

    def fenced_off(url):
        return sum(
            n for labels, n in samples(url).get("veilface_job_steps_total", []) if labels["result"] == "fenced_off"
        )

    with replica_of(stack) as replica, Linked(stack).serving() as linked:
        clients = [stack.client, replica.client]
        scraped = [stack.data.running().metrics["auth"], f"http://127.0.0.1:{replica.auth_metrics}/metrics"]
        before = sum(map(fenced_off, scraped))

        def come_and_go(row):
            one, other, probe = clients[row % 2], clients[1 - row % 2], face(vectors[row])
            person = one.enroll(probe, engines=[engine]).id
            assert matched(other.identify(engine, probe)) == person
            receipt = other.erase(person)
            assert one.identify(engine, probe).outcome == "no_match"
            return receipt.id

        with ThreadPoolExecutor(4) as pool:
            receipts = list(pool.map(come_and_go, range(22)))
        assert {replica.client.wait_until_purged(receipt).state for receipt in receipts} == {"purged"}
        assert sum(map(fenced_off, scraped)) == before
        assert all("veilface_job_steps_total" in samples(url) for url in scraped)

        photographed = stack.client.enroll(ADMIRAL, engines=[linked.engine]).id
        for client in clients * 3:
            client.opt_in(photographed, linked.engine)
        eventually(linked.is_up_to_date)
        assert [sequence for sequence, _ in linked.accepted] == list(range(1, 8))

        headers = {"Idempotency-Key": uuid.uuid4().hex}
        replies = [
            c._http.post("/v1/people", json=body(vectors[22], engines=[engine]), headers=headers) for c in clients
        ]
        (person,) = {reply.json()["id"] for reply in replies}
        assert [client.verify(engine, person, face(vectors[23])).outcome for client in clients] == ["no_match"] * 2
        with pytest.raises(ApiError, match="Too many verifications"):
            stack.client.verify(engine, person, face(vectors[22]))
        key = stack.client.create_key(["identify"], [engine], rate_limit=2).key
        statuses = [Client(url, key)._http.get("/v1/engines").status_code for url in (stack.url, replica.url) * 2]
        assert statuses == [200, 200, 429, 429]
        assert stack.client.verify_audit().intact

        replica.processes["edge"].terminate()
        eventually(lambda: status_of(f"http://127.0.0.1:{replica.edge_metrics}/readyz") == 503)
        assert matched(replica.client.identify(engine, face(vectors[22]))) == person
        assert replica.processes["edge"].wait(30) == 0


def test_without_redis_doors_still_answer_within_their_limit_and_its_restart_ends_no_lock_out(stack, engine, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    person = stack.client.enroll(face(vector), engines=[engine]).id
    door = stack.as_key(stack.client.create_key(["identify", "embeddings"], [engine], rate_limit=2).key)

    def verify(probe):
        return stack.http.post(f"/v1/engines/{engine}/verify", json=body(probe, person_id=person))

    assert [verify(-vector).json()["outcome"] for _ in "123"] == ["no_match"] * 3
    stack.servers["redis"].signal(signal.SIGSTOP)
    try:
        assert [door.post(f"/v1/engines/{engine}/identify", json=body(vector)).status_code for _ in "123"] == [
            200,
            200,
            429,
        ]
        assert [verify(-vector).status_code for _ in "123"] == [200, 200, 429]
        diagnosis = stack.run("doctor", "--json", "--data", stack.data.path)
    finally:
        stack.servers["redis"].signal(signal.SIGKILL)
    failures = [check for check in json.loads(diagnosis.stdout)["checks"] if check["level"] == "failure"]
    assert (diagnosis.returncode, [check["name"] for check in failures]) == (1, ["counters"])
    eventually(lambda: "failure" not in {check.level for check in stack.client.status().checks})
    assert verify(vector).json()["reason"] == "locked_out"


def test_one_request_id_is_in_every_log_and_the_dashboards_metrics_exist(stack, engine):
    Linked(stack)
    stack.client.enroll(ADMIRAL, engines=[engine])
    reply = stack.http.post(
        "/v1/people", content=ADMIRAL, params={"engines": engine}, headers={"X-Request-ID": "Grace"}
    )
    request_id = reply.headers["X-Request-ID"]
    assert request_id != "Grace"
    for service in ("edge", "auth", "keyvault", "gpu-crypto"):
        eventually(lambda name=service: any(line.get("request_id") == request_id for line in log_of(stack, name)))
    timed = stack.client.identify(engine, ADMIRAL).milliseconds
    served = {service: samples(url) for service, url in stack.data.running().metrics.items()}
    stages = served["edge"]["veilface_stage_seconds_count"]
    assert {labels["stage"] for labels, _ in stages if labels["route"] == "identify"} >= set(timed)
    assert {"embed", "total"} <= {stage["stage"] for stage in stack.http.get("/v1/timings").json()["stages"]}
    used = {name for path in MONITORING.rglob("*.*") for name in re.findall(r"veilface_\w+", path.read_text())}
    assert len(used) > 8
    # With no job waiting, no door and no picture held up, these have no sample.
    assert used - {name for found in served.values() for name in found} <= {
        "veilface_door_orders_total",
        "veilface_liveness_failures_total",
        "veilface_job_failures",
        "veilface_jobs_pending",
    }


@pytest.mark.slow
def test_the_production_profile_says_what_it_lacks(tmp_path):
    assert "needs PostgreSQL" in failed_start(tmp_path / "data", VEILFACE_PROFILE="production")


def test_certificates_are_renewed_under_a_running_server_and_no_password_changes(tmp_path):
    """They start out expired, so only a renewal that both ends take up can connect them."""
    long_ago = now() - provisioning.LIFETIME - timedelta(days=1)
    assert len(provisioning.provision(tmp_path, long_ago)) == 4
    assert provisioning.provision(tmp_path, long_ago + timedelta(days=50)) == []
    password, address = (tmp_path / "postgres" / "password").read_bytes(), Address("127.0.0.1", free_port())
    server, caller = tls.Identity(tmp_path / "keyvault"), tls.Identity(tmp_path / "auth")
    with serving(address, server, lambda _: None, {}), connect("keyvault", str(address), caller) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        with pytest.raises(RpcError):
            check(health_pb2.HealthCheckRequest())
        assert len(provisioning.provision(tmp_path, now())) == 4
        tls.reload_renewed()
        assert check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING
    assert (tmp_path / "auth" / "postgres.password").read_bytes() == password


def test_a_public_certificate_that_does_not_fit_its_key_is_named(tmp_path):
    provisioning.provision(tmp_path, now())
    (tmp_path / "edge" / "certificate.pem").rename(tmp_path / "fullchain.pem")
    (tmp_path / "auth" / "key.pem").rename(tmp_path / "privkey.pem")
    with pytest.raises(Explained, match="do not belong together"):
        tls.public_context(tmp_path)
    (tmp_path / "edge" / "key.pem").rename(tmp_path / "privkey.pem")
    assert tls.public_context(tmp_path).verify_mode == ssl.CERT_NONE
