"""Runs a catalogue, an audit or a pass, and publishes what the judge makes of it."""
