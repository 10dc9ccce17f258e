import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from tests.support.calls import body, face, matched, refusal
from tests.support.stack import running
from veilface_tools.synthetic import unit_vectors


def test_a_full_queue_answers_429_and_a_restart_is_ready_only_once_loaded(tmp_path, rng):
    (vector,) = unit_vectors(rng, 1, 128)
    with running(tmp_path / "data", VEILFACE_MAX_REQUESTS=2) as stack, ThreadPoolExecutor(6) as pool:
        engine = stack.new_engine()
        person = stack.client.enroll(face(vector), engines=[engine]).id
        stack.client.wait_until_compacted(engine)
        os.kill(stack.pid("keyvault"), signal.SIGSTOP)
        try:
            calls = [
                pool.submit(stack.http.post, f"/v1/engines/{engine}/identify", json=body(vector)) for _ in range(6)
            ]
            replies = (call.result() for call in as_completed(calls))
            for _ in range(4):
                assert refusal(reply := next(replies)) == (429, "rate_limited")
                assert reply.headers["Retry-After"]
        finally:
            os.kill(stack.pid("keyvault"), signal.SIGCONT)
        assert [reply.json()["person"]["id"] for reply in replies] == [person] * 2

        stack.kill("auth")
        # Were the block not in memory by now, this would lose it.
        with closing(sqlite3.connect(stack.data.database)) as database, database:
            database.execute("UPDATE block_contents SET ciphertexts = x'00'")
        assert matched(stack.client.identify(engine, face(vector))) == person
