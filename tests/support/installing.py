"""For tests that run the commands in this process, on the empty machine that the `hub` fixture makes."""

import shutil

from typer.testing import CliRunner

from veilface.models import catalogue
from veilface.models.manifest import ModelFolder
from veilface_tools.cli import app


def veilface(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def install(model_dir, model):
    return ModelFolder(shutil.copytree(model_dir / model, catalogue.home() / model))
