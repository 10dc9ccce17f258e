"""Who appears in the demo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilface.client import Embedding, Face
from veilface.errors import Explained
from veilface.faces import samples
from veilface.models.catalogue import FACENET, FACENET_DIMENSION
from veilface_tools.photo_files import people_in, photos_in
from veilface_tools.synthetic import at_distance, unit_vectors

_MOST = 8


@dataclass(frozen=True)
class Member:
    name: str
    first: Face
    second: Face
    second_is: str


@dataclass(frozen=True)
class Cast:
    about: str
    members: list[Member]
    stranger: Member


def from_portraits() -> Cast:
    member, stranger = (_member(name, [path]) for name, path in samples.portraits().items())
    return Cast("two public-domain portraits", [member], stranger)


def from_folder(folder: Path) -> Cast:
    """Name/photo.jpg, or loose photos of one person each. The last person is kept back as the stranger."""
    people = people_in(folder) or {path.stem: [path] for path in photos_in(folder)}
    if not people:
        raise Explained(f"{folder} has no photos. Lay it out as Name/photo.jpg.")
    members = [_member(name, people[name]) for name in sorted(people, key=lambda name: len(people[name]) < 2)[:_MOST]]
    stranger = members.pop() if len(members) > 1 else from_portraits().stranger
    return Cast(f"photos from {folder}", members, stranger)


def synthetic() -> Cast:
    rng = np.random.default_rng()
    people = []
    for number, vector in enumerate(unit_vectors(rng, 6, FACENET_DIMENSION), 1):
        first, second = (Embedding(each.tolist(), FACENET) for each in (vector, at_distance(rng, vector, 0.6)))
        people.append(Member(f"synthetic-{number}", first, second, "a nearby embedding"))
    *members, stranger = people
    return Cast("SYNTHETIC EMBEDDINGS, not photos: no face is detected or recognised in this run", members, stranger)


def _member(name: str, photos: list[Path]) -> Member:
    first = photos[0].read_bytes()
    if len(photos) > 1:
        return Member(name, first, photos[1].read_bytes(), "another photo")
    try:
        return Member(name, first, samples.altered(first), "an altered copy of the same photo")
    except OSError:  # Enrolment will say what is wrong with it.
        return Member(name, first, first, "the same photo")
