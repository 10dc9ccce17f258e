"""Finding a photo by the path that a table gives."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path


def locate(folder: Path, written: str, listing: Callable[[Path], dict[str, Path]]) -> Path:
    """As the machine that wrote the table may have meant it: with backslashes, and in any case or Unicode form."""
    for part in Path(written.replace("\\", "/").replace("\0", "\ufffd")).parts:
        folder = folder / part if os.path.lexists(folder / part) else listing(folder).get(_folded(part), folder / part)
    return folder


def listing_of(folder: Path) -> dict[str, Path]:
    """Without the names that two files share, since a guess could enrol the wrong face."""
    try:
        entries = list(folder.iterdir())
    except OSError:
        return {}
    counts = Counter(_folded(entry.name) for entry in entries)
    return {_folded(entry.name): entry for entry in entries if counts[_folded(entry.name)] == 1}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
