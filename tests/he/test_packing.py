import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.he.packing import Shape, best_shape, from_bitmap, pack, smallest_shape, spread, to_bitmap, unpack
from veilface_tools.synthetic import unit_vectors

dimensions = st.sampled_from([2, 64, 100, 128, 129, 512, 2048])
shapes = dimensions.flatmap(lambda d: st.sampled_from([Shape(d, depth) for depth in Shape(d).depths[:8]]))
seeds = st.integers(0, 2**32)


@given(shapes, seeds)
def test_unpack_undoes_pack(shape, seed):
    rng = np.random.default_rng(seed)
    templates = rng.normal(size=(rng.integers(1, shape.places + 1), shape.dimension))
    expected = np.zeros((shape.places, shape.width))
    expected[: len(templates), : shape.dimension] = templates
    assert np.array_equal(unpack(pack(templates, shape), shape), expected)


@given(shapes, seeds)
def test_every_slot_ends_with_whole_inner_products(shape, seed):
    rng = np.random.default_rng(seed)
    templates, (probe,) = unit_vectors(rng, shape.places, shape.dimension), unit_vectors(rng, 1, shape.dimension)
    total = sum(row * np.roll(spread(probe), -shape.repeat * d) for d, row in enumerate(pack(templates, shape)))
    for step in (shape.lanes << fold for fold in range(shape.folds)):
        total = total + np.roll(total, -step)
    assert np.allclose(total.view(float), np.resize(templates @ probe, 4096))


@given(dimensions, seeds)
def test_a_probe_is_also_a_block_with_the_vector_in_even_places(dimension, seed):
    (vector,) = unit_vectors(np.random.default_rng(seed), 1, dimension)
    places = unpack(spread(vector)[None], Shape(dimension))[:, :dimension]
    assert (places[0::2] == vector).all()
    assert not places[1::2].any()


@pytest.mark.parametrize(("dimension", "depth"), [(128, 0), (128, 3), (128, 256), (0, 1), (2049, 1), (2048, 1024)])
def test_impossible_shapes_are_refused(dimension, depth):
    with pytest.raises(ValueError, match=r"depth|dimension"):
        Shape(dimension, depth)


@given(dimensions, st.integers(0, 10**7), st.integers(0, 10**7))
def test_depth_never_falls_as_a_gallery_grows(dimension, size, more):
    assert best_shape(dimension, size).depth <= best_shape(dimension, size + more).depth


def test_depth_follows_size():
    assert [best_shape(128, size).depth for size in (10, 10**6)] == [1, 128]
    assert [smallest_shape(128, size).depth for size in (1, 32, 33, 10**6)] == [1, 1, 2, 128]


@given(st.lists(st.booleans(), max_size=100))
def test_bitmaps_round_trip(flags):
    restored = from_bitmap(to_bitmap(np.array(flags, bool)))
    assert restored[: len(flags)].tolist() == flags
    assert not restored[len(flags) :].any()
