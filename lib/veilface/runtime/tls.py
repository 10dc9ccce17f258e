"""A service's certificate, which names it to the others."""

import logging
import ssl
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from cryptography import x509

from veilface.errors import Explained

log = logging.getLogger(__name__)

# Files, what they last held, and what to do when that changes.
_followed: dict[Callable[[], object], tuple[list[Path], list[bytes]]] = {}


def follow(files: list[Path], reload: Callable[[], object]) -> Callable[[], object]:
    """Gives the function that stops following."""
    _followed[reload] = files, [file.read_bytes() for file in files]
    return lambda: _followed.pop(reload, None)


def reload_renewed() -> None:
    """Open connections go on. Whatever cannot be loaded yet, such as half of a new pair, is tried again."""
    for reload, (files, before) in list(_followed.items()):
        try:
            if (now := [file.read_bytes() for file in files]) != before:
                reload()
                before[:] = now
                log.info("a renewed certificate is in use")
        except OSError as error:
            log.warning("a renewed certificate cannot be used yet: %s", type(error).__name__)


def load_pair(context: ssl.SSLContext, certificate: Path, key: Path) -> None:
    """Tried on another context first: OpenSSL would keep half of a pair that does not fit."""
    for target in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), context):
        target.load_cert_chain(certificate, key, password="")


def public_context(folder: Path) -> ssl.SSLContext:
    """For edge's own HTTPS, from files that are named as Let's Encrypt names them."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    files = [folder / "fullchain.pem", folder / "privkey.pem"]
    try:
        load_pair(context, *files)
    except OSError as error:
        cause = "they do not belong together" if isinstance(error, ssl.SSLError) else error.strerror
        raise Explained(f"Cannot serve HTTPS with {files[0]} and {files[1]}: {cause}.") from None
    follow(files, lambda: load_pair(context, *files))
    return context


def expiry(certificate: Path) -> datetime:
    return x509.load_pem_x509_certificates(certificate.read_bytes())[0].not_valid_after_utc


class Identity:
    """A folder of three PEM files. The certificate's only DNS name is the service's name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.authority = folder / "ca.pem"
        self.key = folder / "key.pem"
        self.certificate = folder / "certificate.pem"
        self.files = [self.authority, self.key, self.certificate]

    def read(self) -> list[bytes]:
        """The contents of `files`, once they are seen to fit together."""
        load_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.certificate, self.key)
        return [file.read_bytes() for file in self.files]

    def client_context(self) -> ssl.SSLContext:
        return self._context(ssl.Purpose.SERVER_AUTH)

    def server_context(self) -> ssl.SSLContext:
        return self._context(ssl.Purpose.CLIENT_AUTH)

    def _context(self, purpose: ssl.Purpose) -> ssl.SSLContext:
        context = ssl.create_default_context(purpose, cafile=self.authority)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.verify_mode = ssl.CERT_REQUIRED

        def load() -> None:
            load_pair(context, self.certificate, self.key)
            context.load_verify_locations(self.authority)

        load()
        follow(self.files, load)
        return context
