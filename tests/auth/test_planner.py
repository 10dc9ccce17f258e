import math

from hypothesis import given
from hypothesis import strategies as st

from veilface.he.packing import best_shape, smallest_shape
from veilface_auth.gallery.blocks import Block
from veilface_auth.gallery.planner import plan


def block(live, erased=0, dimension=128):
    return Block(object(), "engine", "key", smallest_shape(dimension, live + erased).depth, live + erased, live, b"")


def settle(blocks, dimension=128):
    """The blocks once no plan is left, and how many templates were moved on the way."""
    moved = 0
    for _ in range(3 * len(blocks) + 50):
        if (chosen := plan(blocks, dimension)) is None:
            return blocks, moved
        left = sum(source.live_count for source in chosen.sources)
        moved += left
        blocks = [b for b in blocks if b not in chosen.sources]
        for shape in chosen.targets:
            assert left > 0
            blocks.append(block(min(left, shape.places), dimension=dimension))
            left -= blocks[-1].live_count
        assert left == 0
    raise AssertionError("the plans never end")


@given(st.sampled_from([64, 128, 512, 2048]), st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 2)), max_size=40))
def test_any_gallery_settles_with_everyone_kept_and_nothing_erased_left(dimension, sizes):
    blocks = [block(live, erased, dimension) for live, erased in sizes if live + erased]
    total = sum(b.live_count for b in blocks)
    settled, _ = settle(blocks, dimension)
    assert sum(b.live_count for b in settled) == total
    assert not any(b.holds_erased for b in settled)
    assert sum(b.filled == 1 for b in settled) <= 1
    assert len(settled) <= total / (0.75 * best_shape(dimension, total).places) + 6


def test_one_enrolment_at_a_time_repacks_each_template_only_tens_of_times():
    blocks, moved = [], 0
    for _ in range(20_000 // 4):
        blocks, step = settle(blocks + [block(1) for _ in range(4)])
        moved += step
    assert moved / 20_000 < 3 * math.log2(20_000)


def test_a_wave_of_erasures_does_not_hold_up_the_tail():
    tail = [block(1) for _ in range(4)]
    chosen = plan([block(4095, 1) for _ in range(100)] + tail, 128)
    assert all(lone in chosen.sources for lone in tail)
    assert len(chosen.sources) < 10
