"""Giving face models the liveness model. Each folder has its own copy, so that any one is all a deployment needs."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from veilface.errors import Explained
from veilface.models import catalogue
from veilface.models.manifest import LIVENESS, ModelFolder
from veilface_tools.models import minifasnet, sources


def copy_among(folders: Iterable[ModelFolder]) -> bytes | None:
    """The first that is as its manifest promises."""
    for folder in folders:
        with suppress(Explained):
            return folder.read(LIVENESS)
    return None


def spare_copy(*model_dirs: Path | None) -> bytes | None:
    """From these places, or the usual one. What is wrong with another model is no reason to stop."""
    for model_dir in dict.fromkeys([*model_dirs, None]):
        with suppress(Explained, OSError):
            if network := copy_among(catalogue.installed(model_dir).values()):
                return network
    return None


def from_publisher(report: Callable[[str], None], local: Path | None = None) -> bytes:
    """`local` stands in for the publisher's host. A checkpoint is read only once it has its pinned hash."""
    report("Getting the liveness model")
    with tempfile.TemporaryDirectory() as scratch:
        checkpoints = [sources.obtain(source, local, Path(scratch)).read_bytes() for source in catalogue.MINIFASNETS]
    return minifasnet.convert(checkpoints)


def install(network: bytes, folders: Iterable[ModelFolder]) -> None:
    for folder in folders:
        try:
            folder.add_liveness(network)
        except OSError as error:
            raise Explained(f"Cannot write to {folder.path}: {error.strerror}. Run this as its owner.") from None
