"""Build the test-only model folder, with facenet-pytorch's own answers beside it.

    python -m tests.support.build_models FOLDER

It takes the same path as `veilface models pull`, but its weights are a third party's copy: see facenet_weights.py.
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import photos
from veilface.models import catalogue, manifest, pull
from veilface.models.catalogue import DEFAULT_MODEL

HERE = Path(__file__).parent


def reference_folder(model_folder):
    return model_folder.with_name(model_folder.name + "-reference")


def recipe():
    """Changes when anything that shapes the result does."""
    modules = [Path(module.__file__) for module in (catalogue, manifest, pull)]
    sources = [*modules, modules[0].with_name("export.py"), HERE / "facenet_weights.py", HERE / "facenet_reference.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def build(folder):
    reference = reference_folder(folder)
    stamp, scenes = reference / "recipe", photos.reference_scenes()
    # Scenes from the test data come and go with it. More of them than needed is no reason to rebuild.
    known = stamp.read_text().splitlines() if stamp.exists() else []
    if {recipe(), *scenes} <= set(known) and (folder / manifest.FILE_NAME).exists():
        return
    print("Building the test model with torch in a throw-away environment: a few minutes and 6 GB, this once.")
    reference.mkdir(parents=True, exist_ok=True)
    with pull.export_environment(folder.parent) as python, tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for scene, image in scenes.items():
            image.save(scratch / f"{scene}.png")
        subprocess.run([python, "-I", HERE / "facenet_weights.py", scratch / "folded.pt"], check=True)
        subprocess.run([python, "-I", HERE / "facenet_reference.py", scratch, reference / "answers.npz"], check=True)
        pull.export(python, DEFAULT_MODEL, scratch / "unfolded.pt", reference / "from-publisher-shape")
        pull.export(python, DEFAULT_MODEL, scratch / "folded.pt", folder)
    stamp.write_text("\n".join([recipe(), *scenes]))


if __name__ == "__main__":
    build(Path(sys.argv[1]))
