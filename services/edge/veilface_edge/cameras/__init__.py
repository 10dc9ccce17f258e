"""Receiving cameras' streams. A frame is held in memory until the next one comes, and is never stored."""
