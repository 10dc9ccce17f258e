"""Non-extractable keys in a PKCS#11 token: AES keys that wrap, and a P-256 key that signs."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import pkcs11
from pkcs11 import Attribute, GCMParams, KeyType, Mechanism, MechanismFlag, ObjectClass, PKCS11Error
from pkcs11.util.ec import encode_ec_public_key, encode_named_curve_parameters

from veilface.errors import Explained, Problem
from veilface_keyvault.wrapping import CannotUnwrap

log = logging.getLogger(__name__)

T = TypeVar("T")

_PREFIX = "veilface-wrapping-"
SIGNING_LABEL = "veilface-signing-1"
_SECRET = {Attribute.PRIVATE: True, Attribute.SENSITIVE: True, Attribute.EXTRACTABLE: False}
_TRIAL = b"veilface trial"


class HsmKey:
    """One session, and one lock around it: SoftHSM2 crashes the process when threads have a session each.

    A token reports a wrong tag and a lost session alike. So a trial secret, wrapped at start, tells which it was.
    """

    warnings: tuple[str, ...] = ()

    def __init__(self, module: Path, token: str, pin: str, *, may_create: bool) -> None:
        self._module, self._token, self._pin = str(module), token, pin
        self._lock = threading.RLock()
        self._pin_was_refused = False
        try:
            self._start(may_create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """A module reads its configuration when it is loaded, so only now can it serve another folder."""
        with self._lock, suppress(PKCS11Error):
            pkcs11.unload(self._module)

    def check(self) -> None:
        self._attempt(self._require_trial)

    def wrap(self, secret: bytes, context: bytes) -> bytes:
        return self._attempt(lambda: self._wrap(self._key, secret, context))

    def unwrap(self, wrapped: bytes, context: bytes) -> bytes:
        if len(wrapped) < 12 + 16:
            raise CannotUnwrap

        def with_any_generation() -> bytes | None:
            for generation in sorted(self._keys, reverse=True):
                with suppress(PKCS11Error):
                    return _decrypt(self._keys[generation], wrapped, context)
            self._require_trial()
            return None

        # Twice, so that a call which failed once does not pass for a damaged key.
        for _ in range(2):
            if (secret := self._attempt(with_any_generation)) is not None:
                return secret
        raise CannotUnwrap

    def generations(self) -> list[int]:
        with self._lock:
            return sorted(self._keys)

    def renew(self) -> None:
        self._attempt(self._renew)
        self._attempt(self._make_trial)

    def destroy(self, generation: int) -> None:
        def destroy() -> None:
            if generation in self._keys:
                self._make_trial()
                self._keys[generation].destroy()
                del self._keys[generation]
                self._flush()

        self._attempt(destroy)

    def sign(self, message: bytes) -> bytes:
        digest, half = hashlib.sha256(message).digest(), ObjectClass.PRIVATE_KEY
        return self._attempt(lambda: bytes(self._signing_key(half).sign(digest, mechanism=Mechanism.ECDSA)))

    def verifying_key(self) -> bytes:
        return self._attempt(lambda: bytes(encode_ec_public_key(self._signing_key(ObjectClass.PUBLIC_KEY))))

    @property
    def _key(self) -> Any:
        if not self._keys:
            raise pkcs11.NoSuchKey
        return self._keys[max(self._keys)]

    def _flush(self) -> None:
        """Makes a new key durable, for a token that does not."""

    def _start(self, may_create: bool) -> None:
        try:
            self._log_in()
        except (PKCS11Error, RuntimeError) as error:
            raise Explained(
                f"Cannot use the token {self._token!r} through {self._module} ({type(error).__name__}). "
                "Check the module, the token's label and its PIN."
            ) from None
        if not (self._keys or may_create):
            raise Explained(
                f"There are stored keys, but the token has no key {_PREFIX}N. Use the token that wrapped them, "
                "or bring them to this one with `veilface keys move`."
            )
        try:
            if not self._keys:
                self._renew()
            self._make_trial()
        except PKCS11Error as error:
            raise Explained(
                f"The token {self._token!r} cannot wrap keys ({type(error).__name__}). It needs AES-256-GCM with "
                "the caller's nonce, which some HSMs lack, or refuse in FIPS mode."
            ) from None

    def _log_in(self) -> None:
        try:
            token = pkcs11.lib(self._module).get_token(token_label=self._token)
            self._session = token.open(rw=True, user_pin=self._pin)
        except pkcs11.PinIncorrect:
            self._pin_was_refused = True  # A few more tries would lock the token.
            raise
        keys: list[Any] = list(self._session.get_objects({Attribute.CLASS: ObjectClass.SECRET_KEY}))
        numbers = {key.label.removeprefix(_PREFIX): key for key in keys if key.label.startswith(_PREFIX)}
        self._keys: dict[int, Any] = {int(number): key for number, key in numbers.items() if number.isdecimal()}

    def _attempt(self, work: Callable[[], T]) -> T:
        """If it fails, once more in a new session."""
        with self._lock:
            if self._pin_was_refused:
                raise Problem("unavailable", "The HSM now refuses the PIN. Correct its file, and restart keyvault.")
            with suppress(PKCS11Error):
                return work()
            try:
                with suppress(PKCS11Error):
                    pkcs11.lib(self._module).finalize()
                self._log_in()
                log.warning("the HSM failed a call, so keyvault logged in again")
                return work()
            except (PKCS11Error, RuntimeError) as error:
                detail = f"The HSM does not answer as it did ({type(error).__name__}). Check it, and the way to it."
                raise Problem("unavailable", detail) from None

    def _make_trial(self) -> None:
        self._trial = self._wrap(self._key, _TRIAL, _TRIAL), max(self._keys)

    def _require_trial(self) -> None:
        wrapped, generation = self._trial
        if generation not in self._keys or _decrypt(self._keys[generation], wrapped, _TRIAL) != _TRIAL:
            raise pkcs11.EncryptedDataInvalid

    def _wrap(self, key: Any, secret: bytes, context: bytes) -> bytes:
        """Read back, since some tokens put a nonce of their own in place of ours, and say nothing."""
        nonce = os.urandom(12)
        parameters = GCMParams(bytes(bytearray(nonce)), context)  # A copy, which the token may write to.
        wrapped = nonce + bytes(key.encrypt(secret, mechanism=Mechanism.AES_GCM, mechanism_param=parameters))
        if len(wrapped) != 12 + len(secret) + 16 or _decrypt(key, wrapped, context) != secret:
            raise pkcs11.EncryptedDataInvalid
        return wrapped

    def _renew(self) -> None:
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


def _decrypt(key: Any, wrapped: bytes, context: bytes) -> bytes:
    parameters = GCMParams(wrapped[:12], context)
    return bytes(key.decrypt(wrapped[12:], mechanism=Mechanism.AES_GCM, mechanism_param=parameters))
