"""Error rates of whole searches, decided as an engine decides them."""

import numpy as np
from pydantic import BaseModel

from veilface.models.tables import Calibration
from veilface.models.thresholds import MARGIN, derive
from veilface_tools.calibration.faces import Faces
from veilface_tools.calibration.pairs import distances, slices

_MIN_DRAWS = 10
_PEOPLE_DRAWN = 10_000


class GalleryRates(BaseModel):
    people: int
    threshold: float
    # Whether the calibration reaches this size, or its last slope was carried on.
    calibrated: bool
    # Of strangers' attempts.
    false_match_rate: float
    # Of enrolled people's attempts with another photo, if there is any.
    false_non_match_rate: float | None
    wrong_person_rate: float | None


def simulate(faces: Faces, calibration: Calibration, rate: float, size: int) -> GalleryRates:
    """Random galleries of `size` people's first photos.

    Every photo tries each gallery as a stranger, with its own person taken out.
    """
    rng, owners = np.random.default_rng(size), faces.owners
    firsts, rows = np.unique(owners, return_index=True)[1], np.arange(len(owners))
    threshold = derive(calibration, rate, size)
    admitted = attempts = right = wrong = 0
    for _ in range(draws := max(_MIN_DRAWS, _PEOPLE_DRAWN // size)):
        gallery = rng.choice(firsts, size, replace=False)
        for part in slices(len(rows), size):
            apart = distances(faces.vectors[part], faces.vectors[gallery])
            own = owners[part, None] == owners[gallery]
            admitted += int(np.sum(_matches(np.where(own, 2, apart), threshold.distance)))
            genuine = own.any(axis=1) & ~np.isin(rows[part], gallery)
            matched = _matches(apart[genuine], threshold.distance)
            is_own = owners[gallery][apart[genuine].argmin(axis=1)] == owners[part][genuine]
            attempts += len(matched)
            right += int(np.sum(matched & is_own))
            wrong += int(np.sum(matched & ~is_own))
    return GalleryRates(
        people=size,
        threshold=threshold.distance,
        calibrated=threshold.calibrated,
        false_match_rate=admitted / (draws * len(rows)),
        false_non_match_rate=1 - right / attempts if attempts else None,
        wrong_person_rate=wrong / attempts if attempts else None,
    )


def _matches(apart: np.ndarray, threshold: float) -> np.ndarray:
    best, second = np.partition(apart, 1, axis=1)[:, :2].T
    matched: np.ndarray = (best <= threshold) & (second - best > MARGIN)
    return matched
