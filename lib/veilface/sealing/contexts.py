"""What each kind of envelope is sealed for. One opens only in its own context, so none can pass for another."""

# No stored photo has this context, so the route for files can never open one.
FILE = b"file"


def kept_photo(person_id: str, photo_id: str) -> bytes:
    return f"photo {person_id} {photo_id}".encode()


def is_kept_photo(context: bytes) -> bool:
    return context.startswith(b"photo ")


def collected_photo(engine_id: str, person_id: str, photo_id: str) -> bytes:
    """With the ids that the engine's vendor knows."""
    return f"linked {engine_id} {person_id} {photo_id}".encode()


def video_region(video_id: str, label: bytes) -> bytes:
    """With the id that the audit log is given, so that no video is opened under another's."""
    return f"video {video_id} ".encode() + label
