"""API keys, people's tokens and invitations."""

from collections.abc import Iterator, Sequence
from typing import Unpack

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, path_of


class Keys(Transport):
    def create_key(
        self,
        scopes: Sequence[api.Scope],
        engines: Sequence[str] = (),
        label: str | None = None,
        *,
        rate_limit: int | None = None,
        door: str | None = None,
    ) -> api.NewKey:
        body = {"scopes": list(scopes), "engines": list(engines), "label": label, "rate_limit": rate_limit}
        return self._call(api.NewKey, "POST", "/v1/keys", body | {"door": door})

    def keys(self, **filters: Unpack[options.KeyFilter]) -> Iterator[api.Key]:
        return self._list(api.Page[api.Key], "/v1/keys", filters)

    def key(self, key_id: str) -> api.Key:
        return self._call(api.Key, "GET", path_of("keys", key_id))

    def whoami(self) -> api.Holder:
        return self._call(api.Holder, "GET", "/v1/whoami")

    def revoke_key(self, key_id: str) -> api.Key:
        return self._call(api.Key, "DELETE", path_of("keys", key_id))

    def create_token(self, person: str, engines: Sequence[str] | None = None, days: float | None = None) -> api.NewKey:
        return self._call(api.NewKey, "POST", path_of("people", person, "tokens"), {"engines": engines, "days": days})

    def invite(
        self,
        engines: Sequence[str],
        *,
        days: float | None = None,
        access: options.AccessChange | None = None,
        **details: Unpack[options.PersonDetails],
    ) -> api.NewKey:
        body = {"engines": list(engines), "days": days, "access": options.as_sent(access)}
        return self._call(api.NewKey, "POST", "/v1/invitations", {**body, **details})

    def qr_code(self, text: str) -> api.QrCode:
        return self._call(api.QrCode, "POST", "/v1/qr", {"text": text})
