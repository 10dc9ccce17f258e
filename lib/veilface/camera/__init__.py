"""The camera protocol: JPEG frames under Ascon, over TCP. It imports no face model, so a small device can send."""

DEFAULT_PORT = 8743
