from pydantic import Field

from veilface.runtime.settings import ServiceSettings
from veilface.sealing.schemes import SchemeName
from veilface_gpucrypto.backends.choice import BackendName


class GpuCryptoSettings(ServiceSettings):
    keyvault_address: str
    photo_scheme: SchemeName = "hybrid"
    crypto_backend: BackendName = "auto"
    crypto_threads: int | None = Field(None, ge=1, le=256)
