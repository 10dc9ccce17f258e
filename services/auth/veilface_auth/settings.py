from pathlib import Path

from pydantic import Field, SecretStr

from veilface.settings import ModelSettings, ServiceSettings


class AuthSettings(ServiceSettings, ModelSettings):
    # `port` serves gRPC.
    http_port: int = Field(ge=1, le=65535)
    keyvault_address: str
    database_url: SecretStr
    admin_key_file: Path
    # With an address, blocks are held and searched by Ray actors, not by this process.
    ray_address: str | None = None
    ray_matchers: int = Field(2, ge=1, le=1024)
