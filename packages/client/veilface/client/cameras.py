"""Cameras, and the batches of `veilface video`."""

from collections.abc import Iterator, Sequence
from itertools import chain

import httpx

from veilface import api
from veilface.api import batches
from veilface.client.transport import ApiError, Transport, parse, path_of, refuse_unless_success


class Cameras(Transport):
    def add_camera(self, engine: str, label: str | None = None) -> api.NewCamera:
        return self._call(api.NewCamera, "POST", "/v1/cameras", {"engine": engine, "label": label})

    def cameras(self) -> Iterator[api.Camera]:
        return self._list(api.Page[api.Camera], "/v1/cameras")

    def connected_cameras(self, engine: str) -> Iterator[api.ConnectedCamera]:
        return self._list(api.Page[api.ConnectedCamera], path_of("engines", engine, "cameras"))

    def revoke_camera(self, camera_id: str) -> api.Camera:
        return self._call(api.Camera, "DELETE", path_of("cameras", camera_id))

    def decisions(self, engine: str) -> Iterator[api.CameraDecision]:
        """Those of the engine's cameras, from now on. It ends only with an ApiError."""
        try:
            with self._http.stream("GET", path_of("engines", engine, "decisions")) as reply:
                refuse_unless_success(reply)
                # Not iter_lines, which would also split at a line separator in a name.
                rest = b""
                for chunk in reply.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in lines:
                        if line.startswith(b"data: "):
                            yield api.CameraDecision.model_validate_json(line[6:])
        except httpx.TransportError as error:
            raise self._no_answer(error) from None
        raise ApiError("unavailable", "The server ended the stream of decisions.")

    def find_faces(self, images: Sequence[bytes], smallest: int) -> api.FoundFaces:
        return parse(
            api.FoundFaces, self._send("POST", f"/v1/videos/faces?smallest={smallest:d}", batches.pack(images))
        )

    def seal_regions(
        self, video_id: str, labelled: Sequence[tuple[bytes, bytes]], scheme: str | None = None
    ) -> list[bytes]:
        query = httpx.QueryParams({"scheme": scheme} if scheme else {})
        return self._exchange(f"{path_of('videos', video_id, 'seal')}?{query}", labelled)

    def open_regions(self, video_id: str, labelled: Sequence[tuple[bytes, bytes]]) -> list[bytes]:
        return self._exchange(path_of("videos", video_id, "open"), labelled)

    def _exchange(self, path: str, labelled: Sequence[tuple[bytes, bytes]]) -> list[bytes]:
        reply = self._send("POST", path, batches.pack(chain.from_iterable(labelled)))
        # A reply and its stream refer to each other, which would keep both bodies until a full collection.
        reply.stream = httpx.ByteStream(b"")
        return batches.unpack(reply.content, len(labelled))
