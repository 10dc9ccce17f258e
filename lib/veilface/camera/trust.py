"""Whose certificate a camera may show over TLS. Left to itself, FFmpeg takes any, and sends it the password."""

import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from veilface.errors import Explained

_PORTS = {"rtsps": 322, "https": 443}
_UNKNOWN = "If it is your camera's, give it, or its authority's, with --trust FILE."
_OUT_OF_DATE = "Check this machine's clock, or renew the certificate."
_OTHER_NAME = "Give the name that it was made for with --certificate-name."
_OTHER_ADDRESS = f"{_OTHER_NAME} If that is an IP address in its common name only, make one for a host name."
# By OpenSSL's X509_V_ERR numbers.
_ADVICE = {9: _OUT_OF_DATE, 10: _OUT_OF_DATE, 62: _OTHER_NAME, 64: _OTHER_ADDRESS}


@dataclass(frozen=True)
class Trust:
    # Certificates to trust in place of the system's authorities.
    file: Path | None = None
    # What the certificate must name, in place of the address's host.
    name: str | None = None

    def check(self, source: str) -> None:
        if (self.file or self.name) and source.partition("://")[0] not in _PORTS:
            raise Explained("--trust and --certificate-name are only for rtsps:// and https://. No other is encrypted.")
        if self.file:
            try:
                self._context()
            except OSError:
                raise Explained(f"{self.file} cannot be read, or holds no certificate in PEM form.") from None

    def ffmpeg_options(self) -> dict[str, str]:
        options = {"tls_verify": "1", "ca_file": self._authorities(), "verifyhost": self.name}
        return {option: value for option, value in options.items() if value}

    def objection(self, address: str, seconds: float) -> str | None:
        """Why FFmpeg refused, which it tells only as an I/O error. This handshake sends nothing and decides nothing."""
        with suppress(OSError, ValueError):
            parts = urlsplit(address)
            if parts.scheme in _PORTS and parts.hostname:
                with socket.create_connection((parts.hostname, parts.port or _PORTS[parts.scheme]), seconds) as plain:
                    try:
                        self._context().wrap_socket(plain, server_hostname=self.name or parts.hostname).close()
                    except ssl.SSLCertVerificationError as error:
                        advice = _ADVICE.get(error.verify_code, _UNKNOWN)
                        return f"The camera's certificate is refused: {error.verify_message.rstrip('.')}. {advice}"
        return None

    def _authorities(self) -> str | None:
        """PyAV's GnuTLS looks for the system's only where Red Hat keeps them."""
        return str(self.file) if self.file else ssl.get_default_verify_paths().cafile

    def _context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._authorities())
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # As GnuTLS judges.
        return context
