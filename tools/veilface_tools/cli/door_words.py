"""A door's rules and actions, each as one line that is easy to type. The server checks the values."""

import re
import shlex
from pathlib import Path
from typing import get_args

from pydantic import JsonValue

from veilface import api
from veilface.errors import Explained
from veilface.files import read_secret

RULE_HELP = (
    "Days, hours and attributes, each optional: 'mon-fri 07:00-19:00', 'sat,sun 22:00-06:00 team=night,porters'."
)
ACTION_HELP = (
    "'POST URL', 'GET URL' or 'MQTT TOPIC', then any of username=, password-file=, auth=digest, "
    "and for MQTT payload=, url= and discovery=false."
)

_DAYS: tuple[str, ...] = get_args(api.Day)
_HOURS = re.compile(r"([0-9]{1,2}):([0-9]{2})-([0-9]{1,2}):([0-9]{2})")
_FIELDS = {"http": ("username", "auth"), "mqtt": ("username", "payload", "url", "discovery")}


def read_rule(line: str) -> dict[str, JsonValue]:
    attributes: dict[str, JsonValue] = {}
    days: list[JsonValue] = []
    hours: dict[str, JsonValue] = {}
    if not (words := _words(line)):  # An unset shell variable must not open the door to everyone.
        raise Explained("A rule is empty. For everyone at any time, write mon-sun.")
    for word in words:
        name, equals, values = word.partition("=")
        if equals and name not in attributes:
            attributes[name] = [value.strip() for value in values.split(",")]
        elif (clock := _HOURS.fullmatch(word)) and not hours:
            hours = {"from": f"{clock[1]:0>2}:{clock[2]}", "to": f"{clock[3]:0>2}:{clock[4]}"}
        elif equals or clock:
            raise Explained(f"A rule has {word} and another like it. Give a second --rule, or a choice as team=a,b.")
        else:
            days += _days(word)
    return {"attributes": attributes, "days": days or None, **hours}


def write_rule(rule: api.Rule) -> str:
    words = [",".join(rule.days)] if rule.days else []
    words += [f"{rule.from_ or '00:00'}-{rule.to or '24:00'}"] if rule.from_ or rule.to else []
    for name, values in rule.attributes.items():
        words.append(f"{name}={','.join(map(str, values if isinstance(values, list) else [values]))}")
    return shlex.join(words) or "mon-sun"


def read_action(line: str) -> dict[str, JsonValue]:
    """No error repeats the line, since an address can be as good as a key."""
    match _words(line):
        case [verb, url, *pairs] if verb.upper() in ("GET", "POST"):
            action: dict[str, JsonValue] = {"type": "http", "method": verb.upper(), "url": url}
        case [verb, topic, *pairs] if verb.upper() == "MQTT":
            action = {"type": "mqtt", "topic": topic}
        case _:
            raise Explained(f"An action is {ACTION_HELP}")
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if name == "password":
            raise Explained("Other users of the machine can read a command line. Give password-file=FILE.")
        if name == "password-file":
            action["password"] = read_secret(Path(value).expanduser()).strip("\r\n")
        elif equals and name in _FIELDS[str(action["type"])]:
            action[name] = value
        else:
            raise Explained(f"An action is {ACTION_HELP}")
    return action


def write_action(action: api.Action) -> str:
    start = [action.method, action.url] if action.type == "http" else ["MQTT", action.topic]
    fields = action.model_dump(include=set(_FIELDS[action.type]), exclude_defaults=True)
    return shlex.join([*start, *(f"{name}={'false' if value is False else value}" for name, value in fields.items())])


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        raise Explained(
            "A quotation mark is not closed. Put double quotes around a value that has a ' in it."
        ) from None


def _days(word: str) -> list[str]:
    days: list[str] = []
    for first, dash, last in (span.partition("-") for span in word.lower().split(",")):
        if first not in _DAYS or (dash and last not in _DAYS):
            raise Explained(f"A rule has {word}, which is not understood. {RULE_HELP}")
        onwards = (_DAYS * 2)[_DAYS.index(first) :]
        days += onwards[: onwards.index(last or first) + 1]
    return days
