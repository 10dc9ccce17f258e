"""The operator's tools: the `veilface` command, and what it runs. No service imports them."""
