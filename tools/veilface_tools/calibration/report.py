"""All that a calibration finds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from pydantic import BaseModel

from veilface.errors import Explained
from veilface.models.tables import Calibration
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE, derive
from veilface_tools.calibration.faces import Faces
from veilface_tools.calibration.galleries import GalleryRates, simulate
from veilface_tools.calibration.pairs import Pairs

_SIZES = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000)
_AXES = 32


class PairRates(BaseModel):
    """Counts, since a rate alone would hide how little it may rest on."""

    distance: float
    false_matches: int
    different_pairs: int
    false_non_matches: int
    same_pairs: int

    @classmethod
    def at(cls, pairs: Pairs, distance: float) -> "PairRates":
        counts = (*pairs.false_matches(distance), *pairs.false_non_matches(distance))
        return cls(**dict(zip(cls.model_fields, (distance, *counts), strict=True)))


class Group(BaseModel):
    name: str
    people: int
    # At the threshold of verify, among pairs from this group.
    rates: PairRates


class Suspect(BaseModel):
    distance: float
    photos: tuple[str, str]


class Report(BaseModel):
    model: str
    people: int
    photos: int
    refused: dict[str, int]
    calibration: Calibration
    pairs: list[PairRates]
    # Thresholds from some of the people, tried on the others.
    held_out_people: int
    false_match_rate: float
    galleries: list[GalleryRates]
    groups: list[Group]
    # The nearest pairs under different names. A wrong label among them lowers every threshold.
    suspects: list[Suspect]


def measure(
    model: str, faces: Faces, refused: Mapping[str, int], groups: Mapping[str, Sequence[str]]
) -> tuple[Report, dict[str, Pairs]]:
    """Also the pairs of each group, and under "", everyone's."""
    pairs = Pairs.of(faces)
    calibration = pairs.calibration(f"All pairs of {len(faces.vectors):,} photos of {faces.people:,} people")
    if not pairs.same[-1]:
        raise Explained("Nobody has two usable photos, so misses cannot be measured. Add second photos.")
    fitted, held_out = faces.split()
    galleries = []
    with suppress(Explained):  # Too few people to split.
        trial = Pairs.of(fitted).calibration("")
        galleries = [simulate(held_out, trial, DEFAULT_FALSE_MATCH_RATE, n) for n in _SIZES if n < held_out.people]
    verify = derive(calibration, DEFAULT_FALSE_MATCH_RATE, 1).distance
    members = {name: faces.of(people) for name, people in groups.items()}
    by_group = {name: Pairs.of(group) for name, group in members.items()}
    report = Report(
        model=model,
        people=faces.people,
        photos=len(faces.vectors),
        refused=dict(refused),
        calibration=calibration,
        pairs=[PairRates.at(pairs, point.distance) for point in calibration.points],
        held_out_people=held_out.people,
        false_match_rate=DEFAULT_FALSE_MATCH_RATE,
        galleries=galleries,
        groups=[Group(name=n, people=members[n].people, rates=PairRates.at(p, verify)) for n, p in by_group.items()],
        suspects=[Suspect(distance=round(d, 3), photos=(faces.paths[a], faces.paths[b])) for d, a, b in pairs.nearest],
    )
    return report, {"": pairs} | by_group


def principal_axes(faces: Faces) -> list[list[float]] | None:
    """From one photo of each person. None for so few people that the axes would be their faces."""
    firsts = faces.vectors[np.unique(faces.owners, return_index=True)[1]].astype(np.float64)
    if len(firsts) < 10 * _AXES:
        return None
    axes: list[list[float]] = np.linalg.eigh(np.cov(firsts.T)).eigenvectors.T[::-1][:_AXES].round(5).tolist()
    return axes
