"""The secrets of a Compose deployment: a folder for each service, with only what that service may have.

The authority's key stays in a folder of its own, so that certificates can be short-lived and renewed while all runs.
"""

import secrets
from datetime import datetime, timedelta
from pathlib import Path
from typing import cast

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from veilface.files import replacing, write_private
from veilface.runtime.tls import Identity, expiry
from veilface_tools.embedded.certificates import AUTHORITY, issue, new_key
from veilface_tools.embedded.deployment import SERVICES

LIFETIME = timedelta(days=90)
RENEW_WITHIN = timedelta(days=30)
_AUTHORITY_LIFETIME = timedelta(days=10 * 365)


def provision(root: Path, now: datetime) -> list[str]:
    """Makes whatever is missing, and changes no password. Gives the services whose certificates are new."""
    for name in ("postgres", "redis", "grafana"):
        own = root / name / "password"
        password = own.read_bytes() if own.exists() else secrets.token_hex(32).encode()
        _keep(own, password, for_other_user=True)
        if name != "grafana":
            _keep(root / "auth" / f"{name}.password", password)
        if name == "redis":
            _keep(root / name / "redis.conf", b'save ""\nrequirepass ' + password + b"\n", for_other_user=True)
    authority = Identity(root / "authority")
    signer = _key(authority.key)
    # A key stays through renewals, so old certificates stay good, and no reader can see half of a pair.
    if _is_due(authority.certificate, now + _AUTHORITY_LIFETIME / 2):
        write_private(authority.certificate, issue(AUTHORITY, signer, signer, now, _AUTHORITY_LIFETIME))
    renewed = []
    for name in SERVICES:
        identity, trusted = Identity(root / name), authority.certificate.read_bytes()
        whole = all(file.exists() for file in identity.files) and identity.authority.read_bytes() == trusted
        if not whole or _is_due(identity.certificate, now):
            write_private(identity.certificate, issue(name, _key(identity.key), signer, now, LIFETIME))
            _keep(identity.authority, trusted)
            renewed.append(name)
    return renewed


def _is_due(certificate: Path, now: datetime) -> bool:
    return not certificate.exists() or expiry(certificate) < now + RENEW_WITHIN


def _key(path: Path) -> ec.EllipticCurvePrivateKey:
    if not path.exists():
        return new_key(path)
    return cast("ec.EllipticCurvePrivateKey", load_pem_private_key(path.read_bytes(), None))


def _keep(path: Path, content: bytes, *, for_other_user: bool = False) -> None:
    """A folder is mounted only by its own service, which may run as a user of its image's choosing."""
    if not path.exists() or path.read_bytes() != content:
        with replacing(path) as partial:
            partial.write_bytes(content)
            partial.chmod(0o644 if for_other_user else 0o600)
