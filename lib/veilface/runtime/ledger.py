"""What no restore may undo, such as an erasure: lines of JSON, kept apart from the database.

Each line has `version` (1), `id` and `kind`, and no object inside it. It holds random ids, keyed hashes and times, and
nothing else about a person. `crc` is the CRC-32 of the line without that field; earlier releases wrote none.
"""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from veilface.errors import Explained
from veilface.files import sync

VERSION = 1


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "ledger.jsonl"
        # Left by a restore, so that the audit entries which it lost are not taken for tampering.
        self.restore_marker = folder / "restored"
        # It took the place of one that was lost, so a restore has to be told what it lacks.
        self.gap_marker = folder / "incomplete"

    def lines(self) -> Iterator[str]:
        return read_lines(self.path) if self.path.exists() else iter(())

    def append(self, lines: Iterable[str]) -> None:
        """Also makes an empty ledger, which says that nothing was erased. A line may be there twice."""
        is_new = not self.path.exists()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.seek(max(file.tell() - 4096, 0))
            unended = file.read().rpartition(b"\n")[2]
            if _is_cut_short(unended):
                file.truncate(file.tell() - len(unended))
            elif unended:  # As some editors save it.
                file.write(b"\n")
            entries = map(json.loads, lines)
            file.write("".join(json.dumps(entry | {"crc": _crc(entry)}) + "\n" for entry in entries).encode())
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            sync(self.path.parent)

    def add_new(self, lines: Iterable[str]) -> None:
        """Of two lines about one deed, the first counts."""
        known = {_deed(line) for line in self.lines()}
        new: dict[tuple[str, str], str] = {}
        for line in lines:
            new.setdefault(_deed(line), line)
        self.append(line for deed, line in new.items() if deed not in known)


def read_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or _is_cut_short(line):  # By a crash, so never acknowledged, and auth sends it again.
                continue
            try:
                entry = json.loads(line)
                crc = entry.pop("crc", None)
                known = entry["version"] == VERSION and {"id", "kind"} <= entry.keys() and crc in (None, _crc(entry))
            except (ValueError, KeyError, TypeError, AttributeError):
                known = False
            if not known:
                raise Explained(f"Line {number} of {path} is damaged, or from a newer release. Mend it from a copy.")
            yield json.dumps(entry)


def _is_cut_short(line: bytes) -> bool:
    return b'{"version"'.startswith(line[:10]) and b"}" not in line and b"\n" not in line


def _crc(entry: object) -> int:
    return zlib.crc32(json.dumps(entry).encode())


def _deed(line: str) -> tuple[str, str]:
    entry = json.loads(line)
    return entry["kind"], entry["id"]
