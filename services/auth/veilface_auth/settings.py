from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, FilePath, IPvAnyNetwork, SecretStr, model_validator
from pydantic_settings import NoDecode

from veilface.api import Days
from veilface.runtime.settings import ModelSettings, ServiceSettings


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class AuthSettings(ServiceSettings, ModelSettings):
    # `port` serves gRPC.
    http_port: int = Field(ge=1, le=65535)
    keyvault_address: str
    gpu_crypto_address: str
    database_url: SecretStr
    database_password_file: FilePath | None = None
    # For any one statement.
    database_seconds: float = Field(15, gt=0)
    admin_key_file: Path
    # With an address, blocks are held and searched by Ray actors, not by this process.
    ray_address: str | None = None
    ray_matchers: int = Field(2, ge=1, le=1024)
    # Without it, rate limits are counted in this process.
    redis_url: SecretStr | None = None
    redis_password_file: FilePath | None = None
    rate_limit: int = Field(1200, ge=0)
    # The broker of doors' actions that name none.
    mqtt_url: SecretStr | None = None
    mqtt_password_file: FilePath | None = None
    # Private networks that webhooks and doors' orders may go to, with commas between.
    webhook_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_split)] = []  # noqa: RUF012
    # Shorter than a lease.
    webhook_seconds: float = Field(10, gt=0, le=10)
    # After which someone who is in no engine is erased.
    unused_days: Days | None = None
    # After which an entry of the audit log is removed.
    audit_days: Days | None = None

    @model_validator(mode="after")
    def _fit_for_replicas(self) -> Self:
        shared = self.database_url.get_secret_value().startswith("postgres") and self.redis_url
        if self.profile == "production" and not shared:
            raise ValueError("The production profile needs PostgreSQL in VEILFACE_DATABASE_URL, and VEILFACE_REDIS_URL")
        return self
