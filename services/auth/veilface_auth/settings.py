from pathlib import Path

from pydantic import Field, SecretStr

from veilface.settings import ModelSettings, ServiceSettings


class AuthSettings(ServiceSettings, ModelSettings):
    # `port` serves gRPC.
    http_port: int = Field(ge=1, le=65535)
    keyvault_address: str
    database_url: SecretStr
    admin_key_file: Path
