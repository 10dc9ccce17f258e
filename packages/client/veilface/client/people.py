from collections.abc import Iterator
from typing import Unpack

from pydantic_core import to_json

from veilface import api
from veilface.api import audit
from veilface.client import options
from veilface.client.transport import Transport, given, path_of, polling, with_query


class People(Transport):
    """With a person's own token, `person` may be "me"."""

    def person(self, person: str) -> api.Person:
        return self._call(api.Person, "GET", path_of("people", person))

    def people(self, **filters: Unpack[options.PeopleFilter]) -> Iterator[api.Person]:
        return self._list(api.Page[api.Person], "/v1/people", filters)

    def search_people(self, text: str, limit: int | None = None) -> api.Found:
        return self._call(api.Found, "POST", "/v1/people/search", {"text": text, "limit": limit})

    def change_person(self, person: str, **changes: Unpack[options.PersonDetails]) -> api.Person:
        """Only what is given changes, and None clears a name or an external id."""
        return self._call(api.Person, "PATCH", path_of("people", person), to_json(changes))

    def erase(self, person: str) -> api.Receipt:
        return self._call(api.Receipt, "DELETE", path_of("people", person))

    def remove_photo(self, person: str, photo: str) -> api.Receipt:
        return self._call(api.Receipt, "DELETE", path_of("people", person, "photos", photo))

    def withdraw(self, person: str, engine: str) -> api.Receipt:
        return self._call(api.Receipt, "DELETE", path_of("people", person, "consents", engine))

    def erasure(self, erasure: str) -> api.Receipt:
        return self._call(api.Receipt, "GET", path_of("erasures", erasure))

    def wait_until_purged(self, erasure: str, timeout: float = 60) -> api.Receipt:
        for _ in polling(timeout, "The person cannot be matched, but their templates are not yet purged."):
            if (receipt := self.erasure(erasure)).purged_at:
                break
        return receipt

    def erasures(self, **paging: Unpack[options.Timeline]) -> Iterator[api.Receipt]:
        return self._list(api.Page[api.Receipt], "/v1/erasures", paging)

    def signing_keys(self) -> api.SigningKeys:
        return self._call(api.SigningKeys, "GET", "/v1/signing-keys")

    def holds(self, **paging: Unpack[options.Paging]) -> Iterator[api.Hold]:
        return self._list(api.Page[api.Hold], "/v1/holds", paging)

    def offers(self) -> Iterator[api.Offer]:
        return self._list(api.Page[api.Offer], "/v1/offers", {})

    def opt_in(
        self,
        person: str,
        engine: str,
        *,
        remove_end: bool = False,
        hold: str | None = None,
        **terms: Unpack[options.Terms],
    ) -> api.NewConsent:
        """A term that is None is left out. Only `remove_end` takes away the end that an earlier consent had."""
        body = to_json(({"expires_at": None} if remove_end else {}) | given({**terms, "hold": hold}))
        return self._call(api.NewConsent, "PUT", path_of("people", person, "consents", engine), body)

    def history(self, person: str, **filters: Unpack[options.HistoryFilter]) -> Iterator[audit.Entry]:
        return self._list(api.Page[audit.Entry], path_of("people", person, "history"), filters)

    def export(self, person: str) -> api.Export:
        return self._call(api.Export, "GET", path_of("people", person, "export"))

    def export_page(self, person: str, timezone: str | None = None) -> bytes:
        """The same for a reader: one HTML file, with the photos inside."""
        path = with_query(path_of("people", person, "export", "page"), {"timezone": timezone})
        return self._send("GET", path).content
