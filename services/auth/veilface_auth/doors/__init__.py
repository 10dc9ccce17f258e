"""Doors: where each is kept, and where its orders to open may go."""
