"""gpu-crypto: seals and opens images, on a GPU where there is one. It keeps nothing."""
