"""Benchmarks. Each measures its baseline in the same run, since machines differ more than ratios do."""
