"""Cameras. Each is an API key that only the camera link takes, so its revocation is in the ledger like any other."""
