"""API keys, encryption keys, and the log of their use."""

from collections.abc import Iterator, Sequence
from typing import Any

from veilface import api
from veilface.api import audit
from veilface.client.transport import Transport, path_of, polling


class Keys(Transport):
    def create_key(
        self,
        scopes: Sequence[str],
        engines: Sequence[str] = (),
        label: str | None = None,
        *,
        rate_limit: int | None = None,
    ) -> api.NewKey:
        body = {"scopes": list(scopes), "engines": list(engines), "label": label, "rate_limit": rate_limit}
        return self._call(api.NewKey, "POST", "/v1/keys", body)

    def keys(self, kind: str | None = None) -> Iterator[api.Key]:
        return self._list(api.Page[api.Key], "/v1/keys", kind=kind)

    def revoke_key(self, key_id: str) -> api.Key:
        return self._call(api.Key, "DELETE", path_of("keys", key_id))

    def create_token(self, person: str, engines: Sequence[str] | None = None, days: float | None = None) -> api.NewKey:
        return self._call(api.NewKey, "POST", path_of("people", person, "tokens"), {"engines": engines, "days": days})

    def invite(self, engines: Sequence[str], **details: Any) -> api.NewKey:
        """`details` are the other fields of `api.InvitationRequest`."""
        return self._call(api.NewKey, "POST", "/v1/invitations", {"engines": list(engines), **details})

    def encryption_keys(self) -> Iterator[api.EncryptionKey]:
        return self._list(api.Page[api.EncryptionKey], "/v1/encryption-keys")

    def rotate(self, kind: str, engine: str | None = None) -> list[api.EncryptionKey]:
        body = {"kind": kind, "engine": engine}
        return self._call(api.Page[api.EncryptionKey], "POST", "/v1/encryption-keys/rotate", body).items

    def wait_until_rotated(self, timeout: float = 600) -> None:
        for _ in polling(timeout, "Some data is still under an old key. Auth's log says if any cannot be moved."):
            if all(key.state != "retiring" for key in self.encryption_keys()):
                break

    def destroy_keys(
        self, ids: Sequence[str] | None = None, *, even_file_keys: bool = False
    ) -> list[api.EncryptionKey]:
        body = {"ids": ids, "even_file_keys": even_file_keys}
        return self._call(api.Page[api.EncryptionKey], "POST", "/v1/encryption-keys/destroy", body).items

    def abandon_key(self, key_id: str) -> api.Abandoned:
        return self._call(api.Abandoned, "POST", path_of("encryption-keys", key_id, "abandon"))

    def audit_log(self, **filters: Any) -> Iterator[audit.Entry]:
        return self._list(api.Page[audit.Entry], "/v1/audit", limit=1000, **filters)

    def audit_head(self) -> audit.Witnessed:
        return self._call(audit.Witnessed, "GET", "/v1/audit/head")

    def verify_audit(self, after: int = 0) -> audit.Verdict:
        witnessed = self.audit_head()
        return audit.verify(self.audit_log(), witnessed, after=after)
