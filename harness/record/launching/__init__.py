"""Starts a pass: launchers and their lines, the allocation, the preflight and the schedule."""
