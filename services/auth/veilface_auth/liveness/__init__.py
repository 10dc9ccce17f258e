"""Whether a person is really in front of the camera. Edge measures, and the rules are here."""
