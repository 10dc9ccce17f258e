"""A person's export, as a page that can be sent to them as it is."""
