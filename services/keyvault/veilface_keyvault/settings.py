from pathlib import Path
from typing import Literal

from pydantic import Field, FilePath

from veilface.runtime.settings import ServiceSettings, Settings


class StoreSettings(Settings):
    """Where the keys are, and what wraps them."""

    profile: Literal["embedded", "production"] = "embedded"
    keys_dir: Path
    # `ledger` in the keys folder, by default.
    ledger_dir: Path | None = None
    # A token that someone else has prepared. Without these, keyvault makes its own in SoftHSM2.
    pkcs11_module: Path | None = None
    pkcs11_token: str = "veilface"  # noqa: S105 (a label)
    pkcs11_pin_file: Path | None = None
    # Where SoftHSM2 is, if it is somewhere unusual.
    softhsm_module: FilePath | None = None
    use_softhsm: bool = True

    @property
    def ledger(self) -> Path:
        return self.ledger_dir or self.keys_dir / "ledger"


class KeyvaultSettings(ServiceSettings, StoreSettings):
    key_lease_seconds: float = Field(5, gt=0, le=300)
