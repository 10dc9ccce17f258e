"""Encrypted templates. Each layer looks only down: `packing` is NumPy, `ciphertexts` is bytes, `seal` is SEAL.

Nothing here can decrypt; that code lives in keyvault.
"""
