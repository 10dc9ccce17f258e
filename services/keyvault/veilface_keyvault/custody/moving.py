"""Moving every key to another token. Until the last step the old one opens them all, and from then on the new one."""

from contextlib import closing

from veilface.errors import Explained
from veilface_keyvault import folder, keyfiles
from veilface_keyvault.custody.opening import read
from veilface_keyvault.folder import steady
from veilface_keyvault.inventory import Inventory
from veilface_keyvault.settings import StoreSettings
from veilface_keyvault.wrapping.choice import KEY_FILE, has_own, open_own, open_wrapping_key, softhsm_module


def move(settings: StoreSettings, source: StoreSettings | None) -> int:
    """To the token that `settings` name, from that of `source` or else the folder's own. Gives how many moved."""
    live = settings.keys_dir
    if not keyfiles.has_keys(live):
        raise Explained(f"There are no keys in {live}. Name the data folder with --data.")
    if settings.pkcs11_module is None and softhsm_module(settings) is None:
        raise Explained("There is no HSM to move to. Set VEILFACE_PKCS11_MODULE, or install SoftHSM2.")
    with steady(live), folder.staging(live) as staged:
        if _is_there(settings):
            return 0
        if source is None and not has_own(live):
            raise Explained("The keys are wrapped in another HSM. Name it with --from-module and --from-pin-file.")
        old = read(open_wrapping_key(source, has_keys=True) if source else open_own(settings, live), live)
        if unopened := old.unopened(live):
            raise Explained(f"Nothing was moved. {folder.does_not_open(unopened)}")
        there = settings.model_copy(update={"keys_dir": staged})
        with closing(open_wrapping_key(there, has_keys=False)) as keyring:
            for path, data_key in old.data_keys.items():
                keyfiles.write_wrapped(path, data_key, staged / path.relative_to(live), keyring)
            inventory = Inventory(staged, keyring)
            if old.signer:
                inventory.remember_signer(old.signer)
            inventory.signer()  # A token that cannot sign is found out now.
        # In a new session, which shows that the token has kept its key.
        if read(open_wrapping_key(there, has_keys=True), staged).unopened(staged):
            raise Explained("Nothing was moved: the new token does not open what it wrapped.")
        folder.replace_with(staged)
    return len(old.data_keys)


def _is_there(settings: StoreSettings) -> bool:
    live = settings.keys_dir
    if settings.pkcs11_module is None:
        return has_own(live) and not (live / KEY_FILE).exists()
    return bool(read(open_wrapping_key(settings, has_keys=False), live).data_keys)
