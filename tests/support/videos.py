"""Making and reading small videos."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.support.photos import opened, public_data

TICK = Fraction(1, 120_000)


def clip(name):
    return public_data(f"video/{name}") or pytest.skip("VEILFACE_TEST_DATA has no video/")


def scene(photo, left=60, size=(320, 240)):
    picture = Image.new("RGB", size, "slategrey")
    picture.paste(opened(photo).resize((size[1] * 5 // 6,) * 2), (left, size[1] // 12))
    return picture


def write_video(
    path, pictures, durations, *, rotation=0, mirrored=False, sound=None, codec="libx264", pixels="yuv420p"
):
    """It plays as `pictures` are, and stores them turned back. `durations` are in seconds, and `sound` is a codec."""
    with av.open(path, "w") as output:
        video = output.add_stream(codec, Fraction(1 / durations[0]), {"bf": "0"} if codec == "libx264" else {})
        stored = [np.rot90(np.asarray(p)[:, :: -1 if mirrored else 1], -rotation // 90) for p in pictures]
        video.height, video.width, video.pix_fmt = *stored[0].shape[:2], pixels
        video.time_base = video.codec_context.time_base = TICK
        video.set_display_rotation(rotation, mirrored)
        output.metadata["location"] = "+48.8577+002.2950/"
        audio = sound and output.add_stream(sound, 16_000, layout="mono")
        starts, packets = np.cumsum([0, *durations]), []
        for each, start in zip(stored, starts, strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(each))
            frame.pts, frame.time_base = round(start / TICK), TICK
            packets += video.encode(frame)
        for packet, duration in zip([*packets, *video.encode()], durations, strict=True):
            packet.duration = round(duration / TICK)
            output.mux(packet)
        if audio:
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(int(starts[-1] * 16_000), dtype="f4") / 9)[None], "flt", "mono"
            )
            tone.sample_rate, tone.pts = 16_000, 0
            output.mux([*audio.encode(tone), *audio.encode()])
    return path


def frames_of(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


def sound_of(path):
    with av.open(path) as container:
        return [
            bytes(packet) for stream in container.streams.audio for packet in container.demux(stream) if packet.size
        ]
