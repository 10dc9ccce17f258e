"""Identify and verify."""
