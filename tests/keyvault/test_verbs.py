from datetime import UTC, datetime

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Shape, to_bitmap, unpack
from veilface.runtime.rpc.channel import connect
from veilface.runtime.tls import Identity
from veilface_auth.gallery.matchers.matcher import stacked
from veilface_rpc.v1 import keyvault_pb2 as pb
from veilface_rpc.v1.keyvault_pb2_grpc import KeyvaultServiceStub
from veilface_tools.embedded import certificates
from veilface_tools.synthetic import at_distance, unit_vectors

SHAPE = Shape(128)
Repack = pb.RepackRequest


@pytest.fixture
def stub(vault):
    return KeyvaultServiceStub(vault.channels["auth"])


def scores(keys, templates, probe):
    return keys.matcher.score(stacked(keys.encryptor.block(templates, SHAPE)), SHAPE, keys.encryptor.vector(probe))


def nearest(stub, key_id, result, live, **query):
    asked = {"key_id": key_id, "threshold": 800, "margin": 50, "count": 6, "blocks": 1} | query
    result = pb.NearestRequest.Result(ciphertexts=result.to_bytes(), live=[to_bitmap(np.array(live, bool))])
    requests = [pb.NearestRequest(query=pb.NearestRequest.Query(**asked)), pb.NearestRequest(result=result)]
    return stub.Nearest(iter(requests)).candidates


def refused(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value


def test_nearest_gives_live_places_under_the_ceiling_rounded_but_judged_exactly(stub, keys, rng):
    (probe,) = unit_vectors(rng, 1, 128)
    templates = np.array([at_distance(rng, probe, d) for d in (0.3, 0.803, 0.797, 0.9, 0.75, 0.84)])
    result, live = scores(keys, templates, probe), [0, 1, 1, 1, 1, 1]
    found = [(c.place, c.distance, c.within_threshold, c.within_margin) for c in nearest(stub, keys.id, result, live)]
    assert found == [(4, 0.75, True, True), (2, 0.8, True, True), (1, 0.8, False, False), (5, 0.84, False, False)]
    assert [c.place for c in nearest(stub, keys.id, result, live, count=2)] == [4, 2]


def test_nearest_numbers_blocks_through_all_messages_and_wants_a_bitmap_for_each(stub, keys, rng):
    (probe,) = unit_vectors(rng, 1, 128)
    blocks = [scores(keys, np.array([probe, at_distance(rng, probe, d)]), probe) for d in (0.5, 0.2, 0.7, 0.4)]

    def search(*bitmaps):
        query = pb.NearestRequest(query={"key_id": keys.id, "threshold": 800, "count": 3, "blocks": 4})
        pairs = (Ciphertexts.join(pair).to_bytes() for pair in (blocks[:2], blocks[2:]))
        results = [pb.NearestRequest(result={"ciphertexts": pair, "live": bitmaps}) for pair in pairs]
        return [(c.block, c.place, c.distance) for c in stub.Nearest(iter([query, *results])).candidates]

    assert search(b"\2", b"\2") == [(1, 1, 0.2), (3, 1, 0.4), (0, 1, 0.5)]
    assert search(b"\2", b"") == [(0, 1, 0.5), (2, 1, 0.7)]
    for bitmaps in ([], [b"\2"], [b"\2"] * 3, [b"\2", bytes(513)]):
        assert refused(lambda b=bitmaps: search(*b)).code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("query", [{"threshold": 1500}, {"count": 17}, {"count": 0}, {"blocks": 2}])
def test_nearest_refuses_a_greedy_or_partial_search(stub, keys, rng, query):
    vectors = unit_vectors(rng, 2, 128)
    error = refused(lambda: nearest(stub, keys.id, scores(keys, vectors, vectors[0]), [1, 1], **query))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_nearest_refuses_scores_that_cannot_be_products_of_unit_vectors(vault, stub, keys, rng):
    vectors = unit_vectors(rng, 2, 128)
    foreign = scores(vault.new_keys(), vectors, vectors[0])
    for result in (
        Ciphertexts(keys.id, Kind.SCORES, foreign.words, foreign.folds),
        scores(keys, vectors, 1.5 * vectors[0]),
    ):
        assert "out of range" in refused(lambda r=result: nearest(stub, keys.id, r, [1, 1])).details()


def repack_requests(keys, templates, target_key, **moves):
    moves = {"target": 7, "target_depth": 2, "from_places": [0, 2], "to_places": [63, 0]} | moves
    return [
        Repack(start=Repack.Start(source_key_id=keys.id, target_key_id=target_key)),
        Repack(source=Repack.Source(depth=1, moves=[Repack.Moves(**moves)])),
        Repack(ciphertexts=keys.encryptor.block(templates, SHAPE).to_bytes()),
        Repack(close=7),
    ]


def test_repack_moves_what_it_is_told_to_and_drops_the_rest(vault, stub, keys, rng):
    templates, newer = unit_vectors(rng, 3, 128), vault.new_keys()
    (reply,) = stub.Repack(iter(repack_requests(keys, templates, newer.id)))
    moved = unpack(
        newer.decryptor.decrypt(Ciphertexts.parse(reply.ciphertexts, newer.id, Kind.TEMPLATES)), Shape(128, 2)
    )
    expected = np.zeros((64, 128))
    expected[[63, 0]] = templates[[0, 2]]
    assert np.abs(moved - expected).max() < 1e-3


def test_repack_never_encrypts_to_another_engine(vault, stub, keys, rng):
    requests = repack_requests(keys, unit_vectors(rng, 3, 128), vault.new_keys("another").id)
    assert refused(lambda: list(stub.Repack(iter(requests)))).code() == grpc.StatusCode.PERMISSION_DENIED


@pytest.mark.parametrize(
    ("moves", "length"),
    [
        ({"target_depth": 3}, 4),
        ({"to_places": [64, 0]}, 4),
        ({"from_places": [0]}, 4),
        ({"target": 1}, 4),
        ({}, 3),
        ({}, 2),
    ],
)
def test_a_malformed_repack_is_refused(stub, keys, rng, moves, length):
    requests = repack_requests(keys, unit_vectors(rng, 3, 128), keys.id, **moves)[:length]
    assert "Malformed Repack" in refused(lambda: list(stub.Repack(iter(requests)))).details()


def test_edge_gets_public_keys_and_nothing_else(vault, keys):
    edge = KeyvaultServiceStub(vault.channels["edge"])
    assert edge.GetPublicKey(pb.GetPublicKeyRequest(key_id=keys.id)).public_key == vault.store.get(keys.id).public_key
    for call in (
        lambda: edge.CreateKey(pb.CreateKeyRequest(engine_id="a", dimension=128)),
        lambda: edge.GetEvaluationKeys(pb.GetEvaluationKeysRequest(key_id=keys.id)),
        lambda: edge.Nearest(iter([])),
        lambda: edge.Cluster(iter([])),
        lambda: edge.Route(pb.RouteRequest()),
        lambda: list(edge.Repack(iter([]))),
    ):
        assert refused(call).code() == grpc.StatusCode.PERMISSION_DENIED


@pytest.mark.parametrize("caller", ["auth", "edge"])
def test_only_gpu_crypto_can_open_photos(vault, caller):
    stub = KeyvaultServiceStub(vault.channels[caller])
    for call in (
        lambda: stub.GetPhotoKey(pb.GetPhotoKeyRequest(scheme="hybrid")),
        lambda: stub.Decapsulate(pb.DecapsulateRequest()),
        lambda: stub.BorrowLatticeKey(pb.BorrowLatticeKeyRequest()),
    ):
        assert refused(call).code() == grpc.StatusCode.PERMISSION_DENIED


def test_gpu_crypto_can_borrow_a_lattice_key_and_no_other(vault, keys):
    stub = KeyvaultServiceStub(vault.channels["gpu-crypto"])
    lattice, hybrid = (stub.GetPhotoKey(pb.GetPhotoKeyRequest(scheme=name)).key_id for name in ("lattice", "hybrid"))
    assert stub.GetPhotoKey(pb.GetPhotoKeyRequest(scheme="newhope1024")).key_id == lattice
    assert stub.BorrowLatticeKey(pb.BorrowLatticeKeyRequest(key_id=lattice)).seconds == 5
    for key_id in (hybrid, keys.id):
        request = pb.BorrowLatticeKeyRequest(key_id=key_id)
        assert refused(lambda r=request: stub.BorrowLatticeKey(r)).code() == grpc.StatusCode.NOT_FOUND
    assert refused(lambda: stub.Nearest(iter([]))).code() == grpc.StatusCode.PERMISSION_DENIED


def test_a_call_that_outlives_its_channel_raises(vault):
    with connect("keyvault", str(vault.address), vault.identities["auth"]) as channel:
        late = KeyvaultServiceStub(channel)
    with pytest.raises(ValueError, match="closed channel"):
        late.Status(pb.StatusRequest())


def test_only_a_certificate_of_this_deployment_connects(vault, tmp_path):
    def check(channel):
        with channel:
            return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5).status

    address, auth = str(vault.address), vault.identities["auth"]
    assert check(connect("keyvault", address, auth)) == health_pb2.HealthCheckResponse.SERVING
    outsider = Identity(tmp_path)
    certificates.ensure({"auth": outsider}, datetime.now(UTC))
    outsider.authority.write_bytes(auth.authority.read_bytes())
    options = [("grpc.enable_http_proxy", 0), ("grpc.ssl_target_name_override", "keyvault")]
    for channel in (
        grpc.insecure_channel(address, options[:1]),
        grpc.secure_channel(address, grpc.ssl_channel_credentials(auth.authority.read_bytes()), options),
        connect("keyvault", address, outsider),
        connect("auth", address, auth),  # The server is not who this caller wanted.
    ):
        assert refused(lambda c=channel: check(c)).code() == grpc.StatusCode.UNAVAILABLE


def cluster(stub, keys, templates, axes, *, sent=(1, 0), **start):
    asked = {"key_id": keys.id, "clusters": 1, "axes": len(axes), "live": [to_bitmap(np.ones(len(templates), bool))]}
    each = [scores(keys, templates, axis).to_bytes() for axis in axes]
    results = [pb.ClusterRequest(scores={"axis": n, "blocks": [0], "ciphertexts": each[n % 2]}) for n in sent]
    return stub.Cluster(iter([pb.ClusterRequest(start=pb.ClusterRequest.Start(**asked | start)), *results]))


@pytest.mark.parametrize(
    "fault", [{"clusters": 2}, {"clusters": 0}, {"sent": [0]}, {"sent": [0, 0]}, {"sent": [0, 1, 2]}, {"live": []}]
)
def test_cluster_refuses_small_clusters_and_missing_scores(stub, keys, rng, fault):
    error = refused(lambda: cluster(stub, keys, unit_vectors(rng, 32, 128), np.eye(128)[:2], **fault))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_route_takes_only_its_own_keys_unaltered_model(vault, stub, keys, rng):
    templates, axes = unit_vectors(rng, 32, 128), np.eye(128)[:2]
    model = cluster(stub, keys, templates, axes).sealed_model

    def route(holder, sealed):
        result = scores(holder, axes, templates[0]).to_bytes()
        return stub.Route(pb.RouteRequest(key_id=holder.id, sealed_model=sealed, ciphertexts=result, count=1)).clusters

    assert route(keys, model) == [0]
    for holder, sealed in ((vault.new_keys(), model), (keys, model[:-1] + bytes([model[-1] ^ 1])), (keys, b"")):
        assert "Recluster" in refused(lambda h=holder, s=sealed: route(h, s)).details()
