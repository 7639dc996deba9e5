"""Benchmarks and folders of domains: describe, fetch and read them. No torch here."""
