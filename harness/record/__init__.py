"""Runs passes, and seals what they captured. It is the only stage that needs a GPU, and it decides nothing."""
