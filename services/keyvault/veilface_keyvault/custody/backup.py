"""Writing a backup of the keys, and taking one in. A restore adds keys, and never takes one away."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from veilface.errors import Explained
from veilface.files import sync, write_private
from veilface.runtime.ledger import Ledger
from veilface_keyvault import folder, keyfiles
from veilface_keyvault.custody import archive
from veilface_keyvault.custody.opening import Opened, read, read_copy
from veilface_keyvault.custody.receipts import as_lines
from veilface_keyvault.folder import steady
from veilface_keyvault.inventory import Inventory
from veilface_keyvault.settings import StoreSettings
from veilface_keyvault.witness import Witness
from veilface_keyvault.wrapping.choice import KEY_FILE, TOKEN_FOLDER, has_own, open_own, open_wrapping_key

_LEDGER, _WITNESSED = "ledger", "audit.json"


def write(settings: StoreSettings, target: Path, needed: Sequence[str]) -> None:
    """The caller has held `steady` since before it copied the data, so every key of that moment is still there."""
    live = settings.keys_dir
    if folder.is_mid_move(live):
        raise Explained("A move of the keys was cut short. Run `veilface keys move` again, or start Veilface.")
    with folder.staging(live) as staged:
        for name in (*keyfiles.names_in(live), KEY_FILE, TOKEN_FOLDER):
            _copy(live / name, staged / name)
        for name in (Ledger(settings.ledger).path.name, _WITNESSED):
            _copy(settings.ledger / name, staged / _LEDGER / name)
        archive.pack(staged, target)
    with folder.staging(live) as staged:
        opened, _ = _unpacked(settings, target, staged)
        if unopened := opened.unopened(staged):
            raise Explained(f"No backup was made. {folder.does_not_open(unopened)}")
        if missing := sorted(set(needed) - opened.names_in(staged)):
            raise Explained(
                f"No backup was made: the data is under {len(missing)} key(s) that {live} lacks, such as "
                f"{missing[0]}. Run `veilface keys restore` with an earlier backup, or else see `keys abandon`."
            )


def take_in(
    settings: StoreSettings,
    source: Path | None,
    needed: Sequence[str] = (),
    receipts: Sequence[Sequence[str]] = (),
    *,
    needs_ledger: bool = False,
) -> None:
    """Adds the backup's keys, its ledger and the receipts. With no `source`, the live keys have to do."""
    live = settings.keys_dir
    with steady(live), folder.staging(live) as staged:
        backed_up, lines = _unpacked(settings, source, staged, live) if source else (Opened(), [])
        if unopened := backed_up.unopened(staged):
            raise Explained(f"{source} is damaged, or from another HSM: {unopened[0]} does not open. Nothing changed.")
        present = _read_live(settings, may_be_broken=has_own(staged))
        if missing := set(needed) - backed_up.names_in(staged) - backed_up.names_in(live) - present.names_in(live):
            raise Explained(
                f"The data is under {len(missing)} key(s) that {f'{source} and ' * bool(source)}{live} cannot give: "
                "they were destroyed, or are damaged, or were never there. Give --keys with the keys that were "
                "backed up beside this data."
            )
        if source and not present.data_keys and (only_here := backed_up.unopened(live, staged)):
            raise Explained(
                f"{len(only_here)} key file(s) in {live}, such as {only_here[0]}, do not open and are not in {source}. "
                "If they are in an HSM, set VEILFACE_PKCS11_MODULE and the rest. If their wrapping key is lost for "
                "good, take them out of the folder. Nothing changed."
            )
        ledger, names = Ledger(settings.ledger), set(keyfiles.names_in(live))
        # A first start on a new machine makes a ledger too, which knows nothing.
        is_anothers = source and names and names.isdisjoint(keyfiles.names_in(staged))
        is_lost = is_anothers or not ledger.path.exists() or ledger.gap_marker.exists()
        if needs_ledger and is_lost:
            raise Explained(
                f"There is no whole ledger of this backup's deployment in {settings.ledger}, so people who were erased "
                "after the backup would come back. Give --ledger with its latest copy, and --receipt with any later "
                "receipts, or else --without-ledger."
            )
        lines += as_lines(receipts, backed_up.signers() | present.signers())
        if is_lost:
            write_private(ledger.gap_marker, b"")
        ledger.add_new(lines)
        if source:
            _merge(settings, staged, backed_up, present)


def _unpacked(settings: StoreSettings, source: Path, staged: Path, *others: Path) -> tuple[Opened, list[str]]:
    archive.unpack(source, staged)
    try:
        Witness(staged / _LEDGER)
        return read_copy(settings, staged, *others), list(Ledger(staged / _LEDGER).lines())
    except Explained as error:
        raise Explained(f"The copy of the keys cannot be used. {str(error).replace(f'{staged}/', '')}") from None


def _read_live(settings: StoreSettings, *, may_be_broken: bool) -> Opened:
    live = settings.keys_dir
    if not keyfiles.has_keys(live):
        return Opened()
    try:
        opened = read(open_wrapping_key(settings, has_keys=True), live)
    except Explained:
        # An HSM that does not answer is not a lost one, nor is a key that only the settings rule out.
        if settings.pkcs11_module or not may_be_broken or _opens_by_itself(settings):
            raise
        return Opened()
    if not opened.data_keys and settings.pkcs11_module and _opens_by_itself(settings):
        raise Explained(f"The keys in {live} are not in this HSM yet. Run `veilface keys move` first.")
    return opened


def _opens_by_itself(settings: StoreSettings) -> bool:
    with suppress(Explained):
        live = settings.keys_dir
        return has_own(live) and bool(read(open_own(settings, live), live).data_keys)
    return False


def _merge(settings: StoreSettings, staged: Path, backed_up: Opened, present: Opened) -> None:
    live = settings.keys_dir
    # The backup's wrapping key may open a live file that the live one no longer does.
    wanted = {
        name: place / name for place in (staged, live) for name in backed_up.names_in(place) - present.names_in(live)
    }
    replaced = [name for name in present.unopened(live) if wanted.get(name) == staged / name]
    is_broken = keyfiles.has_keys(live) and not present.data_keys
    _set_aside(live, [KEY_FILE, TOKEN_FOLDER, *replaced] if is_broken else replaced)
    if not present.data_keys:
        _start_anew(settings, staged)
    with closing(open_wrapping_key(settings, has_keys=has_own(live) and not settings.pkcs11_module)) as keyring:
        for name, path in sorted(wanted.items()):
            keyfiles.write_wrapped(path, backed_up.data_keys[path], live / name, keyring)
        if backed_up.signer:
            Inventory(live, keyring).remember_signer(backed_up.signer)
    if not (settings.ledger / _WITNESSED).exists() and (staged / _LEDGER / _WITNESSED).exists():
        write_private(settings.ledger / _WITNESSED, (staged / _LEDGER / _WITNESSED).read_bytes())


def _start_anew(settings: StoreSettings, staged: Path) -> None:
    """The folder's wrapping key opens nothing, so the backup's takes its place, where the settings allow it."""
    live = settings.keys_dir
    if settings.pkcs11_module:
        return
    (live / KEY_FILE).unlink(missing_ok=True)
    shutil.rmtree(live / TOKEN_FOLDER, ignore_errors=True)
    name = KEY_FILE if (staged / KEY_FILE).exists() else TOKEN_FOLDER
    if (settings.profile != "production") if name == KEY_FILE else settings.use_softhsm:
        (staged / name).rename(live / name)
        sync(live)


def _set_aside(live: Path, names: Sequence[str]) -> None:
    if names := [name for name in names if (live / name).exists()]:
        (live / folder.SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
        aside = Path(tempfile.mkdtemp(prefix="", dir=live / folder.SET_ASIDE))
        for name in names:
            (aside / name).parent.mkdir(mode=0o700, exist_ok=True)
            sync((live / name).rename(aside / name).parent)


def _copy(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copytree(source, target) if source.is_dir() else shutil.copy(source, target)
