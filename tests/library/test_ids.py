import os
import time
import uuid
from functools import reduce
from operator import or_
from types import SimpleNamespace

from veilface.runtime import ids

MOMENT = 1_700_000_000_000_000_000


def stop_the_clock(monkeypatch, nanoseconds):
    monkeypatch.setattr(ids, "time", SimpleNamespace(time_ns=lambda: nanoseconds))


def test_an_id_is_a_version_7_uuid_that_starts_with_the_time():
    before, made, after = time.time_ns(), ids.new_id(), time.time_ns()
    assert ids.is_id(made)
    assert uuid.UUID(made).version == 7
    assert before // 10**6 <= uuid.UUID(made).int >> 80 <= after // 10**6


def test_ids_sort_by_their_millisecond(monkeypatch):
    made = []
    for millisecond in range(300):
        stop_the_clock(monkeypatch, MOMENT + millisecond * 10**6)
        made.append(ids.new_id())
    assert made == sorted(made)


def test_an_id_tells_nothing_of_its_neighbours_in_one_millisecond(monkeypatch):
    stop_the_clock(monkeypatch, MOMENT)
    first, *others = (uuid.UUID(ids.new_id()).int for _ in range(64))
    assert reduce(or_, (first ^ other for other in others)).bit_count() == 74


def test_a_forked_process_makes_other_ids(monkeypatch):
    stop_the_clock(monkeypatch, MOMENT)
    ids.new_id()
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, ids.new_id().encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        its = pipe.read()
    os.waitpid(child, 0)
    assert ids.is_id(its)
    assert its != ids.new_id()
