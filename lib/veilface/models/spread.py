"""How real `facenet-casia` embeddings are spread: their mean and principal components."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from veilface.he.packing import Vectors


@dataclass(frozen=True)
class Spread:
    mean: Vectors
    deviations: Vectors
    axes: Vectors

    def sample(self, rng: np.random.Generator, count: int) -> Vectors:
        """Synthetic unit vectors with this mean and covariance. Real faces also clump, and these do not."""
        vectors = self.mean + (rng.normal(size=(count, len(self.axes))) * self.deviations) @ self.axes
        units: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return units


@cache
def default_spread() -> Spread:
    stored = json.loads(Path(__file__).with_name("facenet-casia.json").read_text())
    return Spread(*(np.array(stored[name]) for name in ("mean", "deviations", "axes")))
