version: v2
lint:
  use: [STANDARD]
  # Auth answers several verbs with one message, Document.
  ignore_only:
    RPC_REQUEST_RESPONSE_UNIQUE: [veilface_rpc/v1/auth.proto]
    RPC_RESPONSE_STANDARD_NAME: [veilface_rpc/v1/auth.proto]
breaking:
  use: [WIRE]
