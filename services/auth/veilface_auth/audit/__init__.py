"""The hash-chained log of what was decided, agreed, read and done with keys. It names people only by id."""
