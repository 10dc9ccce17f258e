"""Sealing a video's faces. It holds about a second of frames at a time, however long the video is."""

import io
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from PIL import Image

from veilface.api import batches
from veilface.camera.orientation import Box
from veilface.client import Client
from veilface.errors import Explained
from veilface.files import replacing
from veilface.runtime.ids import new_id
from veilface.runtime.timing import Stopwatch
from veilface_tools.video import tracking, trailer
from veilface_tools.video.pixels import Canvas, Region
from veilface_tools.video.report import Report
from veilface_tools.video.transcoding import Target, Transcoder, transcoding

# MTCNN can take seconds over a large frame, and a request must end before the client gives up on it.
_FRAMES_AT_ONCE, _REQUESTS_AT_ONCE = 2, 2
_SEARCHED_SIDE, _FINEST = 1920, 12
_REACH_SECONDS, _LEAST_REACH, _MOST_REACH = 0.5, 4, 480
# A reach's frames are held in memory.
_HELD_PIXELS = 30 * 3840 * 2160
# A batch is sent once it passes this, and no region is larger, so even its lattice envelopes fit one reply.
_BATCH_BYTES = 3 << 19
_MOST_BYTES_A_PIXEL = 6


@dataclass(frozen=True)
class Options:
    scheme: str | None = None
    # The narrowest face to look for, in pixels. By default 20, or more for a large frame.
    smallest: int | None = None
    allow_no_faces: bool = False


def seal(client: Client, source: Path, target: Target, options: Options, progress: Callable[[float], None]) -> Report:
    with source.open("rb") as file:
        if trailer.is_in(file):
            raise Explained(f"{source} is sealed already. To seal it again would drop the faces that it holds.")
    stopwatch, report = Stopwatch(), Report(id=new_id())
    with replacing(target.path, overwrite=target.overwrite) as partial, TemporaryFile(dir=partial.parent) as spool:
        with transcoding(source, partial, target) as video:
            writer = trailer.Writer(spool, trailer.Header(id=report.id, shape=video.shape))
            batch: list[tuple[bytes, bytes]] = []

            def add(region: Region, data: bytes) -> None:
                batch.append((writer.label(report.frames, region), data))
                is_full = len(batch) == batches.MAX_REGIONS or sum(len(item[1]) for item in batch) >= _BATCH_BYTES
                if is_full or region == trailer.NOWHERE:
                    with stopwatch.stage("seal"):
                        envelopes = client.seal_regions(report.id, batch, options.scheme)
                    for (label, _), envelope in zip(batch, envelopes, strict=True):
                        writer.add(label, envelope)
                    batch.clear()

            faces, noise = _with_faces(client, video, options.smallest, stopwatch), Canvas.noise(video.shape)
            for canvas, regions in tracking.covered(faces, _reach(video), (video.shape.width, video.shape.height)):
                for band in itertools.chain.from_iterable(map(_bands, regions)):
                    add(band, canvas.cut(band))
                    canvas.paste(band, noise.cut(band))
                with stopwatch.stage("encode"):
                    video.write(canvas)
                report.frames, report.frames_with_faces = report.frames + 1, report.frames_with_faces + bool(regions)
                progress(video.share_done(canvas))
            if not (report.frames_with_faces or options.allow_no_faces):
                raise Explained(
                    f"No face was found in {source}, so nothing was written. For small faces, lower --smallest. "
                    "To write it with nothing hidden, give --allow-no-faces."
                )
            add(trailer.NOWHERE, b"end")
            report.is_cut_short = video.is_cut_short
        writer.append_to(partial, target.container)
    return report.timed(stopwatch)


def _reach(video: Transcoder) -> int:
    room = _HELD_PIXELS // (video.shape.width * video.shape.height)
    return max(min(round(video.rate * _REACH_SECONDS), room, _MOST_REACH), _LEAST_REACH)


def _with_faces(
    client: Client, video: Transcoder, smallest: int | None, stopwatch: Stopwatch
) -> Iterator[tuple[Canvas, list[Box]]]:
    """Edge searches the next frames while these are worked on."""
    longest = max(video.shape.width, video.shape.height)
    scale = min(1, _SEARCHED_SIDE / longest)
    smallest = min(max(round((smallest or max(20, longest / 64)) * scale), _FINEST), 1000)
    size = max(1, round(video.shape.width * scale)), max(1, round(video.shape.height * scale))

    def search(canvases: list[Canvas]) -> list[tuple[Canvas, tracking.Grey, list[Box]]]:
        pictures = [Image.fromarray(video.orientation.upright(canvas.rgb(size))) for canvas in canvases]
        found = client.find_faces([_jpeg(picture) for picture in pictures], smallest).boxes
        return list(zip(canvases, (np.asarray(picture.convert("L")) for picture in pictures), found, strict=True))

    frames, follower = stopwatch.each("decode", video.frames()), tracking.Follower()
    asked: deque[Future[list[tuple[Canvas, tracking.Grey, list[Box]]]]] = deque()
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        while True:
            while len(asked) <= _REQUESTS_AT_ONCE and (some := list(itertools.islice(frames, _FRAMES_AT_ONCE))):
                asked.append(pool.submit(search, some))
            if not asked:
                return
            with stopwatch.stage("detect"):
                searched = asked.popleft().result()
            for canvas, grey, found in searched:
                with stopwatch.stage("track"):
                    boxes = follower.step(grey, found, video.time_of(canvas))
                stored = (video.orientation.stored(box, (grey.shape[1], grey.shape[0])) for box in boxes)
                yield canvas, [(a / scale, b / scale, c / scale, d / scale) for a, b, c, d in stored]


def _jpeg(picture: Image.Image) -> bytes:
    picture.save(output := io.BytesIO(), "JPEG", quality=95)
    return output.getvalue()


def _bands(region: Region) -> Iterator[Region]:
    left, top, right, bottom = region
    rows = _BATCH_BYTES // (_MOST_BYTES_A_PIXEL * (right - left)) // 2 * 2
    return ((left, first, right, min(first + rows, bottom)) for first in range(top, bottom, rows))
