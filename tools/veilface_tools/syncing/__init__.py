"""Making an engine's people agree with a staff list."""
