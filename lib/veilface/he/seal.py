"""The bridge between our arrays and SEAL's objects. It holds no key.

TenSEAL's `sealapi` saves and loads only by path, and always compresses, so objects cross through a file
that exists only in memory. It never releases the GIL: threads are safe, but do not run it in parallel.
"""

import ctypes
import os
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import zstandard
from tenseal import sealapi

from veilface.he.ciphertexts import Kind, Words
from veilface.he.packing import Slots, Vectors
from veilface.he.parameters import DEGREE, MODULUS_BITS, SCALE

# SEAL's classes come without types.
Ciphertext = Any
Plaintext = Any


def _context() -> Any:
    parameters = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
    parameters.set_poly_modulus_degree(DEGREE)
    parameters.set_coeff_modulus(sealapi.CoeffModulus.Create(DEGREE, list(MODULUS_BITS)))
    return sealapi.SEALContext(parameters, True, sealapi.SEC_LEVEL_TYPE.TC128)


context = _context()
encoder = sealapi.CKKSEncoder(context)
evaluator = sealapi.Evaluator(context)

# Magic, header size, major and minor version, compression (none), reserved, size with this header.
_FRAME = struct.Struct("<HBBBBHQ")
# Parameter id, NTT form, polynomials, degree, primes, scale, correction factor.
_CIPHERTEXT = struct.Struct("<4Q?QQQdQ")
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


def load(item: Any, *pieces: bytes | memoryview) -> Any:
    """Fill an empty SEAL object from bytes that SEAL or this module wrote."""
    with _memory_file() as (file, path):
        file.writelines(pieces)
        file.flush()
        file.seek(0)
        item.load(context, path)
    return item


def _frame(payload: int) -> bytes:
    return _FRAME.pack(0xA15E, _FRAME.size, 4, 3, 0, 0, _FRAME.size + payload)


def from_words(words: Words, kind: Kind) -> Ciphertext:
    fields = _CIPHERTEXT.pack(*context.first_parms_id(), True, len(words), DEGREE, 1, kind.scale, 1)
    header = fields + _frame(8 + words.nbytes) + struct.pack("<Q", words.size)
    body = np.ascontiguousarray(words, "<u8").data.cast("B")
    return load(sealapi.Ciphertext(), _frame(len(header) + words.nbytes), header, body)


def to_words(ciphertext: Ciphertext) -> Words:
    body = zstandard.ZstdDecompressor().decompressobj().decompress(save(ciphertext)[_FRAME.size :])
    return np.frombuffer(body[-ciphertext.size() * DEGREE * 8 :], "<u8").reshape(-1, DEGREE)


@contextmanager
def encoded(slots: Slots | Vectors) -> Iterator[Plaintext]:
    plaintext = sealapi.Plaintext()
    try:
        encoder.encode(slots.tolist(), SCALE, plaintext)
        yield plaintext
    finally:
        plaintext.set_zero()  # SEAL's pool would otherwise keep it.


def new_ciphertext() -> Ciphertext:
    return sealapi.Ciphertext()


def public_encryptor(public_key: bytes) -> Any:
    return sealapi.Encryptor(context, load(sealapi.PublicKey(), public_key))


def relinearisation_keys(saved: bytes) -> Any:
    return load(sealapi.RelinKeys(), saved)


def rotation_keys(saved: bytes) -> Any:
    return load(sealapi.GaloisKeys(), saved)


def encrypt_rows(encrypt: Callable[[Plaintext, Ciphertext], None], rows: Slots | Vectors) -> Words:
    """One ciphertext for each row of slots."""
    words = np.empty((len(rows), 2, DEGREE), np.uint64)
    ciphertext = new_ciphertext()
    for index, slots in enumerate(rows):
        with encoded(slots) as plaintext:
            encrypt(plaintext, ciphertext)
        words[index] = to_words(ciphertext)
    return words
