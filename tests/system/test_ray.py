import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.calls import body, face, matched, refusal
from tests.support.stack import eventually, no_outside_calls, running
from veilface.models.spread import default_spread
from veilface_auth.gallery.blocks import Block
from veilface_tools.synthetic import at_distance

pytest.importorskip("ray", reason="the `ray` extra is not installed")

# Loopback only, and no reports home.
LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, no_outside_calls() as proxies:
        variables = LOCAL | proxies | {"RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        command = [sys.executable, Path(__file__).parents[1] / "support/ray_cluster.py"]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([command[0], "-P", command[1]], env=os.environ | variables, **options) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield psutil.Process(process.pid), variables | {"VEILFACE_RAY_ADDRESS": address}
            process.stdin.close()


def actors(cluster):
    found = []
    for process in cluster.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * process.cmdline()[0].startswith("ray::Actor") if process.cmdline() else []
    return found


def test_new_blocks_even_out_the_actors_and_loaded_ones_stay():
    from veilface_auth.gallery.matchers.actors import share_out

    blocks = [Block(str(number), "e", "k", 128, 1, 1, b"") for number in range(10)]
    homes = share_out(blocks, [0] * 10, {"7": 1, "8": 1, "9": 1, "gone": 0}, 2)
    assert [homes[block.id] for block in blocks] == [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]
    assert len(homes) == 10
    lone = [share_out([Block("b", engine, "k", 1, 1, 1, b"")], [-1], {}, 2)["b"] for engine in "abcdefgh"]
    assert set(lone) == {0, 1}


@pytest.mark.slow
def test_actors_decide_as_threads_do_and_a_lost_one_gives_no_partial_answer(cluster, postgres, tmp_path, rng):
    process, on_ray = cluster
    database = {"VEILFACE_DATABASE_URL": postgres.new_database()}
    vectors = default_spread().sample(rng, 2000)
    probes = [at_distance(rng, vectors[row], distance) for row in range(0, 2000, 500) for distance in (0.5, 1.1)]

    def decisions(stack):
        return [(d.outcome, matched(d)) for d in (stack.client.identify("office", face(probe)) for probe in probes)]

    with running(tmp_path / "data", **database) as stack:
        stack.client.create_engine("office")
        stack.client.import_people("office", "sface", [{"embedding": v.tolist()} for v in vectors])
        assert stack.client.wait_until_compacted("office").cluster_count == 10
        expected = decisions(stack)
        assert [outcome for outcome, _ in expected] == ["match", "no_match"] * 4

    with running(tmp_path / "data", **database, **on_ray) as stack, ThreadPoolExecutor(4) as pool:
        assert len({actor.ppid() for actor in actors(process)}) == 2
        assert decisions(stack) == expected

        def ask(index):
            return stack.http.post("/v1/engines/office/identify", json=body(probes[index]))

        # Frozen first, so that the searches are certain to be in flight when it dies.
        victim = actors(process)[0]
        victim.send_signal(signal.SIGSTOP)
        flying = {index: pool.submit(ask, index) for index in (0, 2, 4, 6)}
        with pytest.raises(TimeoutError):
            flying[0].result(1)
        victim.kill()
        for index, call in flying.items():
            if (reply := call.result()).is_success:
                assert reply.json()["person"]["id"] == expected[index][1]
            else:
                assert refusal(reply) == (503, "unavailable")
        eventually(lambda: ask(0).is_success)
        assert decisions(stack) == expected

        stack.client.wait_until_purged(stack.client.erase(expected[0][1]).id)
        stack.client.recluster("office")
        stack.client.wait_until_compacted("office")
        assert decisions(stack) == [("no_match", None), *expected[1:]]
