"""Measuring a model's error rates on labelled photos, and deriving its thresholds from them."""
