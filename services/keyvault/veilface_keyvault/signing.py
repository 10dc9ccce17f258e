"""Erasure receipts as compact JSON Web Signatures (RFC 7515, ES256), which any JOSE library can check."""

import base64
import hashlib
import json
from functools import cached_property
from typing import Protocol, cast, runtime_checkable

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.hashes import SHA256

from veilface_keyvault import keyfiles
from veilface_keyvault.keyfiles import KeyFolder

_DER = serialization.Encoding.DER


@runtime_checkable
class SigningKey(Protocol):
    """P-256 with SHA-256. The key is made when first needed."""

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
            if not self._folder.ids():
                key = ec.generate_private_key(ec.SECP256R1())
                public = key.public_key().public_bytes(_DER, serialization.PublicFormat.SubjectPublicKeyInfo)
                secret = key.private_bytes(_DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
                self._folder.create({}, [public], secret)
            return self._folder.get(self._folder.ids()[0])


class Signer:
    def __init__(self, key: SigningKey) -> None:
        self._key = key

    @cached_property
    def jwk(self) -> dict[str, str]:
        public = cast("ec.EllipticCurvePublicKey", serialization.load_der_public_key(self._key.verifying_key()))
        point = public.public_numbers()
        members = {"crv": "P-256", "kty": "EC", "x": _text(point.x.to_bytes(32)), "y": _text(point.y.to_bytes(32))}
        thumbprint = hashlib.sha256(_compact(members)).digest()  # RFC 7638
        return members | {"kid": _text(thumbprint), "alg": "ES256", "use": "sig"}

    def receipt(self, claims_json: str) -> str:
        header = {"alg": "ES256", "typ": "veilface-receipt+jwt", "kid": self.jwk["kid"]}
        signed = f"{_text(_compact(header))}.{_text(claims_json.encode())}"
        return f"{signed}.{_text(self._key.sign(signed.encode()))}"


def _compact(document: dict[str, str]) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
