"""The largest frame of video that is decoded. FFmpeg would take any that a header states, even just to open a file."""

import errno

import av
from av.video.stream import VideoStream

from veilface.errors import Explained

# 8K is 7,680 by 4,320, and a cinema's 8,192.
MAX_SIDE, _MAX_PIXELS = 8192, 8192 * 4400
# For `av.open`, and for a decoder.
BOUNDED = {"max_pixels": str(_MAX_PIXELS)}


def cause(error: av.FFmpegError) -> str:
    """A decoder says no more than this of a frame that is over its limit."""
    advice = f", as for frames of over {_MAX_PIXELS // 10**6} megapixels" if error.errno == errno.EINVAL else ""
    return f"{error.strerror}{advice}"


def require_bounded(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > _MAX_PIXELS:
        raise Explained(
            f"The video's frames are {width:,} by {height:,}. They may be at most {MAX_SIDE:,} pixels a side, "
            f"and {_MAX_PIXELS // 10**6} megapixels. Scale it down first."
        )


def bounded(stream: VideoStream) -> VideoStream:
    """Also against a frame further on that is larger than the first."""
    if stream.codec_context is None:
        raise Explained("The video is in a format that cannot be decoded here. Convert it to H.264.")
    require_bounded(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.options = dict(BOUNDED)
    return stream
