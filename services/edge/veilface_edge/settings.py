from veilface.settings import ModelSettings, ServiceSettings


class EdgeSettings(ServiceSettings, ModelSettings):
    # Each is host:port.
    auth_rpc_address: str
    auth_http_address: str
    keyvault_address: str
