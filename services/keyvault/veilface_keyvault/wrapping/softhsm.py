"""A SoftHSM2 token of keyvault's own, made on first start. The folder with its PIN is as good as the key."""

import ctypes
import os
import secrets
import shutil
from pathlib import Path

from veilface.errors import Explained
from veilface.files import sync, write_private
from veilface_keyvault.wrapping.hsm import HsmKey

TOKEN = "veilface"  # noqa: S105 (a label)

_PLACES = (
    "/usr/lib/softhsm/libsofthsm2.so",
    "/usr/lib64/pkcs11/libsofthsm2.so",
    "/usr/lib/pkcs11/libsofthsm2.so",
    "/usr/local/lib/softhsm/libsofthsm2.so",
    "/opt/homebrew/lib/softhsm/libsofthsm2.so",
)
_CONFIGURATION = "SOFTHSM2_CONF"
_SERIAL_READ_WRITE = 4 | 2  # CKF_SERIAL_SESSION | CKF_RW_SESSION
_SECURITY_OFFICER = 0  # CKU_SO


def find_module() -> Path | None:
    return next((path for path in map(Path, _PLACES) if path.exists()), None)


def open_token(module: Path, folder: Path, *, may_create: bool) -> HsmKey:
    tokens, pin_file, configuration = folder.absolute() / "tokens", folder / "pin", folder / "softhsm2.conf"
    tokens.mkdir(mode=0o700, parents=True, exist_ok=True)
    fresh = not pin_file.exists()
    if fresh and not may_create:
        raise Explained(f"There are stored keys, but {pin_file} is missing. Run `veilface keys restore` with a backup.")
    if fresh:  # The PIN is written last, so this clears a first start that was cut short.
        shutil.rmtree(tokens)
        tokens.mkdir(mode=0o700)
    write_private(configuration, f"directories.tokendir = {_plain_name(tokens)}\nlog.level = ERROR\n".encode())
    pin = secrets.token_urlsafe(24) if fresh else pin_file.read_text(errors="replace").strip()
    operators = os.environ.get(_CONFIGURATION)
    os.environ[_CONFIGURATION] = str(configuration.absolute())
    if fresh:
        _initialise(module, pin)

    class Token(HsmKey):
        def close(self) -> None:
            super().close()
            os.environ.pop(_CONFIGURATION, None)
            os.environ.update({_CONFIGURATION: operators} if operators else {})

        def _flush(self) -> None:
            for path in (*tokens.rglob("*"), tokens):  # SoftHSM2 does not flush what it writes.
                sync(path)

    key = Token(module, TOKEN, pin, may_create=may_create)
    if fresh:
        write_private(pin_file, pin.encode())
    return key


def _plain_name(folder: Path) -> str:
    """SoftHSM2's configuration cannot quote a path, and cuts it at a `#` or `=`."""
    if not any(character in str(folder) for character in "#=\n"):
        return str(folder)
    if not Path("/proc/self/fd").is_dir():
        raise Explained("SoftHSM2 cannot use a path with `#` or `=` in it. Choose another data folder.")
    return f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"


def _initialise(module: Path, pin: str) -> None:
    """python-pkcs11 cannot make a token, and softhsm2-util would show the PIN on its command line."""
    library = ctypes.CDLL(str(module))
    number = ctypes.c_ulong

    def call(name: str, *arguments: object) -> None:
        if status := getattr(library, name)(*arguments):
            raise Explained(f"SoftHSM2 could not make a token: {name} returned {status:#x}.")

    slot, count, session = number(), number(0), number()
    officer = secrets.token_urlsafe(24).encode()  # Never needed again, so never stored.
    call("C_Initialize", None)
    call("C_GetSlotList", 0, None, ctypes.byref(count))  # An empty token folder has exactly one slot.
    call("C_GetSlotList", 0, ctypes.byref(slot), ctypes.byref(number(1)))
    call("C_InitToken", slot, officer, number(len(officer)), TOKEN.encode().ljust(32))
    call("C_OpenSession", slot, number(_SERIAL_READ_WRITE), None, None, ctypes.byref(session))
    call("C_Login", session, number(_SECURITY_OFFICER), officer, number(len(officer)))
    call("C_InitPIN", session, pin.encode(), number(len(pin)))
    call("C_Finalize", None)
