"""The bridge from SEAL, which makes keys and encryptions of zero, to our arrays. It holds no key.

TenSEAL's `sealapi` saves and loads only by path, and always compresses, so objects cross through a file
that exists only in memory. It never releases the GIL: threads are safe, but do not run it in parallel.
"""

import ctypes
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import zstandard
from tenseal import sealapi

from veilface.he.ciphertexts import Words
from veilface.he.parameters import DEGREE, MODULUS_BITS, ROTATIONS

Ciphertext = Any  # SEAL's classes come without types.


def _context() -> Any:
    parameters = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
    parameters.set_poly_modulus_degree(DEGREE)
    parameters.set_coeff_modulus(sealapi.CoeffModulus.Create(DEGREE, list(MODULUS_BITS)))
    return sealapi.SEALContext(parameters, True, sealapi.SEC_LEVEL_TYPE.TC128)


context = _context()
_HEADER_BYTES = 16
_LIBC = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1


def _memfd() -> int:
    """From the C library, since a Python that was built for older systems, as conda's is, has no `os.memfd_create`."""
    if (descriptor := _LIBC.memfd_create(b"seal", _MFD_CLOEXEC)) < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return int(descriptor)


@contextmanager
def _memory_file() -> Iterator[tuple[IO[bytes], str]]:
    if sys.platform == "linux":
        with os.fdopen(_memfd(), "w+b") as file:
            yield file, f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryFile() as file:  # Private, and already without a name.
            yield file, f"/dev/fd/{file.fileno()}"


def save(item: Any) -> bytes:
    """A SEAL object in SEAL's own format."""
    with _memory_file() as (file, path):
        item.save(path)
        file.seek(0)
        return file.read()


def load(item: Any, saved: bytes) -> Any:
    """Fill an empty SEAL object from bytes that SEAL wrote."""
    with _memory_file() as (file, path):
        file.write(saved)
        file.flush()
        file.seek(0)
        item.load(context, path)
    return item


def _last_polynomials(saved: bytes, count: int) -> Words:
    """Whatever else an object holds, its words come last."""
    body = zstandard.ZstdDecompressor().decompressobj().decompress(saved[_HEADER_BYTES:])
    return np.frombuffer(body[-count * DEGREE * 8 :], "<u8").reshape(count, DEGREE)


def to_words(ciphertext: Ciphertext) -> Words:
    """A row for each polynomial, or of a key, for each polynomial and prime."""
    return _last_polynomials(save(ciphertext), ciphertext.size() * ciphertext.coeff_modulus_size())


def secret_words(secret_key: bytes) -> Words:
    """Modulo the first prime."""
    words: Words = _last_polynomials(secret_key, len(MODULUS_BITS))[0]
    return words


def evaluation_words(relinearisation_keys: bytes, rotation_keys: bytes) -> Words:
    """[key][polynomial][prime][coefficient]: the relinearisation key, and then one for each of ROTATIONS."""
    relinearisation, rotation = (
        load(sealapi.RelinKeys(), relinearisation_keys),
        load(sealapi.GaloisKeys(), rotation_keys),
    )
    keys = [relinearisation.key(2), *map(rotation.key, ROTATIONS)]
    return np.array([to_words(key.data()) for (key,) in keys]).reshape(len(keys), 2, len(MODULUS_BITS), DEGREE)


def public_encryptor(public_key: bytes) -> Any:
    return sealapi.Encryptor(context, load(sealapi.PublicKey(), public_key))


def blanks(encrypt_zero: Callable[[Ciphertext], None], count: int) -> Words:
    """Fresh encryptions of zero."""
    words, ciphertext = np.empty((count, 2, DEGREE), np.uint64), sealapi.Ciphertext()
    for row in words:
        encrypt_zero(ciphertext)
        row[:] = to_words(ciphertext)
    return words
