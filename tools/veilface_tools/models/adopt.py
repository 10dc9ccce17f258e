"""Make a model folder from a user's own ONNX embedder."""

from pathlib import Path

from veilface.api import MAX_DIMENSION
from veilface.errors import Explained
from veilface.faces import trial
from veilface.faces.network import Network
from veilface.models.catalogue import ALIGNED, KINDS, PUBLISHED
from veilface.models.manifest import DETECTOR_FILES, EMBEDDER, LIVENESS, ModelFolder, building
from veilface_tools.models import graphs


def adopt(embedder: Path, model: str, kind: str, donor: ModelFolder, folder: Path) -> ModelFolder:
    """The folder appears whole or not at all. It takes the detector and the liveness model of `donor`."""
    if kind not in KINDS:
        raise Explained(f"--kind is one of {', '.join(KINDS)}.")
    if model in PUBLISHED:
        raise Explained(f"The id {model} stands for other weights, whose templates would not compare. Choose another.")
    if folder.exists():
        raise Explained(f"{folder} exists already. Choose another id or --out.")
    network = graphs.prepared(embedder.read_bytes())
    dimension = Network(network, parallel=False).output_size(ALIGNED.size)
    if not 2 <= dimension <= MAX_DIMENSION:
        raise Explained(f"{embedder} gives {dimension:,} numbers, and an embedding has 2 to {MAX_DIMENSION:,}.")
    with building(folder) as partial:
        (partial / EMBEDDER).write_bytes(network)
        for name in DETECTOR_FILES[donor.manifest.detector]:
            (partial / name).write_bytes(donor.read(name))
        made = ModelFolder.create(
            partial,
            id=model,
            dimension=dimension,
            detector=donor.manifest.detector,
            crop=ALIGNED,
            normalisation=KINDS[kind],
            licence="Unknown: check the terms of the weights and of their training data.",
        )
        if donor.manifest.liveness:
            made.add_liveness(donor.read(LIVENESS))
        trial.tried(made, f"--kind {kind} is probably wrong for it. The kinds are {', '.join(KINDS)}.")
    return ModelFolder(folder)
