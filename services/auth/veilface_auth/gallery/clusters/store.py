"""An engine's latest clustering. Labels go by serial, so no repack can make them stale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from veilface.he.packing import Vectors
from veilface_auth.gallery import jobs
from veilface_auth.gallery.blocks import Serials
from veilface_auth.gallery.clusters import policy
from veilface_auth.model.engine import Hosted
from veilface_auth.records import Records
from veilface_auth.storage.tables import clusterings, engines


@dataclass(frozen=True, eq=False)
class Clustering:
    id: str
    count: int
    axes: Vectors
    sealed_model: bytes
    # By serial. `count` itself means none, and is also the last entry, which later serials share.
    labels: NDArray[np.uint16]

    def labels_of(self, serials: Serials) -> NDArray[np.uint16]:
        return self.labels[np.minimum(serials, len(self.labels) - 1)]  # NO_TEMPLATE, -1, is the last entry too.


def read(connection: Connection, records: Records, engine: Hosted, known: Clustering | None) -> Clustering | None:
    this = clusterings.c.engine_id == engine.id
    if known is not None and connection.scalar(select(clusterings.c.id).where(this)) == known.id:
        return known
    row = connection.execute(select(clusterings).where(this)).first()
    if row is None:
        return None
    axes = np.frombuffer(row.axes, "<f8").reshape(-1, engine.dimension)
    labels = records.layout_key(engine.key_id).open(row.labels, f"clustering {row.id}")
    return Clustering(row.id, row.cluster_count, axes, row.sealed_model, np.frombuffer(labels, "<u2"))


def replace(
    connection: Connection, records: Records, engine: Hosted, clustering: Clustering | None, asked_for: int
) -> None:
    connection.execute(clusterings.delete().where(clusterings.c.engine_id == engine.id))
    if clustering is None:
        return
    row = {
        "engine_id": engine.id,
        "id": clustering.id,
        "cluster_count": clustering.count,
        "asked_for": asked_for,
        "next_serial": len(clustering.labels) - 1,
        "is_sorted": False,
        "axes": clustering.axes.astype("<f8").tobytes(),
        "sealed_model": clustering.sealed_model,
        "labels": _sealed(records, engine.key_id, clustering.id, clustering.labels.astype("<u2").tobytes()),
    }
    connection.execute(clusterings.insert(), row)


def seal_plain_labels(connection: Connection, records: Records, key_ids: set[str]) -> None:
    """As earlier releases wrote them. Sealing makes them longer."""
    plain = func.length(clusterings.c.labels) == 2 * (clusterings.c.next_serial + 1), engines.c.key_id.in_(key_ids)
    rows = select(clusterings.c.id, clusterings.c.labels, engines.c.key_id).join(engines).where(*plain)
    for clustering_id, labels, key_id in connection.execute(rows).all():
        this = clusterings.update().where(clusterings.c.id == clustering_id)
        connection.execute(this.values(labels=_sealed(records, key_id, clustering_id, labels)))


def forget(connection: Connection, engine_id: str) -> None:
    """A clustering that is being made is fenced off too."""
    connection.execute(clusterings.delete().where(clusterings.c.engine_id == engine_id))
    jobs.cancel(connection, engine_id, "cluster")


def unsorted(connection: Connection, engine_id: str) -> str | None:
    """The id of a clustering whose blocks are still to be repacked by label."""
    found: str | None = connection.scalar(
        select(clusterings.c.id).where(clusterings.c.engine_id == engine_id, ~clusterings.c.is_sorted)
    )
    return found


def mark_sorted(connection: Connection, clustering_id: str) -> None:
    connection.execute(clusterings.update().where(clusterings.c.id == clustering_id).values(is_sorted=True))


def schedule_if_stale(connection: Connection, engine_id: str) -> None:
    done = clusterings.c.asked_for, clusterings.c.next_serial
    query = select(engines.c.templates, engines.c.clusters, engines.c.next_serial, *done).outerjoin(clusterings)
    # A gallery under two keys is clustered once it is under one.
    row = connection.execute(query.where(engines.c.id == engine_id, engines.c.previous_key_id.is_(None))).first()
    if row is None:
        return
    templates, configured, next_serial, asked_for, labelled = row
    if policy.is_stale(templates, configured, asked_for or 0, next_serial - (labelled or 0)):
        jobs.schedule_clustering(connection, engine_id, templates, at_once=False)


def _sealed(records: Records, key_id: str, clustering_id: str, labels: bytes) -> bytes:
    return records.layout_key(key_id).seal(labels, f"clustering {clustering_id}")
