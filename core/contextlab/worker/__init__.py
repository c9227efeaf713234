"""Carrying out runs: one at a time, written to the store as they go."""
