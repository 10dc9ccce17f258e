"""What auth knows of a face model. It reads manifests, never the networks."""

from dataclasses import dataclass
from pathlib import Path

from veilface.models import catalogue
from veilface.models.manifest import Calibration


@dataclass(frozen=True)
class KnownModel:
    dimension: int
    calibration: Calibration | None


def known_models(model_dir: Path | None) -> dict[str, KnownModel]:
    """The first is a new engine's default. The catalogue's default is known even before it is installed."""
    installed = catalogue.installed(model_dir)
    models = {
        name: KnownModel(installed[name].manifest.dimension, installed[name].manifest.calibration)
        for name in sorted(installed, key=lambda name: name != catalogue.DEFAULT_MODEL)
    }
    models.setdefault(catalogue.DEFAULT_MODEL, KnownModel(catalogue.DEFAULT_DIMENSION, catalogue.DEFAULT_CALIBRATION))
    return models
