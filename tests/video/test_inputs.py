"""Which sound can be kept, and which frames are too large to decode."""

import av
import pytest
from PIL import Image

from tests.support.videos import sound_of, write_video
from veilface.camera import frames
from veilface.errors import Explained
from veilface_tools.video.transcoding import Target, transcoding

PICTURES = [Image.new("RGB", (64, 48))] * 4


def converted(source, target):
    with transcoding(source, target, Target(target)) as video:
        for canvas in video.frames():
            video.write(canvas)
    return video.sound_left_out


def with_unknown_sound(folder, tracks):
    """The last track is labelled as a phone's spatial sound is."""
    plain = write_video(folder / "plain.mov", PICTURES, [0.1] * 4, sound="aac")
    with av.open(plain) as source, av.open(path := folder / "phone.mov", "w") as output:
        for index in [0] + [1] * tracks:
            output.add_stream_from_template(source.streams[index])
        for number, copy in enumerate(output.streams):
            with av.open(plain) as again:
                for packet in filter(lambda packet: packet.size, again.demux(min(number, 1))):
                    packet.stream = copy
                    output.mux(packet)
    content = path.read_bytes()
    last = content.rindex(b"stsd")
    path.write_bytes(content[:last] + content[last:].replace(b"mp4a", b"apac").replace(b"esds", b"free"))
    return path, sound_of(plain)


@pytest.mark.parametrize("suffix", [".mov", ".mp4", ".mkv"])
def test_ordinary_sound_is_kept_and_the_other_track_is_named(tmp_path, suffix):
    source, ordinary = with_unknown_sound(tmp_path, 2)
    assert converted(source, target := tmp_path / f"out{suffix}") == [
        "sound track 2 of 2, whose format is unknown here"
    ]
    assert sound_of(target) == ordinary


def test_advice_on_sound_can_be_followed(tmp_path):
    with pytest.raises(Explained, match=r"No kind of file.*--no-audio"):
        converted(with_unknown_sound(tmp_path, 1)[0], tmp_path / "out.mov")
    source = write_video(tmp_path / "camera.mov", PICTURES, [0.1] * 4, sound="pcm_alaw")
    with pytest.raises(Explained, match=r"\(pcm_alaw\)\. Try \.mov"):
        converted(source, tmp_path / "out.mp4")
    assert converted(source, tmp_path / "out.mov") == []


def test_frames_past_the_limit_are_refused_first_or_further_on(tmp_path, monkeypatch):
    wide = write_video(tmp_path / "wide.mp4", [Image.new("RGB", (8200, 16))], [0.1])
    with pytest.raises(Explained, match="8,200 by 16"):
        converted(wide, tmp_path / "out.mp4")
    parts = [write_video(tmp_path / f"{n}.ts", [Image.new("RGB", (n, n))] * 30, [0.1] * 30) for n in (64, 256)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    converted(joined, tmp_path / "out.mp4")
    monkeypatch.setitem(frames.BOUNDED, "max_pixels", "40000")
    with pytest.raises(Explained, match="larger than 8K"):
        converted(joined, tmp_path / "out.mp4")
