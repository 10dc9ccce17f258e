"""Locust scenarios, and the command that runs them on services of its own."""
