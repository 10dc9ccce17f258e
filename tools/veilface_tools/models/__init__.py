"""Getting a face model from its publisher, or taking in one of the user's own."""
