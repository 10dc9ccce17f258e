"""What auth knows of a face model. It reads manifests, never the networks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, select

from veilface.he.packing import Vectors
from veilface.models import catalogue
from veilface.models.catalogue import FACENET, FACENET_DIMENSION
from veilface.models.manifest import are_comparable, other_weights
from veilface.models.spread import default_spread
from veilface.models.tables import SHIPPED, Calibration
from veilface_auth.model.engine import engine_from
from veilface_auth.storage.reading import read_all
from veilface_auth.storage.tables import engines


@dataclass(frozen=True)
class KnownModel:
    dimension: int
    calibration: Calibration | None
    principal_axes: Vectors | None = None
    # None unless it is installed.
    fingerprints: list[str] | None = None


def known_models(model_dir: Path | None) -> dict[str, KnownModel]:
    """The first is a new engine's default. FaceNet is known even where it is not installed, and takes embeddings."""
    models = {}
    for name, folder in catalogue.installed(model_dir).items():
        manifest = folder.manifest
        axes = np.array(manifest.principal_axes) if manifest.principal_axes else None
        models[name] = KnownModel(manifest.dimension, manifest.calibration, axes, manifest.fingerprints)
    facenet = models.get(FACENET, KnownModel(FACENET_DIMENSION, SHIPPED[FACENET]))
    if facenet.principal_axes is None and facenet.dimension == FACENET_DIMENSION:
        facenet = replace(facenet, principal_axes=default_spread().axes)
    return models | {FACENET: facenet}


def bind(connection: Connection, models: Mapping[str, KnownModel]) -> None:
    """An engine that was made before its model was installed takes the first that comes, for good."""
    for name, model in models.items():
        its = engines.c.model == name, engines.c.dimension == model.dimension, engines.c.model_fingerprints.is_(None)
        if model.fingerprints:
            connection.execute(engines.update().where(*its).values(model_fingerprints=model.fingerprints))


def mismatches(connection: Connection, models: Mapping[str, KnownModel]) -> Iterator[str]:
    for row in read_all(connection, engine_from, select(engines).where(engines.c.model.in_(models))):
        engine = row.hosted()
        if not are_comparable(engine.model_fingerprints, models[engine.model].fingerprints):
            yield other_weights(engine.id, engine.model)
