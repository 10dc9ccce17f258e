"""People, their photos, and the record of what was erased of them."""
