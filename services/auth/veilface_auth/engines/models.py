"""What auth knows of a face model. It reads manifests, never the networks."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from veilface.ckks.packing import Vectors
from veilface.models import catalogue
from veilface.models.manifest import Calibration
from veilface.models.spread import default_spread


@dataclass(frozen=True)
class KnownModel:
    dimension: int
    calibration: Calibration | None
    principal_axes: Vectors | None = None


def known_models(model_dir: Path | None) -> dict[str, KnownModel]:
    """The first is a new engine's default. The catalogue's default is known even before it is installed."""
    installed = catalogue.installed(model_dir)
    models = {}
    for name in sorted(installed, key=lambda name: name != catalogue.DEFAULT_MODEL):
        manifest = installed[name].manifest
        axes = np.array(manifest.principal_axes) if manifest.principal_axes else None
        models[name] = KnownModel(manifest.dimension, manifest.calibration, axes)
    default = models.get(
        catalogue.DEFAULT_MODEL, KnownModel(catalogue.DEFAULT_DIMENSION, catalogue.DEFAULT_CALIBRATION)
    )
    if default.principal_axes is None and default.dimension == catalogue.DEFAULT_DIMENSION:
        default = replace(default, principal_axes=default_spread().axes)
    return models | {catalogue.DEFAULT_MODEL: default}
