"""Sending a source to edge for as long as it lasts, through whatever happens to the network."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

import av
import numpy as np
from PIL import Image

from veilface.camera.capture import Capture
from veilface.camera.connection import Connection, Unknown, compress
from veilface.camera.handshake import CameraKey
from veilface.camera.orientation import Orientation
from veilface.camera.records import Broken, Replaced
from veilface.errors import Explained

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5
# Or two senders with one key would push each other out, and announce one visit, every second.
_REPLACED_SECONDS = 60
_PING_SECONDS = 2


@dataclass
class Sender:
    address: tuple[str, int]
    key: CameraKey
    report: Callable[[str], None]
    quality: int = 80
    longest_side: int = 640
    sent: int = 0

    def run(self, capture: Capture) -> None:
        """Returns when a file ends. Raises Refused for a camera that edge will not have."""
        pause, has_connected, complaint = _FIRST_PAUSE_SECONDS, False, ""
        try:
            while True:
                try:
                    with Connection(self.address, self.key) as connection:
                        if not has_connected:
                            capture.start()
                        pause, has_connected, complaint = _FIRST_PAUSE_SECONDS, True, ""
                        self.report("Connected.")
                        return self._stream(capture, connection)
                except (Broken, OSError, Unknown) as error:
                    # Once the key has worked, a refusal that anyone could forge must not end a door's camera for good.
                    if isinstance(error, Unknown) and not has_connected:
                        raise
                    if capture.has_ended:
                        raise Explained("The source ended while edge was out of reach.") from None
                    if complaint != (complaint := str(error).rstrip(".")):
                        self.report(f"Still trying to reach {self.address[0]} port {self.address[1]}: {complaint}.")
                    pause = _REPLACED_SECONDS if isinstance(error, Replaced) else pause
                time.sleep(secrets.SystemRandom().uniform(pause / 2, pause))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        finally:
            capture.stop()

    def _stream(self, capture: Capture, connection: Connection) -> None:
        while True:
            connection.wait_for_room()
            try:
                newest = capture.take(_PING_SECONDS)
            except EOFError:
                return connection.end()
            if newest is None:
                connection.ping()
            else:
                connection.send(compress(picture_of(newest[0], self.longest_side), self.quality), newest[1])
                self.sent += 1


def picture_of(frame: av.VideoFrame, longest_side: int) -> Image.Image:
    """Upright, and no larger than that."""
    scale = min(1, longest_side / max(frame.width, frame.height))
    width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
    pixels = np.asarray(frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1).to_ndarray(), np.uint8)
    return Image.fromarray(Orientation.of(frame).upright(pixels))
