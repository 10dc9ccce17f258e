"""Non-extractable keys in a PKCS#11 token: AES keys that wrap, and a P-256 key that signs."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pkcs11
from pkcs11 import Attribute, GCMParams, KeyType, Mechanism, MechanismFlag, ObjectClass
from pkcs11.util.ec import encode_ec_public_key, encode_named_curve_parameters

from veilface.errors import Explained
from veilface_keyvault.wrapping import CannotUnwrap

_PREFIX = "veilface-wrapping-"
LABEL = f"{_PREFIX}1"
SIGNING_LABEL = "veilface-signing-1"
_SECRET = {Attribute.PRIVATE: True, Attribute.SENSITIVE: True, Attribute.EXTRACTABLE: False}


class HsmKey:
    """One session, and one lock around it: SoftHSM2 crashes the process when threads have a session each."""

    def __init__(
        self, module: Path, token: str, pin: str, *, may_create: bool, flush: Callable[[], None] = lambda: None
    ) -> None:
        """`flush` makes a new key durable, for a token that does not."""
        self._lock = threading.Lock()
        self._flush = flush
        try:
            self._session = pkcs11.lib(str(module)).get_token(token_label=token).open(rw=True, user_pin=pin)
            self._keys = self._find()
            if not self._keys and may_create:
                self.renew()
        except (pkcs11.PKCS11Error, RuntimeError) as error:
            raise Explained(
                f"Cannot use the token {token!r} through {module} ({type(error).__name__}). "
                "Check the module, the token's label and its PIN."
            ) from None
        if not self._keys:
            raise Explained(
                f"There are stored keys, but the token has no key {_PREFIX}N. Use the token that wrapped them."
            )

    @property
    def warnings(self) -> list[str]:
        return []

    def wrap(self, secret: bytes, context: bytes) -> bytes:
        nonce = os.urandom(12)
        with self._lock:
            sealed = self._key.encrypt(secret, mechanism=Mechanism.AES_GCM, mechanism_param=GCMParams(nonce, context))
        return nonce + bytes(sealed)

    def unwrap(self, wrapped: bytes, context: bytes) -> bytes:
        parameters = GCMParams(wrapped[:12], context)
        with self._lock:
            for generation in sorted(self._keys, reverse=True):
                with suppress(pkcs11.PKCS11Error):  # SoftHSM2 reports a wrong tag as a general error.
                    key = self._keys[generation]
                    return bytes(key.decrypt(wrapped[12:], mechanism=Mechanism.AES_GCM, mechanism_param=parameters))
        raise CannotUnwrap

    def generations(self) -> list[int]:
        with self._lock:
            return sorted(self._keys)

    def renew(self) -> None:
        with self._lock:
            generation = max(self._keys, default=0) + 1
            key = self._session.generate_key(
                KeyType.AES,
                256,
                label=f"{_PREFIX}{generation}",
                store=True,
                capabilities=MechanismFlag.ENCRYPT | MechanismFlag.DECRYPT,
                template=_SECRET,
            )
            self._flush()
            self._keys[generation] = key

    def destroy(self, generation: int) -> None:
        with self._lock:
            if generation in self._keys:
                self._keys[generation].destroy()
                del self._keys[generation]
                self._flush()

    def sign(self, message: bytes) -> bytes:
        with self._lock:
            key = self._signing_key(ObjectClass.PRIVATE_KEY)
            return bytes(key.sign(hashlib.sha256(message).digest(), mechanism=Mechanism.ECDSA))

    def verifying_key(self) -> bytes:
        with self._lock:
            return bytes(encode_ec_public_key(self._signing_key(ObjectClass.PUBLIC_KEY)))

    @property
    def _key(self) -> Any:
        return self._keys[max(self._keys)]

    def _find(self) -> dict[int, Any]:
        keys: list[Any] = list(self._session.get_objects({Attribute.CLASS: ObjectClass.SECRET_KEY}))
        numbers = {key.label.removeprefix(_PREFIX): key for key in keys if key.label.startswith(_PREFIX)}
        return {int(number): key for number, key in numbers.items() if number.isdecimal()}

    def _signing_key(self, half: ObjectClass) -> Any:
        with suppress(pkcs11.NoSuchKey):
            return self._session.get_key(half, KeyType.EC, label=SIGNING_LABEL)
        curve = {Attribute.EC_PARAMS: encode_named_curve_parameters("secp256r1")}
        public, private = self._session.create_domain_parameters(KeyType.EC, curve, local=True).generate_keypair(
            label=SIGNING_LABEL,
            store=True,
            capabilities=MechanismFlag.SIGN | MechanismFlag.VERIFY,
            private_template=_SECRET,
        )
        self._flush()
        return public if half is ObjectClass.PUBLIC_KEY else private
