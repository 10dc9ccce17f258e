from types import SimpleNamespace

import numpy as np
import pytest

from veilface import api
from veilface.errors import Problem
from veilface_edge.call import Call, document
from veilface_edge.cameras.visits import Visits
from veilface_edge.tries import REMEMBERED_SECONDS, Tries, Viewpoint
from veilface_edge.vectors import Look
from veilface_edge.workflows import probes
from veilface_rpc.v1 import auth_pb2 as pb

DOOR = Viewpoint("door", same_face=1.0)


def look(letter, jitter=0):
    return (np.eye(128)[ord(letter)] + 0.2 * np.eye(128)[jitter]) / np.hypot(1, 0.2)


def decision(letter):
    person = api.MatchedPerson(id=letter, name=None, external_id=None) if letter.isupper() else None
    return api.Decision(id="", outcome="match" if person else "no_match", person=person)


def camera(clock, answer):
    """Visits and their workflow, with nothing encrypted and an auth that gives `answer(probe)`."""

    def decide(request, timeout):
        return pb.DecideResponse(decision=document(answer(np.frombuffer(request.probe.ciphertext))))

    parts = SimpleNamespace(
        auth=SimpleNamespace(Decide=decide), encrypt=lambda _, vector: vector.tobytes(), tries=Tries(clock)
    )
    call = Call(parts, pb.Caller(from_camera=True))
    call.grant.engines.add(same_face=DOOR.same_face)
    return Visits(parts.tries, probes.viewpoint(call)), lambda looks: probes.decide(
        call, looks, pb.Evidence(), limit_tries=True
    )


def watch(*frames, seconds=0.5):
    """Each frame has a letter for each place: a capital is enrolled, and a dot is no one.

    Gives what was announced, and each search's time and probe.
    """
    moment, events, searches = 0, [], []

    def answer(probe):
        searches.append((moment, probe))
        return decision(chr(probe.argmax()))

    visits, decide = camera(lambda: moment, answer)
    for index, frame in enumerate(frames):
        faces = [
            Look(look(letter, index % 8), api.Face(box=(100 * place, 0, 100 * place + 90, 90)))
            for place, letter in enumerate(frame)
            if letter != "."
        ]
        moment = index * seconds
        events += [d.person.id if d.person else "?" for d in visits.see(faces, moment, decide)]
    return "".join(events), searches


def announced(*frames):
    events, searches = watch(*frames)
    return events, len(searches)


def test_a_visit_is_decided_once_wherever_it_moves_and_again_after_it_has_left():
    assert announced(*"AAAA.A", ".A", "..A") == ("A", 1)
    assert announced(*"AA......AA") == ("AA", 2)
    assert announced("AB", "AB", "BA") == ("AB", 2)


def test_a_stranger_gets_one_refusal_even_if_they_leave_early():
    assert announced(*"x......") == ("?", 1)


@pytest.mark.parametrize("frames", ["x" * 1000, ("x" * 20 + "." * 30) * 20], ids=["stays", "steps out and back"])
def test_a_stranger_is_searched_five_times_and_then_once_in_30_seconds(frames):
    times = [moment for moment, _ in watch(*frames, seconds=0.1)[1]]
    assert (len(times), times[4] < 8) == (8, True)
    assert np.diff(times[4:]).min() >= 30


def test_the_next_person_waits_for_no_one():
    events, searches = watch(*"x" * 100, *"BBB", seconds=0.1)
    assert (events, len(searches)) == ("?B", 6)


def test_a_search_fuses_frames_but_never_two_peoples():
    ((_, probe),) = watch(*"xxAAA", seconds=0.05)[1]
    assert (np.count_nonzero(probe), probe[ord("x")]) == (4, 0)
    assert probe[ord("A")] > look("A")[ord("A")]


def test_a_decision_has_the_box_where_the_face_was_last_seen():
    visits, decide = camera(lambda: 0, lambda _: decision("A"))
    walk = [Look(look("A"), api.Face(box=(step, 0, step + 90, 90))) for step in range(3)]
    assert [found.face for seen in walk for found in visits.see([seen], 0, decide)] == [walk[-1].face]


def test_a_poor_first_glimpse_or_a_turned_head_is_not_a_refusal():
    assert announced(*"xAAxxxAAA......")[0] == "A"


def test_someone_who_steps_into_anothers_place_is_decided_afresh():
    assert announced(*"AAABBB")[0] == "AB"
    assert announced(*"xxxxxxxBBB")[0] == "?B"


def test_the_next_in_a_queue_is_searched_again_after_a_poor_first_glimpse():
    moment, answers, events = 0, iter("AxB"), []
    visits, decide = camera(lambda: moment, lambda _: decision(next(answers)))
    for index, letter in enumerate("A" * 9 + "B" * 9):
        moment, face = index / 10, Look(look(letter), api.Face(box=(0, 0, 90, 90)))
        events += [d.person.id for d in visits.see([face], moment, decide)]
    assert events == ["A", "B"]


def is_searched(tries, vector, letter="x", viewpoint=DOOR):
    try:
        return bool(tries.search(viewpoint, vector, lambda: decision(letter)))
    except Problem as problem:
        assert (problem.status, 0 < problem.retry_after <= 30) == (429, True)
        return False


def test_a_head_that_turns_stays_one_face():
    tries, turning = Tries(), [np.array([np.cos(angle), np.sin(angle)]) for angle in np.linspace(0, 3, 12)]
    assert sum(is_searched(tries, vector) for vector in turning) == 5
    tries = Tries()
    assert sum(is_searched(tries, turning[index]) for index in (0, 0, 6, 6, 3, 0, 6, 0, 6)) == 5


def test_tries_are_for_one_door_and_neither_a_match_nor_an_error_uses_one():
    tries = Tries()

    def fail():
        raise Problem("unavailable", "")

    for _ in range(9):
        assert is_searched(tries, look("x"), "A")
        with pytest.raises(Problem, match=r"^$"):
            tries.search(DOOR, look("x"), fail)
    assert [is_searched(tries, look("x")) for _ in range(6)] == [True] * 5 + [False]
    assert is_searched(tries, look("x"), viewpoint=Viewpoint("gate", 1.0))


def test_a_face_that_has_left_is_forgotten():
    moment = 0
    tries = Tries(lambda: moment)
    assert is_searched(tries, look("x"))
    moment = REMEMBERED_SECONDS + 1
    tries.forget_old()
    assert not tries._faces
