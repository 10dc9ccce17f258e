import time

import numpy as np
import pytest

from hardware import cores
from hardware.ascon import ASSOCIATED_BYTES, COMMAND, KEY, NONCE, OPEN, SEAL, Ascon, from_beats, to_beats
from hardware.streams import Refused
from tests.support.known_answers import ascon_answers
from tests.support.photos import ADMIRAL, encoded
from tests.support.stack import on_one_database
from tests.support.videos import scene
from veilface import _ascon
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey

each_unrolling = pytest.mark.parametrize("rounds", cores.ASCON)


@each_unrolling
def test_every_known_answer_under_random_stalls(rounds):
    core = Ascon(rounds)
    for index, (key, nonce, plaintext, associated, sealed) in enumerate(ascon_answers()):
        core.stalls = (20, 50, 80)[index % 3]
        assert core.seal(key, nonce, associated, plaintext) == sealed
        assert core.open(key, nonce, associated, sealed) == plaintext


@each_unrolling
@pytest.mark.parametrize("stalls", [0, 60])
def test_long_messages_under_random_keys_agree_with_the_product(rounds, stalls, rng):
    core = Ascon(rounds, stalls)
    for length in (*range(47, 66), 1000):
        inputs, plaintext = (rng.bytes(16), rng.bytes(16), rng.bytes(rng.integers(33))), rng.bytes(length)
        sealed = core.seal(*inputs, plaintext)
        assert sealed == _ascon.seal(*inputs, plaintext)
        assert core.open(*inputs, sealed) == plaintext


@pytest.mark.parametrize("length", [0, 1, 15, 16, 21, 32])
def test_any_changed_bit_is_flagged_on_the_last_beat_which_then_holds_nothing(rng, length):
    core, inputs = Ascon(4, 30), (rng.bytes(16), rng.bytes(16), b"head")
    sealed = core.seal(*inputs, rng.bytes(length))
    for bit in range(8 * len(sealed)):
        core.prepare(*inputs)
        core.write(COMMAND, OPEN)
        received = core.exchange(to_beats((int.from_bytes(sealed) ^ 1 << bit).to_bytes(len(sealed))), 1)
        assert received["user"].tolist() == [0] * (len(received) - 1) + [1]
        assert not (received["keep"][-1] or received["data"][-1].any())
    assert len(core.open(*inputs, sealed)) == length


def test_a_message_that_is_cut_short_or_has_gaps_is_flagged(rng):
    core, inputs = Ascon(4), (rng.bytes(16), rng.bytes(16), b"")
    for sealed in (core.seal(*inputs, b""), core.seal(*inputs, bytes(20))):
        for length in range(len(sealed)):
            with pytest.raises(Refused, match="tag is wrong"):
                core.open(*inputs, sealed[:length])
    for beat, keep in ((0, 0x00FF), (1, 0b101), (1, 0xFFFE)):
        core.prepare(*inputs)
        core.write(COMMAND, SEAL)
        (sent := to_beats(bytes(32)))["keep"][beat] = keep
        assert core.exchange(sent, 1)["user"][-1]


@pytest.mark.parametrize("command", [SEAL, OPEN])
def test_a_message_may_end_with_an_empty_beat(rng, command):
    core, inputs, plaintext = Ascon(2, 30), (rng.bytes(16), rng.bytes(16), b""), rng.bytes(32)
    given, expected = (plaintext, _ascon.seal(*inputs, plaintext))[:: 1 if command == SEAL else -1]
    core.prepare(*inputs)
    core.write(COMMAND, command)
    (sent := to_beats(given + b"x"))["keep"][-1] = 0
    received = core.exchange(sent, 1)
    assert (from_beats(received), received["user"][-1]) == (expected, 0)


def test_no_read_depends_on_the_key(rng):
    def everything_readable(key):
        core, seen = Ascon(1), []
        core.prepare(key, bytes(range(16)), b"head")
        for step in (lambda: None, lambda: core.write(COMMAND, SEAL), lambda: core.exchange(to_beats(b"x"), 1)):
            step()
            seen += [core.access(address) for address in range(128)]
        return seen

    seen = everything_readable(rng.bytes(16))
    assert seen == everything_readable(bytes(16)) == everything_readable(b"\xff" * 16)
    assert (seen[KEY], seen[NONCE], seen[COMMAND], seen[128 + COMMAND]) == ((0, 0), (1, 0x03020100), (1, 2), (1, 3))


def test_the_nonce_counts_up_by_itself(rng):
    core, key = Ascon(8), rng.bytes(16)
    core.prepare(key, (2**64 - 1).to_bytes(16, "little"), b"")
    expected = [_ascon.seal(key, count.to_bytes(16, "little"), b"", b"same") for count in (2**64 - 1, 2**64)]
    assert [core.run(SEAL, b"same") for _ in range(2)] == expected


def test_it_seals_under_no_nonce_that_a_reset_or_an_opening_left(rng):
    core, key = Ascon(8), rng.bytes(16)
    core.prepare(key, b"", b"")
    assert not core.access(COMMAND, SEAL)[0]
    core.open(key, bytes(16), b"", _ascon.seal(key, bytes(16), b"", b"text"))
    assert not core.access(COMMAND, SEAL)[0]


def test_a_reset_in_the_middle_of_a_message_leaves_nothing_behind(rng):
    inputs, plaintext = (rng.bytes(16), rng.bytes(16), b"head"), rng.bytes(40)
    for beats in range(4):
        core = Ascon(1)
        core.prepare(*inputs)
        core.write(COMMAND, OPEN)
        core.exchange(to_beats(plaintext)[:beats], 0)
        core.reset()
        assert core.seal(*inputs, plaintext) == _ascon.seal(*inputs, plaintext)


def test_writes_that_would_do_harm_are_refused(rng):
    core, inputs = Ascon(4), (rng.bytes(16), rng.bytes(16), b"head")
    core.prepare(*inputs)
    core.reset()
    for word in range(3):
        core.write(KEY + 4 * word, 1)
    for word in range(4):
        core.write(NONCE + 4 * word, 1)
    assert not core.access(COMMAND, SEAL)[0]  # Part of the key is still zero.
    core.write(KEY + 12, 1)
    core.run(SEAL, b"")
    core.write(KEY, 0)
    assert not core.access(COMMAND, SEAL)[0]  # The other words could be guessed one by one.
    core.reset()
    core.prepare(*inputs)
    unfit = [(ASSOCIATED_BYTES, 33), (COMMAND, 0), (COMMAND, 3), (KEY + 1, 0), (KEY, 0, 0b0111), (COMMAND + 4, 1)]
    assert not any(core.access(*write)[0] for write in unfit)
    core.write(COMMAND, SEAL)
    assert not any(core.access(address, 1)[0] for address in range(0, COMMAND + 1, 4))
    assert from_beats(core.exchange(to_beats(b"text"), 1)) == _ascon.seal(*inputs, b"text")


@each_unrolling
def test_cycles_depend_only_on_lengths(rounds, rng):
    def timings(fill, length):
        inputs = fill(16), fill(16), fill(20)
        sealed, stamps = _ascon.seal(*inputs, fill(length)), []
        for command, message in ((SEAL, fill(length)), (OPEN, sealed), (OPEN, fill(length + 16))):
            (core := Ascon(rounds)).prepare(*inputs)
            core.write(COMMAND, command)
            received = core.exchange(sent := to_beats(message), 1)
            stamps.append(np.concatenate([sent["cycle"], received["cycle"]]).tolist())  # Since the reset.
        assert stamps[1] == stamps[2]
        return stamps

    assert timings(rng.bytes, 100) == timings(bytes, 100) == timings(lambda count: b"\xff" * count, 100)
    assert timings(bytes, 260)[0][-1] - timings(bytes, 100)[0][-1] == 10 * 8 // rounds


@on_one_database
def test_edge_accepts_a_jpeg_frame_that_the_ascon_core_sealed(stack, engine, monkeypatch):
    camera = stack.client.add_camera(engine)
    core, frame, (host, port) = Ascon(4, 30), encoded(scene(ADMIRAL, size=(640, 480))), stack.camera_address.split(":")
    with Connection((host, int(port)), CameraKey.parse(camera.key)) as link:
        ours, software = link._channel._sending_key, _ascon.seal
        monkeypatch.setattr(_ascon, "seal", lambda key, *rest: (core.seal if key == ours else software)(key, *rest))
        link.send(frame, time.monotonic())
        assert core.cycles > len(frame) // 8
        link.ping()
        assert [connected.frames for connected in stack.client.connected_cameras(engine)] == [1]
