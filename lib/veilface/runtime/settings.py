"""Settings that every service has. Each is the environment variable VEILFACE_<NAME>."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

from pydantic import DirectoryPath, Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from veilface.errors import Explained


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VEILFACE_", env_ignore_empty=True, frozen=True)


S = TypeVar("S", bound=Settings)


def read_settings(settings_type: type[S], **given: Any) -> S:
    try:
        return settings_type(**given)
    except ValidationError as error:
        faults = [
            (f"VEILFACE_{str(e['loc'][0]).upper()}: " if e["loc"] else "") + e["msg"].removeprefix("Value error, ")
            for e in error.errors()
        ]
        raise Explained(f"Bad settings. {'; '.join(faults)}.") from None


class ModelSettings(Settings):
    model_dir: Path | None = None


class DatabaseSettings(Settings):
    database_url: SecretStr | None = None
    # So that the password need not be in the environment.
    database_password_file: FilePath | None = None

    def connection_url(self) -> str | None:
        return with_password(self.database_url, self.database_password_file)


def with_password(url: SecretStr | None, password_file: Path | None) -> str | None:
    if url is None or password_file is None:
        return url.get_secret_value() if url else None
    parts = urlsplit(url.get_secret_value())
    user = f"{parts.username or ''}:{quote(password_file.read_text().strip(), safe='')}"
    return parts._replace(netloc=f"{user}@{parts.netloc.rpartition('@')[2]}").geturl()


class ServiceSettings(Settings):
    profile: Literal["embedded", "production"] = "embedded"
    tls_dir: DirectoryPath
    host: str = "127.0.0.1"
    port: int = Field(ge=1, le=65535)
    # For Prometheus and for probes, with no TLS.
    metrics_port: int | None = Field(None, ge=1, le=65535)
    # After SIGTERM, for how long it says that it is not ready while it still takes new requests.
    drain_seconds: float = Field(0, ge=0, le=300)
    # Standard input is a pipe from the supervisor, and its end is the signal to stop.
    supervised: bool = False
