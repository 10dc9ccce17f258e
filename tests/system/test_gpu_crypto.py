"""The gpu-crypto service itself, and what a stolen or altered database row is worth."""

import sqlite3
from contextlib import closing

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from PIL import Image as Pillow

from tests.support.calls import refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.threads import threaded
from veilface.errors import Problem
from veilface.runtime.rpc.channel import connect
from veilface.sealing.client import Sealer
from veilface.sealing.envelope import Envelope, Image
from veilface.sealing.schemes import Scheme
from veilface_rpc.v1 import gpucrypto_pb2 as pb
from veilface_rpc.v1.gpucrypto_pb2_grpc import GpuCryptoServiceStub


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_dir):
    path = tmp_path_factory.mktemp("gpu-crypto") / "data"
    with threaded(path, VEILFACE_MODEL_DIR=model_dir, VEILFACE_PHOTO_SCHEME="lattice") as started:
        yield started


def channel_as(stack, caller):
    address = stack.environments["edge"]["VEILFACE_GPU_CRYPTO_ADDRESS"]
    return connect("gpu-crypto", address, stack.data.identity(caller))


def sql(stack, statement, *values):
    with closing(sqlite3.connect(stack.data.database)) as database, database:
        return database.execute(statement, values).fetchall()


def stored(stack, person):
    return sql(stack, "SELECT envelope FROM sealed_photos WHERE photo_id = ?", person.photos[0].id.replace("-", ""))[0][
        0
    ]


def test_a_stream_of_mixed_schemes_and_sizes_comes_back_in_order(stack, rng):
    sizes = [(1, 1), *[(190, 190, 3)] * 25, (700, 700, 3), (3, 5)]
    items = [(Image.from_pixels(rng.integers(256, size=size, dtype="u1")), rng.bytes(9)) for size in sizes]
    with channel_as(stack, "edge") as channel:
        sealer = Sealer(channel)
        envelopes = list(sealer.seal_many(items))
        for index, scheme in ((3, "hybrid"), (4, "rlwe512"), (9, "newhope2048")):
            envelopes[index] = sealer.seal(*items[index], scheme)
        sealed = [(envelope, context) for envelope, (_, context) in zip(envelopes, items, strict=True)]
        assert list(sealer.open_many(sealed)) == [image for image, _ in items]
        assert sealer.open(*sealed[0]) == items[0][0]
        assert list(sealer.seal_many([])) == []
        with pytest.raises(Problem, match="cannot be opened"):
            next(sealer.open_many([sealed[0], (envelopes[1], b"another")]))
        with pytest.raises(grpc.RpcError, match="middle of an item"):
            list(GpuCryptoServiceStub(channel).OpenStream(iter([pb.OpenStreamRequest(more=True)])))


def test_auth_can_check_its_health_but_cannot_open_a_photo(stack):
    with channel_as(stack, "auth") as channel:
        status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
        assert status == health_pb2.HealthCheckResponse.SERVING
        for call in (lambda: Sealer(channel).open(b"", b""), lambda: list(Sealer(channel).open_many([]))):
            with pytest.raises(Problem, match="may not call"):
                call()


def test_a_stored_photo_opens_for_no_other_person_and_not_as_a_file(stack):
    victim, other = stack.client.enroll(ADMIRAL), stack.client.enroll(ASTRONAUT)
    envelope = stored(stack, victim)
    assert Envelope.parse(envelope).header.scheme is Scheme.LATTICE
    assert opened(stack.client.photo(victim.id, victim.photos[0].id)).size == (512, 600)
    assert refusal(stack.http.post("/v1/images/open", content=envelope)) == (400, "invalid_image")
    sql(
        stack, "UPDATE sealed_photos SET envelope = ? WHERE photo_id = ?", envelope, other.photos[0].id.replace("-", "")
    )
    assert refusal(stack.http.get(f"/v1/people/{other.id}/photos/{other.photos[0].id}")) == (503, "unavailable")
    for person in (victim, other):
        stack.client.erase(person.id)
    assert sql(stack, "SELECT * FROM sealed_photos WHERE envelope = ?", envelope) == []


@pytest.mark.slow
def test_a_large_grainy_photo_still_fits_under_the_lattice_scheme(stack, rng):
    pixels = np.asarray(opened(ASTRONAUT).resize((1600, 1600))) + rng.normal(0, 25, (1600, 1600, 3))
    person = stack.client.enroll(encoded(Pillow.fromarray(pixels.clip(0, 255).astype("u1")), "BMP"))
    assert 800 < opened(stack.client.photo(person.id, person.photos[0].id)).width < 1600
