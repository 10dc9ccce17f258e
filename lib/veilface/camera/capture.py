"""Reading a webcam, a file or an RTSP stream on a thread of its own, and keeping only the newest frame."""

import errno
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import av
from av.container import InputContainer

from veilface.camera.trust import Trust
from veilface.errors import Explained

_STREAMS = ("rtsp://", "rtsps://")
_PATIENCE_SECONDS = 10
# A longer gap in a file's times is skipped.
_GAP_SECONDS = 5


class Capture:
    """A file plays at its own speed. A webcam or a stream that fails is opened again, if it has ever worked."""

    def __init__(self, source: str, report: Callable[[str], None], trust: Trust, *, loop: bool = False) -> None:
        trust.check(source)
        self._source = f"/dev/video{source}" if source.isdecimal() and sys.platform == "linux" else source
        self._is_live = source.isdecimal() or source.startswith((*_STREAMS, "/dev/video"))
        self._loop, self._report, self._trust = loop, report, trust
        self._changed = threading.Condition()
        self._newest: tuple[av.VideoFrame, float] | None = None
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.count = 0
        self.has_ended = False

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(1)

    def take(self, seconds: float) -> tuple[av.VideoFrame, float] | None:
        """A frame that was not taken before, with when it came. Raises EOFError after a file's last."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self.has_ended, seconds)
            newest, self._newest = self._newest, None
            if newest is None and self.has_ended:
                raise self._failure or EOFError
        return newest

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                try:
                    self._play()
                except av.FFmpegError as error:
                    if not (self._is_live and self.count):
                        raise Explained(self._cause(error)) from None
                    self._report(f"{self._cause(error)} Opening the source again.")
                if not self.count:
                    raise Explained("The source has no video.")
                if not (self._is_live or self._loop):
                    break
                self._stopping.wait(1 if self._is_live else 0)
        except Exception as error:
            self._failure = error
        with self._changed:
            self.has_ended = True
            self._changed.notify_all()

    def _cause(self, error: av.FFmpegError) -> str:
        """Never with the source itself: a stream's address may hold a password."""
        objection = self._trust.objection(self._source, _PATIENCE_SECONDS) if error.errno == errno.EIO else None
        return objection or f"The source cannot be read: {error.strerror}."

    def _play(self) -> None:
        with self._open() as container:
            origin = None
            frames = container.decode(video=0) if container.streams.video else iter(())
            for index, frame in enumerate(frames):
                moment = index / 25 if frame.time is None else frame.time
                if origin is None or abs(origin + moment - time.monotonic()) > _GAP_SECONDS:
                    origin = time.monotonic() - moment
                if self._stopping.wait(0 if self._is_live else origin + moment - time.monotonic()):
                    return
                with self._changed:
                    self._newest, self.count = (frame, time.monotonic()), self.count + 1
                    self._changed.notify_all()
        self._stopping.wait(0.04)  # The last frame's own time, without which a looped photo would spin.

    def _open(self) -> InputContainer:
        if self._source.startswith(_STREAMS):
            # For rtsp:// too, which can redirect to rtsps://.
            options = {"rtsp_transport": "tcp"} | self._trust.ffmpeg_options()
            return av.open(self._source, options=options, timeout=_PATIENCE_SECONDS)
        if self._is_live:
            driver = "avfoundation" if sys.platform == "darwin" else "v4l2"
            return av.open(self._source, format=driver, options={"video_size": "640x480", "framerate": "30"})
        return av.open(f"file:{Path(self._source).absolute()}")
