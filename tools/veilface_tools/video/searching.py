"""Having edge search a video's frames, which it is sent upright and at a bounded size."""

import io
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from PIL import Image

from veilface.camera.orientation import Box
from veilface.runtime.timing import Stopwatch
from veilface_tools.video.pixels import Canvas
from veilface_tools.video.tracking import Grey
from veilface_tools.video.transcoding import Transcoder

F = TypeVar("F")

_REQUESTS_AT_ONCE = 2
_SEARCHED_SIDE, _FINEST = 1920, 12
_REACH_SECONDS, _LEAST_REACH, _MOST_REACH = 0.5, 4, 480
# A reach's frames are held in memory.
_HELD_PIXELS = 30 * 3840 * 2160


class Search:
    def __init__(self, video: Transcoder, smallest: int | None, stopwatch: Stopwatch) -> None:
        """`smallest` is the narrowest face to look for, in pixels. By default 20, or more for a large frame."""
        self._video, self._stopwatch = video, stopwatch
        self.size = width, height = video.shape.width, video.shape.height
        self._scale = scale = min(1, _SEARCHED_SIDE / max(self.size))
        self._smallest = min(max(round((smallest or max(20, max(self.size) / 64)) * scale), _FINEST), 1000)
        self._sent_size = max(1, round(width * scale)), max(1, round(height * scale))
        # How many frames before and after it a face counts for.
        room = _HELD_PIXELS // (width * height)
        self.reach = max(min(round(video.rate * _REACH_SECONDS), room, _MOST_REACH), _LEAST_REACH)

    def through(
        self, frames: Iterator[Canvas], find: Callable[[list[bytes], int], Sequence[F]], at_once: int
    ) -> Iterator[tuple[Canvas, Grey, F]]:
        """Each frame, as it was sent too, and what was found in that. Edge searches the next ones meanwhile."""

        def search(canvases: list[Canvas]) -> list[tuple[Canvas, Grey, F]]:
            pictures = [Image.fromarray(self._video.orientation.upright(c.rgb(self._sent_size))) for c in canvases]
            found = find([_jpeg(picture) for picture in pictures], self._smallest)
            return list(zip(canvases, (np.asarray(picture.convert("L")) for picture in pictures), found, strict=True))

        asked: deque[Future[list[tuple[Canvas, Grey, F]]]] = deque()
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            while True:
                while len(asked) <= _REQUESTS_AT_ONCE and (some := list(itertools.islice(frames, at_once))):
                    asked.append(pool.submit(search, some))
                if not asked:
                    return
                with self._stopwatch.stage("detect"):
                    searched = asked.popleft().result()
                yield from searched

    def stored(self, box: Box, sent: Grey) -> Box:
        """Where a box of the picture that was sent lies in the stored frame."""
        left, top, right, bottom = self._video.orientation.stored(box, (sent.shape[1], sent.shape[0]))
        return left / self._scale, top / self._scale, right / self._scale, bottom / self._scale


def _jpeg(picture: Image.Image) -> bytes:
    picture.save(output := io.BytesIO(), "JPEG", quality=95)
    return output.getvalue()
