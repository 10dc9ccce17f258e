import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from veilface import api
from veilface.errors import Explained
from veilface.models import catalogue
from veilface.models.manifest import FILE_NAME, ModelFolder
from veilface_tools.cli.options import ModelDir
from veilface_tools.cli.output import say, table, warn

app = typer.Typer(name="models", no_args_is_help=True, help="Get face models.")

_WHICH = f"{', '.join(catalogue.PUBLISHED)}. With none, {' and '.join(catalogue.DEFAULTS)}, or whichever can be had."
_WHICH += " Each comes with the liveness model, which `liveness` adds to, or repairs in, every installed one."
_WITHOUT_LIVENESS = (
    "Going on without the liveness model. Until you have it, photos get a 503 at every engine whose `liveness` is not "
    "`off`. Run `veilface models pull liveness`, with `--from DIR` if you fetch its two files yourself."
)


@app.command("pull")
def pull_model(
    model: Annotated[str | None, typer.Argument(help=_WHICH)] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", exists=True, file_okay=False, help="A folder of the publisher's files. No download."),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="FaceNet's checkpoint, under any name.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to make, in place of the usual one.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that is already there.")] = False,
    accept_licence: Annotated[
        bool, typer.Option("--accept-licence", "--accept-license", help="For weights that are only for research.")
    ] = False,
    accept_hash: Annotated[
        list[str] | None, typer.Option(metavar="SHA256", help="Take this in place of a second-hand pinned hash.")
    ] = None,
    model_dir: Annotated[
        Path | None, typer.Option(envvar="VEILFACE_MODEL_DIR", help="The installed models, for `liveness`.")
    ] = None,
) -> None:
    """Get a model from its publisher, a mirror (HF_ENDPOINT) or a folder, and make it ready to serve."""
    from veilface_tools.models import liveness
    from veilface_tools.models.pull import pull

    if model == "liveness" and not weights:
        _pull_liveness(out or model_dir, source, force)
        return
    if weights:
        model = model or catalogue.FACENET
        if (
            source
            or model == "liveness"
            or (model in catalogue.PUBLISHED and not catalogue.PUBLISHED[model].identities)
        ):
            raise Explained("--weights is for FaceNet alone. For the others, give their files' folder with --from.")
    if model is None and out and (out / FILE_NAME).exists():
        model = ModelFolder(out).manifest.id
    root = out or catalogue.home()
    folders = {model: out or root / model} if model else {name: root / name for name in catalogue.DEFAULTS}
    hashes, failures = [given.lower() for given in accept_hash or ()], 0
    get = partial(pull, local=weights or source, accept_licence=accept_licence, accepted_hashes=hashes, overwrite=force)
    spare = liveness.spare_copy(out, model_dir)  # First, since --force may replace the only folder that has it.
    for name, folder in folders.items():
        if (folder / FILE_NAME).exists() and not force:
            if (present := ModelFolder(folder).manifest.id) != name:
                raise Explained(f"{folder} holds {present}. Choose another --out, or replace it with --force.")
            say(f"{name} is already in {folder}. --force replaces it.")
            continue
        try:
            made = get(name, folder, warn)
        except Explained as error:
            if (failures := failures + 1) == len(folders):
                raise
            warn(*str(error).split("\n"), f"Going on without {name}.")
            continue
        say(f"{name} is ready in {folder}. {made.manifest.licence}")
        say(f"To use it, {f'set VEILFACE_MODEL_DIR to {out} and ' if out else ''}start Veilface again.")
        _advise_if_uncalibrated(made)
    ready = [ModelFolder(folder) for folder in folders.values() if (folder / FILE_NAME).exists()]
    if lacking := [folder for folder in ready if not liveness.copy_among([folder])]:
        try:
            _add_liveness(spare or liveness.from_publisher(warn, source), lacking)
        except Explained as error:
            warn(*str(error).split("\n"), _WITHOUT_LIVENESS)


@app.command("add")
def add_model(
    embedder: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An ONNX file for 112 by 112 faces.")],
    model: Annotated[str, typer.Option("--id", help="What engines will call it.")],
    kind: Annotated[str, typer.Option(help="arcface, arcface-mxnet or sface.")],
    out: Annotated[Path | None, typer.Option(help="The folder to make, in place of one beside the others.")] = None,
    model_dir: ModelDir = None,
) -> None:
    """Make a model folder from your own ArcFace or SFace model. The default model lends the other networks."""
    from veilface_tools.models.adopt import adopt

    if not re.fullmatch(api.ENGINE_ID, model):
        raise Explained("--id is up to 64 letters, digits, `.`, `_` and `-`.")
    donor = next(iter(catalogue.required(model_dir).values()))
    if out is None and donor.path == model_dir:
        raise Explained(f"{model_dir} is one model's folder, with no room for another. Give --out.")
    made = adopt(embedder, model, kind, donor, out or donor.path.parent / model)
    say(f"{model}, of {made.manifest.dimension} dimensions, is in {made.path}.")
    _advise_if_uncalibrated(made)


@app.command()
def revert(model: str, model_dir: ModelDir = None) -> None:
    """Go back to the table that a model had before the last `veilface calibrate`."""
    folder = catalogue.installed(model_dir).get(model)
    if folder is None or not folder.manifest.earlier_calibrations:
        raise Explained(f"There is no installed model {model} that has an earlier table.")
    *earlier, last = folder.manifest.earlier_calibrations
    folder.rewrite(calibration=last, earlier_calibrations=earlier)
    say(f"{model} has this table again, for engines that are made after a restart: {last.source}.")


@app.command("list")
def list_models(model_dir: ModelDir = None) -> None:
    """List the models that `veilface up` would load. The first is the default."""
    from veilface_tools.models.liveness import copy_among

    rows, folders = [], catalogue.installed(model_dir)
    for name, folder in folders.items():
        manifest = folder.manifest
        calibrated = "yes" if manifest.calibration else "no"
        liveness = "yes" if copy_among([folder]) else "damaged" if manifest.liveness else "no"
        rows.append([name, manifest.detector, manifest.dimension, calibrated, liveness, folder.path])
    table(["id", "detector", "dimension", "calibrated", "liveness", "folder"], rows)
    if not all(copy_among([folder]) for folder in folders.values()):
        warn("`veilface models pull liveness` adds or repairs the liveness model.")


def _pull_liveness(model_dir: Path | None, source: Path | None, force: bool) -> None:
    from veilface_tools.models import liveness

    folders = catalogue.required(model_dir).values()
    if lacking := [folder for folder in folders if force or not liveness.copy_among([folder])]:
        spare = None if force else liveness.spare_copy(model_dir)
        _add_liveness(spare or liveness.from_publisher(warn, source), lacking)
    else:
        say("Every installed model has the liveness model already. --force replaces it.")


def _add_liveness(network: bytes, folders: list[ModelFolder]) -> None:
    from veilface_tools.models.liveness import install

    install(network, folders)
    names = ", ".join(folder.manifest.id for folder in folders)
    say(f"The liveness model is ready beside {names}, from Veilface's next start. MiniFASNet: Apache-2.0.")


def _advise_if_uncalibrated(folder: ModelFolder) -> None:
    if folder.manifest.calibration is None:
        say(f"Its engines need a threshold until you run `veilface calibrate DIR --model {folder.manifest.id}`.")
