from collections.abc import Iterator, Sequence
from typing import Unpack

from pydantic_core import to_json

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, path_of, polling


class Engines(Transport):
    def create_engine(self, engine: str, **settings: Unpack[options.NewEngine]) -> api.Engine:
        return self._call(api.Engine, "POST", "/v1/engines", {"id": engine, **settings})

    def engine(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "GET", path_of("engines", engine))

    def change_engine(self, engine: str, **changes: Unpack[options.EngineChange]) -> api.Engine:
        """None clears a field: `probe_clusters=None` makes the search exact."""
        return self._call(api.Engine, "PATCH", path_of("engines", engine), to_json(changes))

    def delete_engine(self, engine: str) -> api.Receipt:
        """With its gallery, consents, doors and cameras. Its id can never be used again."""
        return self._call(api.Receipt, "DELETE", path_of("engines", engine))

    def move_engine(self, engine: str, model: str, **settings: Unpack[options.Move]) -> Iterator[api.Move]:
        """Takes a step for each item, until one is `done`."""
        while True:
            move = self._call(api.Move, "POST", path_of("engines", engine, "move"), {"model": model, **settings})
            yield move
            if move.done:
                return

    def cancel_move(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "DELETE", path_of("engines", engine, "move"))

    def recluster(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "POST", path_of("engines", engine, "recluster"))

    def engines(self, **paging: Unpack[options.Paging]) -> Iterator[api.Engine]:
        return self._list(api.Page[api.Engine], "/v1/engines", paging)

    def wait_until_compacted(self, engine: str, timeout: float = 600) -> api.Engine:
        for _ in polling(timeout, "The engine's gallery is still being compacted."):
            if not (state := self.engine(engine)).pending_jobs:
                break
        return state

    def end_lockout(self, engine: str, person: str) -> None:
        self._send("DELETE", path_of("engines", engine, "lockouts", person))

    def challenge(self, engine: str) -> api.Challenge:
        """Give its frames to `identify`, `verify` or `enroll` as an `Answer`."""
        return self._call(api.Challenge, "POST", path_of("engines", engine, "challenges"))

    def end_challenge_lockouts(self, engine: str) -> None:
        self._send("DELETE", path_of("engines", engine, "challenges"))

    def exempt(self, engine: str, person: str) -> None:
        """From the engine's challenge, for someone who cannot turn their head."""
        self._send("PUT", path_of("engines", engine, "exemptions", person))

    def end_exemption(self, engine: str, person: str) -> None:
        self._send("DELETE", path_of("engines", engine, "exemptions", person))

    def change_link(self, engine: str, **changes: Unpack[options.LinkChange]) -> api.Link:
        return self._call(api.Link, "PATCH", path_of("engines", engine, "link"), changes)

    def set_webhook(self, engine: str, url: str, *, new_secret: bool = False) -> api.Link:
        """The first time, and with `new_secret`, the reply has the secret that signs them."""
        return self._call(
            api.Link, "PUT", path_of("engines", engine, "webhook"), {"url": url, "new_secret": new_secret}
        )

    def remove_webhook(self, engine: str) -> None:
        self._send("DELETE", path_of("engines", engine, "webhook"))

    def events(self, engine: str, **paging: Unpack[options.Timeline]) -> Iterator[api.Event]:
        return self._list(api.Page[api.Event], path_of("engines", engine, "events"), paging)

    def deliveries(self, engine: str, **paging: Unpack[options.Timeline]) -> Iterator[api.Delivery]:
        return self._list(api.Page[api.Delivery], path_of("engines", engine, "deliveries"), paging)

    def replay(self, engine: str, from_sequence: int) -> api.Link:
        return self._call(api.Link, "POST", path_of("engines", engine, "replay"), {"from_sequence": from_sequence})

    def collect_photo(self, engine: str, person: str, photo: str) -> bytes:
        """Sealed to the linked engine's key: see `VendorKey.open`."""
        return self._send("GET", path_of("engines", engine, "people", person, "photos", photo)).content

    def post_log(self, engine: str, decisions: Sequence[api.VendorDecision]) -> api.VendorLogResult:
        return self._call(api.VendorLogResult, "POST", path_of("engines", engine, "log"), {"decisions": decisions})
