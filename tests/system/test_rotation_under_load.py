import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.calls import face, matched
from tests.support.stack import eventually, running
from veilface.client import ApiError
from veilface_tools.synthetic import unit_vectors

TEMPLATES = 100_000


@pytest.mark.slow
def test_a_rotation_of_100_000_that_is_killed_halfway_gives_no_wrong_answer(tmp_path, rng, record_property):
    vectors, people, stop = unit_vectors(rng, TEMPLATES + 10_000, 128), [], threading.Event()
    with running(tmp_path / "data") as stack, ThreadPoolExecutor(2) as pool:
        engine = stack.new_engine(clusters=0, threshold=0.5)
        for batch in np.split(vectors[:TEMPLATES], 25):
            rows = [{"embedding": vector.round(5).tolist()} for vector in batch]
            people += [item.id for item in stack.client.import_people(engine, "sface", rows).items]
        people += [None] * 10_000
        stack.client.wait_until_compacted(engine)

        def search(seed):
            answers, refused, rows = 0, 0, np.random.default_rng(seed)
            while not stop.is_set():
                row = rows.integers(len(people))
                try:
                    assert matched(stack.client.identify(engine, face(vectors[row]))) == people[row]
                    answers += 1
                except ApiError as error:
                    assert error.code == "unavailable"
                    refused += 1
                    time.sleep(0.2)
            return np.array([answers, refused])

        def left():
            return sum(key.remaining or 0 for key in stack.client.encryption_keys())

        doors, started = [pool.submit(search, seed) for seed in range(2)], time.monotonic()
        try:
            stack.client.rotate("engine", engine)
            for service, share in (("auth", 0.6), ("keyvault", 0.3)):
                eventually(lambda share=share: time.sleep(0.2) or left() < share * TEMPLATES, 600)
                assert left()
                stack.kill(service)
            assert stack.run("keys", "rotate", "--engine", engine, "--destroy").returncode == 0
        finally:
            stop.set()
        seconds, (answers, refused) = time.monotonic() - started, sum(door.result() for door in doors)
        assert sorted(key.state for key in stack.client.encryption_keys() if key.engine) == ["active", "destroyed"]
        assert stack.client.engine(engine).templates == TEMPLATES
        assert [matched(stack.client.identify(engine, face(v))) for v in vectors[::2003]] == people[::2003]
    assert answers > 20
    record_property(
        "rotation", f"Rotated {TEMPLATES:,} in {seconds:.0f} s: {answers} right answers, {refused} refusals."
    )
