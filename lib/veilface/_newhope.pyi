import numpy as np
from numpy.typing import NDArray

_Bytes = NDArray[np.uint8]

TWIDDLES: bytes
CUDA_SOURCES: dict[str, str]
KEM_PUBLIC_KEY_BYTES: int
KEM_SECRET_KEY_BYTES: int
KEM_CIPHERTEXT_BYTES: int

def generate(
    k: int, a: NDArray[np.uint16], stream: NDArray[np.uint32], s: NDArray[np.uint16], b: NDArray[np.uint16]
) -> None: ...
def prepare(values: NDArray[np.uint16], before_inverse: bool, out: NDArray[np.int16]) -> None: ...

class Cpu:
    def __init__(self, backend: str, threads: int) -> None: ...
    @staticmethod
    def supports(backend: str) -> bool: ...
    def encrypt(
        self, k: int, key: NDArray[np.int16], messages: _Bytes, streams: NDArray[np.uint32], out: _Bytes
    ) -> None: ...
    def decrypt(self, s: NDArray[np.int16], ciphertexts: _Bytes, out: _Bytes) -> None: ...
    def compare(
        self,
        k: int,
        key: NDArray[np.int16],
        messages: _Bytes,
        streams: NDArray[np.uint32],
        ciphertexts: _Bytes,
        out: NDArray[np.uint32],
    ) -> None: ...

def kem_generate(random: bytes) -> tuple[bytes, bytes]: ...
def kem_encapsulate(random: bytes, public_key: bytes) -> tuple[bytes, bytes]: ...
def kem_decapsulate(secret_key: bytes, ciphertext: bytes) -> bytes: ...
