from collections.abc import Iterator
from typing import Unpack

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, path_of, with_query


class Desk(Transport):
    """Each takes a `door` or an `engine`."""

    def visits(self, **filters: Unpack[options.VisitFilter]) -> Iterator[api.Visit]:
        """From `since` until just before `until`, oldest first."""
        return self._list(api.Page[api.Visit], "/v1/visits", {"limit": 1000, **filters})

    def visits_in_month(self, month: str, **filters: Unpack[options.MonthFilter]) -> api.MonthVisits:
        """`month` is such as 2026-03. It has the people of every page."""
        query, people = {"month": month, "limit": 5000, **filters}, list[api.PersonVisits]()
        while True:
            page = self._call(api.MonthVisits, "GET", with_query("/v1/visits/month", query))
            people += page.items
            if page.next_cursor is None:
                return page.model_copy(update={"items": people})
            query["cursor"] = page.next_cursor

    def admission(self, person: str, **place: Unpack[options.Place]) -> api.Admission:
        """Why they are not let in now, if they are not."""
        return self._call(api.Admission, "GET", with_query(path_of("people", person, "admission"), place))
