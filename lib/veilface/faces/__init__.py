"""From a photo's bytes to a unit vector."""
