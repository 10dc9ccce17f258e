"""What an operator watches and tends: health, encryption keys and the audit log."""

from collections.abc import Iterator, Sequence
from typing import Unpack

from veilface import api
from veilface.api import audit
from veilface.client import options
from veilface.client.transport import Transport, path_of, polling

_Keys = api.Page[api.EncryptionKey]


class Operations(Transport):
    def ping(self) -> None:
        """Raises unless edge is alive. `ready` asks every service."""
        self._send("GET", "/healthz")

    def ready(self) -> api.Readiness:
        return self._call(api.Readiness, "GET", "/readyz")

    def status(self) -> api.Status:
        return self._call(api.Status, "GET", "/v1/status")

    def timings(self) -> api.Timings:
        return self._call(api.Timings, "GET", "/v1/timings")

    def encryption_keys(self, **paging: Unpack[options.Paging]) -> Iterator[api.EncryptionKey]:
        return self._list(_Keys, "/v1/encryption-keys", paging)

    def rotate(self, kind: api.KeyKind, engine: str | None = None) -> list[api.EncryptionKey]:
        return self._call(
            _Keys, "POST", "/v1/encryption-keys/rotate", {"kind": kind, "engine": engine}, once=True
        ).items

    def wait_until_rotated(self, timeout: float = 600) -> None:
        for _ in polling(timeout, "Some data is still under an old key. Auth's log says if any cannot be moved."):
            if all(key.state != "retiring" for key in self.encryption_keys()):
                break

    def destroy_keys(
        self, ids: Sequence[str] | None = None, *, even_file_keys: bool = False
    ) -> list[api.EncryptionKey]:
        body = {"ids": ids, "even_file_keys": even_file_keys}
        return self._call(_Keys, "POST", "/v1/encryption-keys/destroy", body, once=True).items

    def abandon_key(self, key_id: str) -> api.Abandoned:
        return self._call(api.Abandoned, "POST", path_of("encryption-keys", key_id, "abandon"), once=True)

    def audit_log(self, **filters: Unpack[options.AuditFilter]) -> Iterator[audit.Entry]:
        return self._list(api.Page[audit.Entry], "/v1/audit", {"limit": 1000, **filters})

    def audit_head(self) -> audit.Witnessed:
        return self._call(audit.Witnessed, "GET", "/v1/audit/head")

    def verify_audit(self, after: int = 0) -> audit.Verdict:
        """If the log is pruned while it is being read, it is read again."""
        while True:
            witnessed, mark = self.audit_head(), self._last_pruning()
            verdict = audit.verify(self.audit_log(), witnessed, after=after)
            if verdict.intact or (witnessed.pruned, mark) == (self.audit_head().pruned, self._last_pruning()):
                return verdict

    def _last_pruning(self) -> audit.Entry | None:
        return next(self.audit_log(reference=audit.PRUNED, newest_first=True, limit=1), None)
