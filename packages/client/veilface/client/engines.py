from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from veilface import api
from veilface.client.transport import Transport, parse, path_of, polling


class Engines(Transport):
    def ready(self) -> api.Readiness:
        return self._call(api.Readiness, "GET", "/readyz")

    def status(self) -> api.Status:
        return self._call(api.Status, "GET", "/v1/status")

    def create_engine(
        self,
        engine: str,
        *,
        model: str | None = None,
        dimension: int | None = None,
        threshold: float | None = None,
        false_match_rate: float | None = None,
        clusters: int | None = None,
        probe_clusters: int | None = None,
        link: api.LinkRequest | None = None,
        **policy: Any,
    ) -> api.Engine:
        """`policy` takes the fields of `api.Policy`."""
        body = {"model": model, "dimension": dimension, "threshold": threshold, "false_match_rate": false_match_rate}
        return self._call(
            api.Engine,
            "POST",
            "/v1/engines",
            body | {"id": engine, "clusters": clusters, "probe_clusters": probe_clusters, "link": link} | policy,
        )

    def engine(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "GET", path_of("engines", engine))

    def set_probe_clusters(self, engine: str, count: int | None) -> api.Engine:
        """None makes the search exact."""
        return self.change_engine(engine, probe_clusters=count)

    def change_engine(self, engine: str, **changes: Any) -> api.Engine:
        return parse(api.Engine, self._send("PATCH", path_of("engines", engine), to_json(changes)))

    def move_engine(self, engine: str, model: str, **options: Any) -> Iterator[api.Move]:
        """Takes a step for each item, until one is `done`. `options` are the fields of `api.MoveRequest`."""
        while True:
            yield (
                move := self._call(api.Move, "POST", path_of("engines", engine, "move"), {"model": model, **options})
            )
            if move.done:
                return

    def cancel_move(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "DELETE", path_of("engines", engine, "move"))

    def recluster(self, engine: str) -> api.Engine:
        return self._call(api.Engine, "POST", path_of("engines", engine, "recluster"))

    def engines(self) -> Iterator[api.Engine]:
        return self._list(api.Page[api.Engine], "/v1/engines")

    def wait_until_compacted(self, engine: str, timeout: float = 600) -> api.Engine:
        for _ in polling(timeout, "The engine's gallery is still being compacted."):
            if not (state := self.engine(engine)).pending_jobs:
                break
        return state

    def change_link(self, engine: str, **changes: Any) -> api.Link:
        return self._call(api.Link, "PATCH", path_of("engines", engine, "link"), changes)

    def events(self, engine: str) -> Iterator[api.Event]:
        return self._list(api.Page[api.Event], path_of("engines", engine, "events"))

    def deliveries(self, engine: str) -> Iterator[api.Delivery]:
        return self._list(api.Page[api.Delivery], path_of("engines", engine, "deliveries"))

    def replay(self, engine: str, from_sequence: int) -> api.Link:
        return self._call(api.Link, "POST", path_of("engines", engine, "replay"), {"from_sequence": from_sequence})

    def collect_photo(self, engine: str, person: str, photo: str) -> bytes:
        """Sealed to the linked engine's key: see `VendorKey.open`."""
        return self._send("GET", path_of("engines", engine, "people", person, "photos", photo), None).content

    def post_log(self, engine: str, decisions: Sequence[api.VendorDecision]) -> api.VendorLogResult:
        return self._call(api.VendorLogResult, "POST", path_of("engines", engine, "log"), {"decisions": decisions})
