"""People, their photos' records and their opt-ins."""
