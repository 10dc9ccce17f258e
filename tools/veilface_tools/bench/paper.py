"""The baseline: one CKKS ciphertext for each template, as in Nakanishi, Narusue and Morikawa (2023).

It runs in this process, with no network, database or face detection, all of which favours it.
"""

import time

import numpy as np
import tenseal
from pydantic import BaseModel

from veilface.errors import Explained
from veilface_tools.synthetic import unit_vectors

TEMPLATES = 120
_REPEATS = 3


class Baseline(BaseModel):
    templates: int
    seconds: float

    def scaled_to(self, templates: int) -> float:
        return self.seconds * templates / self.templates


def measure(rng: np.random.Generator, dimension: int) -> Baseline:
    """The fastest of a few searches, from encrypting the probe to decrypting every distance."""
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 8192, coeff_mod_bit_sizes=[60, 40, 40, 60])
    context.global_scale = 2**40
    context.generate_galois_keys()
    templates = unit_vectors(rng, TEMPLATES, dimension)
    gallery = [tenseal.ckks_vector(context, template.tolist()) for template in templates]
    times = []
    for probe in unit_vectors(rng, _REPEATS, dimension):
        started = time.perf_counter()
        encrypted = tenseal.ckks_vector(context, probe.tolist())
        squares = [(template - encrypted).square_().sum_().decrypt()[0] for template in gallery]
        times.append(time.perf_counter() - started)
        if not np.allclose(squares, np.square(templates - probe).sum(axis=1), atol=0.01):
            raise Explained("The baseline computed wrong distances, so its time means nothing.")
    return Baseline(templates=TEMPLATES, seconds=min(times))
