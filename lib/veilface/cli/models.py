import re
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import TaskID

from veilface import api
from veilface.cli.options import ModelDir
from veilface.cli.output import err, progress, say, table
from veilface.errors import Explained
from veilface.models import catalogue
from veilface.models.manifest import FILE_NAME, ModelFolder
from veilface.models.pull import pull

app = typer.Typer(no_args_is_help=True, help="Get face models.")


@app.command("pull")
def pull_model(
    model: Annotated[str, typer.Argument(help=" or ".join(catalogue.PUBLISHED))] = catalogue.DEFAULT_MODEL,
    weights: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A local state dict, in place of the download.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to make, in place of the usual one.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that is already there.")] = False,
) -> None:
    """Download a model's weights from their publisher, and export them for serving."""
    folder = out or catalogue.home() / model
    if (folder / FILE_NAME).exists() and not force:
        say(f"{ModelFolder(folder).manifest.id} is already in {folder}. --force replaces it.")
        return
    made = pull_with_progress(model, folder, weights)
    say(f"{model} is ready in {folder}. {made.manifest.licence}")
    say(f"To use it, {'set VEILFACE_MODEL_DIR to that folder and ' if out else ''}start Veilface again.")


@app.command("add")
def add_model(
    embedder: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An ONNX file for 112 by 112 faces.")],
    model: Annotated[str, typer.Option("--id", help="What engines will call it.")],
    kind: Annotated[str, typer.Option(help="arcface, arcface-mxnet or sface.")],
    out: Annotated[Path | None, typer.Option(help="The folder to make, in place of one beside the others.")] = None,
    model_dir: ModelDir = None,
) -> None:
    """Make a model folder from your own ArcFace or SFace model. An installed model lends its face detector."""
    from veilface.models.adopt import adopt

    if not re.fullmatch(api.ENGINE_ID, model):
        raise Explained("--id is up to 64 letters, digits, `.`, `_` and `-`.")
    lender = catalogue.choose(model_dir, next(iter(catalogue.installed(model_dir)), None))
    if out is None and lender.path == model_dir:
        raise Explained(f"{model_dir} is one model's folder, with no room for another. Give --out.")
    made = adopt(embedder, model, kind, lender, out or lender.path.parent / model)
    say(f"{model}, of {made.manifest.dimension} dimensions, is in {made.path}.")
    say(f"Its engines need a threshold until you run `veilface calibrate DIR --model {model}`.")


@app.command("list")
def list_models(model_dir: ModelDir = None) -> None:
    """List the models that `veilface up` would load."""
    folders = catalogue.installed(model_dir).values()
    rows = [(f.manifest.id, f.manifest.dimension, "yes" if f.manifest.calibration else "no", f.path) for f in folders]
    table(["id", "dimension", "calibrated", "folder"], rows)


def pull_with_progress(model: str, folder: Path, weights: Path | None) -> ModelFolder:
    with progress() as bar:
        steps: dict[str, TaskID] = {}

        def report(step: str, done: int, total: int | None) -> None:
            if step not in steps:
                for finished in steps.values():
                    bar.update(finished, visible=False)
                steps[step] = bar.add_task(step, total=total)
                if bar.disable:
                    err.print(step)
            bar.update(steps[step], completed=done)

        return pull(model, folder, weights, report)
