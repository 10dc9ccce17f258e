"""Which tracks of sound can be copied into which kind of file."""

import io
from collections.abc import Mapping, Sequence

import av

from veilface.errors import Explained


def choose(
    tracks: Sequence[av.AudioStream], container: str, suffixes: Mapping[str, str]
) -> tuple[list[av.AudioStream], list[str]]:
    """Those to keep, and words for those that no kind of file can take, such as a phone's spatial sound."""
    kept, left_out = [], []
    for number, track in enumerate(tracks, 1):
        named = f"sound track {number} of {len(tracks)}"
        named += f" ({track.codec_context.name})" if track.codec_context else ", whose format is unknown here"
        if _fits(track, container):
            kept.append(track)
        elif others := [suffix for suffix, other in suffixes.items() if _fits(track, other)]:
            raise Explained(f"This kind of file cannot hold {named}. Try {others[0]}, or give --no-audio.")
        else:
            left_out.append(named)
    if left_out and not kept:
        raise Explained(f"No kind of file can take {left_out[0]}. Convert it to AAC first, or give --no-audio.")
    return kept, left_out


def _fits(track: av.AudioStream, container: str) -> bool:
    """By trying, since a container may list a codec and then refuse to write it."""
    try:
        with av.open(io.BytesIO(), "w", container) as trial:
            trial.add_stream_from_template(track)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True
