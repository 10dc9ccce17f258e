"""Edge: the one public URL. It turns a photo into a ciphertext, and keeps nothing."""
