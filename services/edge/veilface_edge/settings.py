from typing import Annotated

from pydantic import BeforeValidator, DirectoryPath, Field
from pydantic_settings import NoDecode

from veilface.runtime.settings import ModelSettings, ServiceSettings
from veilface_edge import origins


class EdgeSettings(ServiceSettings, ModelSettings):
    # Each is host:port.
    auth_rpc_address: str
    auth_http_address: str
    keyvault_address: str
    gpu_crypto_address: str
    max_requests: int = Field(32, ge=1, le=1024)
    # Where cameras connect. Without it, none can.
    camera_port: int | None = Field(None, ge=1, le=65535)
    # Sent with /readyz, so that a supervisor can tell its own edge from another on the same port.
    instance: str = ""
    # With fullchain.pem and privkey.pem.
    https_dir: DirectoryPath | None = None
    # Of browser apps that may call the API, with commas between.
    allowed_origins: Annotated[tuple[str, ...], NoDecode, BeforeValidator(origins.parse)] = ()
    # Logged once edge is listening, to tell an operator where to go.
    welcome: str = ""
