"""Audit entries in plain words, addressed to the person whom they are about."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import NamedTuple

from veilface import api
from veilface.api.audit import Entry

_DETAILS = {"name": "your name", "external_id": "your reference number", "attributes": "further details about you"}
_ACTORS = {
    "admin": "An administrator",
    "key": "A device or a member of staff",
    "camera": "A camera",
    "token": "You, or someone with your personal link",
    "invitation": "You, or someone with your invitation",
}
_UNNAMED = {"veilface": "The system itself", "site": "Those who run the whole site", "person": _ACTORS["token"]}
_REFUSALS = {
    "suspended": "your access was suspended",
    "not_started": "your access had not started",
    "expired": "your access had ended",
    "no_rule": "no rule of the door covered you",
    "outside_hours": "it was outside your hours",
}
_PHOTO_SHOWN = {"read": "A photo of you", "collect": "A photo of you, for the outside supplier to keep"}
_PHOTO_USED = {
    "compare": "compare it with a new one",
    "export": "put it in a copy of your data",
    "opt_in": "add you to a service",
    "move": "move you to another way of recognising faces",
    "review": "check its quality",
    "sign_in": "check a face that tried to sign in as you",
}
_CAUSES = {"expiry": "Your consent ran out.", "inactivity": "Your consent ended, as it had gone unused for too long."}
_EVENTS = {
    "person.registered": "You were registered.",
    "person.signed_in": "You signed in to your page with your face.",
    "person.sign_in_refused": "A face that did not match tried to sign in to your page.",
    "person.locked_out": "Checks of your face were paused, because too many had failed.",
    "person.unlocked": "Checks of your face were allowed again.",
    "person.merged": "Two records of you were joined into one.",
    "photo.added": "A photo was added.",
    "photo.erased": "A photo was erased.",
    "consent.granted": "Your consent was recorded.",
    "consent.renewed": "Your consent was renewed.",
    "consent.held": "Your consent was held, for a member of staff to check.",
    "consent.merged": "Your consent was carried over, when two records of you were joined.",
    "consent.withdrawn": "Your consent was withdrawn.",
    "exemption.granted": "You were excused from turning your head at the camera.",
    "exemption.ended": "You were no longer excused from turning your head at the camera.",
    "key.created": "A personal link to your page was made.",
}


class Line(NamedTuple):
    when: str
    where: str
    what: str
    who: str
    told: str = ""


class Story:
    """Each entry is in one of `attempts`, `disclosures` and `changes`."""

    def __init__(self, held: api.Export, history: Iterable[Entry], when: Callable[[datetime], str]) -> None:
        self._held, self._when = held, when
        self._once = cache(str)  # Years of visits repeat a few sentences.
        self.attempts, self.disclosures, self.changes = list[Line](), list[Line](), list[Line]()
        for entry in history:
            if entry.action == "decision":
                self.attempts.append(self._line(entry, _outcome(entry), _told(entry)))
            elif shown := _shown(entry):
                self.disclosures.append(self._line(entry, "", shown))
            else:
                self.changes.append(self._line(entry, self._change(entry)))

    def recipients(self) -> Iterator[tuple[Line, int]]:
        """The latest time that each was told each thing, and how often they were."""
        told = [line for line in (*self.attempts, *self.disclosures) if line.told]
        counts = Counter((line.who, line.told) for line in told)
        return ((line, counts[same]) for same, line in {(line.who, line.told): line for line in told}.items())

    @staticmethod
    def rows(lines: Iterable[Line], *columns: str) -> list[list[str]]:
        return [[getattr(line, column) for column in columns] for line in lines]

    def _line(self, entry: Entry, what: str, told: str = "") -> Line:
        door, device = str(entry.detail.get("door") or ""), str(entry.detail.get("device") or "")
        spot = self._held.doors.get(door, door) or device
        where = f"{spot} ({entry.engine})" if spot else entry.engine or ""
        at = datetime.fromisoformat(str(entry.detail.get("decided_at") or entry.at))
        when = self._when(at if 1 < at.year < 9999 else datetime.fromisoformat(entry.at))
        return Line(when, *map(self._once, (where, what, self._who(entry), told)))

    def _who(self, entry: Entry) -> str:
        if (actor := self._held.actors.get(entry.actor)) is None:
            return _UNNAMED.get(entry.actor, "A key that is no longer on record")
        kind = _ACTORS.get(actor.kind, _ACTORS["key"])
        return f"{actor.label} ({kind[0].lower()}{kind[1:]})" if actor.label else kind

    def _change(self, entry: Entry) -> str:
        detail = entry.detail
        if entry.action == "photo.read":
            use = _PHOTO_USED.get(str(detail.get("purpose")), "use it")
            return f"The system opened a photo of you, to {use}."
        if entry.action == "person.changed":
            return f"A correction was made to {released(str(detail.get('changed', '')).split())}."
        if entry.action == "access.changed":
            start, end = (
                detail.get(name) and self._when(datetime.fromisoformat(str(detail[name]))) for name in ("from", "until")
            )
            state = "suspended" if detail.get("suspended") else "allowed"
            return f"Your access was set: {state}{f', from {start}' * bool(start)}{f', until {end}' * bool(end)}."
        if entry.action == "consent.withdrawn" and detail.get("cause") in _CAUSES:
            return _CAUSES[str(detail["cause"])]
        return _EVENTS.get(entry.action, f"The system recorded “{entry.action}”.")


def released(names: Iterable[str]) -> str:
    *most, last = [_DETAILS.get(name) or f"the detail “{name.partition('.')[2]}”" for name in names] or ["no details"]
    return f"{', '.join(most)} and {last}" if most else last


def _outcome(entry: Entry) -> str:
    detail = entry.detail
    if detail.get("kind") == "vendor":
        result = "recognised" if detail.get("outcome") == "match" else "not recognised"
        return f"The outside supplier reported that you were {result}."
    if detail.get("outcome") == "match":
        return "You were recognised, and allowed in." if detail.get("door") else "You were recognised."
    if detail.get("outcome") == "denied":
        return f"You were recognised but refused, because {_REFUSALS.get(str(detail.get('reason')), 'of a rule')}."
    return "A face was presented as yours, and did not match."


def _told(entry: Entry) -> str:
    if entry.detail.get("outcome") != "match" or entry.detail.get("kind") == "vendor":
        return ""
    if (told := entry.detail.get("told")) is None:
        return "That it was you. Which of your details went with that was not recorded at the time"
    return "That it was you, by an id only" if told == "id" else f"That it was you, with {released(str(told).split())}"


def _shown(entry: Entry) -> str | None:
    if entry.action == "photo.read":
        return _PHOTO_SHOWN.get(str(entry.detail.get("purpose")))
    return {
        "person.exported": "A copy of your data, such as this one",
        "video.disclosed": "Where your face is in a recording, to make a copy that shows only you",
    }.get(entry.action)
