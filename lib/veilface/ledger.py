"""The ledger of erasures and revoked keys: lines of JSON, kept apart from the database so that no restore undoes them.

Each line has `version` (1), `id` and `kind`. It holds random ids and times, and nothing else about a person.
"""

import json
import os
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

    def lines(self) -> Iterator[str]:
        return read_lines(self.path) if self.path.exists() else iter(())

    def append(self, lines: Iterable[str]) -> None:
        """Also makes an empty ledger, which says that nothing was erased. A line may be there twice."""
        is_new = not self.path.exists()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.seek(max(file.tell() - 4096, 0))
            tail = file.read()
            file.truncate(file.tell() - len(tail.rpartition(b"\n")[2]))  # A line that a crash cut short.
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            sync(self.path.parent)


def read_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                entry = json.loads(line)
                known = entry["version"] == VERSION and {"id", "kind"} <= entry.keys()
            except (ValueError, KeyError, TypeError):
                if not line.endswith(b"\n") and b'{"version"'.startswith(line[:10]):
                    return  # Cut short by a crash, so never acknowledged, and auth sends it again.
                known = False
            if not known:
                raise Explained(f"Line {number} of {path} is damaged, or from a newer release. Mend it from a copy.")
            yield json.dumps(entry)
