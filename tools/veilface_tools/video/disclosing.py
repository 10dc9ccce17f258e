"""Writing a video in which only one person's face shows. The others' are only ever in memory."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from veilface.client import Client
from veilface.errors import Explained
from veilface.faces.boxes import overlap
from veilface.files import replacing
from veilface.runtime.ids import new_id
from veilface.runtime.timing import Stopwatch
from veilface_tools.video import opening, tracking, trailer
from veilface_tools.video.pixels import Canvas, Region
from veilface_tools.video.report import Disclosed
from veilface_tools.video.searching import Search
from veilface_tools.video.showing import UNSURE, Face, showing
from veilface_tools.video.transcoding import Target, Transcoder, reading, transcoding

# Edge embeds the person's photos again for each request.
_FRAMES_AT_ONCE = 4
# With the regions that were sealed in it.
Frame = tuple[Canvas, list[Region]]


def disclose(
    client: Client, source: Path, target: Target, person: str, smallest: int | None, progress: Callable[[float], None]
) -> Disclosed:
    """A source that is not sealed has its faces found as sealing would find them."""
    stopwatch = Stopwatch()
    with reading(source), source.open("rb") as file:  # So that no disclosure is audited of what is no video.
        reader = trailer.Reader(file) if trailer.is_in(file) else None
        report = Disclosed(id=reader.header.id if reader else new_id())
        client.begin_disclosure(report.id, person)
        opener = functools.partial(client.open_to_disclose, report.id, person)
        sealed = opening.Faces(reader, opener, stopwatch) if reader else None
        with (
            replacing(target.path, overwrite=target.overwrite) as partial,
            transcoding(source, partial, target, reader.header.shape if reader else None) as video,
        ):
            search, noise = Search(video, smallest, stopwatch), Canvas.noise(video.shape)
            decoded = stopwatch.each("decode", video.frames())
            frames: Iterable[Frame] = sealed.put_into(decoded) if sealed else ((canvas, []) for canvas in decoded)
            searched = _with_faces(client, report.id, person, video, search, frames)
            for (canvas, were_sealed), near in tracking.around(searched, search.reach):
                hidden = were_sealed + tracking.cover([[face.box for face in faces] for faces in near], search.size)
                shown = showing(near, search.size)
                theirs = canvas.cut(shown.region) if shown else b""
                for region in hidden:
                    canvas.paste(region, noise.cut(region))
                if shown:
                    canvas.paste(shown.region, theirs)
                    for region in shown.but_for:
                        canvas.paste(region, noise.cut(region))
                with stopwatch.stage("encode"):
                    video.write(canvas)
                report.frames, report.frames_with_faces = report.frames + 1, report.frames_with_faces + bool(hidden)
                report.frames_shown += shown is not None
                progress(video.share_done(canvas))
            if not report.frames_shown:
                raise Explained(
                    f"That person's face is nowhere clear enough in {source} to be sure of, so nothing was written. "
                    "If they are in it, add a photo of them that is more like the recording."
                )
            report.is_cut_short, report.sound_left_out = video.is_cut_short, video.sound_left_out
    return report.timed(stopwatch)


def _with_faces(
    client: Client, video_id: str, person: str, video: Transcoder, search: Search, frames: Iterable[Frame]
) -> Iterator[tuple[Frame, list[Face]]]:
    waiting, follower = deque[Frame](), tracking.Follower()

    def canvases() -> Iterator[Canvas]:
        for frame in frames:
            waiting.append(frame)
            yield frame[0]

    for canvas, grey, found in search.through(
        canvases(), lambda *sent: client.sort_faces(video_id, person, *sent).faces, _FRAMES_AT_ONCE
    ):
        boxes = [face.box for face in found]
        faces = [Face(face.box, face.whose) for face in found]
        for box in follower.step(grey, boxes, video.time_of(canvas)):
            # One that was lost in a quick move is followed to where it has been found anew.
            if all(overlap(box, other) < tracking.SAME_FACE for other in boxes):
                faces.append(Face(box, UNSURE))
        yield waiting.popleft(), [face._replace(box=search.stored(face.box, grey)) for face in faces]
