"""Trying a model on two people. Fed the wrong way, a network gives no error: it only finds that everyone is alike."""

import numpy as np

from veilface.errors import Explained, Problem
from veilface.faces import samples
from veilface.faces.finding import find
from veilface.faces.model import FaceModel
from veilface.models.manifest import FILE_NAME, ModelFolder
from veilface.runtime.timing import Stopwatch

# Sound models put these two 1.27 to 1.41 apart, and models of the wrong kind under 0.5.
_STRANGERS = 1.0
# A person's altered portrait lies at about a quarter of that.
_OWN_SHARE = 0.55


def tried(folder: ModelFolder, advice: str | None = None) -> FaceModel:
    """The model, unless it fails to tell the two portraits apart, or to know one of them again."""
    model, (one, other) = FaceModel(folder), (path.read_bytes() for path in samples.portraits().values())
    advice = advice or f"Correct `normalisation` and `crop` in {folder.path / FILE_NAME}, or remove that folder."
    try:
        first, again, second = (
            model.template(find(model.detector, photo, Stopwatch())) for photo in (one, samples.altered(one), other)
        )
    except Problem:
        raise Explained(f"The detector of {folder.manifest.id} finds no face in a plain portrait. {advice}") from None
    own, strangers = float(np.linalg.norm(first - again)), float(np.linalg.norm(first - second))
    # A model whose distances are all short is sound if it was measured to be so.
    table = folder.manifest.calibration
    if strangers < min(_STRANGERS, table.points[0].distance if table else 2) or own > _OWN_SHARE * strangers:
        raise Explained(
            f"The model {folder.manifest.id} cannot tell people apart: it puts two strangers {strangers:.2f} from each "
            f"other, and two pictures of one person {own:.2f}. {advice}"
        )
    return model
