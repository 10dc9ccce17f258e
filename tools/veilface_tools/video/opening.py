"""Putting a sealed video's faces back."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from veilface.api import batches
from veilface.client import Client
from veilface.files import replacing
from veilface.runtime.timing import Stopwatch
from veilface_tools.video import trailer
from veilface_tools.video.report import Report
from veilface_tools.video.transcoding import Target, transcoding

# Of the regions, and of their envelopes.
_BATCH_PIXELS, _BATCH_BYTES = 1 << 19, 24 << 20


def restore(client: Client, source: Path, target: Target, progress: Callable[[float], None]) -> Report:
    stopwatch = Stopwatch()
    with source.open("rb") as file:
        reader = trailer.Reader(file)
        report, records = Report(id=reader.header.id), stopwatch.each("open", _opened(client, reader))
        record = next(records, None)  # Which vouches for the header, before anything is made to its measure.
        if record is None:
            raise trailer.Damaged
        with (
            replacing(target.path, overwrite=target.overwrite) as partial,
            transcoding(source, partial, target, reader.header.shape) as video,
        ):
            for canvas in stopwatch.each("decode", video.frames()):
                report.frames_with_faces += record is not None and record.frame == report.frames
                while record and record.frame == report.frames:
                    try:
                        canvas.paste(record.region, record.data)
                    except ValueError:
                        raise trailer.Damaged from None
                    record = next(records, None)
                with stopwatch.stage("encode"):
                    video.write(canvas)
                report.frames += 1
                progress(video.share_done(canvas))
            if record is None or (record.frame, record.region) != (report.frames, trailer.NOWHERE):
                raise trailer.Damaged
    return report.timed(stopwatch)


def _opened(client: Client, reader: trailer.Reader) -> Iterator[trailer.Record]:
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
        opened = client.open_regions(reader.header.id, [(record.label, record.data) for record in batch])
        yield from (replace(record, data=data) for record, data in zip(batch, opened, strict=True))
