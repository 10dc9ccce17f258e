"""The command, given what people really type and keep on disk."""

import json
import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import on_one_database
from veilface_auth.credentials import limits

pytestmark = on_one_database
STEERING = "\u202e\u2066\u2028\x9b\n\x1b"


def folder(root, **photos):
    for name, photo in photos.items():
        (root / name).mkdir()
        (root / name / "1.jpg").write_bytes(photo)
    return root


def test_a_lists_dates_hold_in_every_engine_and_take_a_key_that_may_set_them(stack, tmp_path):
    engines = [stack.new_engine(liveness="off") for _ in range(2)]
    folder(tmp_path, a=ADMIRAL, b=ASTRONAUT)
    rows = "Member ID,Name,Photo,Expires At,Consent Expires\n"
    rows += "m1,Ann,a/1.jpg,2020-01-31,\nm2,Ann,b/1.jpg,2999-01-31,2099-06-15\n"
    (tmp_path / "people.csv").write_text(rows)
    line = ["import", tmp_path / "people.csv", "-e", engines[0], "-e", engines[1]]
    done = stack.run(*line, VEILFACE_API_KEY=stack.client.create_key(["enroll"], engines).key)
    assert (done.returncode, "`desk`" in done.stderr, stack.client.engine(engines[0]).people) == (2, True, 0)
    done = stack.run(*line)
    assert (done.returncode, "`Member ID` as id, `Name` as name, `Expires At` as until" in done.stderr) == (0, True)
    for engine in engines:
        assert stack.client.identify(engine, ADMIRAL).reason == "expired"
        assert stack.client.identify(engine, ASTRONAUT).person.external_id == "m2"
    assert [consent.expires_at.year for consent in next(stack.client.people(external_id="m2")).consents] == [2099] * 2


def test_an_import_waits_out_its_keys_rate_limit(stack, engine, tmp_path, monkeypatch):
    def cut_short(store, name):
        """The minute ends a second after its first refusal, so there is one however slow the machine."""
        store.expirations[name] = min(store.get_expiry(name), time.time() + 1)
        return seconds_left(store, name)

    seconds_left = limits._seconds_left
    monkeypatch.setattr(limits, "_seconds_left", cut_short)
    key = stack.client.create_key(["enroll"], [engine], rate_limit=3).key
    folder(tmp_path, **{f"waits-{number}": ADMIRAL for number in range(4)})
    done = stack.run("import", tmp_path, "-e", engine, "--json", VEILFACE_API_KEY=key)
    assert (done.returncode, json.loads(done.stdout)["enrolled"]) == (0, 4)
    assert ": 429 in" in stack.data.log("services").read_text()


def test_an_import_that_is_stopped_says_how_far_it_came(stack, engine, tmp_path):
    (folder(tmp_path, stopped=ADMIRAL) / "loose.jpg").write_bytes(ADMIRAL)
    done = stack.run(
        "import", tmp_path, "-e", engine, VEILFACE_API_KEY=stack.client.create_key(["identify"], [engine]).key
    )
    assert done.returncode == 2
    assert re.search(r"stopped after 1 of 2\..*\nEnrolled 0 .* 1 failed\.\nforbidden", done.stderr)


def test_an_option_that_takes_one_value_refuses_two(stack, engine):
    for line in (["identify", "a.jpg", "-e", "a", "--engine", engine], ["audit", "list", *["--action", "a"] * 2]):
        done = stack.run(*line)
        assert (done.returncode, "takes one value" in done.stderr) == (2, True)


def test_no_name_steers_the_terminal(stack, engine, tmp_path):
    name = "a\u202eb\u2028c"
    person = stack.client.enroll(ADMIRAL, engines=[engine], name=name, attributes={"note": STEERING}).id
    folder(tmp_path, **{f"x{STEERING}y": b"no photo"})
    lines = [["import", tmp_path, "-e", engine], ["identify", tmp_path / f"x{STEERING}y" / "2.jpg", "-e", engine]]
    lines += [["people", "show", person], ["people", "list"], ["people", "list", "--json"], ["people", "list", name]]
    printed = [done.stdout + done.stderr for done in (stack.run(*line) for line in lines)]
    assert set(STEERING).intersection("".join(printed)) == {"\n"}
    assert all("x" + "\ufffd" * len(STEERING) + "y" in text for text in printed[:2])
    assert json.loads(printed[2])["name"] == name


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati"])
def test_a_bare_date_is_the_whole_day(stack, engine, tmp_path, zone):
    (entry,) = stack.client.audit_log(engine=engine, action="engine.created")
    day = datetime.fromisoformat(entry.at).astimezone(ZoneInfo(zone)).date()
    done = stack.run("audit", "export", tmp_path / "day.csv", "-e", engine, "--since", day, "--until", day, TZ=zone)
    assert (done.returncode, entry.hash in (tmp_path / "day.csv").read_text()) == (0, True)


def test_a_file_past_its_limit_is_refused_unread(stack, engine, tmp_path):
    with (huge := folder(tmp_path, huge=b"") / "huge/1.jpg").open("wb") as file:
        file.truncate(1 << 36)  # More than any memory, in no space.
    (tmp_path / "endless.json").symlink_to("/dev/zero")
    lines = [["identify", huge, "-e", engine], ["enroll", "/dev/zero"], ["enroll", tmp_path / "endless.json"]]
    lines += [["image", deed, huge, "out"] for deed in ("seal", "open", "analyze")]
    lines += [["import", each, "-e", engine] for each in (tmp_path, huge)]
    for line in lines:
        assert re.search(r"too_large: .* is over \d+ MB", stack.run(*line).stderr), line
    assert "Line 1 of" in stack.run("audit", "verify", huge).stderr
