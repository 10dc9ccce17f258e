"""The file of invitations. A link is on disk before the server hears of it, so none is lost if a run is cut short."""

import csv
import io
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from veilface import api
from veilface.files import write_private
from veilface_tools.lists.spreadsheets import as_text
from veilface_tools.syncing.staff_list import Member

_HEADER = ("External ID", "Name", "Email", "Link", "Expires", "Note")
_UNCONFIRMED = "The run was cut short here. Sync again: if that makes this person a new link, send that one."


def new_key() -> str:
    return f"vfi_{secrets.token_urlsafe(32)}"


class Links:
    def __init__(self, path: Path, site: str) -> None:
        self.path, self._site = path, site.rstrip("/")
        self._confirmed = _as_csv([_HEADER])
        self.is_on_disk = False
        self.count = 0

    def propose(self, invitees: Mapping[str, Member]) -> None:
        """By each one's key."""
        self._write(_as_csv(self._cells(key, member, "", _UNCONFIRMED) for key, member in invitees.items()))

    def confirm(self, made: Iterable[tuple[str, Member, api.Synced]]) -> None:
        """The rest of what was proposed is dropped."""
        rows = [self._cells(key, member, f"{result.expires_at:%Y-%m-%d %H:%M} UTC", "") for key, member, result in made]
        self._confirmed += _as_csv(rows)
        self.count += len(rows)
        if self.count:
            self._write("")
        else:
            self.path.unlink()
            self.is_on_disk = False

    def _cells(self, key: str, member: Member, expires: str, note: str) -> list[object]:
        link = f"{self._site}/enrol#invitation={key}"
        return [member.row["external_id"], member.row.get("name"), member.email, link, expires, note]

    def _write(self, more: str) -> None:
        # Without the byte order mark, Excel garbles accents.
        write_private(self.path, (self._confirmed + more).encode("utf-8-sig"), overwrite=self.is_on_disk)
        self.is_on_disk = True


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([map(as_text, row) for row in rows])
    return text.getvalue()
