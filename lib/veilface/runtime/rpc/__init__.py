"""gRPC between services, always over mutual TLS."""

MAX_MESSAGE_BYTES = 64 << 20  # An import's list of people, or a kept photo. The rest travels in pieces of 1 MB.
CODE_TRAILER = "veilface-code"
REASON_TRAILER = "veilface-reason"
RETRY_TRAILER = "veilface-retry-after"
