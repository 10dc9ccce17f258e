"""Rectangles, as left, top, right and bottom."""

from collections.abc import Sequence


def overlap(one: Sequence[float], other: Sequence[float]) -> float:
    """The area that they share, over the area that they cover."""
    across, down = (max(min(one[i + 2], other[i + 2]) - max(one[i], other[i]), 0) for i in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return across * down / max(areas - across * down, 1e-9)
