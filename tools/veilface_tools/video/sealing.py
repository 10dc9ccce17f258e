"""Sealing a video's faces. It holds about a second of frames at a time, however long the video is."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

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
from veilface_tools.video.searching import Search
from veilface_tools.video.transcoding import Target, Transcoder, transcoding

# MTCNN can take seconds over a large frame, and a request must end before the client gives up on it.
_FRAMES_AT_ONCE = 2
# A batch is sent once it passes this, and no region is larger, so even its lattice envelopes fit one reply.
_BATCH_BYTES = 3 << 19
_MOST_BYTES_A_PIXEL = 6


@dataclass(frozen=True)
class Options:
    scheme: str | None = None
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

            search, noise = Search(video, options.smallest, stopwatch), Canvas.noise(video.shape)
            faces = _with_faces(client, video, search, stopwatch)
            for canvas, regions in tracking.covered(faces, search.reach, search.size):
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
            report.is_cut_short, report.sound_left_out = video.is_cut_short, video.sound_left_out
        writer.append_to(partial, target.container)
    return report.timed(stopwatch)


def _with_faces(
    client: Client, video: Transcoder, search: Search, stopwatch: Stopwatch
) -> Iterator[tuple[Canvas, list[Box]]]:
    frames, follower = stopwatch.each("decode", video.frames()), tracking.Follower()
    for canvas, grey, found in search.through(frames, lambda *sent: client.find_faces(*sent).boxes, _FRAMES_AT_ONCE):
        with stopwatch.stage("track"):
            boxes = follower.step(grey, found, video.time_of(canvas))
        yield canvas, [search.stored(box, grey) for box in boxes]


def _bands(region: Region) -> Iterator[Region]:
    left, top, right, bottom = region
    rows = _BATCH_BYTES // (_MOST_BYTES_A_PIXEL * (right - left)) // 2 * 2
    return ((left, first, right, min(first + rows, bottom)) for first in range(top, bottom, rows))
