"""Prints what pyproject.toml requires, so that an image can install it in a layer of its own.

python requirements.py build | run | EXTRA
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())
groups = {"build": project["build-system"]["requires"], "run": project["project"]["dependencies"]}
print("\n".join((groups | project["project"]["optional-dependencies"])[sys.argv[1]]))
