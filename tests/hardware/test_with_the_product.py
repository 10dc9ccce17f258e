import time

import numpy as np

from hardware.ascon import Ascon
from hardware.rlwe import Rlwe
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.sealing import KeyPair
from tests.support.stack import on_one_database
from tests.support.videos import scene
from veilface import _ascon
from veilface.camera.connection import Connection
from veilface.camera.handshake import CameraKey
from veilface.sealing.envelope import Image
from veilface.sealing.schemes import Scheme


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


def test_the_product_opens_a_face_that_the_ring_lwe_core_sealed_and_the_other_way_round():
    pixels = np.asarray(opened(ASTRONAUT).crop((130, 30, 320, 220)).resize((64, 64)))
    face, keys = Image.from_pixels(pixels), KeyPair(Scheme.RLWE512)
    for sealing, opening in ((Rlwe(), keys.backend), (keys.backend, Rlwe())):
        keys.backend = sealing
        envelope = keys.seal(face, b"photo")
        keys.backend = opening
        assert np.array_equal(keys.open(envelope, b"photo").pixels(), pixels)
