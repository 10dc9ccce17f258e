"""Encrypted templates. `packing` is NumPy, `ciphertexts` is bytes, `seal` is SEAL, and `arithmetic` is our C++.

Nothing here can decrypt; that code lives in keyvault.
"""
