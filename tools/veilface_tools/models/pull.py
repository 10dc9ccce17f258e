"""Make a model folder from the publisher's weights. No service imports this."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from veilface.errors import Explained, Quoting
from veilface.faces import trial
from veilface.faces.network import Network
from veilface.models import tables
from veilface.models.catalogue import PUBLISHED, YUNET
from veilface.models.manifest import DETECTOR_FILES, EMBEDDER, ModelFolder, building, file_hash
from veilface_tools.models import graphs, sources

# facenet-pytorch 2.6 pins an old torch, and torch 2.16 refuses the format of its MTCNN checkpoints.
EXPORT_PACKAGES = ("facenet-pytorch==2.5.3", "torch==2.14.1", "torchvision==0.29.1", "onnx==1.24.0")


def pull(
    model: str,
    folder: Path,
    report: Callable[[str], None],
    *,
    local: Path | None = None,
    accept_licence: bool = False,
    accepted_hashes: Collection[str] = (),
    overwrite: bool = False,
) -> ModelFolder:
    """The folder appears whole or not at all. `local` stands in for the publisher's host."""
    if (published := PUBLISHED.get(model)) is None:
        raise Explained(f"There is no such model to pull. Choose from {', '.join(PUBLISHED)}.")
    if published.non_commercial and not accept_licence:
        raise Explained(
            f"The weights of {model} are for non-commercial research only. "
            f"If that is your use, run `veilface models pull {model} --accept-licence`."
        )
    with building(folder, overwrite=overwrite) as partial:
        files = []
        # First, so that an unreachable host does not cost a torch installation.
        for source in (published.weights, *[YUNET] * (published.detector == "yunet")):
            report(f"Getting {source.name}")
            files.append(sources.obtain(source, local, partial.parent, accepted_hashes))
        if published.detector == "yunet":
            _convert(model, files[0], files[1], partial)
        else:
            report("Installing torch in a throw-away environment, to export FaceNet (minutes, and up to 6 GB)")
            with export_environment(folder.parent) as python:
                export(python, model, files[0], partial)
    return ModelFolder(folder)


@contextmanager
def export_environment(parent: Path) -> Iterator[Path]:
    """A Python that has torch. It goes beside the models, because /tmp is often too small for it."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=parent) as scratch:
        python = Path(scratch).absolute() / "bin" / "python"
        _run("make a virtual environment", [sys.executable, "-m", "venv", scratch])
        install: list[str | Path] = [python, "-m", "pip", "install", "--no-compile", *EXPORT_PACKAGES]
        _run("install torch", install, TMPDIR=str(Path(scratch).absolute()))
        yield python


def export(python: Path, model: str, weights: Path, folder: Path) -> None:
    script = Path(__file__).with_name("export.py")
    _run("export the model", [python, "-I", script, weights, str(PUBLISHED[model].identities), folder])
    _describe(model, folder, {PUBLISHED[model].weights.name: file_hash(weights)})


def _convert(model: str, weights: Path, yunet: Path, folder: Path) -> None:
    (folder / EMBEDDER).write_bytes(graphs.prepared(weights.read_bytes()))
    (folder / DETECTOR_FILES["yunet"][0]).write_bytes(graphs.for_any_size(graphs.prepared(yunet.read_bytes())))
    _describe(model, folder, {PUBLISHED[model].weights.name: file_hash(weights), YUNET.name: file_hash(yunet)})


def _describe(model: str, folder: Path, hashes: dict[str, str]) -> None:
    published = PUBLISHED[model]
    made = ModelFolder.create(
        folder,
        hashes,
        id=model,
        dimension=Network((folder / EMBEDDER).read_bytes(), parallel=False).output_size(published.crop.size),
        calibration=tables.SHIPPED.get(model),
        **{name: getattr(published, name) for name in ("detector", "crop", "normalisation", "licence")},
    )
    trial.tried(made)


def _run(goal: str, command: list[str | Path], **variables: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
    if done.returncode:
        tail = "\n".join((done.stderr or done.stdout).strip().splitlines()[-5:])
        raise Quoting(f"Could not {goal}:\n{tail}")
