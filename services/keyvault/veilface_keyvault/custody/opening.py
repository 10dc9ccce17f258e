"""What a wrapping key opens. One process can have only one SoftHSM2 token open, so each is read and closed in turn."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from veilface.errors import Explained
from veilface_keyvault import keyfiles
from veilface_keyvault.settings import StoreSettings
from veilface_keyvault.signing import SigningKey, proven
from veilface_keyvault.wrapping import Keyring
from veilface_keyvault.wrapping.choice import has_own, open_own, open_wrapping_key


@dataclass(frozen=True)
class Opened:
    # By the path of each key file that opens.
    data_keys: dict[Path, bytes] = field(default_factory=dict, repr=False)
    # The public half of the token's own signing key.
    signer: bytes | None = None

    def unopened(self, folder: Path, *copies: Path) -> list[str]:
        """Its files that open neither there nor in any of the copies."""
        places = (folder, *copies)
        return [name for name in keyfiles.names_in(folder) if all(at / name not in self.data_keys for at in places)]

    def names_in(self, folder: Path) -> set[str]:
        return {name for name in keyfiles.names_in(folder) if folder / name in self.data_keys}

    def signers(self) -> set[bytes]:
        """Every key that may have signed a receipt."""
        files = [path for path in self.data_keys if path.parent.name in ("signing", "verifying")]
        return set(filter(None, [self.signer, *map(keyfiles.public_of, files)]))


def read(keyring: Keyring, *folders: Path, must_sign: bool = False) -> Opened:
    """Closes the keyring."""
    with closing(keyring):
        found = {f / name: key for f in folders for name, key in keyfiles.data_keys_in(f, keyring).items()}
        try:
            return Opened(found, proven(keyring) if isinstance(keyring, SigningKey) else None)
        except Explained:
            if must_sign:
                raise
            return Opened(found)


def read_copy(settings: StoreSettings, copy: Path, *others: Path) -> Opened:
    """A copy of a keys folder, with the wrapping key that is in it, or else with the deployment's HSM."""
    if has_own(copy):
        return read(open_own(settings, copy), copy, *others, must_sign=True)
    if settings.pkcs11_module is None:
        raise Explained("These keys are wrapped in an HSM. Set VEILFACE_PKCS11_MODULE and the rest, as for keyvault.")
    return read(open_wrapping_key(settings, has_keys=True), copy, *others)
