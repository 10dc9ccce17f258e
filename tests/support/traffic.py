"""Steady enrolments, searches and erasures, which remember what was acknowledged and check every answer against it."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np

from tests.support.calls import body, face, matched
from veilface_tools.synthetic import unit_vectors

# Past every deadline in Veilface. A request that takes longer has hung.
HANG_SECONDS = 45


class Traffic:
    def __init__(self, stack, engine, pause, most_kept):
        self.stack, self.engine, self.pause, self.most_kept = stack, engine, pause, most_kept
        self.kept, self.erased, self.receipts = {}, {}, []
        self.statuses, self.rounds, self.longest = Counter(), Counter(), 0
        self.stop = threading.Event()

    def run(self, seed):
        rng, http, mine = np.random.default_rng(seed), self.stack.as_key(self.stack.key), []
        identify = f"/v1/engines/{self.engine}/identify"
        while not self.stop.wait(self.pause):
            vector, stranger = unit_vectors(rng, 2, 128)
            new = {"json": body(vector, engines=[self.engine]), "headers": {"Idempotency-Key": rng.bytes(16).hex()}}
            mine.append(person := self._send(http, "POST", "/v1/people", **new)["id"])
            self.kept[person] = vector
            assert self._send(http, "POST", identify, json=body(stranger))["outcome"] == "no_match"
            claim = body(self.kept[mine[0]], person_id=mine[0])
            assert self._send(http, "POST", f"/v1/engines/{self.engine}/verify", json=claim)["outcome"] == "match"
            assert self._send(http, "POST", identify, json=body(vector))["person"]["id"] == person
            if len(mine) > self.most_kept or rng.random() < 0.3:
                leaver = mine.pop(rng.integers(len(mine)))
                self.receipts.append(self._send(http, "DELETE", f"/v1/people/{leaver}")["id"])
                self.erased[leaver] = self.kept.pop(leaver)
                assert self._send(http, "POST", identify, json=body(self.erased[leaver]))["outcome"] == "no_match"
            self.rounds[seed] += 1

    def _send(self, http, method, path, **request):
        for _ in range(600):
            started = time.monotonic()
            try:
                reply = http.request(method, path, **request, timeout=HANG_SECONDS)
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                reply = None
            self.longest = max(self.longest, time.monotonic() - started)
            self.statuses[reply and reply.status_code] += 1
            if reply is not None and reply.status_code not in (429, 503):
                assert reply.is_success, reply.text
                return reply.json()
            time.sleep(0.2)
        raise AssertionError("it never recovered")

    def check_everyone(self):
        client = self.stack.client
        assert client.wait_until_compacted(self.engine).templates == len(self.kept)
        assert {client.wait_until_purged(receipt).state for receipt in self.receipts[-200:]} == {"purged"}
        for person, vector in [*self.kept.items(), *((None, vector) for vector in list(self.erased.values())[-200:])]:
            assert matched(client.identify(self.engine, face(vector))) == person
        assert client.verify_audit().intact


@contextmanager
def flowing(stack, engine, workers=3, pause=0.1, most_kept=30):
    traffic = Traffic(stack, engine, pause, most_kept)
    with ThreadPoolExecutor(workers) as pool:
        traffic.workers = [pool.submit(traffic.run, seed) for seed in range(workers)]
        try:
            yield traffic
        finally:
            traffic.stop.set()
            for worker in traffic.workers:
                worker.result()
