TAG_BYTES: int

def seal(key: bytes, nonce: bytes, associated: bytes, plaintext: bytes) -> bytes: ...

# Raises cryptography.exceptions.InvalidTag.
def open(key: bytes, nonce: bytes, associated: bytes, sealed: bytes) -> bytes: ...  # noqa: A001
