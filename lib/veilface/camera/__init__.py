"""The camera link: JPEG frames under Ascon, over TCP. It imports no face model, so that a small device can send."""

DEFAULT_PORT = 8743
