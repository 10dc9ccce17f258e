"""Keyvault: the only holder of decryption keys. It never learns who is enrolled."""
