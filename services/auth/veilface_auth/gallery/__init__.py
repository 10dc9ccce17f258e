"""An engine's encrypted templates. A gallery is a versioned list of immutable blocks, and their live places."""
