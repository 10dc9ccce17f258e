"""How the shipped calibrations are made. `python -m tests.accuracy.fitting` prints them."""

import numpy as np
from scipy.stats import norm

from tests.accuracy import sets
from tests.support.models import MODELS
from veilface.models.tables import SHIPPED_RATES, Calibration, Point
from veilface_tools.calibration.pairs import MIN_ERRORS, STEPS, Pairs

RATES = np.array(SHIPPED_RATES)
# A few dozen people hide the rare look-alike, so every distance from one pair in 10,000 on is shortened by this much.
# FaceNet has no room for it: it would then miss over a fifth of the webcam's own people.
MARGINS = {"sface": 0.04, "buffalo-s": 0.04, "facenet-casia": 0}


def spread(found):
    """The distance at each rate: a normal curve through Fisher's transform of the cosines, and never beyond a count."""
    within = Pairs.of(found).different
    steps, counts = np.arange(1, len(within) - 1) / STEPS, np.diff(within)[:-1]
    scores = np.arctanh(1 - steps**2 / 2)
    mean = np.average(scores, weights=counts)
    deviation = np.sqrt(np.average((scores - mean) ** 2, weights=counts))
    fitted = np.sqrt(2 - 2 * np.tanh(mean + deviation * norm.isf(RATES)))
    counted = RATES * within[-1] >= MIN_ERRORS
    shortfall = np.where(counted, fitted - np.searchsorted(within, RATES * within[-1]) / STEPS, 0).clip(0)
    return fitted - np.maximum.accumulate(shortfall)


def worst_of(model, by_set):
    margin = MARGINS[model] * np.interp(np.log10(RATES), [-4, -1], [1, 0])
    distances = (np.min([spread(found) for found in by_set.values()], axis=0) - margin).round(3)
    pairs = Pairs.of(by_set["lfw"])
    misses = [round(float(np.divide(*pairs.false_non_matches(distance))), 3) for distance in distances]
    rows = zip(RATES, distances, misses, strict=True)
    return Calibration(source="", points=[Point(pair_rate=r, distance=d, miss_rate=m) for r, d, m in rows])


if __name__ == "__main__":
    for model in MODELS:
        table = worst_of(model, {name: sets.seen(model, name) for name in sets.FOLDERS})
        print(model, [(point.distance, point.miss_rate) for point in table.points])
