"""One service's process, and its log."""

import json
import logging
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from typing import IO

from veilface.runtime.service import GRACE_SECONDS
from veilface_tools.embedded.deployment import Deployment

_LOG_BYTES = 16 << 20


class Child:
    def __init__(self, name: str, deployment: Deployment) -> None:
        self.name = name
        self.started = time.monotonic()
        self._log = RotatingFileHandler(deployment.data.log(name), maxBytes=_LOG_BYTES, backupCount=3, encoding="utf-8")
        self._last_lines: deque[str] = deque(maxlen=200)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"veilface_{name.replace('-', '')}"],
            env=deployment.environments[name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[deployment.lock],
            # Ctrl-C reaches only the supervisor, which stops the services in order.
            start_new_session=True,
        )
        self._copier = threading.Thread(target=self._copy_log, args=[self.process.stdout], daemon=True)
        self._copier.start()

    def stop(self) -> None:
        with self.process, closing(self._log):
            self.process.terminate()
            try:
                self.process.wait(2 * GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                self.process.kill()
            self._copier.join()

    def last_words(self) -> str:
        """After `stop`: its fatal message if it left one, or else the end of its log."""
        for line in reversed(self._last_lines):
            with suppress(ValueError, TypeError, KeyError):
                if (entry := json.loads(line))["level"] == "critical":
                    return f"{entry['message']}\n{entry.get('exception', '')}".strip()
        return "\n".join(self._last_lines)

    def _copy_log(self, output: IO[bytes]) -> None:
        for raw in output:
            line = raw.decode(errors="replace").rstrip()
            self._last_lines.append(line)
            self._log.emit(logging.makeLogRecord({"msg": line}))
