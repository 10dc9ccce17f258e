"""The embedded profile: every service as a process of its own, on one machine."""
