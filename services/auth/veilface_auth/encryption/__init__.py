"""The life of keyvault's keys: which data is under each, moving it to a new one, and destroying the old."""
