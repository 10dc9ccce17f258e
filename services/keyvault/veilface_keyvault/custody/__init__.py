"""Backing up the keys, restoring them and moving them to another HSM. Each proves its result before it counts."""
