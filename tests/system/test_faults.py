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


@contextmanager
def under_load(stack, tell):
    """Gives the traffic, and a function to call after each fault, which waits for recovery."""
    took = {}
    with flowing(stack, stack.new_engine()) as traffic:
        eventually(lambda: traffic.receipts)
        yield traffic, lambda fault: took.update({fault: recovery(stack, traffic)})
    traffic.check_everyone()
    tell(f"Recovery: {took}. Longest request {traffic.longest:.1f} s. Replies: {dict(traffic.statuses)}")
    assert max(took.values()) < RECOVERY_SECONDS


@pytest.mark.ci
def test_no_kill_or_corrupt_block_gives_a_false_match_loses_a_write_or_hangs(tmp_path, rng, tell):
    """The quick form: these faults are noticed at once."""
    with postgres() as database, production(tmp_path / "data", database) as stack:
        damaged, (vector,) = stack.new_engine(), unit_vectors(rng, 1, 128)
        person = stack.client.enroll(face(vector), engines=[damaged]).id
        with under_load(stack, tell) as (_, recovers_from):
            for name in SERVICES:
                os.kill(stack.pid(name), signal.SIGKILL)
                recovers_from(f"{name} killed")
            for name, server in stack.servers.items():
                server.signal(signal.SIGKILL)
                recovers_from(f"{name} killed")

            assert matched(stack.client.identify(damaged, face(vector))) == person
            with psycopg.connect(stack.database_url, autocommit=True) as connection:
                (block,) = connection.execute("SELECT id::text FROM blocks WHERE engine_id = %s", [damaged]).fetchone()
                flip = "set_byte(ciphertexts, 99, get_byte(ciphertexts, 99) # 1)"
                connection.execute(f"UPDATE block_contents SET ciphertexts = {flip} WHERE block_id = %s", [block])
            stack.kill("auth")
            reply = stack.http.post(f"/v1/engines/{damaged}/identify", json=body(vector))
            assert refusal(reply) == (503, "unavailable")
            assert block in reply.text
            assert block in stack.run("doctor").stdout
            recovers_from("corrupt block")


def test_no_freeze_or_full_disk_gives_a_false_match_loses_a_write_or_hangs(tell):
    with (
        small_disk() as disk,
        postgres(disk) as database,
        production(disk / "data", database) as stack,
        under_load(stack, tell) as (traffic, recovers_from),
    ):
        for name in SERVICES:
            os.kill(stack.pid(name), signal.SIGSTOP)  # No one thaws it: the supervisor must notice.
            recovers_from(f"{name} frozen")
        for name, server in stack.servers.items():
            server.signal(signal.SIGSTOP)
            time.sleep(OUTAGE_SECONDS)
            server.signal(signal.SIGCONT)
            recovers_from(f"{name} thawed")

        refused = traffic.statuses[503]
        with full(disk) as top_up:
            eventually(lambda: top_up() or traffic.statuses[503] > refused + 100)
        recovers_from("disk freed")
