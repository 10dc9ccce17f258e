"""Auth: people, engines, API keys and the encrypted galleries. It never sees a face or a decryption key."""
