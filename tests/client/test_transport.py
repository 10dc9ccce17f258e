"""The client against a server that says what the test tells it to."""

import base64
import json
import logging
import socket
import subprocess
import sys
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import pytest

from veilface.client import ApiError, Client

NOW = "2030-01-01T00:00:00Z"
PERSON = dict(id="p", name=None, external_id=None, attributes={}, engines=[], photos=[], created_at=NOW)  # noqa: C408
ENROLLED, LOST = (201, PERSON, {}), None
ONCE = {
    "rotate": lambda client: client.rotate("photos"),
    "destroy": lambda client: client.destroy_keys(),
    "abandon": lambda client: client.abandon_key("k"),
}


def problem(status, wait=None, reason=None):
    document = {"title": "No", "status": status, "code": f"code {status}", "detail": "Not now.", "reason": reason}
    return status, document, {"Retry-After": wait} if wait else {}


def page(items, cursor=None):
    return 200, {"items": items, "next_cursor": cursor}, {}


def failure(call, *arguments):
    with pytest.raises(ApiError) as raised:
        call(*arguments)
    return raised.value


def bytewise(content):
    return [bytes([byte]) for byte in content]


@pytest.fixture
def client(server, waits):
    with Client(server.url, "secret-key", retries=4) as made:
        yield made


def test_a_write_is_sent_again_unchanged_after_the_wait_that_was_asked_for(server, client, waits):
    server.replies = [problem(429, "60"), problem(503, "7"), LOST, (502, [b"<html>"], {"Retry-After": "3"}), ENROLLED]
    assert client.enroll(b"photo").id == "p"
    assert [int(seconds) for seconds in waits] == [60, 7, 1, 3]
    ((_, key),) = {(request.body, request.headers["Idempotency-Key"]) for request in server.requests}
    client.enroll(b"photo")
    assert server.requests[-1].headers["Idempotency-Key"] not in (key, None)


@pytest.mark.parametrize("retries", [0, 2])
def test_the_last_refusal_is_raised_when_the_tries_run_out(server, waits, retries):
    server.replies = [problem(503, "2")]
    error = failure(Client(server.url, "key", retries=retries).status)
    assert (error.code, error.status, error.detail, error.retry_after) == ("code 503", 503, "Not now.", 2)
    assert (len(server.requests), len(waits)) == (retries + 1, retries)


@pytest.mark.parametrize(
    "reply",
    [
        *(problem(status, "1") for status in (400, 401, 404, 409, 500)),
        problem(429, "61"),
        problem(503, "9" * 5000),
        problem(429, "5", "locked_out"),
        problem(429, "5", "challenges_locked"),
        problem(429, "5", "too_many_tries"),
    ],
)
def test_what_waiting_should_not_mend_is_raised_at_once(server, client, reply):
    server.replies = [reply]
    error = failure(client.verify, "door", "p", b"photo")
    assert (error.status, error.retry_after, len(server.requests)) == (reply[0], float(reply[2]["Retry-After"]), 1)


@pytest.mark.parametrize("wait", ["0", "-5", "nan", "²", "Fri, 31 Dec 2099 23:59:59 GMT"])
def test_a_wait_that_is_no_number_of_seconds_is_one_second(server, client, waits, wait):
    server.replies = [problem(503, wait), ENROLLED]
    client.enroll(b"photo")
    assert [int(seconds) for seconds in waits] == [1]


@pytest.mark.parametrize("write", ONCE)
@pytest.mark.parametrize("doubt", [LOST, problem(503, "1"), problem(504)])
def test_a_write_that_could_happen_twice_is_repeated_only_if_it_was_surely_refused(server, client, write, doubt):
    server.replies = [problem(429), doubt, page([])]
    assert failure(ONCE[write], client).status == (doubt and doubt[0])
    assert len(server.requests) == 2


def test_even_such_a_write_waits_for_a_server_that_is_not_listening(waits):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        error = failure(Client(f"http://127.0.0.1:{deaf.getsockname()[1]}", "key", retries=2).rotate, "photos")
    assert (error.code, error.status, len(waits)) == ("unavailable", None, 2)


def test_a_retry_logs_nothing_that_was_sent_or_answered(server, client, caplog):
    caplog.set_level(logging.DEBUG, "stamina")
    server.replies = [problem(503), LOST, ENROLLED]
    client.enroll(b"a portrait", name="Ada Lovelace", external_id="badge-7")
    logged = [repr(vars(record)) for record in caplog.records if record.name == "stamina"]
    assert len(logged) == 2
    for secret in ("portrait", base64.b64encode(b"a portrait").decode(), "Lovelace", "badge", "secret-key", "Not now"):
        assert secret not in "".join(logged)


def test_a_retry_prints_nothing_in_a_program_with_no_logging(server):
    server.replies = [problem(503), ENROLLED]
    program = f"from veilface.client import Client; Client({server.url!r}, 'key', retries=1).enroll(b'photo')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, len(server.requests)) == (0, "", "", 2)


def test_a_list_fetches_each_page_when_it_is_needed_and_keeps_its_filters(server, client):
    first, second = (PERSON | {"id": name} for name in "ab")
    server.replies = [page([first], "a"), problem(503), page([], "a2"), page([second])]
    people = client.people(external_id="x&y=+é", engine=None, limit=1)
    assert (next(people).id, len(server.requests)) == ("a", 1)
    assert [person.id for person in people] == ["b"]
    assert [dict(parse_qsl(urlsplit(request.target).query)) for request in server.requests] == [
        {"external_id": "x&y=+é", "limit": "1"} | ({"cursor": cursor} if cursor else {})
        for cursor in (None, "a", "a", "a2")
    ]


def test_only_remove_end_sends_a_consent_with_no_end(server, client):
    server.replies = [problem(404)]
    for terms in ({"expires_at": None}, {"remove_end": True}, {"expires_at": datetime(2030, 1, 1, tzinfo=UTC)}):
        failure(lambda terms=terms: client.opt_in("p", "door", **terms))
    assert [json.loads(request.body) for request in server.requests] == [{}, {"expires_at": None}, {"expires_at": NOW}]


def test_decisions_survive_any_splitting_and_a_cut_one_is_dropped(server, client):
    person = {"id": "p", "name": "Zoë\u2028Müller", "external_id": None}
    decision = {"id": "d", "outcome": "match", "person": person, "camera": "c", "at": NOW}
    event = f"event: decision\nid: d\ndata: {json.dumps(decision, ensure_ascii=False)}\n\n".encode()
    stream = b"retry: 1000\n\n" + event + b":\n\nevent: other\ndata: 1\n\n" + event + event[:-20]
    server.replies = [problem(503), (200, bytewise(stream), {"Content-Type": "text/event-stream"})]
    decisions = client.decisions("door")
    assert [next(decisions).person.name for _ in range(2)] == [person["name"]] * 2
    assert "ended the stream" in failure(next, decisions).detail


@pytest.mark.parametrize(("reply", "code"), [(problem(403), "code 403"), ((200, [b"<html>"], {}), "unavailable")])
def test_a_stream_that_does_not_start_is_an_error(server, client, reply, code):
    server.replies = [reply]
    assert failure(next, client.decisions("door")).code == code


@pytest.mark.parametrize("split", [bytewise, lambda whole: [whole]])
def test_a_live_view_gives_whole_frames_whatever_they_hold(server, client, split):
    frames = [b"one", b"\r\n--frame\r\nContent-Length: 2\r\n\r\nno", b"cut short"]
    parts = (b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(f), f) for f in frames)
    server.replies = [(200, split(b"".join(parts)[:-5]), {})]
    assert list(client.live_view("door", "camera")) == frames[:2]
