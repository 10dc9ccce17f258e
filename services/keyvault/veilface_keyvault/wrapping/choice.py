"""Which wrapping key a keys folder uses. Once it has one, it never silently gets another."""

from veilface.errors import Explained
from veilface_keyvault.settings import KeyvaultSettings
from veilface_keyvault.wrapping import Keyring, softhsm
from veilface_keyvault.wrapping.hsm import HsmKey
from veilface_keyvault.wrapping.software import FileKey


def open_wrapping_key(settings: KeyvaultSettings, *, has_keys: bool) -> Keyring:
    key_file, token_folder = settings.keys_dir / "wrapping.key", settings.keys_dir / "softhsm"
    if settings.pkcs11_module is not None:
        if settings.pkcs11_pin_file is None or not settings.pkcs11_pin_file.is_file():
            raise Explained("Set VEILFACE_PKCS11_PIN_FILE to a file that holds the token's user PIN.")
        pin = settings.pkcs11_pin_file.read_text().strip()
        return HsmKey(settings.pkcs11_module, settings.pkcs11_token, pin, may_create=not has_keys)
    module = (settings.softhsm_module or softhsm.find_module()) if settings.use_softhsm else None
    if settings.profile == "production" and (module is None or (key_file.exists() and has_keys)):
        raise Explained(
            "The production profile keeps the wrapping key in an HSM, never in a file. "
            "Set VEILFACE_PKCS11_MODULE, or install SoftHSM2, and start with an empty keys folder."
        )
    if key_file.exists() and (has_keys or module is None):
        return FileKey(key_file)
    if module is not None:
        key_file.unlink(missing_ok=True)  # It has wrapped nothing yet.
        return softhsm.open_token(module, token_folder, may_create=not has_keys)
    if has_keys:
        raise Explained(
            "The stored keys were wrapped in an HSM or by a key file, and neither is here. "
            f"Install SoftHSM2, or restore {key_file}."
        )
    return FileKey(key_file)
