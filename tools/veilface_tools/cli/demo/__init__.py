"""`veilface demo`."""
