"""What the process that commands are forked from does once, in place of each of them. Only it imports this."""

import gc
from functools import cache

import httpcore  # noqa: F401  (httpx leaves it until the first client.)
import pytest  # noqa: F401
import typer

import veilface_tools.backups
import veilface_tools.video.sealing  # noqa: F401
from veilface_tools.cli import app

typer.main.get_command = cache(typer.main.get_command)
typer.main.get_command(app)
gc.freeze()  # A collection would write to every object, and so copy every page.
