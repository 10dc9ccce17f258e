"""Receipts and decisions as compact JSON Web Signatures (RFC 7515, ES256), which any JOSE library can check."""

import hashlib
from typing import Protocol, cast, runtime_checkable

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.hashes import SHA256
from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import ECKey
from joserfc.util import json_b64encode, urlsafe_b64encode

from veilface.errors import Explained, Problem
from veilface_keyvault import keyfiles
from veilface_keyvault.keyfiles import KeyFolder

_DER = serialization.Encoding.DER


@runtime_checkable
class SigningKey(Protocol):
    """P-256 with SHA-256. The key is made if there is none."""

    def sign(self, message: bytes) -> bytes:
        """r and s, 32 bytes each."""

    def verifying_key(self) -> bytes:
        """A SubjectPublicKeyInfo."""


class WrappedSigningKey:
    """For a deployment with no HSM."""

    def __init__(self, folder: KeyFolder) -> None:
        self._folder = folder

    def sign(self, message: bytes) -> bytes:
        key = serialization.load_der_private_key(self._folder.unwrap(self._file()), None)
        signature = cast("ec.EllipticCurvePrivateKey", key).sign(message, ec.ECDSA(SHA256()))
        return b"".join(half.to_bytes(32) for half in utils.decode_dss_signature(signature))

    def verifying_key(self) -> bytes:
        return self._file().public[0]

    def _file(self) -> keyfiles.KeyFile:
        with keyfiles.changing:
            if not self._folder.usable():
                key = ec.generate_private_key(ec.SECP256R1())
                public = key.public_key().public_bytes(_DER, serialization.PublicFormat.SubjectPublicKeyInfo)
                secret = key.private_bytes(_DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
                self._folder.create({}, [public], secret)
            return self._folder.usable()[0]


class Signer:
    """The public half of every key that has signed is kept, so that no move or restore voids a receipt."""

    def __init__(self, key: SigningKey, verifying: KeyFolder) -> None:
        self._key = key
        self._verifying = verifying
        remember(verifying, public := proven(key))
        self.jwk = _jwk(public)

    def jwks(self) -> list[dict[str, str]]:
        """The present key first."""
        return [self.jwk, *(jwk for key in self._verifying.usable() if (jwk := _jwk(key.public[0])) != self.jwk)]

    def receipt(self, claims_json: str, *, is_decision: bool = False) -> str:
        """The type keeps one kind from being shown as the other."""
        kind = "veilface-decision+jwt" if is_decision else "veilface-receipt+jwt"
        return _signed(self._key, claims_json.encode(), typ=kind, kid=self.jwk["kid"])


def proven(key: SigningKey) -> bytes:
    """Its public half, once a signature has been checked with that."""
    try:
        public = key.verifying_key()
        jws.deserialize_compact(_signed(key, b"trial"), ECKey.import_key(public), ["ES256"])
    except (Problem, JoseError, ValueError):
        raise Explained("The token cannot sign receipts. It needs ECDSA on P-256, and an undamaged key.") from None
    return public


def remember(verifying: KeyFolder, public: bytes) -> None:
    key_id = hashlib.sha256(public).hexdigest()[:32]
    if all(key.id != key_id for key in verifying.usable()):
        verifying.create({}, [public], b"", key_id)


def _jwk(public: bytes) -> dict[str, str]:
    key = ECKey.import_key(public)
    return cast("dict[str, str]", key.as_dict(kid=key.thumbprint(), alg="ES256", use="sig"))


def _signed(key: SigningKey, payload: bytes, **header: str) -> str:
    """Put together here because joserfc signs only with a key that it holds, and an HSM's never leaves it."""
    message = json_b64encode({"alg": "ES256"} | header) + b"." + urlsafe_b64encode(payload)
    return (message + b"." + urlsafe_b64encode(key.sign(message))).decode()
