"""The production profile under load, with each of its parts killed and frozen, its disk full and a block corrupt."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.production import production
from tests.support.servers import postgres
from tests.support.stack import eventually
from tests.support.traffic import flowing
from veilface_tools.embedded.deployment import SERVICES
from veilface_tools.synthetic import unit_vectors

pytestmark = pytest.mark.slow

RECOVERY_SECONDS = 30
# Longer than auth waits for the database.
OUTAGE_SECONDS = 20


@contextmanager
def small_disk():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=700m,mode=755", "none", folder]).returncode:
            pytest.skip("a small disk to fill takes the right to mount one")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    """And kept so, as space is given back."""
    with (disk / "filler").open("wb", buffering=0) as filler:

        def top_up():
            with suppress(OSError):
                while True:
                    filler.write(bytes(1 << 16))

        top_up()
        yield top_up
    (disk / "filler").unlink()


def recovery(stack, traffic):
    """Seconds until every caller has done a whole round again, and an erasure has been purged."""
    started, rounds = time.monotonic(), dict(traffic.rounds)
    for worker in traffic.workers:
        assert not worker.done() or worker.result()
    eventually(lambda: stack.is_ready() and all(traffic.rounds[w] > rounds.get(w, 0) + 1 for w in range(3)), 120)
    last = traffic.receipts[-1]
    eventually(lambda: time.sleep(0.2) or stack.http.get(f"/v1/erasures/{last}").json().get("purged_at"), 120)
    return round(time.monotonic() - started, 1)


def test_no_fault_gives_a_false_match_loses_a_write_or_hangs(rng, record_property):
    took = {}
    with small_disk() as disk, postgres(disk) as server, production(disk / "data", server) as stack:
        engine, damaged, (vector,) = stack.new_engine(), stack.new_engine(), unit_vectors(rng, 1, 128)
        person = stack.client.enroll(face(vector), engines=[damaged]).id
        with flowing(stack, engine) as traffic:
            eventually(lambda: traffic.receipts)
            for name in SERVICES:
                for number in (signal.SIGKILL, signal.SIGSTOP):  # No one thaws it: the supervisor must notice.
                    os.kill(stack.pid(name), number)
                    took[f"{name} {number.name}"] = recovery(stack, traffic)
            for name, server in stack.servers.items():
                server.signal(signal.SIGKILL)
                took[f"{name} SIGKILL"] = recovery(stack, traffic)
                server.signal(signal.SIGSTOP)
                time.sleep(OUTAGE_SECONDS)
                server.signal(signal.SIGCONT)
                took[f"{name} thawed"] = recovery(stack, traffic)
            refused = traffic.statuses[503]
            with full(disk) as top_up:
                eventually(lambda: top_up() or traffic.statuses[503] > refused + 100)
            took["disk freed"] = recovery(stack, traffic)

            assert matched(stack.client.identify(damaged, face(vector))) == person
            with psycopg.connect(stack.database_url, autocommit=True) as database:
                (block,) = database.execute("SELECT id::text FROM blocks WHERE engine_id = %s", [damaged]).fetchone()
                flip = "set_byte(ciphertexts, 99, get_byte(ciphertexts, 99) # 1)"
                database.execute(f"UPDATE block_contents SET ciphertexts = {flip} WHERE block_id = %s", [block])
            stack.kill("auth")
            reply = stack.http.post(f"/v1/engines/{damaged}/identify", json=body(vector))
            assert refusal(reply) == (503, "unavailable")
            assert block in reply.text
            assert block in stack.run("doctor").stdout
            took["corrupt block"] = recovery(stack, traffic)
        traffic.check_everyone()
    record_property(
        "faults", f"Recovery: {took}. Longest request {traffic.longest:.1f} s. Replies: {dict(traffic.statuses)}"
    )
    assert max(took.values()) < RECOVERY_SECONDS
