"""Errors, files, the store, devices and processes."""
