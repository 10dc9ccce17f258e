import os
import shutil

import jwt
import pkcs11
import pytest
from pkcs11 import Attribute

from veilface.errors import Explained, Problem
from veilface_keyvault.inventory import Inventory
from veilface_keyvault.settings import KeyvaultSettings
from veilface_keyvault.signing import SigningKey
from veilface_keyvault.wrapping import CannotUnwrap
from veilface_keyvault.wrapping.choice import open_wrapping_key
from veilface_keyvault.wrapping.hsm import HsmKey
from veilface_keyvault.wrapping.software import FileKey

NO_SOFTHSM = {"use_softhsm": False}


def opened(folder, *, has_keys=False, **settings):
    return open_wrapping_key(KeyvaultSettings(tls_dir="/", port=1, keys_dir=folder, **settings), has_keys=has_keys)


@pytest.fixture(params=["hsm", "file"])
def wrapping_key(request, tmp_path):
    if request.param == "hsm":
        request.getfixturevalue("softhsm")
    return opened(tmp_path, **(NO_SOFTHSM if request.param == "file" else {}))


def test_a_secret_opens_only_unchanged_and_in_its_context(wrapping_key):
    secret = os.urandom(32)
    wrapped = wrapping_key.wrap(secret, b"context")
    assert wrapping_key.unwrap(wrapped, b"context") == secret
    assert secret not in wrapped
    assert wrapping_key.wrap(secret, b"context") != wrapped
    with pytest.raises(CannotUnwrap):
        wrapping_key.unwrap(wrapped, b"another")
    for index in range(len(wrapped)):
        with pytest.raises(CannotUnwrap):
            wrapping_key.unwrap(wrapped[:index] + bytes([wrapped[index] ^ 1]) + wrapped[index + 1 :], b"context")


def test_the_hsm_will_not_give_its_key_up(softhsm, tmp_path):
    key = opened(tmp_path)._key
    assert key[Attribute.NEVER_EXTRACTABLE]
    with pytest.raises(pkcs11.AttributeSensitive):
        key[Attribute.VALUE]


@pytest.mark.parametrize("name", ["plain", "a #2 = b"])
def test_the_token_outlives_a_restart_and_a_move(softhsm, tmp_path, name):
    wrapped = opened(tmp_path / "first").wrap(b"secret", b"context")
    pkcs11.unload(str(softhsm))
    moved = (tmp_path / "first").rename(tmp_path / name)
    assert opened(moved, has_keys=True).unwrap(wrapped, b"context") == b"secret"


def test_a_prepared_token_is_used_through_its_settings(softhsm, tmp_path):
    wrapped = opened(tmp_path).wrap(b"secret", b"context")
    pkcs11.unload(str(softhsm))
    (tmp_path / "wrong").write_text("wrong")
    with pytest.raises(Explained, match="PinIncorrect"):
        opened(tmp_path / "elsewhere", pkcs11_module=softhsm, pkcs11_pin_file=tmp_path / "wrong")
    key = opened(tmp_path / "elsewhere", pkcs11_module=softhsm, pkcs11_pin_file=tmp_path / "softhsm" / "pin")
    assert key.unwrap(wrapped, b"context") == b"secret"


def test_without_softhsm_the_key_is_a_private_file_with_a_warning(tmp_path):
    assert "not in an HSM" in opened(tmp_path, **NO_SOFTHSM).warnings[0]
    assert (tmp_path / "wrapping.key").stat().st_mode & 0o777 == 0o600


def test_installing_softhsm_later_strands_no_key(softhsm, tmp_path):
    opened(tmp_path, **NO_SOFTHSM)
    assert isinstance(opened(tmp_path, has_keys=True), FileKey)
    assert isinstance(opened(tmp_path, has_keys=False), HsmKey)


def test_a_lost_wrapping_key_is_never_replaced_silently(softhsm, tmp_path):
    opened(tmp_path)
    with pytest.raises(Explained, match="Install SoftHSM2"):
        opened(tmp_path, has_keys=True, **NO_SOFTHSM)
    pkcs11.unload(str(softhsm))
    shutil.rmtree(tmp_path / "softhsm")
    with pytest.raises(Explained, match="keys restore"):
        opened(tmp_path, has_keys=True)


def test_a_renewal_that_is_cut_short_strands_no_key_and_the_old_generation_then_opens_nothing(wrapping_key, tmp_path):
    inventory = Inventory(tmp_path, wrapping_key)
    key_id = inventory.renew("records")
    before = inventory.records.get(key_id)
    secret = inventory.records.unwrap(before)
    wrapping_key.renew()
    with pytest.raises(Problem, match="in use"):
        inventory.destroy("wrapping", "wrapping-2")
    inventory.destroy("wrapping", "wrapping-1")
    assert wrapping_key.generations() == [2]
    assert inventory.records.unwrap(inventory.records.get(key_id)) == secret
    with pytest.raises(Problem, match="cannot be unwrapped"):
        inventory.records.unwrap(before)


def test_a_receipt_is_signed_where_the_wrapping_key_is(wrapping_key, tmp_path):
    in_hsm = isinstance(wrapping_key, SigningKey)
    signer = Inventory(tmp_path, wrapping_key).signer()
    assert jwt.decode(signer.receipt('{"state": "purged"}'), jwt.PyJWK(signer.jwk)) == {"state": "purged"}
    assert in_hsm == isinstance(wrapping_key, HsmKey)
    if in_hsm:
        assert wrapping_key._signing_key(pkcs11.ObjectClass.PRIVATE_KEY)[Attribute.NEVER_EXTRACTABLE]


def test_the_production_profile_refuses_a_key_file(tmp_path):
    with pytest.raises(Explained, match="never in a file"):
        opened(tmp_path, profile="production", **NO_SOFTHSM)
