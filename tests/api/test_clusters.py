import pytest

from tests.support.calls import face, matched, refusal
from veilface.models.spread import default_spread
from veilface_tools.synthetic import unit_vectors


def filled(stack, rng, count, **options):
    engine, vectors = stack.new_engine(**options), default_spread().sample(rng, count)
    items = stack.client.import_people(engine, "sface", [{"embedding": v.tolist()} for v in vectors]).items
    return engine, vectors, [item.id for item in items]


@pytest.mark.slow
def test_500_people_make_five_clusters_by_themselves_and_again_on_request(stack, rng):
    engine, vectors, people = filled(stack, rng, 500)
    assert stack.client.wait_until_compacted(engine).cluster_count == 5
    assert stack.client.recluster(engine).pending_jobs
    (late,) = unit_vectors(rng, 1, 128)
    newcomer = stack.client.enroll(face(late), engines=[engine]).id
    assert stack.run("engines", "prune", engine, 2).returncode == 0
    decisions = [stack.client.identify(engine, face(vector)) for vector in (*vectors[:10], late)]
    assert [matched(decision) for decision in decisions] == [*people[:10], newcomer]
    assert "search_route" in decisions[0].milliseconds
    assert "5 clusters" in stack.run("engines", "recluster", engine, "--wait").stdout
    assert stack.client.change_engine(engine, probe_clusters=None).probe_clusters is None
    assert "search_route" not in stack.client.identify(engine, face(late)).milliseconds


def test_clusters_can_be_turned_off(stack, rng):
    engine, vectors, people = filled(stack, rng, 200, clusters=0, probe_clusters=1)
    assert stack.client.wait_until_compacted(engine).cluster_count == 0
    assert refusal(stack.http.post(f"/v1/engines/{engine}/recluster")) == (409, "conflict")
    assert matched(stack.client.identify(engine, face(vectors[7]))) == people[7]
