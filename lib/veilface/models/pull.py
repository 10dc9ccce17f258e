"""Make a model folder from the publisher's weights. No service imports this."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import getproxies

import httpx

from veilface.errors import Explained
from veilface.models.catalogue import PUBLISHED
from veilface.models.manifest import FILE_NAME, NETWORKS, Crop, Manifest, ModelFolder, Normalisation

# facenet-pytorch 2.6 pins an old torch, and torch 2.16 refuses the format of its MTCNN checkpoints.
EXPORT_PACKAGES = ("facenet-pytorch==2.5.3", "torch==2.14.1", "torchvision==0.29.1", "onnx==1.24.0")

# The best of those that docs/accuracy.md lists. The calibration holds for this margin alone.
CROP = Crop(size=160, margin=0.1)

_CONNECT_SECONDS = 3

Report = Callable[[str, int, int | None], None]  # The step, and bytes done out of how many.


class HostUnreachable(Explained):
    def __init__(self, url: str, cause: str) -> None:
        super().__init__(
            f"Cannot get the model from {httpx.URL(url).host} ({cause}). Fetch {url} elsewhere and run "
            "`veilface models pull --weights FILE`, or set VEILFACE_MODEL_DIR to a ready model folder."
        )


def pull(model: str, folder: Path, weights: Path | None, report: Report) -> ModelFolder:
    if model not in PUBLISHED:
        raise Explained(f"There is no such model to pull. Choose from {', '.join(PUBLISHED)}.")
    _check_replaceable(folder)
    with tempfile.TemporaryDirectory(prefix="veilface-weights-") as scratch:
        if weights is None:  # First, so that an unreachable host does not cost a torch installation.
            weights = Path(scratch, "weights.pt")
            download(PUBLISHED[model].url, weights, report)
        report("Installing torch in a throw-away environment (minutes, and up to 6 GB)", 0, None)
        with export_environment(folder.parent) as python:
            report("Exporting to ONNX", 0, None)
            return export(python, model, weights, folder)


def download(url: str, path: Path, report: Report) -> None:
    _resolve(url)
    try:
        timeout = httpx.Timeout(30, connect=_CONNECT_SECONDS)
        with httpx.stream("GET", url, follow_redirects=True, timeout=timeout) as reply, path.open("wb") as file:
            if not reply.is_success:
                raise HostUnreachable(url, f"it answered {reply.status_code}")
            total = int(reply.headers.get("Content-Length", 0)) or None
            for chunk in reply.iter_bytes(1 << 20):
                file.write(chunk)
                report("Downloading the weights", reply.num_bytes_downloaded, total)
    except httpx.HTTPError as error:
        raise HostUnreachable(url, type(error).__name__) from None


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


def export(python: Path, model: str, weights: Path, folder: Path) -> ModelFolder:
    """The folder appears whole or not at all."""
    published = PUBLISHED[model]
    _check_replaceable(folder)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        partial = Path(scratch, "model")
        partial.mkdir()
        script = Path(__file__).with_name("export.py")
        printed = _run("export the model", [python, "-I", script, weights, str(published.identities), partial])
        manifest = Manifest(
            version=1,
            id=model,
            dimension=int(printed.split()[-1]),
            crop=CROP,
            normalisation=Normalisation(mean=127.5, scale=128),
            files={name: hashlib.sha256((partial / name).read_bytes()).hexdigest() for name in NETWORKS},
            licence=f"Code: MIT. Trained on {published.training_data}; check its terms before any commercial use.",
            calibration=published.calibration,
        )
        (partial / FILE_NAME).write_text(manifest.model_dump_json(indent=2) + "\n")
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    return ModelFolder(folder)


def _check_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and {p.name for p in folder.iterdir()} <= {FILE_NAME, *NETWORKS}):
        raise Explained(f"{folder} holds other files than a model's. Choose a new or empty folder.")


def _resolve(url: str) -> None:
    """A resolver with no network can block for a minute, and no socket time-out covers it."""
    if "https" in getproxies() or "all" in getproxies():
        return
    found = threading.Event()

    def look_up() -> None:
        with suppress(OSError):
            socket.getaddrinfo(httpx.URL(url).host, None)
            found.set()

    thread = threading.Thread(target=look_up, daemon=True)
    thread.start()
    thread.join(_CONNECT_SECONDS)
    if not found.is_set():
        raise HostUnreachable(url, "its name does not resolve")


def _run(goal: str, command: list[str | Path], **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
    if done.returncode:
        tail = "\n".join((done.stderr or done.stdout).strip().splitlines()[-5:])
        raise Explained(f"Could not {goal}:\n{tail}")
    return done.stdout
