"""Settings that every service has. Each is the environment variable VEILFACE_<NAME>."""

from pathlib import Path
from typing import NamedTuple

from pydantic import DirectoryPath, Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VEILFACE_", env_ignore_empty=True, frozen=True)


class ModelSettings(Settings):
    model_dir: Path | None = None


class ServiceSettings(Settings):
    tls_dir: DirectoryPath
    host: str = "127.0.0.1"
    port: int = Field(ge=1, le=65535)
    # Standard input is a pipe from the supervisor, and its end is the signal to stop.
    supervised: bool = False
