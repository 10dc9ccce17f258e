"""Putting a sealed video's faces back."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from veilface.api import batches
from veilface.client import Client
from veilface.files import replacing
from veilface.runtime.timing import Stopwatch
from veilface_tools.video import trailer
from veilface_tools.video.pixels import Canvas, Region
from veilface_tools.video.report import Report
from veilface_tools.video.transcoding import Target, transcoding

# Of the regions, and of their envelopes.
_BATCH_PIXELS, _BATCH_BYTES = 1 << 19, 24 << 20
# From labels and envelopes to their bytes.
Opener = Callable[[Sequence[tuple[bytes, bytes]]], list[bytes]]


def restore(client: Client, source: Path, target: Target, progress: Callable[[float], None]) -> Report:
    stopwatch = Stopwatch()
    with source.open("rb") as file:
        reader = trailer.Reader(file)
        report = Report(id=reader.header.id)
        faces = Faces(reader, functools.partial(client.open_regions, report.id), stopwatch)
        with (
            replacing(target.path, overwrite=target.overwrite) as partial,
            transcoding(source, partial, target, reader.header.shape) as video,
        ):
            for canvas, regions in faces.put_into(stopwatch.each("decode", video.frames())):
                with stopwatch.stage("encode"):
                    video.write(canvas)
                report.frames, report.frames_with_faces = report.frames + 1, report.frames_with_faces + bool(regions)
                progress(video.share_done(canvas))
    return report.timed(stopwatch)


class Faces:
    def __init__(self, reader: trailer.Reader, opener: Opener, stopwatch: Stopwatch) -> None:
        self._records = stopwatch.each("open", _opened(reader, opener))
        # Which vouches for the header, before anything is made to its measure.
        self._first = next(self._records, None)
        if self._first is None:
            raise trailer.Damaged

    def put_into(self, frames: Iterable[Canvas]) -> Iterator[tuple[Canvas, list[Region]]]:
        """Each frame, with the regions that were put back."""
        record, count = self._first, 0
        for canvas in frames:
            regions = []
            while record and record.frame == count:
                try:
                    canvas.paste(record.region, record.data)
                except ValueError:
                    raise trailer.Damaged from None
                regions.append(record.region)
                record = next(self._records, None)
            yield canvas, regions
            count += 1
        if record is None or (record.frame, record.region) != (count, trailer.NOWHERE):
            raise trailer.Damaged


def _opened(reader: trailer.Reader, opener: Opener) -> Iterator[trailer.Record]:
    records = reader.records()
    while True:
        batch: list[trailer.Record] = []
        pixels = size = 0
        for record in itertools.islice(records, batches.MAX_REGIONS):
            batch.append(record)
            left, top, right, bottom = record.region
            pixels, size = pixels + (right - left) * (bottom - top), size + len(record.data)
            if pixels >= _BATCH_PIXELS or size >= _BATCH_BYTES:
                break
        if not batch:
            return
        opened = opener([(record.label, record.data) for record in batch])
        yield from (replace(record, data=data) for record, data in zip(batch, opened, strict=True))
