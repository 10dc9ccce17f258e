"""Image encryption: two schemes, `hybrid` and `lattice`, in one `envelope`.

The services hold the keys. Nothing here stores one, or draws randomness from anywhere but the operating system.
"""
