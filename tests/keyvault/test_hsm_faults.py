"""SoftHSM2, made to behave as hardware does on a bad day."""

import ctypes
import os
import threading

import pkcs11
import pytest
from pkcs11 import GCMParams

from tests.support.stack import eventually
from veilface.errors import Explained, Problem
from veilface.runtime.service import Life
from veilface_keyvault import __main__ as keyvault
from veilface_keyvault.inventory import Inventory
from veilface_keyvault.settings import StoreSettings
from veilface_keyvault.wrapping import hsm as hsm_module
from veilface_keyvault.wrapping.choice import open_wrapping_key
from veilface_keyvault.wrapping.hsm import HsmKey


def opened(folder):
    return open_wrapping_key(StoreSettings(keys_dir=folder), has_keys=False)


@pytest.fixture
def hsm(softhsm, tmp_path):
    return opened(tmp_path)


def drop_session(module, hsm):
    assert ctypes.CDLL(str(module)).C_CloseAllSessions(ctypes.c_ulong(hsm._session.token.slot.slot_id)) == 0


def test_after_a_dropped_session_every_call_logs_in_again(softhsm, hsm, tmp_path):
    inventory = Inventory(tmp_path, hsm)
    key, signer = inventory.records.get(inventory.renew("records")), inventory.signer()
    for call in (
        lambda: inventory.records.unwrap(key),
        lambda: signer.receipt("{}"),
        lambda: inventory.renew("records"),
    ):
        drop_session(softhsm, hsm)
        assert call()


def test_while_the_hsm_is_away_no_key_is_called_damaged_and_keyvault_is_not_ready(softhsm, hsm, tmp_path, monkeypatch):
    inventory, life = Inventory(tmp_path, hsm), Life()
    inventory.make_essentials()
    monkeypatch.setattr(keyvault, "_CHECK_SECONDS", 0.02)
    follower = threading.Thread(target=keyvault._follow_readiness, args=(hsm, life))
    follower.start()
    try:
        eventually(life.ready.is_set)
        with hsm._lock:
            drop_session(softhsm, hsm)
            away = (tmp_path / "softhsm/tokens").rename(tmp_path / "away")
        eventually(lambda: not life.ready.is_set())
        for call in (inventory.status, Inventory(tmp_path, hsm).make_essentials):
            with pytest.raises(Problem, match="HSM does not answer"):
                call()
        away.rename(tmp_path / "softhsm/tokens")
        eventually(life.ready.is_set)
    finally:
        life.stopping.set()
        follower.join()
    assert (len(inventory.status().key_ids), inventory.status().damaged_files) == (9, [])


def test_a_call_that_fails_once_does_not_pass_for_a_damaged_key(hsm, monkeypatch):
    wrapped, faults, decrypt = hsm.wrap(b"secret", b"context"), [pkcs11.DeviceError], hsm_module._decrypt

    def failing_once(*arguments):
        if faults:
            raise faults.pop()
        return decrypt(*arguments)

    monkeypatch.setattr(hsm_module, "_decrypt", failing_once)
    assert (hsm.unwrap(wrapped, b"context"), faults) == (b"secret", [])


def test_a_pin_that_is_refused_is_not_tried_until_the_token_locks(softhsm, hsm, monkeypatch):
    logins, log_in = [], hsm._log_in
    monkeypatch.setattr(hsm, "_log_in", lambda: logins.append(1) or log_in())
    hsm._pin = "changed since"
    drop_session(softhsm, hsm)
    for _ in range(3):
        with pytest.raises(Problem, match=r"PinIncorrect|refuses the PIN"):
            hsm.check()
    assert len(logins) == 1


def with_own_nonce(key, secret, mechanism, mechanism_param):
    return key.encrypt(secret, mechanism=mechanism, mechanism_param=GCMParams(os.urandom(12), b"veilface trial"))


def with_nonce_appended(key, secret, **options):
    return key.encrypt(secret, **options) + os.urandom(16)


def without_gcm(key, secret, **options):
    raise pkcs11.MechanismInvalid


@pytest.mark.parametrize("encrypt", [with_own_nonce, with_nonce_appended, without_gcm])
def test_a_token_that_could_not_read_its_keys_back_is_refused_at_start_and_writes_none(
    hsm, tmp_path, monkeypatch, encrypt
):
    class Quirky:
        def __init__(self, key):
            self.decrypt, self.encrypt = key.decrypt, lambda secret, **options: encrypt(key, secret, **options)

    real = HsmKey._key.fget
    monkeypatch.setattr(HsmKey, "_key", property(lambda self: Quirky(real(self))))
    with pytest.raises(Problem, match="HSM"):
        Inventory(tmp_path, hsm).renew("records")
    assert not list(tmp_path.glob("records/*"))
    hsm.close()
    with pytest.raises(Explained, match="needs AES-256-GCM with the caller's nonce"):
        opened(tmp_path)
