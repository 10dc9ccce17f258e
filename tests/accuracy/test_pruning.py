from contextlib import closing

import numpy as np
import pytest

from tests.accuracy import sets
from tests.support.gallery import Gallery
from veilface_auth.storage.database import Database


@pytest.mark.slow
def test_8_of_64_clusters_hold_the_true_match(every_set, vault, tmp_path, tell):
    """The gallery has everyone's first photo. The probes' people had no part in the principal axes."""
    faces = sets.seen("facenet-casia", "lfw")
    vectors, firsts = faces.vectors.astype(float), np.unique(faces.owners, return_index=True)[1]
    probes = np.setdiff1d(np.arange(len(vectors)), firsts)
    with closing(Database(f"sqlite:///{tmp_path}/test.db")) as database:
        database.migrate()
        gallery = Gallery(database, vault, clusters=64, threshold=0.8)
        gallery.import_all(vectors[firsts])
        gallery.settle(clustering=False)
        before = [gallery.identify(vectors[row]) for row in probes[:60]]
        gallery.settle()
        assert [gallery.identify(vectors[row]) for row in probes[:60]] == before
        clustering, engine = gallery.snapshots.latest("e").clustering, gallery.engine
    routes = (gallery.searcher.route(engine, clustering, gallery.keys.encryptor.vector(vectors[r]), 8) for r in probes)
    held = np.array(
        [home in route for home, route in zip(clustering.labels[faces.owners[probes]], routes, strict=True)]
    )
    near = np.linalg.norm(vectors[probes] - vectors[firsts][faces.owners[probes]], axis=1) < 0.9
    tell(f"8 of {clustering.count} clusters: {held.mean():.1%} of all; {held[near].mean():.1%} of those within 0.9")
    assert sum(map(bool, before)) > 24
    assert clustering.count >= 60
    assert held[near].mean() >= 0.96
    assert held.mean() >= 0.945  # k-means starts at random, which moves this by a point.
