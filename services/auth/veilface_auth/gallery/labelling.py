"""The job that clusters a gallery: search it with each axis, and have keyvault run k-means on the results."""

from collections.abc import Iterator

import numpy as np

from veilface.he.packing import Vectors, from_bitmap
from veilface.runtime.ids import new_id
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery import jobs, state
from veilface_auth.gallery.clusters import policy, store
from veilface_auth.gallery.snapshots import Snapshot, Snapshots
from veilface_auth.keyvault import Keyvault
from veilface_auth.model.engine import Hosted
from veilface_auth.records import Records
from veilface_auth.storage.database import Database
from veilface_rpc.v1.keyvault_pb2 import ClusterRequest

AXES = 32


def choose_axes(dimension: int, principal: Vectors | None) -> Vectors:
    """Orthonormal rows. The mixing keeps keyvault from knowing which direction a coordinate stands for."""
    rng = np.random.default_rng()  # Seeded by the operating system.
    directions = rng.normal(size=(min(AXES, dimension), dimension)) if principal is None else principal[:AXES]
    basis = np.linalg.qr(directions.T).Q.T
    mixing, triangle = np.linalg.qr(rng.normal(size=(len(basis), len(basis))))
    axes: Vectors = (mixing * np.sign(np.diag(triangle))) @ basis  # The signs make the rotation uniform.
    return axes


def step(
    database: Database,
    keyvault: Keyvault,
    records: Records,
    snapshots: Snapshots,
    job: jobs.Job,
    principal: dict[str, Vectors],
) -> None:
    """Nothing is locked until the commit. Whoever is enrolled meanwhile has no label, and is in every search."""
    with database.read() as connection:
        engine = state.read(connection, job.engine_id)
    snapshot = snapshots.at_least(engine.id, engine.gallery_version)
    count = policy.wanted(sum(held.block.live_count for held in snapshot.blocks), engine.clusters)
    axes = choose_axes(engine.dimension, principal.get(engine.model))
    clustering = _cluster(keyvault, engine, snapshot, axes, count) if count else None
    with database.write() as connection:
        state.read(connection, engine.id, lock=True)
        if jobs.finish(connection, job):
            store.replace(connection, records, engine, clustering, count)
            state.record_change(connection, engine.id)
            jobs.schedule(connection, engine.id, urgent=True)
            store.schedule_if_stale(connection, engine.id)


def _cluster(keyvault: Keyvault, engine: Hosted, snapshot: Snapshot, axes: Vectors, count: int) -> store.Clustering:
    keys, encryptor = keyvault.evaluation_keys(engine.key_id), keyvault.encryptor(engine.key_id)
    blocks = [held.block for held in snapshot.blocks]

    def requests() -> Iterator[ClusterRequest]:
        live = [block.live for block in blocks]
        yield ClusterRequest(
            start=ClusterRequest.Start(key_id=engine.key_id, clusters=count, axes=len(axes), live=live)
        )
        position = {block.id: row for row, block in enumerate(blocks)}
        for number, axis in enumerate(axes):
            for block_ids, scores in snapshot.holding.scores(keys, encryptor.vector(axis), list(position), Stopwatch()):
                rows = [position[block_id] for block_id in block_ids]
                yield ClusterRequest(scores=ClusterRequest.Scores(axis=number, blocks=rows, ciphertexts=scores))

    reply = keyvault.cluster(requests())
    serials = np.concatenate([held.serials[np.flatnonzero(from_bitmap(held.block.live))] for held in snapshot.blocks])
    labels = np.full(snapshot.next_serial + 1, reply.clusters, np.uint16)
    labels[serials] = np.frombuffer(reply.labels, "<u2")
    return store.Clustering(new_id(), reply.clusters, axes, reply.sealed_model, labels)
