"""Which wrapping key a keys folder uses. Once it has one, it never silently gets another."""

from pathlib import Path

from veilface.errors import Explained
from veilface_keyvault.settings import StoreSettings
from veilface_keyvault.wrapping import Keyring, softhsm
from veilface_keyvault.wrapping.hsm import HsmKey
from veilface_keyvault.wrapping.software import FileKey

KEY_FILE, TOKEN_FOLDER = "wrapping.key", "softhsm"


def softhsm_module(settings: StoreSettings) -> Path | None:
    return (settings.softhsm_module or softhsm.find_module()) if settings.use_softhsm else None


def open_own(settings: StoreSettings, folder: Path) -> Keyring:
    """The key file or the SoftHSM2 token that is in this folder, whatever a deployment would be allowed to use."""
    if (folder / KEY_FILE).exists():
        return FileKey(folder / KEY_FILE)
    if (module := settings.softhsm_module or softhsm.find_module()) is None:
        raise Explained("These keys are wrapped by a SoftHSM2 token. Install SoftHSM2.")
    return softhsm.open_token(module, folder / TOKEN_FOLDER, may_create=False)


def has_own(folder: Path) -> bool:
    return (folder / KEY_FILE).exists() or (folder / TOKEN_FOLDER / "pin").exists()


def open_wrapping_key(settings: StoreSettings, *, has_keys: bool) -> Keyring:
    key_file, token_folder = settings.keys_dir / KEY_FILE, settings.keys_dir / TOKEN_FOLDER
    if settings.pkcs11_module is not None:
        if settings.pkcs11_pin_file is None or not settings.pkcs11_pin_file.is_file():
            raise Explained("Set VEILFACE_PKCS11_PIN_FILE to a file that holds the token's user PIN.")
        pin = settings.pkcs11_pin_file.read_text().strip()
        return HsmKey(settings.pkcs11_module, settings.pkcs11_token, pin, may_create=not has_keys)
    module = softhsm_module(settings)
    if settings.profile == "production" and (module is None or (key_file.exists() and has_keys)):
        raise Explained(
            "The production profile keeps the wrapping key in an HSM, never in a file. "
            "Set VEILFACE_PKCS11_MODULE, or install SoftHSM2. `veilface keys move` brings existing keys there."
        )
    if key_file.exists() and (has_keys or module is None):
        return FileKey(key_file)
    if has_keys and not has_own(settings.keys_dir):
        raise Explained(
            "There are stored keys, but no wrapping key in their folder. If it is in an HSM, set "
            "VEILFACE_PKCS11_MODULE. If it is lost, run `veilface keys restore` with a backup."
        )
    if module is not None:
        key_file.unlink(missing_ok=True)  # It has wrapped nothing yet.
        return softhsm.open_token(module, token_folder, may_create=not has_keys)
    if has_keys:
        raise Explained("The stored keys are wrapped by a SoftHSM2 token. Install SoftHSM2, and do not turn it off.")
    return FileKey(key_file)
