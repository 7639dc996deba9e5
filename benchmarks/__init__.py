"""Ours beside a stated baseline, in one run. docs/speed.md describes each row."""
