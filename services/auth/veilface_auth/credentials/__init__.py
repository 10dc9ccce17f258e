"""What callers prove themselves with: API keys, people's tokens, invitations and cameras' keys."""
