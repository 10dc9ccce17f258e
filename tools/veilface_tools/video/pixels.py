"""A frame's samples, as its decoder gave them, so that a region is sealed and put back with no conversion."""

import os
import re
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from pydantic import BaseModel, Field

# Left, top, right, bottom, in pixels of the stored frame.
Region = tuple[int, int, int, int]

RGB = "bgr0"
LIMITED, FULL, BT601 = 1, 2, 6
_KEPT = r"(yuv4(20|22|44)p|gray)(10le|12le)?"
_SAME_PROPORTIONS = 1.03


class Shape(BaseModel, frozen=True):
    """The frames of one video, as they are worked on. The colour fields are FFmpeg's numbers."""

    width: int = Field(ge=1, le=16384)
    height: int = Field(ge=1, le=16384)
    format: str = Field(pattern=f"^({_KEPT}|{RGB})$")
    colorspace: int
    color_range: int

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Shape":
        name, colorspace = _plain_name(frame), frame.colorspace
        color_range = frame.color_range if name == frame.format.name else FULL
        if frame.format.is_rgb or frame.format.has_palette:
            name, colorspace, color_range = RGB, 0, FULL
        elif not re.fullmatch(_KEPT, name):
            name = "yuv444p12le" if frame.format.components[0].bits > 8 else "yuv444p"
        return cls(width=frame.width, height=frame.height, format=name, colorspace=colorspace, color_range=color_range)

    def inside(self, frame: av.VideoFrame) -> "Shape":
        """The most of this shape that the frame fills undistorted. A stretched face would escape the detector."""
        narrow, wide = sorted((self.width / frame.width, self.height / frame.height))
        if wide < narrow * _SAME_PROPORTIONS:
            return self
        width, height = (max(int(side * narrow) // 2 * 2, 1) for side in (frame.width, frame.height))
        return self.model_copy(update={"width": width, "height": height})

    def fit(self, frame: av.VideoFrame) -> av.VideoFrame:
        if (frame.width, frame.height, _plain_name(frame)) == (self.width, self.height, self.format):
            return frame
        matrix = "ITU601" if frame.format.is_rgb and self.format != RGB else None
        return frame.reformat(
            self.width, self.height, self.format, dst_colorspace=matrix, dst_color_range=self.color_range, threads=1
        )


class Canvas:
    """A copy, since a decoder goes on predicting from the frames that it gives out."""

    def __init__(self, decoded: av.VideoFrame, shape: Shape) -> None:
        self.frame = av.VideoFrame(shape.width, shape.height, shape.format)
        self.frame.colorspace, self.frame.color_range = shape.colorspace, shape.color_range
        self.frame.pts, self.frame.duration = decoded.pts, decoded.duration
        self._bits = self.frame.format.components[0].bits
        self._planes = list(self._samples(self.frame))
        if (inner := shape.inside(decoded)) == shape:
            self._copy(shape.fit(decoded))
            return
        self._copy(shape.fit(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        left, top = (shape.width - inner.width) // 4 * 2, (shape.height - inner.height) // 4 * 2
        picture = Canvas(inner.fit(decoded), inner).cut((0, 0, inner.width, inner.height))
        self.paste((left, top, left + inner.width, top + inner.height), picture)

    def rgb(self, size: tuple[int, int]) -> NDArray[np.uint8]:
        # Not the frame's own reformatter, whose threads would last as long as the frame does.
        scaled = VideoReformatter().reformat(self.frame, *size, "rgb24", interpolation="AREA", threads=1)
        return np.asarray(scaled.to_ndarray(), np.uint8)

    def cut(self, region: Region) -> bytes:
        return b"".join(part.tobytes() for part in self._parts(region))

    def paste(self, region: Region, data: bytes) -> None:
        """Raises ValueError if the bytes do not fit."""
        parts, start = list(self._parts(region)), 0
        if sum(part.nbytes for part in parts) != len(data):
            raise ValueError("these are not the bytes of that region")
        for part in parts:
            part[...] = np.frombuffer(data, part.dtype, part.size, start).reshape(part.shape)
            start += part.nbytes

    @classmethod
    def noise(cls, shape: Shape) -> "Canvas":
        """It owes nothing to what it covers. One serves a whole video: noise that moved would take all the bits."""
        canvas = cls(av.VideoFrame(shape.width, shape.height, shape.format), shape)
        for plane in canvas._planes:
            grains = np.frombuffer(os.urandom(plane.size), np.uint8).reshape(plane.shape).astype(plane.dtype)
            plane[...] = (grains // 4 + 96) << (canvas._bits - 8)
        return canvas

    def _copy(self, frame: av.VideoFrame) -> None:
        for mine, theirs in zip(self._planes, self._samples(frame), strict=True):
            mine[...] = theirs

    def _parts(self, region: Region) -> Iterator[NDArray[Any]]:
        left, top, right, bottom = region
        for plane in self._planes:
            down, across = (1 + (plane.shape[axis] < self._planes[0].shape[axis]) for axis in (0, 1))
            yield plane[top // down : -(-bottom // down), left // across : -(-right // across)]

    def _samples(self, frame: av.VideoFrame) -> Iterator[NDArray[Any]]:
        """Rows by columns by channels, for each plane."""
        channels = 4 if frame.format.name == RGB else 1
        for plane in frame.planes:
            flat = np.frombuffer(memoryview(plane), np.uint16 if self._bits > 8 else np.uint8)
            rows = flat.reshape(plane.height, -1)[:: -1 if plane.line_size < 0 else 1, : plane.width * channels]
            yield rows.reshape(plane.height, plane.width, channels)[:, :, :3]


def _plain_name(frame: av.VideoFrame) -> str:
    """A j marks the full range, which the frame also has as a field."""
    return frame.format.name.replace("yuvj", "yuv")
