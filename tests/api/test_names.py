"""Correcting a person's details, and finding them by name."""

import json
import os
from unicodedata import normalize

import pytest

from tests.support.calls import matched, refusal, refused
from tests.support.photos import ADMIRAL
from tests.support.stack import on_one_database
from tests.support.tenants import Tenant
from veilface_tools.bench.names import measure_with

FORBIDDEN = ("forbidden", None)
# Each name, with texts that find it and no other.
NAMES = {
    "Éclair Müller-Ñandú": ["eclair", "NANDU ECL", "muller, éclair", normalize("NFD", "Müller")],
    normalize("NFD", "Crème Brûlée"): ["brûlée", "creme"],
    "Smørrebrød Łódź Straße": ["smorrebrod", "lodz", "STRASSE"],
    "İznik Işık": ["iznik", "ISIK", "ışık"],  # noqa: RUF001
    "Σίσυφος": ["ΣΙΣΥΦΟΣ", "σισυφοσ"],
    "Чайный Гриб": ["гриб чайный"],
    "緑茶 抹茶": ["抹茶"],
    "김치 찌개": ["김치", normalize("NFD", "찌개")],
    "قَهْوَة": ["قهوة"],
    "Will o’ Wisp": ["o' wisp", "ＷＩＳＰ"],  # noqa: RUF001
    '<b>"Quoted"</b> back\\slash': ['<b>"quoted"', "k\\s"],
    "100% wool_blend": ["%", "_", "l_b"],
}


@pytest.fixture
def tenant(stack):
    return Tenant(stack, model="small", dimension=2, threshold=0.5)


def add(tenant, *people, client=None):
    rows = [{"embedding": [1, 0], **person} for person in people]
    return [each.id for each in (client or tenant.manager).import_people(tenant.engine, "small", rows).items]


def names(client, text):
    return [person.name for person in client.search_people(text).items]


def test_a_name_is_found_in_any_case_order_or_spelling_and_text_stays_text(tenant):
    add(tenant, *({"name": name} for name in NAMES), {}, {"attributes": {"note": "eclair"}})
    for name, texts in NAMES.items():
        assert {text: names(tenant.desk, text) for text in texts} == {text: [name] for text in texts}
    for text in ("eclair creme", "w%d", "wo_l", ".*", "' OR 1=1 --", "null", "none", "note"):
        assert names(tenant.desk, text) == [], text


@on_one_database
def test_a_search_says_when_there_are_more_and_refuses_a_text_with_no_word(stack, tenant):
    add(tenant, *({"name": f"{tenant.word} {letter}"} for letter in "cÁb"))
    assert names(stack.client, tenant.word) == [f"{tenant.word} {letter}" for letter in "Ábc"]
    found = [stack.client.search_people(tenant.word, limit) for limit in (2, 3)]
    assert [(len(each.items), each.has_more) for each in found] == [(2, True), (3, False)]
    for text in ("", " , ", "\u0301", "a\0", "a" * 257):
        assert refusal(stack.http.post("/v1/people/search", json={"text": text})) == (400, "invalid_request")
    assert names(stack.client, "quartz") == []
    assert "quartz" not in stack.data.log("services").read_text()


def test_what_a_key_is_not_told_it_cannot_search(stack, tenant):
    (person,) = add(tenant, {"name": "Plain Name", "external_id": f"{tenant.word}-card"}, client=stack.client)
    key = tenant.client(stack.client.create_key(["enroll"], [tenant.engine]))

    def finds():
        return [bool(key.search_people(text).items) for text in ("plain", "-card", "plain -card")]

    assert finds() == [True, False, False]
    stack.client.change_engine(tenant.engine, release=["external_id"])
    assert finds() == [False, False, False]
    stack.client.opt_in(person, tenant.engine, release=["name", "external_id"])
    assert finds() == [False, True, False]
    stack.client.change_engine(tenant.engine, release=["name", "external_id"])
    assert finds() == [True, True, True]
    assert names(Tenant(stack).manager, "plain") == []
    stack.client.withdraw(person, tenant.engine)
    assert finds() == [False, False, False]


def test_names_are_found_through_a_rotation_and_are_never_in_the_clear(stack, tenant):
    (person,) = add(tenant, {"name": "Earlier Spelling"})
    stack.client.rotate("records")
    add(tenant, {"name": "Later Spelling"})
    assert names(tenant.desk, "spelling") == ["Earlier Spelling", "Later Spelling"]
    stack.client.wait_until_rotated()
    stack.client.destroy_keys()
    tenant.manager.change_person(person, name="Corrected Spelling")
    assert names(tenant.desk, "spelling") == ["Corrected Spelling", "Later Spelling"]
    assert not any(b"Spelling" in path.read_bytes() for path in stack.data.path.rglob("*") if path.is_file())


def test_a_correction_changes_only_what_is_sent_and_keeps_the_id_and_the_history(stack):
    tenant = Tenant(stack)
    before, card, manager = tenant.enrol(), f"{tenant.word}-new", tenant.manager
    assert manager.change_person(before.id, name="Corrected").attributes == before.attributes
    after = manager.change_person(before.id, external_id=card, attributes={"floor": 2})
    assert (after.id, after.name, after.attributes, after.photos) == (
        before.id,
        "Corrected",
        {"floor": 2},
        before.photos,
    )
    assert [len(list(manager.people(external_id=each))) for each in (before.external_id, card)] == [0, 1]
    assert matched(manager.verify(tenant.engine, None, ADMIRAL, external_id=card)) == before.id
    assert manager.change_person(before.id, name=None, attributes={"floor": 2}).name is None
    manager.change_person(before.id, external_id=card)
    changes = [entry.detail for entry in manager.history(before.id, action="person.changed")]
    assert changes == [{"changed": changed} for changed in ("name", "attributes external_id", "name")]


def test_an_external_id_that_is_or_was_anothers_is_refused(stack, tenant):
    cards = [f"{tenant.word}-{ending}" for ending in ("one", "é", "erased")]
    person, _, erased = add(tenant, *({"name": "Name", "external_id": card} for card in cards))
    tenant.manager.erase(erased)
    for taken in (cards[1], normalize("NFD", cards[1])):
        assert refused(tenant.manager.change_person, person, name="Other", external_id=taken)[0] == "conflict"
    assert refused(tenant.manager.change_person, person, external_id=cards[2])[0] == "erased"
    assert tenant.manager.person(person).name == "Name"
    assert tenant.manager.change_person(person, external_id=normalize("NFD", f"{tenant.word}-ü")).name == "Name"
    assert tenant.manager.change_person(person, external_id=f"{tenant.word}-ü").name == "Name"
    real = next(stack.client.people(id=person)).id
    assert stack.client.change_person(real, external_id=cards[2]).external_id == cards[2]


@on_one_database
def test_a_person_corrects_only_their_name_and_a_key_only_whom_it_registered(stack, tenant):
    key = tenant.client(stack.client.create_key(["enroll", "embeddings"], [tenant.engine]))
    (its,), (person,) = add(tenant, {"name": "Its"}, client=key), add(tenant, {"name": "Name"}, client=stack.client)
    me = tenant.client(stack.client.create_token(person))
    assert me.change_person("me", name="Corrected").name == "Corrected"
    for change in ({"attributes": {"team": "night"}}, {"external_id": "card"}, {"name": "Name", "attributes": {}}):
        assert refused(me.change_person, "me", **change) == FORBIDDEN
    assert refused(me.search_people, "its") == refused(key.change_person, person, name="Other") == FORBIDDEN
    assert key.change_person(its, name="Other").name == "Other"
    for change in ({}, {"name": ""}, {"name": "a\n"}, {"attributes": None}, {"engines": []}):
        assert refusal(stack.http.patch(f"/v1/people/{person}", json=change)) == (400, "invalid_request")


@on_one_database
def test_commands_correct_find_and_take_an_external_id(stack, tmp_path):
    tenant, second = Tenant(stack), stack.new_engine()
    person, key = tenant.enrol(), stack.client.create_key(["manage"], [tenant.engine, second]).key
    card = ("--external-id", f"{tenant.word}-new")

    def run(*arguments, status=0):
        done = stack.run(*arguments, VEILFACE_API_KEY=key)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    run("people", "correct", "--external-id", person.external_id, "--name", "[red]Crème", "--new-external-id", card[1])
    assert "[red]Crème" in run("people", "find", "CREME", tenant.word)
    assert "No one fits" in run("people", "find", "quartz", status=1)
    assert json.loads(run("people", "show", *card, "--json"))["attributes"] == person.attributes
    run("people", "opt-in", *card, "-e", second)
    run("people", "export", *card, tmp_path / "held.json")
    assert json.loads((tmp_path / "held.json").read_text())["person"]["engines"] == sorted([tenant.engine, second])
    assert "or --external-id" in run("people", "export", person.id, tmp_path / "more.json", *card, status=2)
    assert "No person has" in run("people", "show", "--external-id", person.external_id, status=2)
    assert "Give --name" in run("people", "correct", person.id, status=2)
    assert "JSON object" in run("people", "correct", person.id, "--attributes", "[]", status=2)

    doors = [tenant.manager.create_door(f"{tenant.word}-{number}", tenant.engine).id for number in range(2)]
    entries = json.loads(run("audit", "list", "--door", doors[0], "--json"))["items"]
    assert [entry["detail"] for entry in entries] == [{"door": doors[0]}]
    assert "takes an admin" in run("audit", "verify", status=2)


@on_one_database
def test_the_benchmark_times_a_miss_and_a_common_word_for_each_caller(stack):
    report = measure_with(stack.client, os.getpid(), 60, 1, print)
    assert [(run.caller, run.found) for run in report.runs] == [
        ("admin", 0),
        ("admin", 50),
        ("manager", 0),
        ("manager", 50),
    ]
