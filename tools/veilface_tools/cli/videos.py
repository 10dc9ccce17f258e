import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from veilface.client import Client
from veilface_tools.cli.options import (
    ByExternalId,
    Force,
    Json,
    SchemeOption,
    Source,
    Target,
    check_target,
    connect,
    person_meant,
)
from veilface_tools.cli.output import progress, show, warn
from veilface_tools.video.report import Report

app = typer.Typer(
    name="video",
    no_args_is_help=True,
    help="Seal the faces in a video, and put back all or one person's. Needs the `photos` scope.",
)

Audio = Annotated[bool, typer.Option(help="Keep the sound, which is not encrypted.")]
Smallest = Annotated[int | None, typer.Option(min=12, help="The narrowest face to find, in pixels.")]
Lossless = Annotated[bool, typer.Option("--lossless", help="Write FFV1 in an .mkv, not H.264.")]

# To ride out a service's restart, an hour into a recording.
_RETRIES = 30


@app.command()
def seal(
    source: Source,
    target: Target,
    scheme: SchemeOption = None,
    smallest: Smallest = None,
    allow_no_faces: Annotated[
        bool, typer.Option("--allow-no-faces", help="Write OUT even if no face is found, and nothing is hidden.")
    ] = False,
    audio: Audio = True,
    lossless: Lossless = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a playable video with noise where the faces were, and the faces sealed inside it."""
    from veilface_tools.video import sealing, transcoding

    output = transcoding.Target(target, audio, lossless, force)
    with _working("Sealing", source, target, force) as (client, advance):
        report = sealing.seal(client, source, output, sealing.Options(scheme, smallest, allow_no_faces), advance)
    _tell(report, as_json, f"Sealed {source} into {target}")
    if not report.frames_with_faces:
        warn("No face was found, so nothing is hidden.")


@app.command("open")
def open_video(
    source: Source,
    target: Target,
    audio: Audio = True,
    lossless: Lossless = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a sealed video with its faces back in place. It is audited."""
    from veilface_tools.video import opening, transcoding

    output = transcoding.Target(target, audio, lossless, force)
    with _working("Opening", source, target, force) as (client, advance):
        report = opening.restore(client, source, output, advance)
    _tell(report, as_json, f"Opened {source} into {target}")


@app.command()
def disclose(
    source: Source,
    target: Target,
    person: Annotated[str | None, typer.Option(help="The id of the person whose face is to show.")] = None,
    external_id: ByExternalId = None,
    smallest: Smallest = None,
    audio: Audio = True,
    lossless: Lossless = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a sealed or plain video with only one person's face visible, and no other inside it. It is audited."""
    from veilface_tools.video import disclosing, transcoding

    output = transcoding.Target(target, audio, lossless, force)
    with _working("Disclosing", source, target, force) as (client, advance):
        person = person_meant(client, person, external_id)
        report = disclosing.disclose(client, source, output, person, smallest, advance)
    _tell(report, as_json, f"Wrote {target}, which shows their face in {report.frames_shown:,} frames")
    voices = " Voices stay too, unless you give --no-audio." if audio else ""
    warn(f"Watch it before you send it: bodies, clothes and any face that was never detected stay visible.{voices}")


@contextmanager
def _working(title: str, source: Path, target: Path, force: bool) -> Iterator[tuple[Client, Callable[[float], None]]]:
    check_target(target, force, source)
    connect().signing_keys()  # With no retries, so that a wrong URL is told at once.
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that no half-written video is left behind.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    with progress() as bar:
        task = bar.add_task(title, total=1)
        yield connect(_RETRIES), lambda share: bar.update(task, completed=share)


def _tell(report: Report, as_json: bool, deed: str) -> None:
    stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in report.stage_seconds.items())
    counts = f"{report.frames:,} frames, {report.frames_with_faces:,} with faces"
    show(report, as_json, f"{deed}: {counts}.", f"{report.frames_per_second} frames a second. Seconds: {stages}.")
    if report.is_cut_short:
        warn("The source ends before the length that it states, so it may be incomplete.")
    for track in report.sound_left_out:
        warn(f"Left out {track}. Keep the source if you need it.")
