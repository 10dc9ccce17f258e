"""Embeddings of no one, for the demo and the benchmarks."""

import numpy as np

from veilface.he.packing import Vectors


def unit_vectors(rng: np.random.Generator, count: int, dimension: int) -> Vectors:
    """Uniform on the sphere, so about 1.41 apart."""
    vectors = rng.normal(size=(count, dimension))
    units: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


def at_distance(rng: np.random.Generator, vector: Vectors, distance: float) -> Vectors:
    """A unit vector exactly this far from another."""
    away = rng.normal(size=len(vector))
    away -= (away @ vector) * vector
    cosine = 1 - distance**2 / 2
    moved: Vectors = cosine * vector + np.sqrt(1 - cosine**2) * away / np.linalg.norm(away)
    return moved
