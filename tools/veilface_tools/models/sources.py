"""Getting a publisher's file, from its host, a mirror or a folder, and holding it to its pinned hash."""

import logging
import os
import sys
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pooch
import requests

from veilface.errors import Explained, Quoting
from veilface.models.catalogue import Source
from veilface.models.manifest import file_hash

_HUB = "https://huggingface.co"
_SECONDS = (5, 30)  # To connect, and for each piece.
_RETRIES = 1
# Several times the largest model in the catalogue.
_MAX_MEMBER_BYTES = 1 << 30


def obtain(source: Source, local: Path | None, scratch: Path, accepted: Collection[str] = ()) -> Path:
    """`local` is the file, or a folder that has it. `accepted` are hashes to take in place of a second-hand one."""
    path = _find(source, local) if local else _download(source, scratch)
    if source.member and path.suffix.lower() == ".zip":
        path = _unpack(path, source.member, scratch)
    found = file_hash(path)
    if found == source.sha256 or (source.second_hand and found in accepted):
        return path
    advice = "The copy is damaged, or is not the publisher's. Fetch it again, or from another mirror."
    if source.second_hand:
        advice = (
            "The pinned hash is as other projects record it, and has not been checked against the publisher's file. "
            f"If you are sure that this file is the publisher's, run the command again with --accept-hash {found}"
        )
    raise Quoting(
        f"{source.name} does not have the pinned SHA-256, so nothing was installed.\n"
        f"  pinned: {source.sha256}\n  found:  {found}\n{advice}"
    )


def _find(source: Source, local: Path) -> Path:
    if not local.is_dir():
        return local
    names = dict.fromkeys((source.name, source.download_name))
    for name in names:
        for path in (*local.glob(name), *local.glob(f"*/{name}")):
            return path
    raise Explained(f"{local} has no {' or '.join(names)}. Its publisher has it at {source.address.format(hub=_HUB)}")


def _download(source: Source, scratch: Path) -> Path:
    url, name = source.address.format(hub=(os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")), source.download_name
    pooch.get_logger().setLevel(logging.WARNING)  # It would print the address, with a mirror's password.
    files = pooch.create(scratch, "", registry={name: None}, urls={name: url}, retry_if_failed=_RETRIES)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 16, timeout=_SECONDS)
    try:
        return Path(files.fetch(name, downloader=downloader))
    except requests.HTTPError as error:
        cause = f"it answered {error.response.status_code}" if error.response is not None else "it refused"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the download was interrupted"
    except requests.exceptions.SSLError:
        cause = "its certificate is not trusted (REQUESTS_CA_BUNDLE can name an authority of your own)"
    except (requests.ConnectionError, requests.Timeout):
        cause = "it does not answer"
    except (requests.RequestException, ValueError):
        cause = "that is no usable https:// address"
    mirror = ", set HF_ENDPOINT to a mirror" if source.address.startswith("{hub}") else ""
    raise Explained(
        f"Cannot get {name} from {urlsplit(url).hostname or 'HF_ENDPOINT'}: {cause}. Try again{mirror}, or fetch "
        f"{source.address.format(hub=_HUB)} elsewhere and give its folder to `veilface models pull` with --from. "
        "VEILFACE_MODEL_DIR can name a ready model folder."
    )


def _unpack(archive: Path, member: str, scratch: Path) -> Path:
    try:
        with zipfile.ZipFile(archive) as opened:
            for entry in opened.infolist():
                if PurePosixPath(entry.filename).name == member and entry.file_size <= _MAX_MEMBER_BYTES:
                    return Path(opened.extract(entry, scratch / "unpacked"))
    except (zipfile.BadZipFile, zlib.error):
        raise Explained(f"{archive.name} is damaged or cut short. Fetch it again.") from None
    raise Explained(f"{archive.name} does not hold the publisher's {member}. Fetch it again.")
