"""Cameras, and the batches of `veilface video`."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Unpack

import httpx
from httpx_sse import EventSource

from veilface import api
from veilface.api import batches
from veilface.client import options
from veilface.client.transport import ApiError, Transport, path_of

_FRAME_HEAD = re.compile(rb"Content-Length: (\d+)\r\n\r\n")


class Cameras(Transport):
    def add_camera(
        self, engine: str | None = None, label: str | None = None, *, door: str | None = None
    ) -> api.NewCamera:
        return self._call(api.NewCamera, "POST", "/v1/cameras", {"engine": engine, "door": door, "label": label})

    def cameras(self, **paging: Unpack[options.Paging]) -> Iterator[api.Camera]:
        return self._list(api.Page[api.Camera], "/v1/cameras", paging)

    def connected_cameras(self, engine: str) -> Iterator[api.ConnectedCamera]:
        return self._list(api.Page[api.ConnectedCamera], path_of("engines", engine, "cameras"), {})

    def revoke_camera(self, camera_id: str) -> api.Camera:
        return self._call(api.Camera, "DELETE", path_of("cameras", camera_id))

    def decisions(self, engine: str) -> Iterator[api.CameraDecision]:
        """Those of the engine's cameras, from now on. It ends only with an ApiError."""
        with self._following(path_of("engines", engine, "decisions")) as reply:
            for event in EventSource(reply).iter_sse():
                if event.event == "decision":
                    yield api.CameraDecision.model_validate_json(event.data)
        raise ApiError("unavailable", "The server ended the stream of decisions.")

    def live_view(self, engine: str, camera_id: str) -> Iterator[bytes]:
        """The camera's frames, each a JPEG, until it disconnects."""
        with self._following(path_of("engines", engine, "cameras", camera_id, "live")) as reply:
            rest = b""
            for chunk in reply.iter_bytes():
                rest += chunk
                while (head := _FRAME_HEAD.search(rest)) and (end := head.end() + int(head[1])) <= len(rest):
                    yield rest[head.end() : end]
                    rest = rest[end:]

    def find_faces(self, images: Sequence[bytes], smallest: int) -> api.FoundFaces:
        return self._call(api.FoundFaces, "POST", f"/v1/videos/faces?smallest={smallest:d}", batches.pack(images))

    def seal_regions(
        self, video_id: str, labelled: Sequence[tuple[bytes, bytes]], scheme: str | None = None
    ) -> list[bytes]:
        query = httpx.QueryParams({"scheme": scheme} if scheme else {})
        return self._exchange(f"{path_of('videos', video_id, 'seal')}?{query}", labelled)

    def open_regions(self, video_id: str, labelled: Sequence[tuple[bytes, bytes]]) -> list[bytes]:
        return self._exchange(path_of("videos", video_id, "open"), labelled)

    def begin_disclosure(self, video_id: str, person: str) -> api.Disclosure:
        """This is what is audited. The two methods below then work for a day."""
        return self._call(api.Disclosure, "POST", path_of("videos", video_id, "disclosures", person), once=True)

    def open_to_disclose(self, video_id: str, person: str, labelled: Sequence[tuple[bytes, bytes]]) -> list[bytes]:
        return self._exchange(path_of("videos", video_id, "disclosures", person, "open"), labelled)

    def sort_faces(self, video_id: str, person: str, images: Sequence[bytes], smallest: int) -> api.SortedFaces:
        path = path_of("videos", video_id, "disclosures", person, "faces")
        return self._call(api.SortedFaces, "POST", f"{path}?smallest={smallest:d}", batches.pack(images))

    def _exchange(self, path: str, labelled: Sequence[tuple[bytes, bytes]]) -> list[bytes]:
        reply = self._send("POST", path, batches.pack(chain.from_iterable(labelled)))
        # A reply and its stream refer to each other, which would keep both bodies until a full collection.
        reply.stream = httpx.ByteStream(b"")
        return batches.unpack(reply.content, len(labelled))
