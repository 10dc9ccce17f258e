from collections.abc import Iterator, Sequence
from typing import Unpack

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, path_of


class Syncing(Transport):
    def roll(self, engine: str, **filters: Unpack[options.RollFilter]) -> Iterator[api.RollEntry]:
        return self._list(api.Page[api.RollEntry], path_of("engines", engine, "roll"), filters)

    def sync(
        self, engine: str, rows: Sequence[options.SyncRow], *, dry_run: bool = False, days: float | None = None
    ) -> api.SyncResult:
        """Up to 250 rows and 64 KB, in one transaction. People whom no row names are left alone."""
        body = {"rows": [{**row, "access": options.as_sent(row.get("access"))} for row in rows], "dry_run": dry_run}
        return self._call(api.SyncResult, "POST", path_of("engines", engine, "sync"), body | {"days": days})
