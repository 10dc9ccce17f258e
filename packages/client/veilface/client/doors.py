from collections.abc import Iterator
from datetime import datetime
from typing import Unpack

from pydantic_core import to_json

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, path_of


class Doors(Transport):
    def create_door(self, door: str, engine: str, **settings: Unpack[options.DoorSettings]) -> api.Door:
        return self._call(api.Door, "POST", "/v1/doors", {"id": door, "engine": engine, **settings})

    def doors(self, **filters: Unpack[options.DoorFilter]) -> Iterator[api.Door]:
        return self._list(api.Page[api.Door], "/v1/doors", filters)

    def door(self, door: str) -> api.Door:
        return self._call(api.Door, "GET", path_of("doors", door))

    def change_door(self, door: str, **changes: Unpack[options.DoorChange]) -> api.Door:
        return self._call(api.Door, "PATCH", path_of("doors", door), to_json(changes))

    def delete_door(self, door: str) -> None:
        """Its keys and cameras are revoked."""
        self._send("DELETE", path_of("doors", door), once=True)

    def open_door(self, door: str) -> api.Opening:
        return self._call(api.Opening, "POST", path_of("doors", door, "open"), once=True)

    def set_access(self, person: str, engine: str, **changes: Unpack[options.AccessChange]) -> api.Access:
        """Only what is given changes, and None clears a date."""
        body: dict[str, datetime | str | bool | None] = {name.rstrip("_"): changes[name] for name in changes}  # type: ignore[literal-required]
        return self._call(api.Access, "PUT", path_of("people", person, "access", engine), to_json(body))
