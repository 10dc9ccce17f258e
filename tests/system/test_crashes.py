"""kill -9 of each service, in the middle of enrolment, erasure and compaction."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.photos import ADMIRAL
from tests.support.stack import eventually, running
from veilface.client import ApiError, Client
from veilface_tools.synthetic import unit_vectors


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def stack(request, tmp_path_factory):
    database_url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with running(tmp_path_factory.mktemp("crashes") / "data", VEILFACE_DATABASE_URL=database_url) as started:
        yield started


@pytest.mark.slow("postgresql")
def test_no_acknowledged_write_is_lost_whichever_service_is_killed(stack, thorough):
    engine, stop = stack.new_engine(), threading.Event()
    kept, erased, receipts = {}, {}, []

    def work(seed):
        """Retries as an app would, so each write is acknowledged in the end, and must have happened once."""
        rng, client = np.random.default_rng(seed), Client(stack.url, stack.key, retries=60)
        for turn in itertools.takewhile(lambda _: not stop.is_set(), range(2000)):
            (vector,) = unit_vectors(rng, 1, 128)
            person = client.enroll(face(vector), engines=[engine]).id
            if turn % 3:
                kept[person] = vector
            else:
                receipts.append(client.erase(person).id)
                erased[person] = vector
                assert client.identify(engine, face(vector)).outcome == "no_match"

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work, seed) for seed in range(3)]
        try:
            for service in ("auth", "keyvault", "edge") * (1 + thorough):
                goal = len(kept) + 10
                eventually(lambda goal=goal: len(kept) > goal and stack.client.engine(engine).pending_jobs)
                stack.kill(service)
        finally:
            stop.set()
            for worker in workers:
                worker.result()
    assert stack.client.wait_until_compacted(engine).templates == len(kept)
    assert {stack.client.erasure(receipt).state for receipt in receipts} == {"purged"}
    assert [matched(stack.client.identify(engine, face(vector))) for vector in kept.values()] == list(kept)
    assert {stack.client.identify(engine, face(vector)).outcome for vector in erased.values()} == {"no_match"}


@pytest.mark.parametrize("service", ["auth", "keyvault"])
@pytest.mark.slow
def test_a_kill_in_the_middle_of_a_repack_is_made_good(stack, rng, service):
    engine, vectors = stack.new_engine(), unit_vectors(rng, 4096, 128)
    items = stack.client.import_people(engine, "sface", [{"embedding": v.tolist()} for v in vectors]).items
    stack.client.wait_until_compacted(engine)
    gone = range(0, 4096, 256)  # From every block, so that the purge is long.
    receipts = [stack.client.erase(items[row].id).id for row in gone]
    assert stack.client.engine(engine).pending_jobs
    stack.kill(service)
    assert stack.client.identify(engine, face(vectors[0])).outcome == "no_match"
    assert {stack.client.wait_until_purged(receipt).state for receipt in receipts} == {"purged"}
    for row in gone:
        found = [matched(stack.client.identify(engine, face(vector))) for vector in vectors[row : row + 2]]
        assert found == [None, items[row + 1].id]


@pytest.mark.slow
def test_with_gpu_crypto_down_a_photo_is_refused_rather_than_lost(tmp_path, model_dir):
    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack:
        engine = stack.new_engine()
        person = stack.client.enroll(ADMIRAL, engines=[engine])
        path = f"/v1/people/{person.id}/photos"
        with stack.without("gpu-crypto"):
            assert refusal(stack.http.post(path, content=ADMIRAL)) == (503, "unavailable")
            assert refusal(stack.http.get(f"{path}/{person.photos[0].id}")) == (503, "unavailable")
            assert matched(stack.client.identify(engine, ADMIRAL)) == person.id
        with stack.without("keyvault"):
            assert refusal(stack.http.get(f"{path}/{person.photos[0].id}")) == (503, "unavailable")
        assert stack.client.engine(engine).templates == 1
        assert eventually(lambda: stack.http.get(f"{path}/{person.photos[0].id}").is_success)


@pytest.mark.slow("postgresql")
def test_with_a_service_down_identify_is_503_and_erasure_still_holds(stack, rng):
    engine, empty, vectors = stack.new_engine(), stack.new_engine(), unit_vectors(rng, 2, 128)
    people = [stack.client.enroll(face(vector), engines=[engine]).id for vector in vectors]
    stack.client.wait_until_compacted(engine)
    assert [stack.client.identify(e, face(vectors[0])).outcome for e in (engine, empty)] == ["match", "no_match"]
    with stack.without("keyvault"):
        for target in (engine, empty):
            reply = stack.http.post(f"/v1/engines/{target}/identify", json=body(vectors[0]))
            assert refusal(reply) == (503, "unavailable")
            assert reply.headers["Retry-After"]
        assert refusal(stack.http.get("/readyz")) == (503, "unavailable")
        receipt = stack.client.erase(people[0])
    assert [matched(stack.client.identify(engine, face(vector))) for vector in vectors] == [None, people[1]]
    assert stack.client.wait_until_purged(receipt.id).state == "purged"
    with stack.without("auth"):
        for call in (lambda: stack.client.identify(engine, face(vectors[1])), lambda: stack.client.engine(engine)):
            with pytest.raises(ApiError) as caught:
                call()
            assert caught.value.status == 503
