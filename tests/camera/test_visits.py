import numpy as np

from veilface import api
from veilface_edge.cameras.visits import Visits
from veilface_edge.vectors import Reading


def announced(*frames):
    """Each frame lasts half a second, and has a letter for each place: a capital is enrolled, and a dot is no one."""
    visits, events, asked = Visits(), [], []

    def decide(reading):
        asked.append(letter := chr(reading.vectors[0].argmax()))
        person = api.MatchedPerson(id=letter, name=None, external_id=None) if letter.isupper() else None
        return api.Decision(id="", outcome="match" if person else "no_match", person=person)

    for index, frame in enumerate(frames):
        faces = [
            Reading([np.eye(128)[ord(letter)]], api.Face(box=(100 * place, 0, 100 * place + 90, 90)))
            for place, letter in enumerate(frame)
            if letter != "."
        ]
        events += [d.person.id if d.person else "?" for d in visits.see(faces, index / 2, decide)]
    return "".join(events), len(asked)


def test_a_visit_is_decided_once_wherever_it_moves_and_again_after_it_has_left():
    assert announced(*"AAAA.A", ".A", "..A") == ("A", 1)
    assert announced(*"AA......AA") == ("AA", 2)
    assert announced("AB", "AB", "BA") == ("AB", 2)


def test_a_stranger_gets_three_tries_and_one_refusal_even_if_they_leave_early():
    assert announced(*"x" * 20) == ("?", 3)
    assert announced(*"x......") == ("?", 1)


def test_a_poor_first_glimpse_or_a_turned_head_is_not_a_refusal():
    assert announced(*"xAAxxxAAA......")[0] == "A"


def test_someone_who_steps_into_anothers_place_is_decided_afresh():
    assert announced(*"AAABBB")[0] == "AB"
    assert announced(*"xxxxxBBB")[0] == "?B"
