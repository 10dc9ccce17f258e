from pydantic import Field

from veilface.sealing.backends.choice import BackendName
from veilface.sealing.schemes import SchemeName
from veilface.settings import ServiceSettings


class GpuCryptoSettings(ServiceSettings):
    keyvault_address: str
    photo_scheme: SchemeName = "hybrid"
    crypto_backend: BackendName = "auto"
    crypto_threads: int | None = Field(None, ge=1, le=256)
