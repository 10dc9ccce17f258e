"""Jinja escapes every value, and the page's own policy forbids scripts and fetching, wherever it is opened."""

import io
import json
from datetime import datetime
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import JsonValue

from veilface_edge.export import words
from veilface_edge.export.held import Held

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

_TEMPLATES = Environment(
    loader=PackageLoader("veilface_edge.export", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write(whole: Held) -> bytes:
    held = whole.rest
    zone = ZoneInfo(held.timezone)

    def when(moment: datetime) -> str:
        local = moment.astimezone(zone)
        return f"{local.day} {local:%B %Y, %H:%M}"

    def day(moment: datetime) -> str:
        """A tenant is told only the day in UTC of some things, which another zone would turn into the day before."""
        is_blurred = moment.timestamp() % 86_400 == 0
        local = moment if is_blurred else moment.astimezone(zone)
        return f"{local.day} {local:%B %Y}"

    story = words.Story(held, whole.entries(), when)
    values = {"held": held, "person": held.person, "story": story, "policy": POLICY}
    functions = {"when": when, "day": day, "plain": _plain, "released": words.released}
    _TEMPLATES.get_template("page.html").stream(values | functions).dump(page := io.BytesIO(), "utf-8", "replace")
    return page.getvalue()


def _plain(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
