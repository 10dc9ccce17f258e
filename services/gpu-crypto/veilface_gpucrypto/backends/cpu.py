from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veilface._newhope import Cpu
from veilface.errors import Explained
from veilface.runtime.cores import cores
from veilface.sealing.keys import PublicKey, SecretKey, Streams
from veilface_gpucrypto.backends import Rows


def supported() -> list[str]:
    """The fastest first."""
    return [name for name in ("avx2", "portable") if Cpu.supports(name)]


class CpuBackend:
    def __init__(self, name: str, threads: int | None = None) -> None:
        if name not in supported():
            raise Explained(f"This CPU has no {name} back end. Use {' or '.join(supported())}.")
        threads = threads or cores()
        self.name = name
        self.description = f"{name}, {threads} thread{'s' * (threads > 1)}"
        self._cpu = Cpu(name, threads)

    def encrypt(self, key: PublicKey, messages: Rows, streams: Streams) -> Rows:
        ciphertexts = np.empty((len(messages), key.ring.ciphertext_bytes), np.uint8)
        self._cpu.encrypt(key.ring.k, key.factors, messages, streams, ciphertexts)
        return ciphertexts

    def decrypt(self, key: SecretKey, ciphertexts: Rows) -> Rows:
        messages = np.empty((len(ciphertexts), key.public.ring.message_bytes), np.uint8)
        self._cpu.decrypt(key.factors, ciphertexts, messages)
        return messages

    def compare(self, key: PublicKey, messages: Rows, streams: Streams, ciphertexts: Rows) -> NDArray[np.uint32]:
        differences = np.empty(len(messages), np.uint32)
        self._cpu.compare(key.ring.k, key.factors, messages, streams, ciphertexts, differences)
        return differences

    def gather(self, parts: Sequence[Rows]) -> Rows:
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
