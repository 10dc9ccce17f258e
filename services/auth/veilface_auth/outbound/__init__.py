"""Signed calls out of Veilface, and the addresses that they may go to."""
