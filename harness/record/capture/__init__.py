"""Reads the probe's scratch files, and seals each into a capture."""
