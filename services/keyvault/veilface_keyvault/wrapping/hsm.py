"""A non-extractable AES key in a PKCS#11 token."""

import os
import threading
from pathlib import Path
from typing import Any

import pkcs11
from pkcs11 import Attribute, GCMParams, KeyType, Mechanism, MechanismFlag, ObjectClass

from veilface.errors import Explained
from veilface_keyvault.wrapping import CannotUnwrap

LABEL = "veilface-wrapping-1"


class HsmKey:
    """One session, and one lock around it: SoftHSM2 crashes the process when threads have a session each."""

    def __init__(self, module: Path, token: str, pin: str, *, may_create: bool) -> None:
        self._lock = threading.Lock()
        try:
            self._session = pkcs11.lib(str(module)).get_token(token_label=token).open(rw=True, user_pin=pin)
            self._key = self._find() or self._create(may_create)
        except (pkcs11.PKCS11Error, RuntimeError) as error:
            raise Explained(
                f"Cannot use the token {token!r} through {module} ({type(error).__name__}). "
                "Check the module, the token's label and its PIN."
            ) from None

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
        try:
            with self._lock:
                return bytes(self._key.decrypt(wrapped[12:], mechanism=Mechanism.AES_GCM, mechanism_param=parameters))
        except pkcs11.PKCS11Error:  # SoftHSM2 reports a wrong tag as a general error.
            raise CannotUnwrap from None

    def _find(self) -> Any:
        try:
            return self._session.get_key(ObjectClass.SECRET_KEY, KeyType.AES, label=LABEL)
        except pkcs11.NoSuchKey:
            return None

    def _create(self, allowed: bool) -> Any:
        if not allowed:
            raise Explained(
                f"There are stored keys, but the token has no key {LABEL!r}. Use the token that wrapped them."
            )
        return self._session.generate_key(
            KeyType.AES,
            256,
            label=LABEL,
            store=True,
            capabilities=MechanismFlag.ENCRYPT | MechanismFlag.DECRYPT,
            template={Attribute.PRIVATE: True, Attribute.SENSITIVE: True, Attribute.EXTRACTABLE: False},
        )
