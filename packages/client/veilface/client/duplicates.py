from collections.abc import Iterator
from typing import Unpack

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, path_of


class Duplicates(Transport):
    def duplicates(self, engine: str, **filters: Unpack[options.DuplicateFilter]) -> Iterator[api.Duplicate]:
        return self._list(api.Page[api.Duplicate], path_of("engines", engine, "duplicates"), filters)

    def scan_for_duplicates(self, engine: str, cursor: str | None = None) -> Iterator[api.Scan]:
        """Takes a step for each item, until one has no `next_cursor`."""
        while True:
            step = self._call(api.Scan, "POST", path_of("engines", engine, "scan"), {"cursor": cursor})
            yield step
            if not (cursor := step.next_cursor):
                return

    def dismiss_duplicate(self, engine: str, pair: str) -> None:
        self._send("DELETE", path_of("engines", engine, "duplicates", pair))

    def merge(self, person: str, other: str, **choices: Unpack[options.Merge]) -> api.Merge:
        """`person` is kept, and takes all that `other` had."""
        return self._call(api.Merge, "POST", path_of("people", person, "merge"), {"other": other, **choices})
