"""Engines: galleries with a model, a key pair and a threshold of their own."""
