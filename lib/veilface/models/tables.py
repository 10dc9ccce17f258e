"""A calibration is a table of how near strangers' faces come to each other. These are the ones that Veilface ships."""

import itertools
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator


class Point(BaseModel, frozen=True, extra="forbid"):
    """Of pairs of different people, `pair_rate` lie within `distance` of each other."""

    pair_rate: float = Field(gt=0, lt=1)
    distance: float = Field(gt=0, lt=2)
    # Of pairs of the same person, the share that lie further apart.
    miss_rate: float | None = Field(None, ge=0, le=1)


class Calibration(BaseModel, frozen=True, extra="forbid"):
    source: str
    points: Annotated[tuple[Point, ...], Field(min_length=2)]

    @model_validator(mode="after")
    def _falling(self) -> Self:
        for loose, strict in itertools.pairwise(self.points):
            if strict.pair_rate >= loose.pair_rate or strict.distance >= loose.distance:
                raise ValueError("each point must have a lower rate and distance than the one before")
        return self


SHIPPED_RATES = (0.5, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def _shipped(*rows: tuple[float, float]) -> Calibration:
    """A distance and a miss rate for each pair rate, as `python -m tests.accuracy.fitting` prints them."""
    return Calibration(
        source="The worst of LFW, NUAA's webcam, the London Set's studio and Pointing'04; misses are LFW's",
        points=tuple(
            Point(pair_rate=rate, distance=distance, miss_rate=missed)
            for rate, (distance, missed) in zip(SHIPPED_RATES, rows, strict=True)
        ),
    )


# fmt: off
SHIPPED = {
    "sface": _shipped(
        (1.324, 0.002), (1.231, 0.004), (1.141, 0.006), (1.072, 0.018),
        (1.014, 0.043), (0.975, 0.075), (0.94, 0.133), (0.909, 0.18),
    ),
    "facenet-casia": _shipped(
        (1.087, 0.015), (0.935, 0.112), (0.825, 0.304), (0.75, 0.496),
        (0.692, 0.654), (0.644, 0.776), (0.603, 0.855), (0.567, 0.907),
    ),
    "buffalo-s": _shipped(
        (1.361, 0.002), (1.289, 0.003), (1.175, 0.008), (1.117, 0.029),
        (1.067, 0.065), (1.036, 0.093), (1.007, 0.144), (0.982, 0.202),
    ),
}
# fmt: on

# What FaceNet got in version 1 of the manifest, and up to database revision 0004. They hold for press photos alone.
_FACENET_ON_LFW = (
    [(1e-3, 1.006), (1e-4, 0.912), (1e-5, 0.828), (1e-6, 0.704)],
    [(1e-1, 1.255), (1e-2, 1.114), (1e-3, 1.004), (1e-4, 0.911), (1e-5, 0.83), (1.2e-6, 0.725)],
)


def corrected(stored: Calibration) -> Calibration:
    """A table that its user measured stays as it is."""
    is_ours = [(point.pair_rate, point.distance) for point in stored.points] in _FACENET_ON_LFW
    return SHIPPED["facenet-casia"] if is_ours else stored
