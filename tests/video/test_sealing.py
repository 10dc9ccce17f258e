import json
import os
import time
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.support import photos
from tests.support.models import loaded
from tests.support.photos import ADMIRAL, ASTRONAUT
from tests.support.stack import eventually, on_one_database
from tests.support.videos import clip, frames_of, scene, sound_of, write_video
from veilface.api import FoundFaces
from veilface.camera.orientation import Orientation
from veilface.client import Client
from veilface.errors import Explained
from veilface.faces.boxes import overlap
from veilface_tools.bench.machine import memory
from veilface_tools.video import trailer
from veilface_tools.video.opening import restore
from veilface_tools.video.pixels import Canvas
from veilface_tools.video.sealing import Options, seal
from veilface_tools.video.transcoding import Target

pytestmark = on_one_database

# Sealing asks for 0.55, 0.6 and 0.6, and 20 pixels.
KEENER = (0.4, 0.5, 0.5)


def ignore(_):
    pass


def sealed(stack, source, name="sealed.mp4", folder=None, scheme=None, audio=True):
    target = (folder or source.parent) / name
    seal(stack.client, source, Target(target, audio), Options(scheme), ignore)
    return target


def upright(frame):
    return np.ascontiguousarray(Orientation.of(frame).upright(frame.to_ndarray(format="rgb24")))


def assert_opens_exactly(client, source, video):
    restore(client, video, Target(opened := video.with_name("opened.mkv"), lossless=True), ignore)
    with video.open("rb") as file:
        reader = trailer.Reader(file)
        *records, _ = reader.records()
    before, after = ([Canvas(frame, reader.header.shape) for frame in frames_of(path)] for path in (source, opened))
    assert {record.frame for record in records} == set(range(len(before))) == set(range(len(after)))
    assert all(before[r.frame].cut(r.region) == after[r.frame].cut(r.region) for r in records)
    return opened


def seconds_of(path):
    with av.open(path) as container:
        return container.duration / av.time_base


@pytest.fixture
def face_model(model_dir):
    """Edge hides faces with YuNet, so the other detector is the judge."""
    return loaded("facenet-casia")


@pytest.fixture
def short(tmp_path):
    return write_video(tmp_path / "in.mp4", [scene(ADMIRAL)] * 3, [0.04] * 3, sound="aac")


@pytest.mark.slow("mkv")
@pytest.mark.parametrize("name", ["two-faces.gif", "yes.mkv", "book.mkv"])
def test_a_keener_detector_finds_no_face_in_a_sealed_clip_and_it_opens_exactly(
    stack, face_model, tmp_path, name, record_property, monkeypatch
):
    """So keen a detector draws a stray box on a hand or a lanyard now and then, and where depends on the noise."""
    monkeypatch.setattr("veilface.faces.mtcnn._EAGER", KEENER)
    video, detect, strays = sealed(stack, clip(name), folder=tmp_path), face_model.detector.detect, []
    with video.open("rb") as file:
        records = list(trailer.Reader(file).records())
    for index, (before, after) in enumerate(zip(frames_of(clip(name)), frames_of(video), strict=True)):
        real = [face.box for face in detect(upright(before), 30) if face.score > 0.9]
        assert real
        shown = np.ones((before.height, before.width), bool)
        for left, top, right, bottom in (record.region for record in records if record.frame == index):
            shown[top:bottom, left:right] = False
        for left, top, right, bottom in np.maximum(real, 0).astype(int):
            assert not shown[top:bottom, left:right].any()
        for found in detect(upright(after), 15, eager=True):
            assert all(overlap(found.box, box) < 0.2 for box in real)
            strays.append(round(found.score, 2))
    assert len(strays) < index / (2 if name == "yes.mkv" else 5)  # There it sees the skull on a shirt.
    record_property("keener", f"Scores of the boxes that a keener detector draws on the sealed {name}: {strays}")
    assert_opens_exactly(stack.client, clip(name), video)
    assert abs(seconds_of(video) - seconds_of(clip(name))) < 1 / 30


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize(
    "durations", [[Fraction(1, 24)] * 6, [Fraction(1001, 30_000)] * 6, [0.04, 0.02, 0.5, 0.04, 0.1, 0.7]]
)
def test_timing_and_sound_are_kept_and_tags_are_not(stack, tmp_path, durations, suffix):
    source = write_video(tmp_path / "in.mp4", [scene(ADMIRAL, 60 + i) for i in range(6)], durations, sound="aac")
    video = sealed(stack, source, f"sealed.{suffix}")
    restore(stack.client, video, Target(opened := tmp_path / "opened.mp4"), ignore)
    for path in (video, opened):
        times, wanted = (
            [(f.time, float(f.duration * f.time_base)) for f in frames_of(each)] for each in (path, source)
        )
        assert np.allclose(np.diff(times, axis=0)[:, 0], np.diff(wanted, axis=0)[:, 0], atol=0.002)
        assert abs(sum(times[-1]) - times[0][0] - sum(durations)) < 0.005
        assert sound_of(path) == sound_of(source) != []
        with av.open(path) as container:
            assert "location" not in map(str.lower, container.metadata)
    assert abs(seconds_of(video) - seconds_of(source)) < min(durations) or suffix == "mkv"


@pytest.mark.parametrize(("rotation", "mirrored"), [(90, False), (-90, False), (180, False), (0, True), (90, True)])
def test_a_phone_video_stays_upright_and_its_face_is_hidden(stack, face_model, tmp_path, rotation, mirrored):
    picture = scene(ADMIRAL, -40, (240, 320))
    source = write_video(tmp_path / "in.mov", [picture] * 2, [0.04] * 2, rotation=rotation, mirrored=mirrored)
    video = sealed(stack, source)
    assert not face_model.detector.detect(upright(frames_of(video)[0]))
    opened = assert_opens_exactly(stack.client, source, video)
    assert np.abs(upright(frames_of(opened)[0]).astype(int) - np.asarray(picture)).mean() < 6
    assert frames_of(opened)[0].rotation == frames_of(video)[0].rotation == frames_of(source)[0].rotation


def test_frames_in_which_no_face_is_detected_are_hidden_too(stack, face_model, tmp_path, monkeypatch):
    def blind_to_the_dimmed(images, smallest):
        found = zip(images, find_faces(images, smallest).boxes, strict=True)
        return FoundFaces(boxes=[boxes if np.std(photos.opened(image)) > 10 else [] for image, boxes in found])

    find_faces = stack.client.find_faces
    monkeypatch.setattr(stack.client, "find_faces", blind_to_the_dimmed)
    pictures = [scene(ADMIRAL, 20 + 3 * i) for i in range(32)]
    dimmed = [picture if i == 3 else picture.point(lambda v: 100 + v // 40) for i, picture in enumerate(pictures)]
    source = write_video(tmp_path / "in.mkv", dimmed, [0.04] * 32, codec="ffv1", pixels="yuv420p10le")
    video = sealed(stack, source, scheme="lattice")
    assert_opens_exactly(stack.client, source, video)
    (face,) = face_model.detector.detect(np.asarray(pictures[-1]))
    left, top, right, bottom = face.box.astype(int)
    assert upright(frames_of(video)[-1])[top:bottom, left:right].std() > 10


def test_the_commands_need_the_photos_scope_are_audited_and_can_drop_sound(stack, engine, short, tmp_path):
    video, opened = tmp_path / "-sealed: 1.mp4", tmp_path / "opened.mp4"
    keeper, door = (stack.client.create_key([scope], [engine]) for scope in ("photos", "identify"))
    report = json.loads(stack.run("video", "seal", short, video, "--no-audio", "--json").stdout)
    assert (report["frames"], report["frames_with_faces"], sound_of(video)) == (3, 3, [])
    with pytest.raises(Explained, match="`photos` scope"):
        restore(Client(stack.url, door.key), video, Target(opened), ignore)
    assert stack.run("video", "open", video, opened, VEILFACE_API_KEY=keeper.key).returncode == 0
    entries = stack.client.audit_log(action="video.opened", actor=keeper.id)
    assert [entry.reference for entry in entries] == [report["id"]]


def test_a_face_stays_hidden_as_an_untagged_camera_turns_and_the_light_fails(stack, face_model, tmp_path):
    """Blank frames part the views by more than a box reaches, and leave nothing to follow."""
    pixels = np.asarray(scene(ASTRONAUT, 10, (240, 240)))
    (face,) = face_model.detector.detect(pixels, 30)
    views = [np.rot90(pixels // dimming, turns) for turns, dimming in enumerate((1, 16, 1, 16))]
    pictures = [picture for view in views for picture in (view, *[np.zeros_like(view)] * 4)]
    video = sealed(stack, write_video(tmp_path / "in.mp4", pictures, [0.2] * 20))
    with video.open("rb") as file:
        hidden = np.zeros((21, 240, 240), bool)
        for record in trailer.Reader(file).records():
            left, top, right, bottom = record.region
            hidden[record.frame, top:bottom, left:right] = True
    left, top, right, bottom = face.box.astype(int)
    assert [np.rot90(hidden[5 * turns], -turns)[top:bottom, left:right].all() for turns in range(4)] == [True] * 4


def test_a_video_with_no_face_is_written_only_when_asked_for(stack, tmp_path):
    source = write_video(tmp_path / "in.mp4", [np.full((120, 160, 3), 99, np.uint8)] * 2, [0.04] * 2)
    (target := tmp_path / "out.mp4").write_bytes(b"earlier")
    refused = stack.run("video", "seal", source, target, "--force")
    assert (refused.returncode, "--allow-no-faces" in refused.stderr, target.read_bytes()) == (2, True, b"earlier")
    assert stack.run("video", "seal", source, target, "--force", "--allow-no-faces").returncode == 0
    assert (len(frames_of(target)), sorted(tmp_path.iterdir())) == (2, [source, target])


def test_a_download_is_sealed_to_its_final_name_and_kept(stack, short, tmp_path):
    before, source = short.read_bytes(), short.rename(tmp_path / "clip.mov.partial")
    assert len(frames_of(sealed(stack, source, "clip.mov"))) == 3
    assert source.read_bytes() == before


def test_damage_and_wrong_files_are_named_and_leave_nothing_behind(stack, short, tmp_path):
    good = (video := sealed(stack, short)).read_bytes()
    with video.open("rb") as file:
        first, second, _, last = (record.data for record in trailer.Reader(file).records())
    size = int.from_bytes(good[-12:-4], "little") - len(last) - 16
    changes = {
        "no sealed faces": good[:-1],
        "cannot be opened": good.replace(first, second),
        "cannot be": good.replace(b'"width":320', b'"width":160'),
        "are damaged": good[: -28 - len(last)] + size.to_bytes(8, "little") + good[-4:],
        "newer release": good.replace(b'"version":1', b'"version":2'),
    }
    for complaint, content in changes.items():
        video.write_bytes(content)
        with pytest.raises(Explained, match=complaint):
            restore(stack.client, video, Target(tmp_path / "out.mp4"), ignore)
    for complaint, content in {"sealed already": good, "not a video": os.urandom(999), "is not a": b""}.items():
        video.write_bytes(content)
        with pytest.raises(Explained, match=complaint):
            sealed(stack, video, "out.mp4")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mp4", "sealed.mp4"]


def test_joined_recordings_keep_their_sound_and_a_turned_phone_shows_no_face(stack, face_model, tmp_path):
    upright_phone = scene(ADMIRAL, size=(384, 400)).crop((100, 0, 340, 400))
    parts = [
        write_video(tmp_path / f"{index}.ts", [picture] * 6, [0.04] * 6, sound="aac")
        for index, picture in enumerate((scene(ADMIRAL, size=(640, 240)).point(lambda _: 99), upright_phone))
    ]
    (source := tmp_path / "in.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    video = sealed(stack, source)
    restore(stack.client, video, Target(opened := tmp_path / "opened.mkv", lossless=True), ignore)
    hidden, shown = (upright(frames_of(path)[-1]) for path in (video, opened))
    assert [len(face_model.detector.detect(picture)) for picture in (hidden, shown)] == [0, 1]
    assert shown[:, :100].max() < 10
    assert len(sound_of(video)) == len(sound_of(source))


def test_half_a_second_is_covered_at_a_high_frame_rate_and_a_cut_source_is_told(stack, tmp_path):
    face = scene(ADMIRAL, 20, size=(160, 120))
    source = write_video(tmp_path / "in.mkv", [face.point(lambda _: 99)] * 61 + [face], [Fraction(1, 120)] * 62)
    report = seal(stack.client, source, Target(tmp_path / "out.mkv", lossless=True), Options(), ignore)
    assert (report.frames_with_faces, report.is_cut_short) == (61, False)
    whole = write_video(source, [face] * 8, [0.5] * 8, codec="ffv1").read_bytes()
    source.write_bytes(whole[: len(whole) // 2])
    assert seal(stack.client, source, Target(tmp_path / "cut.mkv", lossless=True), Options(), ignore).is_cut_short


def test_a_terminated_command_leaves_no_partial_file(stack, tmp_path):
    source = write_video(tmp_path / "in.mp4", [scene(ADMIRAL)] * 100, [0.04] * 100)
    with stack.start("video", "seal", source, tmp_path / "out.mp4") as process:
        eventually(lambda: list(tmp_path.glob("out.mp4.*.partial")))
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [source])


@pytest.mark.slow
def test_memory_is_flat_for_a_clip_ten_times_as_long(stack, tmp_path, record_property):
    pictures, peaks = [frame.to_image() for frame in frames_of(clip("book.mkv"))], []
    for times in (1, 10):
        source = write_video(tmp_path / f"{times}.mp4", pictures * times, [Fraction(1, 30)] * (109 * times))
        for verb, target in (("seal", tmp_path / f"sealed-{times}.mp4"), ("open", tmp_path / f"opened-{times}.mp4")):
            with stack.start("video", verb, source, target, "--json") as process:
                peak = 0
                while process.poll() is None:
                    peak = max(peak, time.sleep(0.05) or memory(process.pid, "VmHWM") or 0)
                peaks.append(peak >> 20)
                sizes = f"{source.stat().st_size:,} to {target.stat().st_size:,} bytes"
                record_property("video", f"{verb} x{times}: {peaks[-1]} MB, {sizes}, {process.stdout.read().strip()}")
            source = target
    assert (np.array(peaks[2:]) < 1.1 * np.array(peaks[:2])).all()
