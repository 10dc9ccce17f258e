from veilface.settings import ModelSettings, ServiceSettings


class EdgeSettings(ServiceSettings, ModelSettings):
    # Each is host:port.
    auth_rpc_address: str
    auth_http_address: str
    keyvault_address: str
    gpu_crypto_address: str
    # Sent with /readyz, so that a supervisor can tell its own edge from another on the same port.
    instance: str = ""
