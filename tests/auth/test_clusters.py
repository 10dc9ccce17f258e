import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.errors import Problem
from veilface.he.packing import Shape, best_shape
from veilface.models.spread import default_spread
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.clusters import policy
from veilface_auth.gallery.clusters.sorting import next_group
from veilface_auth.gallery.labelling import choose_axes
from veilface_auth.gallery.matchers import matcher
from veilface_auth.gallery.matchers.threads import ThreadMatchers
from veilface_auth.storage.tables import metadata
from veilface_keyvault.clustering import k_means
from veilface_tools.synthetic import at_distance, unit_vectors


@pytest.mark.parametrize(
    ("templates", "configured", "count"), [(39, None, 0), (500, None, 5), (10**6, None, 64), (500, 0, 0), (500, 64, 25)]
)
def test_how_many_clusters(templates, configured, count):
    assert policy.wanted(templates, configured) == count


def test_a_growing_gallery_has_five_clusters_at_500_and_reclusters_rarely():
    asked = since = work = 0
    for size in range(1, 200_000):
        since += 1
        if policy.is_stale(size, None, asked, since):
            asked, since, work = policy.wanted(size, None), 0, work + size
        assert size != 500 or asked == 5
    assert work < 4 * size


@pytest.mark.parametrize("dimension", [3, 128])
def test_axes_are_orthonormal_mixed_and_span_the_principal_directions(dimension):
    principal = default_spread().axes if dimension == 128 else None
    first, second = (choose_axes(dimension, principal) for _ in range(2))
    assert np.allclose(first @ first.T, np.eye(min(32, dimension)))
    assert not np.allclose(first, second, atol=0.01)
    assert np.allclose(first.T @ first, second.T @ second)


def test_outliers_never_get_a_cluster_of_their_own(rng):
    points = np.vstack([rng.normal(0, 0.01, (200, 8)), rng.normal(0, 1, (5, 8))]).astype("f4")
    centroids, labels = k_means(points, 10)
    assert np.bincount(labels, minlength=len(centroids)).min() >= 20
    assert (np.linalg.norm(points[:, None] - centroids, axis=2).argmin(axis=1) == labels).all()


@given(st.integers(2, 120), st.integers(2, 64), st.sampled_from([16, 128, 512]), st.integers(0, 99))
def test_sorting_ends_in_a_few_passes_with_clusters_gathered(count, clusters, depth, seed):
    blocks, written = np.random.default_rng(seed).integers(clusters, size=(count, 256)), 0

    def census():
        return np.array([np.bincount(block, minlength=clusters) for block in blocks])

    while group := next_group(census(), depth, 256):
        blocks[group] = np.sort(blocks[group].ravel()).reshape(-1, 256)
        written += len(group)
        assert written <= 8 * count
    assert (census() > 0).sum() <= (3 if depth < 512 else 5) * (count + clusters)


@pytest.mark.slow("postgresql")
def test_exact_search_is_unchanged_by_clustering_and_pruning_visits_few_blocks(gallery, rng):
    centres = unit_vectors(rng, 12, 128)
    vectors = np.array([at_distance(rng, centres[row % 12], 0.8) for row in range(3000)])
    people = gallery.import_all(vectors)
    probes = {row: at_distance(rng, vectors[row], 0.4) for row in rng.integers(3000, size=8)}
    gallery.settle(clustering=False)
    before = [gallery.identify(probe) for probe in probes.values()]
    gallery.settle()
    snapshot = gallery.snapshots.latest("e")
    assert [gallery.identify(probe) for probe in probes.values()] == before == [people[row] for row in probes]
    assert snapshot.clustering.count == 12
    assert len(snapshot.blocks) <= 3000 / best_shape(128, 3000).places + 2

    gallery.prune(2)
    (late,) = unit_vectors(rng, 1, 128)
    newcomer = gallery.enrol(late)
    assert [gallery.identify(probe) for probe in (*probes.values(), late)] == [*before, newcomer]
    assert max(gallery.keyvault.searched[-9:]) < len(snapshot.blocks)


def test_the_database_ties_no_template_to_a_cluster_or_a_block(gallery, rng):
    gallery.import_all(unit_vectors(rng, 100, 128))
    gallery.settle()
    snapshot = gallery.snapshots.latest("e")
    assert snapshot.clustering.count == 2
    with gallery.database.read() as connection:
        rows = [row for table in metadata.sorted_tables for row in connection.execute(table.select())]
    block_ids = {held.block.id for held in snapshot.blocks}
    assert sum(not block_ids.isdisjoint(map(str, row)) for row in rows) == 2 * len(block_ids)
    stored = b"".join(value for row in rows for value in row if isinstance(value, bytes))
    for plain in (snapshot.clustering.labels, *snapshot.serials.values()):
        assert plain.tobytes()[:64] not in stored


def test_a_request_during_a_run_is_not_lost_and_a_shrunken_gallery_drops_its_clusters(gallery, rng):
    people = gallery.import_all(unit_vectors(rng, 50, 128))
    gallery.keyvault.meanwhile = gallery.recluster
    gallery.step("cluster")
    assert gallery.snapshots.latest("e").clustering is None
    gallery.settle()
    assert gallery.snapshots.latest("e").clustering
    for person in people[:12]:
        gallery.erase(person)
    gallery.settle()
    assert gallery.snapshots.latest("e").clustering is None


@pytest.mark.slow("postgresql")
def test_a_seeded_history_with_crashes_agrees_with_a_plaintext_gallery(gallery, rng, thorough):
    def crash():
        raise Problem("unavailable", "The reply was lost.")

    known, present, receipts = list(unit_vectors(rng, 220, 128)), {}, []
    present |= dict(enumerate(gallery.import_all(np.array(known[:140]))))
    for index in range(140, 220 if thorough else 165):
        present[index] = gallery.enrol(known[index])

        def erase():
            receipts.append(gallery.erase(present.pop(rng.choice(list(present)))))

        if rng.random() < 0.3:
            erase()
        if rng.random() < 0.1:
            gallery.recluster()
        if rng.random() < 0.5:
            gallery.keyvault.meanwhile = [None, None, crash, erase, gallery.restart][rng.integers(5)]
            gallery.step(rng.choice(["repack", "cluster"], p=[0.7, 0.3]))
            gallery.keyvault.meanwhile = None
        asked = rng.integers(index + 1)
        assert gallery.identify(at_distance(rng, known[asked], 0.6)) == present.get(asked)
    gallery.settle()
    assert gallery.snapshots.latest("e").clustering.count > 1
    assert {gallery.state(receipt) for receipt in receipts} == {"purged"}
    assert sum(block.filled for block in gallery.blocks()) == gallery.engine.templates == len(present)
    assert all(gallery.identify(known[index]) == present.get(index) for index in range(0, 220, 5))


def test_probes_that_wait_together_share_one_pass_and_get_their_own_scores(gallery, rng, monkeypatch):
    vectors, passes, gate = unit_vectors(rng, 3, 128), [], threading.Event()
    gallery.import_all(vectors)
    keys, matchers = gallery.keyvault.evaluation_keys(gallery.keys.id), ThreadMatchers(1)
    holding = gallery.read(matchers.hold, "e", 128, gallery.blocks(), [-1])
    real, shared = matcher.multiply_accumulate, matcher.matcher_for(keys)
    monkeypatch.setattr(matcher, "multiply_accumulate", lambda b, p, out: (passes.append(len(p)), real(b, p, out)))
    probes = [gallery.keys.encryptor.vector(vector) for vector in vectors]
    matchers._pool.submit(gate.wait)
    pending = [matchers.submit(shared, (*holding.blocks.values(),), shared.rotations(p, Shape(128))) for p in probes]
    gate.set()
    together = [[future.result()] for future in pending]
    assert passes == [3]
    assert together == [list(holding.scores(keys, probe, list(holding.blocks), Stopwatch())) for probe in probes]
