"""The camera's end of one connection."""

import io
import socket
import time
from typing import Self

from PIL import Image

from veilface.camera.handshake import CameraKey, Greeting, Status
from veilface.camera.records import MAX_PAYLOAD_BYTES, TAKEN_AT, Broken, Kind, Refused, Replaced
from veilface.sealing.envelope import ENCAPSULATION_BYTES

# Records on their way at once. TCP's own buffers would hold seconds of video.
WINDOW = 4
_PATIENCE_SECONDS = 10


class Unknown(Refused):
    """Said before the handshake, so it may be forged."""


class Connection:
    """Its methods raise Refused, Broken or OSError."""

    def __init__(self, address: tuple[str, int], key: CameraKey) -> None:
        self._socket = socket.create_connection(address, _PATIENCE_SECONDS)
        self._unacknowledged = 0
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.sendall((greeting := Greeting(key)).hello)
            with self._socket.makefile("rb") as answer:
                status = answer.read(1)
                if status == bytes([Status.UNKNOWN]):
                    raise Unknown("Edge does not know this camera, or it was revoked. Ask an admin for a new key.")
                if status != bytes([Status.OK]):
                    raise Broken("Edge is not ready, or this is not its camera port.")
                self._channel = greeting.finish(answer.read(ENCAPSULATION_BYTES))
            self._send(Kind.KEY, key.text.encode())
            self._await_acks(0)
            self.ping()  # By which edge learns how our clock stands to its own.
        except BaseException:
            self._socket.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def wait_for_room(self) -> None:
        """Before a frame is chosen, so that it is the newest."""
        self._await_acks(WINDOW - 1)

    def send(self, jpeg: bytes, taken_at: float) -> None:
        """`taken_at` is by time.monotonic."""
        self._send(Kind.FRAME, TAKEN_AT.pack(int(taken_at * 1000)) + jpeg)

    def ping(self) -> None:
        self._send(Kind.PING, TAKEN_AT.pack(int(time.monotonic() * 1000)))
        self._await_acks(0)

    def end(self) -> None:
        self._send(Kind.END, b"")
        self._await_acks(0)

    def _send(self, kind: Kind, payload: bytes) -> None:
        self._socket.sendall(self._channel.seal(kind, payload))
        self._unacknowledged += 1

    def _await_acks(self, most: int) -> None:
        while self._unacknowledged > most:
            match self._channel.take():
                case None:
                    if not (data := self._socket.recv(4096)):
                        raise Broken("Edge closed the connection. If it always does, the key is mistyped.")
                    self._channel.feed(data)
                case Kind.REFUSAL, reason:
                    raise Refused(reason.decode(errors="replace"))
                case Kind.REPLACED, _:
                    raise Replaced("Another sender has connected with this key. Give each camera its own.")
                case _:
                    self._unacknowledged -= 1


def compress(image: Image.Image, quality: int) -> bytes:
    while True:
        image.save(output := io.BytesIO(), "JPEG", quality=quality)
        if output.tell() + TAKEN_AT.size <= MAX_PAYLOAD_BYTES:
            return output.getvalue()
        image = image.reduce(2)
