"""Engines: what each asks of its people, its model, and its thresholds."""
