"""Reading a webcam, a file or a camera's stream on a thread of its own, and keeping only the newest frame."""

import errno
import re
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import av
from av.container import InputContainer

from veilface.camera import frames
from veilface.camera.trust import Trust
from veilface.errors import Explained

_STREAMS = ("rtsp://", "rtsps://", "http://", "https://")
_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# Waiting mends none of these. A camera that is starting refuses connections, says nothing, or answers 503.
_MISTAKES = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError, av.error.HTTPNotFoundError, PermissionError)
_OF_A_STREAM = "Check that the address is of Motion JPEG, and not of a page, a playlist or a single picture."
_PATIENCE_SECONDS = 10
# A longer gap in a file's times is skipped.
_GAP_SECONDS = 5


class Capture:
    """A file plays at its own speed. A webcam or a stream that fails is opened again, until it works."""

    def __init__(self, source: str, report: Callable[[str], None], trust: Trust, *, loop: bool = False) -> None:
        source = _SCHEME.sub(lambda scheme: scheme[0].lower(), source)
        if _SCHEME.match(source) and not source.startswith(_STREAMS):
            raise Explained(f"An address must start with one of {', '.join(_STREAMS)}. Give a file by its path.")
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
        complaint = None
        try:
            while not self._stopping.is_set():
                try:
                    self._play()
                except av.FFmpegError as error:
                    cause, is_mistake = self._cause(error)
                    if not self._is_live or (is_mistake and not self.count):
                        raise Explained(cause) from None
                    if complaint != (complaint := (cause, self.count)):
                        self._report(f"{cause} Still trying to open it.")
                    self._stopping.wait(1)
                    continue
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

    def _cause(self, error: av.FFmpegError) -> tuple[str, bool]:
        """And whether waiting is of no use. Never with the source itself: a stream's address may hold a password."""
        if error.errno == errno.EIO and (objection := self._trust.objection(self._source, _PATIENCE_SECONDS)):
            return objection, True
        is_no_stream = error.errno in (errno.EINVAL, errno.EIO) or isinstance(error, av.InvalidDataError)
        if self._source.startswith("http") and is_no_stream:
            return f"The source cannot be read: {error.strerror}. {_OF_A_STREAM}", False
        return f"The source cannot be read: {frames.cause(error)}.", isinstance(error, _MISTAKES)

    def _play(self) -> None:
        with self._open() as container:
            origin = None
            decoded = container.decode(frames.bounded(container.streams.video[0])) if container.streams.video else ()
            for index, frame in enumerate(decoded):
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
        source, driver, options = self._source, None, dict(frames.BOUNDED)
        if source.startswith(_STREAMS):
            # For a plain address too, which can redirect to an encrypted one. No proxy is to learn the password.
            options |= {"rtsp_transport": "tcp", "http_proxy": ""} | self._trust.ffmpeg_options()
            if source.startswith("http"):
                # It would study five seconds before it gave a frame, and fetch a playlist's parts unverified.
                options |= {"analyzeduration": "100000", "format_whitelist": "mpjpeg,mjpeg,jpeg_pipe,mpegts"}
        elif self._is_live:
            driver = "avfoundation" if sys.platform == "darwin" else "v4l2"
            options |= {"video_size": "640x480", "framerate": "30"}
        else:
            source = f"file:{Path(source).absolute()}"
        patience = _PATIENCE_SECONDS if self._is_live and not driver else None
        return av.open(source, "r", driver, options, metadata_errors="ignore", timeout=patience)
