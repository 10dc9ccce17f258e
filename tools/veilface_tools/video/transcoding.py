"""Decoding one file while encoding another, with the same timing, orientation and sound, and no other stream or tag."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from veilface.camera import frames
from veilface.camera.orientation import Orientation
from veilface.errors import Explained
from veilface_tools.video import sound
from veilface_tools.video.pixels import BT601, LIMITED, RGB, Canvas, Shape

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
# A broadcast's clock starts anywhere, and a player would wait for it.
_LATE_START_SECONDS = 0.5
_MISSING_SECONDS = 0.5


@dataclass(frozen=True)
class Target:
    """The file to write, and how."""

    path: Path
    audio: bool = True
    lossless: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not self.container:
            raise Explained(f"The name of OUT must end in one of {', '.join(CONTAINERS)}.")
        if self.lossless and self.container != "matroska":
            raise Explained("A lossless video is FFV1, so the name of OUT must end in .mkv.")

    @property
    def container(self) -> str:
        return CONTAINERS.get(self.path.suffix.lower(), "")


@contextmanager
def reading(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    path.open("rb").close()  # For the system's own word on a missing file or a folder.
    try:
        container = av.open(f"file:{path.absolute()}", options=dict(frames.BOUNDED), metadata_errors="ignore")
    except av.FFmpegError:
        raise Explained(f"{path} is not a video that can be read, or its start is damaged.") from None
    with container:
        moving = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not moving:
            raise Explained(f"{path} has no video in it.")
        yield container, frames.bounded(moving[0])


@contextmanager
def transcoding(source: Path, partial: Path, target: Target, shape: Shape | None = None) -> Iterator["Transcoder"]:
    try:
        with reading(source) as (container, stream):
            if (first := next(container.decode(stream), None)) is None:
                raise Explained(f"{source} has no frame that can be read.")
            frames.require_bounded(first.width, first.height)
        with (
            reading(source) as (container, stream),
            av.open(f"file:{partial.absolute()}", "w", target.container) as output,
        ):
            transcoder = Transcoder(container, stream, first, output, target, shape or Shape.of(first))
            yield transcoder
            transcoder.write(None)
    except av.InvalidDataError:
        raise Explained(f"{source} is damaged, or has a frame larger than 8K. Nothing was written.") from None
    except av.FFmpegError as error:
        raise Explained(f"{source} could not be converted: {frames.cause(error)}. Nothing was written.") from None


class Transcoder:
    def __init__(
        self,
        source: InputContainer,
        stream: VideoStream,
        first: av.VideoFrame,
        output: OutputContainer,
        target: Target,
        shape: Shape,
    ) -> None:
        self._source, self._stream, self._output = source, stream, output
        self.shape, self.orientation = shape, Orientation.of(first)
        self.rate = stream.average_rate or stream.guessed_rate or Fraction(25)
        self.seconds = (source.duration or 0) / av.time_base
        self._tick = stream.time_base or Fraction(1, 90_000)
        start = Fraction(source.start_time or 0, av.time_base)
        self._start = start if start > _LATE_START_SECONDS else Fraction(0)
        self._durations: dict[int, int] = {}
        self._read_to = float(start)
        # For each audio stream, in its own ticks: the last time written, and what is added to its times.
        self._sound_clocks: dict[int, tuple[int, int]] = {}
        self._encoded = shape if target.lossless else _playable(shape)
        self._video = self._add_video(first, target)
        tracks = source.streams.audio if target.audio else ()
        kept, self.sound_left_out = sound.choose(tracks, target.container, CONTAINERS)
        self._audio = {each.index: output.add_stream_from_template(each) for each in kept}

    def frames(self) -> Iterator[Canvas]:
        """Sound is copied on the way."""
        previous: int | None = None
        duration = usual = max(1, round(1 / self.rate / self._tick))
        for packet in self._source.demux():
            if packet.pts is not None and packet.time_base:
                self._read_to = max(self._read_to, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index in self._audio and packet.size:
                self._copy_sound(packet)
            elif packet.stream.index == self._stream.index:
                for frame in self._stream.decode(packet):
                    # A raw stream has no times, and an encoder takes none twice.
                    pts = None if frame.pts is None else frame.pts - round(self._start / self._tick)
                    if previous is not None and (pts is None or pts <= previous):
                        pts = previous + duration
                    frame.pts = previous = pts or 0
                    frame.duration = duration = frame.duration or usual
                    yield Canvas(frame, self.shape)

    @property
    def is_cut_short(self) -> bool:
        """Once every frame has been read."""
        read = self._read_to - (self._source.start_time or 0) / av.time_base
        return 0 < read < self.seconds - _MISSING_SECONDS

    def time_of(self, canvas: Canvas) -> float:
        return float((canvas.frame.pts or 0) * self._tick)

    def share_done(self, canvas: Canvas) -> float:
        return self.time_of(canvas) / self.seconds if self.seconds else 0

    def write(self, canvas: Canvas | None) -> None:
        frame = self._encoded.fit(canvas.frame) if canvas else None
        if canvas and frame:
            frame.pts, frame.time_base = canvas.frame.pts, self._tick
            self._durations[frame.pts or 0] = canvas.frame.duration
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._output.mux(packet)

    def _add_video(self, first: av.VideoFrame, target: Target) -> VideoStream:
        # With no B-frames, MP4 can give each frame its own duration.
        codec = "ffv1" if target.lossless else "libx264"
        options = {} if target.lossless else {"crf": "18", "preset": "veryfast", "bf": "0"}
        video = self._output.add_stream(codec, self.rate, options)
        if not isinstance(video, VideoStream):
            raise Explained(f"This build of PyAV has no {codec} encoder.")
        shape, context = self._encoded, video.codec_context
        video.width, video.height, video.pix_fmt = shape.width, shape.height, shape.format
        video.time_base = context.time_base = self._tick
        context.colorspace, context.color_range = shape.colorspace, shape.color_range
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        if self._stream.sample_aspect_ratio:
            context.sample_aspect_ratio = self._stream.sample_aspect_ratio
        video.set_display_matrix(self.orientation.matrix)
        return video

    def _copy_sound(self, packet: "av.Packet[Any]") -> None:
        index = packet.stream.index
        last, shift = self._sound_clocks.get(index, (None, -round(self._start / (packet.time_base or 1))))
        if packet.dts is not None:
            if last is not None and packet.dts + shift <= last:  # As where recordings were joined.
                shift = last + (packet.duration or 1) - packet.dts
            self._sound_clocks[index] = packet.dts + shift, shift
        packet.pts, packet.dts = (None if moment is None else moment + shift for moment in (packet.pts, packet.dts))
        packet.stream = self._audio[index]
        self._output.mux(packet)


def _playable(shape: Shape) -> Shape:
    """4:2:0 is what every player takes, but it has no odd sizes."""
    colours = {"colorspace": BT601, "color_range": LIMITED} if shape.format == RGB else {}
    return shape.model_copy(update={"format": "yuv444p" if (shape.width | shape.height) & 1 else "yuv420p", **colours})
