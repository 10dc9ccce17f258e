"""Putting a sealed video's faces back."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from veilface.client import Client
from veilface.files import replacing
from veilface.timing import Stopwatch
from veilface.video import batches, trailer
from veilface.video.report import Report
from veilface.video.transcoding import Encoding, transcoding

_BATCH_BYTES = 4 << 20


def restore(
    client: Client, source: Path, target: Path, encoding: Encoding, progress: Callable[[float], None]
) -> Report:
    stopwatch = Stopwatch()
    with source.open("rb") as file:
        reader = trailer.Reader(file)
        report, records = Report(id=reader.header.id), stopwatch.each("open", _opened(client, reader))
        record = next(records, None)  # Which vouches for the header, before anything is made to its measure.
        if record is None:
            raise trailer.Damaged
        with replacing(target) as partial, transcoding(source, partial, encoding, reader.header.shape) as video:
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
        size = 0
        while size < _BATCH_BYTES and len(batch) < batches.MAX_REGIONS and (record := next(records, None)):
            batch.append(record)
            size += len(record.data)
        if not batch:
            return
        opened = client.open_regions(reader.header.id, [(record.label, record.data) for record in batch])
        yield from (replace(record, data=data) for record, data in zip(batch, opened, strict=True))
