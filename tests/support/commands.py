"""Running `veilface` as a process forked from one that has done the importing, which is most of a command's cost."""

import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from subprocess import CompletedProcess

from veilface_tools.cli import main

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.support.preloaded"])


def run_forked(arguments, folder, variables):
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = _forks.Process(target=_become_the_command, args=(arguments, folder, variables, outputs))
        process.start()
        process.join()
        return CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))


def _become_the_command(arguments, folder, variables, outputs):
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    sys.argv = ["veilface", *arguments]
    main()
